"""The real pool, as `probeaudit-server up` starts it: growth with rows, fair sharing, and many clients."""

import os
import statistics
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from benchmarks.pool_load import Pool, Study, cancel_all, open_studies, running_pool
from benchmarks.timing import Comparison
from probeaudit import Client
from probeaudit.errors import ProbeAuditError
from probeaudit.v1.orchestrator_pb2 import STATE_SUCCEEDED

_SMALL_ROWS = 100
_USUAL_ROWS = 400
_BACKLOG = 50
_BACKLOG_ROWS = 200
_SETTLE_SECONDS, _SHARE_SECONDS = 15, 120
_CLIENTS, _STUDIES_EACH = 20, 10


def run() -> list[Comparison]:
    parts = {"rows": _rows, "neighbour": _neighbour, "weights": _weights, "crowd": _crowd}
    only = os.environ.get("ONLY", "")
    chosen = [part for name, part in parts.items() if only.startswith(f"pool_{name}")] or list(parts.values())
    with running_pool() as pool:
        # Starts the replicas, and loads the model.
        _timed(pool, pool.client(pool.token("warm")), _SMALL_ROWS)
        return [comparison for part in chosen for comparison in part(pool)]


def _timed(pool: Pool, client: Client, rows: int) -> float:
    study = pool.fresh_study(client, rows)
    start = time.perf_counter()
    client.run(study)
    return time.perf_counter() - start


def _rows(pool: Pool) -> list[Comparison]:
    """A ratio of 1 is growth in proportion to the rows. Memory is the peak above the warm, idle pool's."""
    client, idle = pool.client(pool.token("rows")), pool.memory()
    seconds, growth = [], []
    for rows in (_USUAL_ROWS, 10 * _USUAL_ROWS):
        study, start = pool.fresh_study(client, rows), time.perf_counter()
        growth.append(pool.peak_memory(partial(client.run, study)) - idle)
        seconds.append(time.perf_counter() - start)
        print(f"{rows} rows: {seconds[-1]:.1f} s, {growth[-1] / 2**20:.0f} MiB above {idle / 2**20:.0f} MiB")
    return [
        Comparison("pool_rows_time", 10 * seconds[0] / seconds[1], 1),
        Comparison("pool_rows_memory", 10 * growth[0] / growth[1], 1),
    ]


def _neighbour(pool: Pool) -> list[Comparison]:
    """A small study's time alone, over its time beside another team's backlog."""
    small, busy = pool.client(pool.token("small")), pool.client(pool.token("busy"))
    alone = statistics.median(_timed(pool, small, _SMALL_ROWS) for _ in range(3))
    beside = []
    for _ in range(3):
        for _ in range(_BACKLOG - len(open_studies(busy))):
            busy.submit(pool.fresh_study(busy, _BACKLOG_ROWS))
        beside.append(_timed(pool, small, _SMALL_ROWS))
    cancel_all(busy)
    print(f"a small study: {alone:.2f} s alone; beside {_BACKLOG}: {', '.join(f'{s:.2f}' for s in beside)} s")
    return [Comparison("pool_neighbour", alone / statistics.median(beside), 1 / 2.5)]


def _weights(pool: Pool) -> list[Comparison]:
    """One minus how far two busy teams' shares of the workers' time are from their weights' 3:1."""
    clients = [pool.client(pool.token(f"weight-{weight}", weight)) for weight in (3, 1)]
    for _ in range(3 * _BACKLOG):
        for client in clients:
            # Short, so that many pass through every service while the shares are measured.
            client.submit(pool.fresh_study(client, _SMALL_ROWS, folds=3))
    time.sleep(_SETTLE_SECONDS)
    before = [client.team().team for client in clients]
    time.sleep(_SHARE_SECONDS)
    after = [client.team().team for client in clients]
    for client in clients:
        cancel_all(client)
    if not all(team.open_studies for team in after):
        raise ProbeAuditError("a team ran out of studies, so the shares mean nothing. Raise the backlog.")
    heavy, light = (
        end.worker_seconds - start.worker_seconds for start, end in zip(before, after, strict=True)
    )
    done = [start.open_studies - end.open_studies for start, end in zip(before, after, strict=True)]
    print(f"weights 3:1 got {heavy:.1f} s and {light:.1f} s, {heavy / light:.2f}:1, and ended {done} studies")
    return [Comparison("pool_weights", 1 - abs(heavy / light / 3 - 1), 0.85)]


def _crowd(pool: Pool) -> list[Comparison]:
    """The part of the studies that exist once, ran once, and gave their own client their own result."""
    tokens = [pool.token(f"crowd-{number}") for number in range(4)]
    least: Study = {"spans": False, "layer": 2, "c": 1, "folds": 2}
    studies = [pool.fresh_study(pool.client(token), 40, **least) for token in tokens]

    def one_client(number: int) -> list[str]:
        client, study = pool.client(tokens[number % len(tokens)]), studies[number % len(tokens)]
        seeds = range(number * _STUDIES_EACH, (number + 1) * _STUDIES_EACH)
        # Each is sent twice, as after a lost answer.
        ids = {
            seed: {client.submit({**study, "seed": seed}, request_id=str(seed)).id for _ in range(2)}
            for seed in seeds
        }
        return [
            operation
            for seed, (operation, *doubles) in ids.items()
            if not doubles and client.wait(operation).findings.study.seed == seed
        ]

    start = time.perf_counter()
    with ThreadPoolExecutor(_CLIENTS) as threads:
        fetched = [operation for each in threads.map(one_client, range(_CLIENTS)) for operation in each]
    seconds = time.perf_counter() - start
    listed = [each for token in tokens for each in pool.client(token).operations()]
    succeeded = Counter(each.id for each in listed if each.state == STATE_SUCCEEDED)
    began = "\n".join(line for line in pool.machine.log.splitlines() if "study began" in line)
    once = sum(succeeded[operation] == began.count(operation) == 1 for operation in set(fetched))
    print(f"{_CLIENTS} clients: {len(listed)} studies listed, {once} done once, in {seconds:.0f} s")
    return [Comparison("pool_crowd", once / max(len(listed), _CLIENTS * _STUDIES_EACH), 1)]
