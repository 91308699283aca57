"""RENAMING: the score after a renaming minus the score before, on the same occurrences.

The hypothesis is that little is lost, so the limits are set against minus the margin.
"""

from collections.abc import Iterator

from probeaudit.claims import columns
from probeaudit.claims.held_out import HeldOut
from probeaudit.claims.outcomes import Obstacle, Wording, begin, groups_to_shrink, numbers
from probeaudit.claims.phrases import counted, limits
from probeaudit.v1 import claim_pb2
from probeaudit.v1.claim_pb2 import Claim, Comparator, Contrast
from probeaudit.v1.fitting_pb2 import METRIC_BALANCED_ACCURACY
from probeaudit.v1.study_pb2 import Study

_WORDINGS = {
    columns.REFITTED: ("the probe refitted on the copy", "The label is still recoverable"),
    columns.FROZEN: ("the original probe on the copy", "The readout is stable"),
}


def renaming(whole: HeldOut) -> Iterator[Claim]:
    """Rows that the copy leaves alone would dilute a loss, so only the audit counts them."""
    unaltered = sum(map(bool, whole.evidence.get(columns.UNALTERED, [])))
    altered = whole.where(columns.UNALTERED, "") if 0 < unaltered < len(whole.groups) else whole
    names = _Names(whole)
    obstacles = [
        *altered.obstacles(),
        *_obstacles(altered, names, nothing_altered=unaltered == len(whole.groups)),
    ]
    shared = [*names.limits(), *_about_copy(whole, unaltered)]
    for column in _WORDINGS:
        yield _record(altered, column, [*_limits(altered, column), *shared], obstacles)


class _Names:
    """The leak audit. It weighs classes equally whatever the study's metric: under accuracy, names that
    say much about a rare class may still never beat the majority guess."""

    def __init__(self, held_out: HeldOut) -> None:
        study = Study()
        study.CopyFrom(held_out.study)
        study.probe.metric = METRIC_BALANCED_ACCURACY
        even = HeldOut(study, held_out.run, held_out.evidence)
        self.name = "name" if held_out.run.data.rows_with_spans else "last word"
        self._before, self._margin = even.answers(columns.OLD_NAME).score(even.metric), study.margin
        self._leak = leak = even.over_chance(even.answers(columns.NEW_NAME))
        self.leaks = leak.lower > study.margin
        self.figures = (
            f"a classifier of the new {self.name} alone has a balanced accuracy of "
            f"{leak.score + leak.estimate:.3f}, against {leak.score:.3f} for guessing (difference "
            f"{limits(leak, study.margin)})"
        )

    def limits(self) -> Iterator[str]:
        leak = f"A leak of the label into the new {self.name}s"
        if self._leak.upper < self._margin:
            yield f"{leak} of {self._margin:g} or more is excluded: {self.figures}."
        elif not self.leaks:
            yield f"{leak} is neither shown nor excluded: {self.figures}."
        yield f"The original {self.name} alone has a balanced accuracy of {self._before:.3f}."


def _record(held_out: HeldOut, column: str, notes: list[str], obstacles: list[Obstacle]) -> Claim:
    copy, after = held_out.run.renaming, held_out.answers(column)
    change, over_chance = held_out.between(columns.PROBE, after, held_out.probe), held_out.over_chance(after)
    over_chance.required = True
    beside = [columns.at_layer_0(column), columns.NEW_NAME]
    others = [
        held_out.between(name, after, held_out.answers(name)) for name in beside if name in held_out.evidence
    ]
    subject, supported = _WORDINGS[column]
    draft = held_out.draft(
        claim_pb2.KIND_RENAMING,
        variant=f"{copy.name}, {column}",
        quantity=f"the held-out score of {subject} {copy.name!r} minus the probe's on the original rows",
        comparator=Comparator(
            selection="the probe before the renaming", candidates=[change, over_chance, *others]
        ),
        limits=notes,
    )
    draft.estimand.score = after.score(held_out.metric)
    if column == columns.REFITTED:
        draft.estimand.layers[:] = copy.refitted_layers
    wording = Wording(
        subject=subject,
        rival="the probe on the original rows",
        supported=f"{supported} after the renaming {copy.name!r}",
        falsifier=(
            "The same renaming on new groups, with a difference whose upper limit is under minus the margin."
        ),
    )
    claim = begin(draft, change, wording, obstacles)
    if not claim.outcome:
        _decide(claim, wording, over_chance)
    return claim


def _decide(claim: Claim, wording: Wording, over_chance: Contrast) -> None:
    margin, figures = claim.estimand.margin, numbers(claim, wording)
    if claim.upper < -margin:
        claim.outcome = claim_pb2.OUTCOME_BOUNDED
        rest = "still beats" if over_chance.lower > 0 else "is not shown to beat"
        claim.statement = (
            f"The renaming costs more than the margin of {margin:g}: {figures}; it {rest} chance."
        )
        claim.falsifier.test = (
            "The same renaming on new groups, with a difference whose lower limit is above minus the margin."
        )
    elif claim.lower > -margin and over_chance.lower > 0:
        claim.outcome = claim_pb2.OUTCOME_SUPPORTED
        claim.statement = f"{wording.supported}: {figures}, which excludes a loss of {margin:g} or more."
        claim.falsifier.test = wording.falsifier
    else:
        claim.outcome = claim_pb2.OUTCOME_INCONCLUSIVE
        lead = claim.estimate + margin
        shrinkage = (claim.estimate - (claim.lower if lead > 0 else claim.upper)) / lead if lead else 1e6
        claim.statement = f"A loss of {margin:g} or more is neither shown nor excluded: {figures}."
        if claim.lower > -margin:
            claim.statement = f"Little is lost, but {wording.subject} is not shown to beat chance: {figures}."
        if lead > 0:
            needed = 1 - over_chance.lower / over_chance.estimate if over_chance.estimate > 0 else 1e6
            shrinkage = max(shrinkage, needed)
        claim.falsifier.CopyFrom(groups_to_shrink(claim, shrinkage))


def _obstacles(held_out: HeldOut, names: _Names, *, nothing_altered: bool) -> Iterator[Obstacle]:
    copy = held_out.run.renaming
    if nothing_altered:
        yield Obstacle(
            claim_pb2.OUTCOME_UNINFORMATIVE,
            f"the copy {copy.name!r} alters nothing that the model reads for these sites",
            "The same study with a copy that alters the site, or the text that the model sees from it.",
        )
    elif names.leaks:
        yield Obstacle(
            claim_pb2.OUTCOME_CONFOUNDED,
            f"the label is in the {names.name}s of the copy {copy.name!r}, since {names.figures}",
            "The same study with a renaming that is blind to the label.",
        )
    if held_out.against_chance.lower <= 0:
        yield Obstacle(
            claim_pb2.OUTCOME_UNINFORMATIVE,
            "the probe is not shown to beat chance before the renaming, so there is nothing to lose",
            "The same study on a label that is decodable.",
        )


def _limits(held_out: HeldOut, column: str) -> Iterator[str]:
    def score(name: str) -> str:
        if name not in held_out.evidence:
            return "is degenerate"
        return f"scores {held_out.answers(name).score(held_out.metric):.3f}"

    yield (
        "This concerns this one alteration. What survives it may still lie in the text around the span, and "
        "the model need not use it."
    )
    yield (
        f"Layer 0, a mere lookup of word and position, {score(columns.LAYER_0)} before the renaming "
        f"and {score(columns.at_layer_0(column))} after it."
    )


def _about_copy(whole: HeldOut, unaltered: int) -> Iterator[str]:
    copy, data = whole.run.renaming, whole.run.data
    if 0 < unaltered < len(whole.groups):
        yield (
            f"For {counted(unaltered, 'row')} the model reads the same input in the copy. "
            "They are not scored."
        )
    if copy.changed_spans < data.rows_with_spans:
        yield f"The copy alters the span's own text in {copy.changed_spans:,} of {counted(data.rows, 'row')}."
    if copy.unmatched_rows:
        yield f"The copy lacks {counted(copy.unmatched_rows, 'row')}, which both sides leave out."
    yield from (f"The copy says of itself: {caveat}" for caveat in copy.caveats)
