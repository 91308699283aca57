"""The limits on how often a team calls."""

import threading
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from probeaudit.errors import LimitError
from probeaudit_services.settings import Limits

_BURST_SECONDS = 5


class CallLimiter:
    """A token bucket and a count of open calls for each team."""

    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._lock = threading.Lock()
        self._busy_until: dict[str, float] = {}
        self._open: Counter[str] = Counter()

    @contextmanager
    def call(self, team: str) -> Iterator[None]:
        rate = self._limits.calls_per_second
        with self._lock:
            now = time.monotonic()
            busy_until = max(self._busy_until.get(team, now), now)
            if (early := busy_until - now - _BURST_SECONDS) > 0:
                raise LimitError(
                    f"team {team} is over its {rate:g} calls a second. Slow down.", retry_after=early
                )
            if self._open[team] >= self._limits.streams:
                raise LimitError(
                    f"team {team} has {self._open[team]} calls open, which is its limit.", retry_after=1
                )
            self._busy_until[team] = busy_until + 1 / rate
            self._open[team] += 1
        try:
            yield
        finally:
            with self._lock:
                self._open[team] -= 1
