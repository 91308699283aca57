"""Paired differences between two classifiers, or two columns of scores, on the same rows."""

import numpy as np

from probeaudit.claims.intervals import effective_groups, interval
from probeaudit.claims.metrics import Answers, Ints, Reals, ratio, score_counts
from probeaudit.v1.claim_pb2 import Contrast, Uncertainty
from probeaudit.v1.fitting_pb2 import Metric


def contrast_answers(
    name: str, a: Answers, b: Answers | float, groups: Ints, metric: Metric.ValueType, how: Uncertainty
) -> Contrast:
    """The score of `a` minus that of `b`, which may be a constant. Groups are numbered from 0."""
    classes = a.classes
    other = b if isinstance(b, Answers) else a
    totals = np.stack([a.counts(groups), other.counts(groups)], axis=1)

    def difference(sums: Reals) -> Reals:
        counts = sums.reshape(-1, 2, 3, classes)
        subtracted = score_counts(counts[:, 1], metric) if isinstance(b, Answers) else b
        return score_counts(counts[:, 0], metric) - subtracted

    # For each class, one imagined case where only `a` is right, and one where only `b` is.
    own = np.eye(classes)
    right = np.stack([own, own, own], axis=1)
    wrong = np.stack([0 * own, (1 - own) / max(classes - 1, 1), own], axis=1)
    pseudo = np.concatenate([np.stack([right, wrong], axis=1), np.stack([wrong, right], axis=1)])
    pseudo *= _burst(a.correct - (b.correct if isinstance(b, Answers) else 1), groups)

    bounds = interval(
        totals.reshape(len(totals), -1),
        effective_groups(groups),
        difference,
        pseudo.reshape(len(pseudo), -1),
        how,
    )
    return Contrast(
        name=name,
        score=b.score(metric) if isinstance(b, Answers) else b,
        estimate=bounds.estimate,
        lower=max(bounds.lower, -1 if isinstance(b, Answers) else -b),
        upper=min(bounds.upper, 1 if isinstance(b, Answers) else 1 - b),
    )


def contrast_scores(name: str, a: Reals, b: Reals, groups: Ints, how: Uncertainty) -> Contrast:
    """The mean of `a` minus the mean of `b`."""
    differences = a - b
    totals = np.stack([np.bincount(groups, differences), np.bincount(groups)], axis=1, dtype=np.float64)
    # An imagined disagreement is as large as the real ones: 1 for scores of 0 and 1.
    seen = differences[differences != 0]
    size = np.sqrt(np.mean(seen**2)) if len(seen) else np.ptp(a) or 1.0
    pseudo = np.array([[size, 1], [-size, 1]]) * _burst(differences / size, groups)
    bounds = interval(
        totals, effective_groups(groups), lambda sums: ratio(sums[:, 0], sums[:, 1]), pseudo, how
    )
    return Contrast(
        name=name, score=b.mean(), estimate=bounds.estimate, lower=bounds.lower, upper=bounds.upper
    )


def _burst(differences: Reals, groups: Ints) -> float:
    """How many rows one imagined disagreement stands for.

    One where rows disagree independently, and a whole group where they disagree together. With few
    disagreements to judge by it tends to a whole group: twenty groups that agree on every row are
    twenty observations, however many rows they hold.
    """
    sizes = np.bincount(groups)
    excess = np.bincount(groups, differences - differences.mean())
    spread = np.sum((differences - differences.mean()) ** 2)
    return float(np.clip((np.sum(excess**2) + sizes.mean()) / (spread + 1), 1, sizes.mean()))
