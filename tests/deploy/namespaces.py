"""Runs containers unchanged, each in Linux namespaces of its own, on a bridge that leads nowhere.

Each has its own address and host name, a read-only root with only its mounts writable, and the image's
user. The programs are this machine's, not the image's. It works only inside `unshare -rn`.
"""

import ipaddress
import os
import shlex
import subprocess
import sys
from pathlib import Path

from tests.cluster.processes import ROOT
from tests.deploy.containers import OWN_IP
from tests.deploy.image import image_variables
from tests.deploy.stage import Stage
from tests.programs import program

NETWORK = ipaddress.ip_network("10.77.0.0/28")

_USER = 10001
_SYSTEM = ("/bin", "/sbin", "/lib", "/lib64", "/usr", "/etc", "/dev", "/proc", "/sys")


class Namespaces(Stage):
    def __init__(self, containers, folder):
        super().__init__(containers, folder)
        assert not subprocess.check_output(["ip", "route"]), "this is not a fresh network namespace"
        self.ips = {name: str(NETWORK[number]) for number, name in enumerate(containers, 2)}
        self._holders = {}
        self._files = {
            "hosts": "127.0.0.1 localhost\n"
            + "".join(f"{ip} {containers[n].host}\n" for n, ip in self.ips.items()),
            "passwd": f"probeaudit:x:{_USER}:{_USER}::{image_variables()['HOME']}:/bin/sh\n",
            "resolv.conf": f"nameserver {NETWORK[1]}\n",
        }
        for name, content in self._files.items():
            (folder / name).write_text(content)
        _ip("link set lo up", "link add name pods up type bridge", f"address add {NETWORK[1]}/28 dev pods")
        for name in containers:
            self._build(name)

    def __exit__(self, *error):
        super().__exit__(*error)
        for holder in self._holders.values():
            holder.communicate()

    def address(self, name, port):
        return f"{self.ips[name]}:{port}"

    def placed(self, name, command):
        variables = self.containers[name].environment
        return (
            [
                *("nsenter", f"--target={self._holders[name].pid}", "--net", "--mount", "--uts"),
                *("unshare", f"--map-user={_USER}", f"--map-group={_USER}", *command),
            ],
            {key: value.replace(OWN_IP, self.ips[name]) for key, value in variables.items()},
        )

    def _build(self, name):
        """The namespaces last as long as a process that waits on its standard input."""
        command = ["unshare", "--net", "--mount", "--uts", "sh", "-ec", self._script(name)]
        holder = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        self._holders[name] = holder
        assert holder.stdout.readline() == "built\n"
        link = f"pod{len(self._holders)}"
        _ip(f"link add name {link} master pods up type veth peer name eth0 netns {holder.pid}")
        _ip(
            *("link set lo up", "link set eth0 up", f"address add {self.ips[name]}/28 dev eth0"),
            within=["nsenter", f"--target={holder.pid}", "--net"],
        )

    def _script(self, name):
        container, root = self.containers[name], self.folder / name / "root"
        root.mkdir(parents=True)
        tools = Path(program("redis-server")).resolve().parents[1]
        programs = sorted({*_SYSTEM, sys.prefix, sys.base_prefix, str(tools), str(ROOT)})
        steps = [["hostname", container.host], ["mount", "-t", "tmpfs", "root", root]]
        for path in filter(os.path.exists, programs):
            steps += [["mkdir", "-p", f"{root}{path}"], ["mount", "--rbind", path, f"{root}{path}"]]
        steps += [["mount", "--bind", self.folder / file, f"{root}/etc/{file}"] for file in self._files]
        steps += [["mount", "-t", "tmpfs", "shm", f"{root}/dev/shm"]]
        for path, folder in container.mounts.items():
            steps += [["mkdir", "-p", f"{root}{path}"], ["mount", "--bind", folder, f"{root}{path}"]]
        steps += [
            ["mount", "-o", "remount,bind,ro", f"{root}{image_variables()['HOME']}"],
            ["mkdir", root / "old"],
            ["pivot_root", root, root / "old"],
            ["cd", "/"],
            ["umount", "--lazy", "/old"],
            ["mount", "-o", "remount,bind,ro", "/"],
            ["echo", "built"],
            ["exec", "cat"],
        ]
        return "\n".join(shlex.join(map(str, step)) for step in steps)


def _ip(*lines, within=()):
    subprocess.run([*within, "ip", "-batch", "-"], input="\n".join(lines) + "\n", text=True, check=True)
