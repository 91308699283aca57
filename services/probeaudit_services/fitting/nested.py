"""Chooses a setting on validation parts, then predicts the test parts."""

from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from probeaudit.claims.metrics import Answers, Ints
from probeaudit.v1.fitting_pb2 import Split, SplitFit, TaskFit
from probeaudit_services.fitting.tasks import Task


@dataclass(frozen=True)
class Predictions:
    """One fitted classifier's class for every row."""

    classes: Ints
    converged: bool = True


class Learner(Protocol):
    """A classifier and the rows' features."""

    @property
    def settings(self) -> Sequence[float]:
        """The candidates, simplest first. The simplest wins a tie."""

    def fit(
        self, train: Ints, labels: Ints, settings: Sequence[float], *, balanced: bool
    ) -> list[Predictions]:
        """Fits once for each setting. Scaling and vocabulary too come from the rows `train` alone."""


def fit_task(learner: Learner, task: Task, threads: Executor) -> TaskFit:
    def fit(parts: frozenset[int], settings: Sequence[float]) -> list[Predictions]:
        train = task.rows_in(parts)
        labels = task.labels[train]
        if labels.min() == labels.max():
            return [majority(labels, len(task.labels))] * len(settings)
        return learner.fit(train, labels, settings, balanced=task.balanced)

    # Holding out folds i and j serves both outer fold i and outer fold j, so five-by-four nested
    # validation takes ten fits a setting, not twenty.
    inner_parts = list({rest for split in task.splits for _, rest in _holdouts(split)})
    inner = dict(
        zip(inner_parts, threads.map(lambda parts: fit(parts, learner.settings), inner_parts), strict=True)
    )

    def fit_split(split: Split) -> SplitFit:
        scores = _validation_scores(
            task, [(task.rows_in(part), inner[rest]) for part, rest in _holdouts(split)]
        )
        # With nothing to validate on, the middle setting is the safest.
        best = int(np.argmax(scores)) if scores else len(learner.settings) // 2
        (final,) = fit(frozenset(split.train), [learner.settings[best]])
        test = task.rows_in(frozenset(split.test))
        return SplitFit(
            setting=learner.settings[best],
            validation_score=max(scores, default=0),
            rows=test.tolist(),
            predictions=final.classes[test].tolist(),
            converged=final.converged,
        )

    return TaskFit(splits=threads.map(fit_split, task.splits))


def majority(labels: Ints, rows: int) -> Predictions:
    """What a classifier says when it has nothing to read."""
    return Predictions(np.full(rows, np.bincount(labels).argmax()))


def _holdouts(split: Split) -> list[tuple[frozenset[int], frozenset[int]]]:
    """Each validation part, with the parts that predict it."""
    train = frozenset(split.train)
    return [(frozenset([part]), train - {part}) for part in sorted(set(split.validation)) if train - {part}]


def _validation_scores(task: Task, holdouts: list[tuple[Ints, list[Predictions]]]) -> list[float]:
    """One pooled score for each setting."""
    if not holdouts:
        return []
    truth = np.concatenate([task.labels[rows] for rows, _ in holdouts])
    predicted = np.hstack([[fit.classes[rows] for fit in fits] for rows, fits in holdouts])
    return [Answers(truth, classes, task.classes).score(task.metric) for classes in predicted]
