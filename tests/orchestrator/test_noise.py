"""The whole pipeline on pure noise, with its choice of layer, penalty and comparator."""

import random
from collections import Counter

import pytest
from scipy import stats

from tests import planted
from tests.stack import outcomes

DESIGNS = [
    {"groups": 100, "size": 1, "weights": [1, 1], "metric": "macro-f1"},
    {"groups": 100, "size": 1, "weights": [1, 1], "metric": "accuracy"},
    {"groups": 30, "size": 4, "weights": [1, 1, 1], "metric": "macro-f1"},
    {"groups": 120, "size": 1, "weights": [6, 2, 1], "metric": "balanced-accuracy"},
]


def noise(rng, groups, size, weights):
    rows = []
    for group in range(groups):
        label, opening = rng.choices("abc"[: len(weights)], weights)[0], planted.sentence(rng, 2)
        for _ in range(size):
            before = f"{opening} {planted.sentence(rng, 1)} "
            rows.append(planted.spanned(before, rng.choice(planted.WORDS), "", label, f"g{group}"))
    return rows


@pytest.mark.parametrize("studies", [8, pytest.param(300, marks=pytest.mark.long)])
def test_support_is_as_rare_as_the_level_promises(client, tiny_model, studies):
    supported, measured = Counter(), Counter()
    for seed in range(studies):
        *shape, metric = DESIGNS[seed % len(DESIGNS)].values()
        study = {
            "model": tiny_model,
            "seed": seed,
            "interval": {"resamples": 500},
            "probe": {"metric": metric},
        }
        for kind, outcome in outcomes(client.run(study, noise(random.Random(seed), *shape))).items():
            supported[kind] += outcome == "SUPPORTED"
            measured[kind] += outcome not in ("UNINFORMATIVE", "CONFOUNDED")
    print(f"SUPPORTED in {studies} studies of noise: {dict(supported)}")
    assert min(measured.values()) > 0.9 * studies
    # A two-sided 95% interval lies wholly above the truth in 2.5% of runs.
    assert max(supported.values()) <= stats.binom.ppf(0.95, studies, 0.025)
