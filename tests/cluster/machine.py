"""`probeaudit-server up`, known only by what it prints."""

import re

from tests.cluster.processes import SERVER, Process, title
from tests.cluster.rig import variables


class Machine(Process):
    def __init__(self, folder, *options, environment=None, **settings):
        environment = {**(environment or {}), **variables(listen="127.0.0.1:0", **settings)}
        super().__init__([*SERVER, "up", *options], folder, environment)

    def __enter__(self):
        try:
            self.wait_to_say("Ctrl-C stops the pool")
        except BaseException:
            self.stop()
            raise
        self.address = re.search(r"--server (\S+)", self.log)[1]
        self.token = re.search(r"PROBEAUDIT_TOKEN=(\S+)", self.log)[1]
        return self

    def __exit__(self, *_):
        self.stop()

    def part(self, words):
        """The first process whose command line holds them."""
        return next((process for process in self.family() if words in title(process)), None)
