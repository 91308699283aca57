"""A pool as it is deployed: a head, two workers, fronts, Redis, PostgreSQL and S3, each on its own."""

import json
import shutil
import uuid
from contextlib import ExitStack, contextmanager

from probeaudit import Client
from probeaudit_services.hosting.pool.ports import free_addresses
from probeaudit_services.hosting.services import SERVICES
from probeaudit_services.ledger.database import Database
from probeaudit_services.ledger.teams import Teams
from tests.cluster.object_store import ObjectStore
from tests.cluster.rig import Rig
from tests.cluster.wrapped_services import WITNESS
from tests.programs import Postgres, Redis
from tests.waiting import until

REDIS_BYTES = 2 << 20

_SMALL = {"min_replicas": 1, "cpus": 0.1}
_SETTINGS = {
    # The source is a relative path, so each node reads its own copy. No node has room for both replicas.
    "models": {
        "tiny": {
            "source": "model",
            "min_replicas": 2,
            "max_replicas": 2,
            "cpus": 0.6,
            "patching": {"cpus": 0.1},
        }
    },
    "replicas": {"probing": _SMALL, "surface": _SMALL},
    # Many small chunks, so that a study has a middle.
    "batch_tokens": 64,
    "lease_seconds": 8,
    "drain_seconds": 2,
}


class Stack:
    def __init__(self, folder, model, held):
        self.redis = held.enter_context(Redis(maxmemory=str(REDIS_BYTES)))
        self.postgres = held.enter_context(Postgres())
        self.store = ObjectStore(folder / "s3")
        held.callback(self.store.kill)

        self._rig = rig = held.enter_context(Rig(folder, **_SETTINGS))
        self.head = rig.head(cpus=0)
        self.workers = [rig.worker(cpus=1) for _ in range(2)]
        for worker in self.workers:
            shutil.copytree(model, worker.folder / "model")
        self.fronts = {name: rig.front(name) for name in SERVICES}

        self.store.make_bucket()
        self._database_url = self.postgres.new_database()
        self._teams = Teams(Database(self._database_url))
        self.orchestrator, self.address = self.another_orchestrator()

    def another_orchestrator(self):
        (address,) = free_addresses(1)
        process = self._rig.run(
            "orchestrator",
            environment=self.store.variables,
            listen=address,
            auth=True,
            services={name: front.address for name, front in self.fronts.items()},
            database_url=self._database_url,
            redis_url=self.redis.url,
        )
        return process.wait_to_say("listening on"), address

    def new_token(self):
        """Of a new team, whose cache is empty."""
        name = f"team-{uuid.uuid4().hex[:8]}"
        self._teams.add(name, weight=1, max_open_studies=0, max_stored_bytes=0)
        return self._teams.create_token(name)

    def client(self, token=None):
        return Client(self.address, token=token or self.new_token())

    def replicas(self, service):
        return [replica for worker in self.workers for replica in worker.replicas(service)]

    def settle(self):
        """Waits until the last fault has healed, and forgets what was extracted."""
        for front in self.fronts.values():
            front.ready()
        until(
            lambda: self.fronts["extraction"].replicas("model") == len(self.replicas("extraction")) == 2,
            "replicas",
        )
        for worker in self.workers:
            (worker.folder / WITNESS).write_text("")

    def extracted(self):
        """For each worker, the texts that went through its model."""
        return [
            [text for line in self._notes(worker) for text in json.loads(line)] for worker in self.workers
        ]

    def chunks(self):
        return sum(len(self._notes(worker)) for worker in self.workers)

    @staticmethod
    def _notes(worker):
        return (worker.folder / WITNESS).read_text().splitlines()


@contextmanager
def running_stack(folder, model):
    with ExitStack() as held:
        yield Stack(folder, model, held)
