"""How a server process is told to stop."""

import signal
import threading


def stop_signal() -> threading.Event:
    """Returns an event that SIGTERM and SIGINT set."""
    stop = threading.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: stop.set())
    return stop


def await_stop(stop: threading.Event) -> None:
    """A signal that lands on another thread is handled only when the main thread next wakes."""
    while not stop.wait(0.5):
        pass
