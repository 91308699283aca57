import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import accuracy_score, f1_score, recall_score

from probeaudit.claims.contrasts import contrast_answers, contrast_scores
from probeaudit.claims.metrics import Answers
from probeaudit.v1 import study_pb2
from probeaudit.v1.claim_pb2 import Uncertainty
from probeaudit.v1.fitting_pb2 import METRIC_ACCURACY, METRIC_BALANCED_ACCURACY, METRIC_MACRO_F1

FIXED = {"labels": range(4), "average": "macro", "zero_division": 0}
REFERENCE = {
    METRIC_MACRO_F1: lambda truth, predicted: f1_score(truth, predicted, **FIXED),
    METRIC_BALANCED_ACCURACY: lambda truth, predicted: recall_score(truth, predicted, **FIXED),
    METRIC_ACCURACY: accuracy_score,
}


def how(method=study_pb2.INTERVAL_METHOD_SMOOTHED, resamples=500, seed=0):
    return Uncertainty(method=method, level=0.95, resamples=resamples, seed=seed, widening=1)


def guess(rng, truth, right):
    return np.where(rng.random(len(truth)) < right, truth, (truth + rng.integers(1, 4, len(truth))) % 4)


@pytest.mark.parametrize("metric", REFERENCE)
@pytest.mark.parametrize("seed", range(5))
def test_scores_equal_scikit_learns_with_absent_classes_and_stray_predictions(metric, seed):
    rng = np.random.default_rng(seed)
    truth, predicted = rng.integers(0, 3 + seed % 2, 30), rng.integers(0, 5, 30)
    assert Answers(truth, predicted, 4).score(metric) == pytest.approx(REFERENCE[metric](truth, predicted))


@pytest.mark.parametrize("metric", REFERENCE)
def test_the_percentile_interval_equals_a_loop_over_resampled_groups(metric):
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(25), rng.integers(1, 6, 25))
    truth = rng.integers(0, 4, len(groups))
    a, b = guess(rng, truth, 0.8), guess(rng, truth, 0.6)
    draws = []
    for times in np.random.RandomState(0).multinomial(25, np.full(25, 1 / 25), 200):
        rows = np.repeat(np.arange(len(groups)), times[groups])
        draws.append(REFERENCE[metric](truth[rows], a[rows]) - REFERENCE[metric](truth[rows], b[rows]))

    settings = how(study_pb2.INTERVAL_METHOD_PERCENTILE, 200)
    found = contrast_answers("b", Answers(truth, a, 4), Answers(truth, b, 4), groups, metric, settings)
    assert [found.lower, found.upper] == pytest.approx(np.quantile(draws, [0.025, 0.975]))


def test_the_bca_interval_agrees_with_scipys_on_skewed_scores():
    scores = np.random.default_rng(0).lognormal(size=40)
    expected = stats.bootstrap([scores], np.mean, n_resamples=40_000, method="BCa", rng=1).confidence_interval
    found, plain = (
        contrast_scores("b", scores, 0 * scores, np.arange(40), how(method, 40_000))
        for method in (study_pb2.INTERVAL_METHOD_BCA, study_pb2.INTERVAL_METHOD_PERCENTILE)
    )
    assert [found.lower, found.upper] == pytest.approx(expected, abs=0.015)
    assert abs(plain.upper - expected.high) > 0.03


@pytest.mark.parametrize(
    ("groups", "size", "shares", "right", "together"),
    [
        (300, 2, [0.25] * 4, (0.82, 0.78), False),
        (20, 5, [0.25] * 4, (0.82, 0.78), False),
        (100, 2, [0.25] * 4, (0.997, 0.99), False),
        (300, 2, [0.85, 0.05, 0.05, 0.05], (0.995, 0.985), False),
        (20, 30, [0.25] * 4, (0.99, 0.9), True),
    ],
    ids=["easy", "few groups", "ceiling", "rare classes", "groups that fail whole"],
)
def test_the_default_interval_covers_the_truth(groups, size, shares, right, together):
    rng, runs = np.random.default_rng(0), 300

    def sample(count):
        truth, numbers = rng.choice(4, count * size, p=shares), np.repeat(np.arange(count), size)
        chances = [(rng.random(count) < p)[numbers] if together else p for p in right]
        return *(Answers(truth, guess(rng, truth, p), 4) for p in chances), numbers

    a, b, _ = sample(2_000_000 // size)
    truth = a.score(METRIC_MACRO_F1) - b.score(METRIC_MACRO_F1)
    found = [contrast_answers("b", *sample(groups), METRIC_MACRO_F1, how(seed=run)) for run in range(runs)]
    assert np.mean([each.lower <= truth <= each.upper for each in found]) >= 0.93
    assert all(each.upper > each.lower for each in found)


def test_copies_of_a_row_within_its_group_add_no_certainty():
    def upper(copies):
        groups = np.repeat(np.arange(20), copies)
        perfect = Answers(groups % 2, groups % 2, 2)
        return contrast_answers("b", perfect, perfect, groups, METRIC_ACCURACY, how()).upper

    assert upper(100) == pytest.approx(upper(1))
    assert upper(100) > 0.1


@pytest.mark.parametrize(
    "sizes", [[500, 500, *[1] * 100], [700, *[10] * 29], [300 // n for n in range(1, 31)]]
)
def test_a_few_large_groups_count_as_a_few(sizes):
    rng, groups = np.random.default_rng(0), np.repeat(np.arange(len(sizes)), sizes)

    def scores():
        return (rng.random(len(groups)) < rng.beta(4, 2, len(sizes))[groups]).astype(float)

    found = [contrast_scores("b", scores(), scores(), groups, how(seed=run)) for run in range(200)]
    assert np.mean([each.lower <= 0 <= each.upper for each in found]) >= 0.93
