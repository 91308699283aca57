"""A probe study's held-out predictions, and the parts that all its records share."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from probeaudit.claims import columns
from probeaudit.claims.audits import data_warnings, group_warnings, probe_obstacles
from probeaudit.claims.contrasts import contrast_answers
from probeaudit.claims.evidence import Evidence
from probeaudit.claims.intervals import uncertainty_of
from probeaudit.claims.metrics import Answers, Ints, chance, numbered
from probeaudit.claims.outcomes import Obstacle, Wording, conclude
from probeaudit.v1 import model_pb2
from probeaudit.v1.claim_pb2 import Claim, Comparator, Contrast, Estimand, Kind, MatchingUnit
from probeaudit.v1.result_pb2 import ProbeRun
from probeaudit.v1.study_pb2 import Study

CHANCE = "chance"

_POOLED = {
    model_pb2.POOLING_MEAN: "the mean of the span's tokens",
    model_pb2.POOLING_FIRST: "the span's first token",
    model_pb2.POOLING_LAST: "the span's last token",
}


class HeldOut:
    """`study` has its defaults filled in."""

    def __init__(self, study: Study, run: ProbeRun, evidence: Evidence) -> None:
        self.study, self.run, self.evidence = study, run, evidence
        self.metric = study.probe.metric
        self.classes = {count.label: number for number, count in enumerate(run.data.classes)}
        self.groups = numbered(evidence[columns.GROUP])
        self.uncertainty = uncertainty_of(
            study,
            cross_validated=len(run.folds) > 1,
            held_fixed="the folds and the fitted classifiers",
        )
        self.probe = self.answers(columns.PROBE)

    def answers(self, column: str, *, truth: str = columns.LABEL) -> Answers:
        return Answers(self._numbered(truth), self._numbered(column), len(self.classes))

    def against(self, column: str, *, truth: str = columns.LABEL, required: bool) -> Contrast:
        """The probe minus one column."""
        rival = self.answers(column, truth=truth)
        contrast = contrast_answers(column, self.probe, rival, self.groups, self.metric, self.uncertainty)
        contrast.required = required
        return contrast

    def over_chance(self, answers: Answers) -> Contrast:
        guess = chance(answers.truth, answers.classes, self.metric)
        return contrast_answers(CHANCE, answers, guess, self.groups, self.metric, self.uncertainty)

    @cached_property
    def against_chance(self) -> Contrast:
        """Every record requires this one. A comparator with nothing to learn answers with the majority
        class, which under macro-F1 scores below random guesses, so even a probe of noise beats it."""
        contrast = self.over_chance(self.probe)
        contrast.required = True
        return contrast

    @property
    def site(self) -> str:
        with_spans = self.run.data.rows_with_spans
        if with_spans == 0:
            return "the last token"
        pooled = _POOLED[self.study.probe.pooling]
        return (
            pooled
            if with_spans == self.run.data.rows
            else f"{pooled}, or the last token where there is no span"
        )

    def record(
        self,
        kind: Kind.ValueType,
        *,
        quantity: str,
        comparator: Comparator,
        headline: Contrast,
        wording: Wording,
        limits: Sequence[str],
        obstacles: Sequence[Obstacle] = (),
    ) -> Claim:
        draft = Claim(
            kind=kind,
            estimand=Estimand(
                quantity=quantity,
                metric=self.metric,
                model=self.run.model.name,
                site=self.site,
                layers=[fold.layer for fold in self.run.folds],
                score=self.probe.score(self.metric),
                margin=self.study.margin,
            ),
            comparator=comparator,
            matching_unit=MatchingUnit(
                paired="held-out predictions for the same rows, from the same folds",
                resampled="whole groups, the same draw for both sides",
                rows=len(self.groups),
                groups=int(self.groups.max()) + 1,
            ),
            uncertainty=self.uncertainty,
            limits=[*limits, *self._seed_spread(), *group_warnings(self.groups), *data_warnings(self.run)],
            standing=self.run.standing,
            provenance=self.run.provenance,
        )
        return conclude(draft, headline, wording, [*probe_obstacles(self.run), *obstacles])

    def _numbered(self, column: str) -> Ints:
        return np.array([self.classes[label] for label in self.evidence[column]], dtype=np.intp)

    def _seed_spread(self) -> list[str]:
        repeats = self.study.probe.repeats
        if repeats == 1:
            return []
        if self.run.data.distinct_splits == 1:
            return [f"All {repeats} seeds gave the same split, so no spread was measured."]
        names = [columns.PROBE, *map(columns.repeat, range(1, repeats))]
        scores = np.array([self.answers(name).score(self.metric) for name in names])
        return [
            f"Over {repeats} seeds the probe scores {scores.min():.3f} to {scores.max():.3f} (mean "
            f"{scores.mean():.3f}, standard deviation {scores.std(ddof=1):.3f}). The record uses the first."
        ]
