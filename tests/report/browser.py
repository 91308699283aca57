"""Headless Chromium, driven over its debugging pipe, so that no port is opened."""

import json
import os
import signal
import subprocess

from tests.programs import program

_QUIET = ["gpu", "quic", "background-networking", "component-update", "sync"]


class Browser:
    def __init__(self, profile):
        command = [
            *(program("chromium"), "--headless", "--no-first-run", f"--user-data-dir={profile}"),
            *(f"--disable-{feature}" for feature in _QUIET),
            *("--host-resolver-rules=MAP * ~NOTFOUND", "--hide-scrollbars", "--remote-debugging-pipe"),
            *(["--no-sandbox"] if os.geteuid() == 0 else []),
        ]
        # It reads from descriptor 3 and writes to 4.
        self._process = subprocess.Popen(
            ["sh", "-c", 'exec timeout 600 "$@" 3<&0 4>&1 >/dev/null 2>&1', "sh", *command],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            start_new_session=True,
        )
        self._session, self._unread, self.events = {}, b"", []
        target = self.call("Target.createTarget", url="about:blank")
        self._session = self.call("Target.attachToTarget", flatten=True, **target)
        for domain in ("Page", "Network", "Log", "Runtime"):
            self.call(f"{domain}.enable")

    def open(self, path, width, height=800):
        size = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        self.call("Emulation.setDeviceMetricsOverride", **size)
        self.value("0")
        self.events.clear()
        self.call("Page.navigate", url=path.as_uri())
        while not self.seen("Page.loadEventFired"):
            self._receive()

    def value(self, expression):
        return self.call("Runtime.evaluate", expression=expression, returnByValue=True)["result"]["value"]

    def seen(self, method):
        return [event["params"] for event in self.events if event.get("method") == method]

    def call(self, method, **params):
        message = {"id": 1, "method": method, "params": params, **self._session}
        self._process.stdin.write(json.dumps(message).encode() + b"\0")
        self._process.stdin.flush()
        while "id" not in (reply := self._receive()):
            pass
        assert "result" in reply, reply
        return reply["result"]

    def _receive(self):
        while b"\0" not in self._unread:
            piece = self._process.stdout.read1(1 << 20)
            assert piece, "Chromium has ended"
            self._unread += piece
        message, _, self._unread = self._unread.partition(b"\0")
        self.events.append(json.loads(message))
        return self.events[-1]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        os.killpg(self._process.pid, signal.SIGKILL)
        self._process.communicate()
