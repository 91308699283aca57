"""A container is stopped by SIGTERM, which the kernel may hand to any of its threads."""

import subprocess
import sys

from tests.waiting import PATIENCE_SECONDS

_SERVER = """
import signal, threading
from probeaudit_services.hosting.stopping import await_stop, stop_signal

stop = stop_signal()
threading.Timer(0.2, lambda: signal.pthread_kill(threading.get_ident(), signal.SIGTERM)).start()
await_stop(stop)
"""


def test_a_signal_to_another_thread_ends_the_wait():
    subprocess.run([sys.executable, "-c", _SERVER], check=True, timeout=PATIENCE_SECONDS)
