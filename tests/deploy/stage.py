"""Runs containers as plain processes."""

import http.client
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

from probeaudit_services.hosting.pool.ports import LOOPBACK, free_addresses, split_address
from tests.cluster.processes import Process, clean_environment
from tests.deploy.containers import OWN_IP, HttpProbe
from tests.waiting import PATIENCE_SECONDS, until

PATH = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])


class Stage:
    """A subclass says where a container is: `address(name, port)`, and `placed(name, command)`, which
    returns the command line and the variables that run the command there."""

    def __init__(self, containers, folder):
        self.containers, self.folder, self.processes = containers, folder, {}

    def __enter__(self):
        return self

    def __exit__(self, *_):
        with ThreadPoolExecutor(len(self.containers)) as threads:
            list(threads.map(Process.stop, self.processes.values()))

    def start(self, *names):
        for name in names or self.containers:
            command, environment = self.placed(name, self.containers[name].command)
            self.processes[name] = Process(command, self.folder / name, {**environment, "PATH": PATH})

    def execute(self, name, *command):
        """As `kubectl exec` does."""
        command, environment = self.placed(name, command)
        environment = {**clean_environment(), **environment, "PATH": PATH}
        return subprocess.run(
            command, env=environment, capture_output=True, text=True, timeout=PATIENCE_SECONDS
        )

    def is_healthy(self, name):
        process, probes = self.processes[name], self.containers[name].probes
        assert process.popen.poll() is None, process.log
        assert probes
        return all(self._passes(name, probe) for probe in probes)

    def await_health(self):
        for name in self.processes:
            until(lambda name=name: self.is_healthy(name), f"the probes of {self.folder / name}")

    def new_token(self):
        self.execute("orchestrator", "probeaudit-server", "team", "add", "first").check_returncode()
        return self.execute("orchestrator", "probeaudit-server", "token", "create", "first").stdout.strip()

    def _passes(self, name, probe):
        if not isinstance(probe, HttpProbe):
            return self.execute(name, *probe).returncode == 0
        with closing(http.client.HTTPConnection(self.address(name, probe.port), timeout=10)) as connection:
            try:
                connection.request("GET", probe.path)
                return connection.getresponse().status == 200
            except (OSError, http.client.HTTPException):
                return False


class Loopback(Stage):
    """Every address becomes a free port on loopback, and every mount's path a folder."""

    def __init__(self, containers, folder):
        super().__init__(containers, folder)
        wanted = [(name, port) for name, container in containers.items() for port in container.ports]
        self._addresses = dict(zip(wanted, free_addresses(len(wanted)), strict=True))

    def address(self, name, port):
        return self._addresses[name, port]

    def placed(self, name, command):
        container = self.containers[name]
        hosts = {each.host: each.name for each in self.containers.values()} | {"0.0.0.0": name}
        addresses = {
            f"{host}:{port}": self.address(owner, port)
            for host, owner in hosts.items()
            for port in self.containers[owner].ports
        }
        # Ray's sockets need /tmp's short path.
        folders = {path: str(folder) for path, folder in container.mounts.items() if path != "/tmp"}
        ports = {str(port): str(split_address(self.address(name, port))[1]) for port in container.ports}
        environment = {
            key: _replaced(value, {**addresses, **folders, OWN_IP: LOOPBACK})
            for key, value in container.environment.items()
        }
        command = [_replaced(word, {**ports, "0.0.0.0": LOOPBACK}) for word in command]
        assert "0.0.0.0" not in str([command, environment])
        return command, environment


def _replaced(text, replacements):
    pattern = "|".join(map(re.escape, replacements))
    return re.sub(rf"(?<![\w-])({pattern})(?![\w-])", lambda found: replacements[found[0]], text)
