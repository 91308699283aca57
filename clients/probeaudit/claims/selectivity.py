"""SELECTIVITY: the probe minus the same probe on a control task (Hewitt and Liang, 2019).

The control task gives each distinct span text one random label. A probe can learn it only by
remembering span texts, so it measures how much of a score such remembering could explain.
"""

import math
from collections.abc import Iterator

import numpy as np
from scipy.special import stdtrit

from probeaudit.claims import columns
from probeaudit.claims.held_out import HeldOut
from probeaudit.claims.metrics import Reals
from probeaudit.claims.outcomes import Obstacle, Wording
from probeaudit.v1.claim_pb2 import KIND_SELECTIVITY, OUTCOME_UNINFORMATIVE, Claim, Comparator, Contrast
from probeaudit.v1.study_pb2 import INTERVAL_METHOD_SMOOTHED

_LEAST_RECURRENCE = 0.5


def selectivity(held_out: HeldOut) -> Claim:
    control = held_out.against(columns.CONTROL, truth=columns.CONTROL_LABEL, required=True)
    draws = _draw_scores(held_out)
    if held_out.uncertainty.method == INTERVAL_METHOD_SMOOTHED:
        _allow_for_the_draw(control, draws, held_out.uncertainty.level)
    recurrence = held_out.run.data.recurring_rows / len(held_out.groups)
    return held_out.record(
        KIND_SELECTIVITY,
        quantity="the probe's held-out score on the label minus its score on the control task",
        comparator=Comparator(
            selection="one random label for each distinct span text, in the label's own proportions, probed "
            "at the same layer with its own choice of penalty",
            candidates=[control, held_out.against_chance],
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
            f"Over {len(draws)} draws the control task scores {draws.min():.3f} to {draws.max():.3f}. The "
            "record uses the first, and the default interval allows for the spread.",
        ],
        obstacles=list(_unlearnable(held_out, recurrence)),
    )


def _draw_scores(held_out: HeldOut) -> Reals:
    pairs = [
        (columns.CONTROL_LABEL, columns.CONTROL),
        *map(columns.control_draw, range(1, columns.CONTROL_DRAWS)),
    ]
    return np.array([held_out.answers(column, truth=truth).score(held_out.metric) for truth, column in pairs])


def _allow_for_the_draw(control: Contrast, draws: Reals, level: float) -> None:
    """With few span texts, some labellings are easy by luck, which resampling groups cannot see.

    A label that is not selective is one more such draw, so the difference has the variance of two.
    """
    luck = stdtrit(len(draws) - 1, (1 + level) / 2) * math.sqrt(2) * draws.std(ddof=1)
    control.lower = max(control.estimate - math.hypot(control.estimate - control.lower, luck), -1)
    control.upper = min(control.estimate + math.hypot(control.upper - control.estimate, luck), 1)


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
