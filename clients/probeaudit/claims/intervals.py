"""Intervals for a statistic of per-group totals, by resampling whole groups."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, ndtri, stdtrit

from probeaudit.claims.metrics import Ints, Reals
from probeaudit.v1.claim_pb2 import Uncertainty
from probeaudit.v1.study_pb2 import INTERVAL_METHOD_BCA, INTERVAL_METHOD_SMOOTHED, Study

Statistic = Callable[[Reals], Reals]
"""Maps [n, totals] to [n]. Scaling a row must not change its value."""

CROSS_FOLD_WIDENING = math.sqrt(2)
"""Resampling holds the classifiers fixed, but in cross-validation row i helps to predict row j and
row j helps to predict row i. A classifier that fits noise counts each such pair twice, which doubles
the variance of its score. A stable classifier needs less, so this errs on the wide side."""

_WEIGHTS_AT_ONCE = 4_000_000


@dataclass(frozen=True)
class Bounds:
    estimate: float
    lower: float
    upper: float


def uncertainty_of(study: Study, *, cross_validated: bool, held_fixed: str) -> Uncertainty:
    """The interval settings of a study whose defaults are filled in.

    Percentile and BCa intervals are there to match published work, so they are never widened.
    """
    widened = cross_validated and study.interval.method == INTERVAL_METHOD_SMOOTHED
    return Uncertainty(
        method=study.interval.method,
        level=study.interval.level,
        resamples=study.interval.resamples,
        seed=study.seed,
        widening=CROSS_FOLD_WIDENING if widened else 1.0,
        held_fixed=held_fixed,
    )


def effective_groups(groups: Ints) -> float:
    """How many groups of equal size would be as informative (Kish). A few large groups count as a few."""
    sizes = np.bincount(groups).astype(np.float64)
    return float(sizes.sum() ** 2 / np.sum(sizes**2))


def interval(
    totals: Reals, effective: float, statistic: Statistic, pseudo: Reals, how: Uncertainty
) -> Bounds:
    """Returns the statistic of the summed `totals` [groups, n], with its interval.

    `effective` is their number by `effective_groups`.
    `pseudo` [m, n] holds imagined groups that the smoothed method adds, with a weight of two in all.
    Every call with the same seed and number of groups draws the same resamples.
    """
    estimate = float(statistic(totals.sum(axis=0, keepdims=True))[0])
    # RandomState's streams are frozen, so stored results verify under any later NumPy.
    random = np.random.RandomState(how.seed)
    groups, tail = len(totals), (1 - how.level) / 2

    if how.method == INTERVAL_METHOD_SMOOTHED:
        # Exponential weights are Dirichlet weights before scaling. No group, so no class, drops out.
        sums = _resample(totals, how.resamples, lambda n: random.standard_exponential((n, groups)))
        sums += random.standard_gamma(2 / len(pseudo), (how.resamples, len(pseudo))) @ pseudo
        low, middle, high = np.quantile(statistic(sums), [tail, 0.5, 1 - tail])
        freedom = max(effective - 1, 1)
        # The root undoes the bias of the Dirichlet variance; Student's t allows for estimating it.
        stretch = how.widening * math.sqrt((effective + 1) / freedom) * stdtrit(freedom, tail) / ndtri(tail)
        lower, upper = middle - stretch * (middle - low), middle + stretch * (high - middle)
        return Bounds(estimate, min(float(lower), estimate), max(float(upper), estimate))

    shares = np.full(groups, 1 / groups)
    draws = statistic(
        _resample(totals, how.resamples, lambda n: random.multinomial(groups, shares, n).astype(np.float64))
    )
    tails = np.array([tail, 1 - tail])
    if how.method == INTERVAL_METHOD_BCA:
        tails = _corrected_tails(tails, draws, estimate, statistic(totals.sum(axis=0) - totals))
    lower, upper = np.quantile(draws, tails)
    return Bounds(estimate, float(lower), float(upper))


def _resample(totals: Reals, resamples: int, weights: Callable[[int], Reals]) -> Reals:
    step = max(1, _WEIGHTS_AT_ONCE // len(totals))
    return np.concatenate([weights(min(step, resamples - at)) @ totals for at in range(0, resamples, step)])


def _corrected_tails(tails: Reals, draws: Reals, estimate: float, jackknife: Reals) -> Reals:
    """Efron's bias correction and acceleration. Draws that tie with the estimate count half."""
    ties = np.isclose(draws, estimate, rtol=0, atol=1e-12)
    below = np.mean((draws < estimate) & ~ties) + np.mean(ties) / 2
    bias = ndtri(np.clip(below, 0.5 / len(draws), 1 - 0.5 / len(draws)))
    influence = jackknife.mean() - jackknife
    spread = np.sum(influence**2)
    acceleration = np.sum(influence**3) / (6 * spread**1.5) if spread > 1e-24 else 0.0
    shifted = bias + ndtri(tails)
    return np.asarray(ndtr(bias + shifted / (1 - acceleration * shifted)))
