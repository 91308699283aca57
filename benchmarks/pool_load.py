"""A pool on this machine, with teams that load it."""

import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil

from probeaudit import Client
from probeaudit.v1.orchestrator_pb2 import STATE_QUEUED, STATE_RUNNING
from probeaudit_services.ledger.database import Database
from probeaudit_services.ledger.teams import Teams
from probeaudit_services.settings import Settings
from tests.cluster.machine import Machine
from tests.cluster.studies import make_rows
from tests.tiny_models import save_tiny_model

Study = dict[str, Any]

_REDIS_BYTES = 32 << 20
_SAMPLE_SECONDS = 0.2


@dataclass
class Pool:
    machine: Machine
    teams: Teams
    datasets: int = 0

    def token(self, team: str, weight: float = 1) -> str:
        self.teams.add(team, weight=weight, max_open_studies=0, max_stored_bytes=0)
        return self.teams.create_token(team)

    def client(self, token: str) -> Client:
        return Client(self.machine.address, token=token)

    def fresh_study(self, client: Client, rows: int, *, spans: bool = True, **probe: Any) -> Study:
        """Its rows are uploaded, and none of them is in the cache."""
        self.datasets += 1
        made = make_rows(rows, seed=self.datasets)
        data = client.upload(made if spans else [{"text": r["text"], "label": r["label"]} for r in made]).hash
        return {"model": "tiny", "probe": {"data": data, **probe}}

    def memory(self) -> int:
        """Resident bytes over all of the pool's processes."""
        total = 0
        for process in self.machine.family():
            try:
                total += process.memory_info().rss
            except psutil.NoSuchProcess:
                continue
        return total

    def peak_memory(self, work: Callable[[], object]) -> int:
        samples, done = [self.memory()], threading.Event()

        def sample() -> None:
            while not done.wait(_SAMPLE_SECONDS):
                samples.append(self.memory())

        sampler = threading.Thread(target=sample)
        sampler.start()
        try:
            work()
        finally:
            done.set()
            sampler.join()
        return max(samples)


@contextmanager
def running_pool() -> Iterator[Pool]:
    """The model is tiny and random, so that scheduling and transport weigh as much as they ever will."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        model = save_tiny_model("qwen2", folder / "tiny", hidden_size=128)
        with Machine(folder / "up", "--model", model, redis_bytes=_REDIS_BYTES) as machine:
            ledger = Database.from_settings(Settings(home=machine.folder, database_url=None))
            yield Pool(machine, Teams(ledger))


def open_studies(client: Client) -> list[str]:
    return [
        each.id for each in client.operations(page_size=500) if each.state in (STATE_QUEUED, STATE_RUNNING)
    ]


def cancel_all(client: Client) -> None:
    for operation in open_studies(client):
        client.cancel(operation)
