"""Seeded samples.

Ranking by hash gives the same sample on every Python version, and moves little when a file is added.
"""

import hashlib
from collections import Counter
from collections.abc import Iterable, Mapping


def shuffled(keys: Iterable[str], *, seed: str) -> list[str]:
    return sorted(keys, key=lambda key: hashlib.sha256(f"{seed}:{key}".encode()).digest())


def at_most(limit: int, strata: Mapping[str, str], *, seed: str) -> set[str]:
    """A uniform sample of the keys, with up to `limit` for each value."""
    taken: Counter[str] = Counter()
    chosen = set()
    for key in shuffled(strata, seed=seed):
        if taken[strata[key]] < limit:
            taken[strata[key]] += 1
            chosen.add(key)
    return chosen
