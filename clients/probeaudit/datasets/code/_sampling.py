"""Seeded samples of rows."""

import hashlib
from collections import Counter
from collections.abc import Callable, Sequence

from probeaudit.v1.dataset_pb2 import ProbeRow


def at_most(
    limit: int, rows: Sequence[ProbeRow], *, per: Callable[[ProbeRow], str], seed: str
) -> list[ProbeRow]:
    """A uniform sample of up to `limit` rows for each value of `per`, in their first order."""
    taken: Counter[str] = Counter()
    chosen = set()
    # Ranking by hash gives the same sample on every Python version, and moves little when a file is added.
    for row in sorted(rows, key=lambda row: hashlib.sha256(f"{seed}:{row.id}".encode()).digest()):
        if taken[per(row)] < limit:
            taken[per(row)] += 1
            chosen.add(row.id)
    return [row for row in rows if row.id in chosen]
