"""What a calculator reads off a task's shown examples, for the surface classifiers."""

import math
from collections.abc import Sequence
from itertools import pairwise
from statistics import fmean

from probeaudit.datasets.list_ops._operations import Numbers
from probeaudit.datasets.list_ops._pipelines import Example


def features(shown: Sequence[Example]) -> dict[str, float]:
    """Each measure's mean and spread over the examples.

    Squares and sums reach the millions, which would flatten every other task for a linear classifier.
    asinh keeps the order and the small values, and shrinks the large ones.
    """
    measured = [_measures(given, wanted) for given, wanted in shown]
    found = {}
    for name in measured[0]:
        values = [measures[name] for measures in measured]
        found[f"{name}_mean"], found[f"{name}_spread"] = fmean(values), _spread(values)
    return {name: round(math.asinh(value), 6) for name, value in found.items()}


def _measures(given: Numbers, wanted: Numbers) -> dict[str, float]:
    before, after = _summary(given), _summary(wanted)
    pairs = list(zip(given, wanted, strict=False))
    steps = [y - x for x, y in pairs] or [0]
    return {
        **{f"in_{name}": before[name] for name in ("length", "sum")},
        **{f"out_{name}": value for name, value in after.items()},
        **{f"{name}_difference": after[name] - before[name] for name in before},
        **{f"{name}_ratio": _ratio(after[name], before[name]) for name in ("length", "sum", "size")},
        "mean_difference": _ratio(after["sum"], after["length"]) - before["sum"] / before["length"],
        "elementwise_difference": fmean(steps),
        "elementwise_variation": _spread(steps),
        "elementwise_equal": _ratio(sum(x == y for x, y in pairs), len(pairs)),
        "elementwise_ratio": _ratio(sum(x * y for x, y in pairs), sum(x * x for x, _ in pairs)),
    }


def _summary(numbers: Numbers) -> dict[str, float]:
    return {
        "length": len(numbers),
        "sum": sum(numbers),
        "size": sum(map(abs, numbers)),
        "min": min(numbers, default=0),
        "max": max(numbers, default=0),
        "distinct": len(set(numbers)),
        "ascending": all(x <= y for x, y in pairwise(numbers)),
        "descending": all(x >= y for x, y in pairwise(numbers)),
    }


def _ratio(top: float, bottom: float) -> float:
    return top / bottom if bottom else 0.0


def _spread(values: Sequence[float]) -> float:
    mean = fmean(values)
    return math.sqrt(fmean([(value - mean) ** 2 for value in values]))
