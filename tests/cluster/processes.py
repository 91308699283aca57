"""Servers as child processes, each with its log in a file."""

import os
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import psutil

from tests.waiting import until

ROOT = Path(__file__).parents[2]
SERVER = [sys.executable, "-m", "probeaudit_services"]
PLUGGED_SERVER = [sys.executable, "-m", "tests.cluster.plugged_server"]


def is_running(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def title(process):
    try:
        return " ".join(process.cmdline())
    except psutil.NoSuchProcess:
        return ""


def kill(processes):
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.kill()


def clean_environment():
    foreign = ("PROBEAUDIT_", "RAY_", "AWS_", "CUDA_VISIBLE")
    kept = {name: value for name, value in os.environ.items() if not name.startswith(foreign)}
    return {**kept, "PYTHONPATH": str(ROOT), "HF_HUB_OFFLINE": "1"}


class Process:
    """It works in `folder`, which is also its PROBEAUDIT_HOME, so no two share a file by accident."""

    def __init__(self, command, folder, environment):
        folder.mkdir(parents=True, exist_ok=True)
        self._command, self.folder = [str(word) for word in command], folder
        self._environment = {**clean_environment(), "PROBEAUDIT_HOME": str(folder), **environment}
        self.start()

    def start(self):
        with (self.folder / "log").open("a") as log:
            self._log_from = log.tell()
            self.popen = subprocess.Popen(
                self._command, cwd=self.folder, env=self._environment, stdout=log, stderr=log
            )

    @property
    def log(self):
        """Since the last start."""
        return (self.folder / "log").read_bytes()[self._log_from :].decode(errors="replace")

    def wait_to_say(self, words, times=1):
        until(
            lambda: self.log.count(words) >= times or self.popen.poll() is not None,
            f"{words!r} in {self.folder}",
        )
        assert self.log.count(words) >= times, self.log
        return self

    def family(self):
        if self.popen.poll() is not None:
            return []
        process = psutil.Process(self.popen.pid)
        return [process, *process.children(recursive=True)]

    def replicas(self, service):
        named = f"ServeReplica:probeaudit:{service}:"
        return [process for process in self.family() if named in title(process) and is_running(process)]

    def kill(self):
        """As when its machine is lost."""
        kill(self.family())
        self.popen.wait()

    def stop(self):
        family = self.family()
        self.popen.terminate()
        try:
            return self.popen.wait(90)
        finally:
            kill(family)
