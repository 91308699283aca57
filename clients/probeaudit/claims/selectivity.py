"""SELECTIVITY: the probe minus the same probe on a control task (Hewitt and Liang, 2019).

The control task gives each distinct span text one random label. A probe can learn it only by
remembering span texts, so it measures how much of a score such remembering could explain.
"""

import math
from collections.abc import Iterator, Sequence
from statistics import fmean

import numpy as np
from scipy.special import stdtrit

from probeaudit.claims import columns
from probeaudit.claims.held_out import HeldOut
from probeaudit.claims.outcomes import Obstacle, Wording
from probeaudit.v1.claim_pb2 import (
    KIND_SELECTIVITY,
    OUTCOME_UNINFORMATIVE,
    Claim,
    Comparator,
    Contrast,
    Uncertainty,
)
from probeaudit.v1.study_pb2 import INTERVAL_METHOD_SMOOTHED

_LEAST_RECURRENCE = 0.5


def selectivity(held_out: HeldOut) -> Claim:
    pairs = [
        (columns.CONTROL_LABEL, columns.CONTROL),
        *map(columns.control_draw, range(1, columns.CONTROL_DRAWS)),
    ]
    draws = [held_out.against(column, truth=truth, required=False) for truth, column in pairs]
    control = _against_all(draws, held_out.uncertainty)
    recurrence = held_out.run.data.recurring_rows / len(held_out.groups)
    return held_out.record(
        KIND_SELECTIVITY,
        quantity="the probe's held-out score on the label minus its score on the control task",
        comparator=Comparator(
            selection=f"the mean of {len(draws)} draws of one random label for each distinct span text, "
            "in the label's own proportions, probed at the same layer with its own choice of penalty",
            candidates=[control, *draws, held_out.against_chance],
        ),
        headline=control,
        wording=Wording(
            subject="the probe",
            rival="its control task",
            supported="The probe is selective",
            falsifier="A control task, drawn anew or on data whose span texts recur more, that the same "
            "probe learns as well as it learns the label.",
        ),
        limits=[
            "This concerns remembering span texts. Characters in or near the span may still give the label.",
            f"{recurrence:.0%} of the held-out rows have a span text that occurs in their training rows. "
            "On the others the control can only guess.",
        ],
        obstacles=list(_unlearnable(held_out, recurrence)),
    )


def _against_all(draws: Sequence[Contrast], how: Uncertainty) -> Contrast:
    """The mean over the draws. The mean of their limits is no narrower than the limits of their mean.

    With few span texts, some labellings are easy by luck, which resampling groups cannot see. A label that
    is not selective is one more such labelling, so the default adds a prediction interval for one.
    """
    estimates = np.array([draw.estimate for draw in draws])
    estimate, count, luck = estimates.mean(), len(draws), 0.0
    if how.method == INTERVAL_METHOD_SMOOTHED:
        luck = stdtrit(count - 1, (1 + how.level) / 2) * math.sqrt(1 + 1 / count) * estimates.std(ddof=1)
    return Contrast(
        name="control_mean",
        score=fmean(draw.score for draw in draws),
        estimate=estimate,
        lower=max(estimate - math.hypot(estimate - fmean(draw.lower for draw in draws), luck), -1),
        upper=min(estimate + math.hypot(fmean(draw.upper for draw in draws) - estimate, luck), 1),
        required=True,
    )


def _unlearnable(held_out: HeldOut, recurrence: float) -> Iterator[Obstacle]:
    if recurrence < _LEAST_RECURRENCE:
        yield Obstacle(
            OUTCOME_UNINFORMATIVE,
            f"only {recurrence:.0%} of the held-out rows have a span text seen in training, so the control "
            "task cannot be learned",
            "The same study on data where most span texts recur across groups.",
        )
    elif held_out.run.data.unsplit_classes:
        yield Obstacle(
            OUTCOME_UNINFORMATIVE,
            "the data's own split keeps a class from one side, which handicaps the label and not the control",
            "The same study with every class among both the training rows and the test rows.",
        )
    elif not set(held_out.evidence[columns.CONTROL_LABEL]) >= set(held_out.evidence[columns.LABEL]):
        yield Obstacle(
            OUTCOME_UNINFORMATIVE,
            "there are too few distinct span texts for a control task with all the label's classes",
            "The same study on data with more distinct span texts.",
        )
