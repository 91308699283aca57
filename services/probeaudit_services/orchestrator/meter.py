"""What each team has used, gathered in memory and written to the ledger now and then."""

import threading
from collections import defaultdict

from prometheus_client import Counter

from probeaudit_services.ledger.teams import Teams

_seconds = Counter("probeaudit_worker_seconds", "Time that workers spent on chunks", ["team", "service"])
_tokens = Counter("probeaudit_forward_tokens", "Tokens put through models", ["team"])


class Meter:
    def __init__(self, teams: Teams) -> None:
        self._teams = teams
        self._lock, self._flushing = threading.Lock(), threading.Lock()
        self._unwritten: defaultdict[str, tuple[float, int]] = defaultdict(lambda: (0.0, 0))

    def worked(self, team: str, service: str, seconds: float) -> None:
        _seconds.labels(team, service).inc(seconds)
        self._add(team, seconds, 0)

    def forwarded(self, team: str, tokens: int) -> None:
        _tokens.labels(team).inc(tokens)
        self._add(team, 0, tokens)

    def flush(self) -> None:
        with self._flushing:
            with self._lock:
                due = dict(self._unwritten)
            for team, (seconds, tokens) in due.items():
                if seconds or tokens:
                    self._teams.charge(team, worker_seconds=seconds, forward_tokens=tokens)
                    self._add(team, -seconds, -tokens)

    def _add(self, team: str, seconds: float, tokens: int) -> None:
        with self._lock:
            before = self._unwritten[team]
            self._unwritten[team] = (before[0] + seconds, before[1] + tokens)
