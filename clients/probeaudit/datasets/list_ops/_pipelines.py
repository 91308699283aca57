"""Which pipelines compute the same function, and which of them make a task."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import cache
from random import Random

from probeaudit.datasets.list_ops._operations import OPERATIONS, Numbers, Pipeline, run

Example = tuple[Numbers, Numbers]

_FEWEST_OUTPUTS = 8
"""A list has five lengths, so a function of the length alone stays under this."""


def draw_list(random: Random, values: Sequence[int] = range(-9, 10)) -> Numbers:
    return tuple(random.choices(values, k=random.choice(range(4, 9))))


def _fixed_lists() -> tuple[Numbers, ...]:
    """Half have few distinct values, since repeats are what tells many pipelines apart."""
    random = Random(0)  # noqa: S311
    narrow = [range(-2, 3), (-9, -3, 0, 3, 9), (-7, 4, 5), (-8, -1, 1, 6)]
    return tuple(draw_list(random, values) for values in [range(-9, 10)] * 4 + narrow for _ in range(8))


FIXED_LISTS = _fixed_lists()


def signature(pipeline: Pipeline) -> str:
    """Names the function that the pipeline computes, by its outputs on the fixed lists."""
    return hashlib.sha256(repr([run(pipeline, xs) for xs in FIXED_LISTS]).encode()).hexdigest()[:16]


@cache
def task_pipelines(depth: int) -> list[Pipeline]:
    """Those of this depth that are not near-constant, and that no shorter one or the identity matches."""
    shorter = {FIXED_LISTS}
    level: dict[tuple[Numbers, ...], list[Pipeline]] = {FIXED_LISTS: [()]}
    for _ in range(depth):
        longer = defaultdict[tuple[Numbers, ...], list[Pipeline]](list)
        for lists, pipelines in level.items():
            for operation in OPERATIONS:
                if (outputs := tuple(map(operation, lists))) not in shorter:
                    longer[outputs] += [(*pipeline, operation) for pipeline in pipelines]
        shorter.update(level := longer)
    return [each for outputs, pipelines in level.items() if not _near_constant(outputs) for each in pipelines]


def fitting(examples: Sequence[Example], depth: int) -> Iterator[Pipeline]:
    """Every pipeline of up to `depth` operations that gives these outputs, shortest first."""
    # The most varied output rules out the most pipelines.
    (start, goal), *others = sorted(examples, key=lambda example: -len(set(example[1])))
    level: dict[Numbers, list[Pipeline]] = {start: [()]}
    for left in reversed(range(depth + 1)):
        yield from (each for each in level.get(goal, ()) if fits(each, others))
        longer = defaultdict[Numbers, list[Pipeline]](list)
        for numbers, pipelines in level.items() if left else ():
            for operation in OPERATIONS:
                result = operation(numbers)
                # No operation makes a list longer.
                if result == goal or (left > 1 and len(result) >= len(goal)):
                    longer[result] += [(*pipeline, operation) for pipeline in pipelines]
        level = longer


def fits(pipeline: Pipeline, examples: Sequence[Example]) -> bool:
    return all(run(pipeline, given) == wanted for given, wanted in examples)


def _near_constant(outputs: Sequence[Numbers]) -> bool:
    counts = Counter(outputs)
    return len(counts) < _FEWEST_OUTPUTS or max(counts.values()) > len(outputs) / 2
