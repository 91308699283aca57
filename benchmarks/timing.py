"""Times contenders against each other."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Generic, TypeVar

_Result = TypeVar("_Result")


@dataclass(frozen=True)
class Comparison:
    name: str
    ratio: float
    """Higher is better."""
    target: float | None
    """None for a figure that is only reported."""


@dataclass(frozen=True)
class Timed(Generic[_Result]):
    seconds: float
    result: _Result


def race(contenders: Mapping[str, Callable[[], _Result]], *, rounds: int) -> dict[str, Timed[_Result]]:
    """Each contender's best round. They take turns, so that a busy spell does not fall on one alone."""
    best: dict[str, Timed[_Result]] = {}
    for _ in range(rounds):
        for name, contender in contenders.items():
            start = time.perf_counter()
            result = contender()
            seconds = time.perf_counter() - start
            if name not in best or seconds < best[name].seconds:
                best[name] = Timed(seconds, result)
    return best
