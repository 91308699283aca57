"""The outcomes of RENAMING and TRANSFER, from evidence whose accuracies are set by hand."""

import numpy as np
import pytest

from probeaudit.claims.held_out import HeldOut
from probeaudit.claims.renaming import renaming
from probeaudit.claims.transfer import transfer
from probeaudit.studies import settings_only
from probeaudit.v1.claim_pb2 import Outcome
from probeaudit.v1.result_pb2 import ProbeRun

ROWS = 2000


def held_out(accuracies, **change):
    """The columns err on nested sets of rows, as alike classifiers do."""
    labels, order = np.arange(ROWS) % 2, np.random.default_rng(0).permutation(ROWS) / ROWS
    evidence = {"id": range(ROWS), "group": range(ROWS), "label": labels}
    evidence |= {name: np.where(order < rate, labels, 1 - labels) for name, rate in accuracies.items()}
    run = ProbeRun(
        data={"rows": ROWS, "classes": [{"label": label, "held_out_groups": 1000} for label in "01"]},
        folds=[{"layer": 1, "surface": "span_alone"}],
        surfaces=[{"name": name} for name in ("span_alone", "masked_line") if name in accuracies],
        **change,
    )
    texts = {name: list(map(str, cells)) for name, cells in evidence.items()}
    return HeldOut(settings_only(interval={"resamples": 400}), run, texts)


@pytest.mark.parametrize(
    ("before", "after", "name_alone", "outcome", "words"),
    [
        (0.95, 0.945, 0.48, "SUPPORTED", "of 0.02 or more is excluded"),
        (0.95, 0.945, 0.52, "SUPPORTED", "new names is neither shown nor excluded"),
        (0.95, 0.93, 0.48, "INCONCLUSIVE", "A loss of 0.02 or more is neither"),
        (0.95, 0.85, 0.48, "BOUNDED", "still beats chance"),
        (0.95, 0.5, 0.48, "BOUNDED", "is not shown to beat chance"),
        (0.95, 1.0, 0.6, "CONFOUNDED", "the label is in the names"),
        (0.5, 0.5, 0.48, "UNINFORMATIVE", "nothing to lose"),
    ],
)
def test_renaming(before, after, name_alone, outcome, words):
    columns = {"probe": before, "refitted": after, "frozen": after, "old_name_alone": 0.9}
    copy = {"name": "nouns", "changed_rows": ROWS}
    claims = list(renaming(held_out(columns | {"new_name_alone": name_alone}, renaming=copy)))
    assert [claim.estimand.variant for claim in claims] == ["nouns, refitted", "nouns, frozen"]
    for claim in claims:
        assert Outcome.Name(claim.outcome) == f"OUTCOME_{outcome}"
        assert claim.estimate == pytest.approx(after - before, abs=0.002)
        assert words in " ".join([claim.statement, *claim.limits])


@pytest.mark.parametrize(
    ("probe", "chosen", "other", "outcome"),
    [
        (0.9, 0.7, 0.6, "SUPPORTED"),
        (0.9, 0.7, 0.9, "INCONCLUSIVE"),
        (0.9, 0.9, 0.6, "BOUNDED"),
        # A surface that the move turns upside down is beaten by a probe that only guesses.
        (0.5, 0.1, 0.1, "INCONCLUSIVE"),
    ],
)
def test_transfer(probe, chosen, other, outcome):
    columns = {"probe": probe, "surface": chosen, "span_alone": chosen, "masked_line": other}
    claim = transfer(held_out(columns, subset="language=c", transfer={"source": "language=java"}))
    assert Outcome.Name(claim.outcome) == f"OUTCOME_{outcome}"
    assert "from language=java to language=c" in claim.statement
