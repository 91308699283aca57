"""Chooses a setting on validation parts, then predicts the test parts."""

from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from itertools import product
from typing import Protocol

import numpy as np

from probeaudit.claims.metrics import Answers, Ints, Reals
from probeaudit.v1.fitting_pb2 import METRIC_ACCURACY, Split, SplitFit, TaskFit
from probeaudit_services.fitting.tasks import Task

_PRIOR_SHIFTS = (0.0, 0.5, 1.0)
_UNEVEN = 1.5
"""The ratio of the commonest class to the rarest from which a prior shift is worth trying."""


@dataclass(frozen=True)
class Scores:
    """One fitted classifier's log-odds, [rows, classes that it was trained on]."""

    values: Reals
    converged: bool = True


class Learner(Protocol):
    """A classifier and the rows' features."""

    @property
    def settings(self) -> Sequence[float]:
        """The candidates, simplest first. The simplest wins a tie."""

    def fit(self, train: Ints, labels: Ints, settings: Sequence[float], *, balanced: bool) -> list[Scores]:
        """Fits once for each setting. Scaling and vocabulary too come from the rows `train` alone."""


@dataclass(frozen=True)
class _Fitted:
    classes: dict[tuple[float, float], Ints]
    """Every row's predicted class, by setting and prior shift."""
    converged: bool


def fit_task(learner: Learner, task: Task, threads: Executor) -> TaskFit:
    def fit(parts: frozenset[int], settings: Sequence[float] = learner.settings) -> _Fitted:
        train = task.rows_in(parts)
        labels = task.labels[train]
        known, counts = np.unique(labels, return_counts=True)
        if len(known) == 1:
            path = [frequencies(labels, len(task.labels))] * len(settings)
        else:
            path = learner.fit(train, labels, settings, balanced=task.balanced)
        prior = np.log(counts) * (not task.balanced)
        classes = {
            (setting, shift): known[(scores.values - shift * prior).argmax(axis=1)]
            for setting, scores in zip(settings, path, strict=True)
            for shift in (_PRIOR_SHIFTS if task.prior_shift is None else [task.prior_shift])
        }
        return _Fitted(classes, all(scores.converged for scores in path))

    # Holding out folds i and j serves both outer fold i and outer fold j, so five-by-four nested
    # validation takes ten fits a setting, not twenty.
    inner_parts = list({rest for split in task.splits for _, rest in _holdouts(split)})
    inner = dict(zip(inner_parts, threads.map(fit, inner_parts), strict=True))

    def fit_split(split: Split) -> SplitFit:
        shifts = _prior_shifts(task, split)
        holdouts = [(task.rows_in(part), inner[rest]) for part, rest in _holdouts(split)]
        scores = {
            (setting, shift): _pooled_score(
                task, [(rows, each.classes[setting, shift]) for rows, each in holdouts]
            )
            for shift, setting in product(shifts, learner.settings)
            if holdouts
        }
        # With nothing to validate on, the middle setting is the safest.
        fallback = (learner.settings[len(learner.settings) // 2], shifts[0])
        setting, shift = best = max(scores, key=scores.__getitem__, default=fallback)
        final, test = fit(frozenset(split.train), [setting]), task.rows_in(frozenset(split.test))
        return SplitFit(
            setting=setting,
            prior_shift=shift,
            validation_score=scores.get(best, 0),
            rows=test.tolist(),
            predictions=final.classes[best][test].tolist(),
            converged=final.converged,
        )

    return TaskFit(splits=threads.map(fit_split, task.splits))


def frequencies(labels: Ints, rows: int) -> Scores:
    """What a classifier says when it has nothing to read."""
    return Scores(np.tile(np.log(np.unique(labels, return_counts=True)[1]), (rows, 1)))


def log_odds(decisions: Reals) -> Reals:
    """scikit-learn gives one column for two classes."""
    return decisions if decisions.ndim == 2 else np.stack([np.zeros_like(decisions), decisions], axis=1)


def _prior_shifts(task: Task, split: Split) -> Sequence[float]:
    """A classifier that knows much about a rare class may still never find it the likeliest. Under a metric
    that weighs classes equally it would score below chance, so validation may lower the bar for it."""
    if task.prior_shift is not None:
        return [task.prior_shift]
    counts = np.unique(task.labels[task.rows_in(frozenset(split.train))], return_counts=True)[1]
    uneven = counts.max() >= _UNEVEN * counts.min()
    return _PRIOR_SHIFTS if uneven and task.metric != METRIC_ACCURACY and not task.balanced else [0.0]


def _holdouts(split: Split) -> list[tuple[frozenset[int], frozenset[int]]]:
    """Each validation part, with the parts that predict it."""
    train = frozenset(split.train)
    return [(frozenset([part]), train - {part}) for part in sorted(set(split.validation)) if train - {part}]


def _pooled_score(task: Task, holdouts: list[tuple[Ints, Ints]]) -> float:
    truth = np.concatenate([task.labels[rows] for rows, _ in holdouts])
    predicted = np.concatenate([classes[rows] for rows, classes in holdouts])
    return Answers(truth, predicted, task.classes).score(task.metric)
