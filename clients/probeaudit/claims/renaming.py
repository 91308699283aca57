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

_WORDINGS = {
    columns.REFITTED: ("the probe refitted on the copy", "The label is still recoverable"),
    columns.FROZEN: ("the original probe on the copy", "The readout is stable"),
}


def renaming(held_out: HeldOut) -> Iterator[Claim]:
    leak = held_out.over_chance(held_out.answers(columns.NEW_NAME))
    obstacles = [*held_out.obstacles(), *_obstacles(held_out, leak)]
    for column in _WORDINGS:
        yield _record(held_out, column, leak, obstacles)


def _record(held_out: HeldOut, column: str, leak: Contrast, obstacles: list[Obstacle]) -> Claim:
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
        limits=list(_limits(held_out, column, leak)),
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


def _obstacles(held_out: HeldOut, leak: Contrast) -> Iterator[Obstacle]:
    copy = held_out.run.renaming
    if not copy.changed_rows:
        yield Obstacle(
            claim_pb2.OUTCOME_UNINFORMATIVE,
            f"the copy {copy.name!r} has the same texts as the original",
            "The same study with a copy whose texts are altered.",
        )
    elif leak.lower > held_out.study.margin:
        yield Obstacle(
            claim_pb2.OUTCOME_CONFOUNDED,
            f"the label is in the names of the copy {copy.name!r}, since {_by_name(held_out, leak)}",
            "The same study with a renaming that is blind to the label.",
        )
    if held_out.against_chance.lower <= 0:
        yield Obstacle(
            claim_pb2.OUTCOME_UNINFORMATIVE,
            "the probe is not shown to beat chance before the renaming, so there is nothing to lose",
            "The same study on a label that is decodable.",
        )


def _by_name(held_out: HeldOut, leak: Contrast) -> str:
    return (
        f"a classifier of the new name alone scores {leak.score + leak.estimate:.3f} "
        f"against {leak.score:.3f} "
        f"for guessing (difference {limits(leak, held_out.study.margin)})"
    )


def _limits(held_out: HeldOut, column: str, leak: Contrast) -> Iterator[str]:
    copy, margin = held_out.run.renaming, held_out.study.margin

    def score(name: str) -> str:
        return (
            f"{held_out.answers(name).score(held_out.metric):.3f}" if name in held_out.evidence else "nothing"
        )

    yield (
        "This concerns this one alteration. What survives it may still lie in the text around the span, and "
        "the model need not use it."
    )
    if {columns.LAYER_0, columns.at_layer_0(column)} & set(held_out.evidence):
        yield (
            f"Layer 0, a mere lookup of word and position, scores {score(columns.LAYER_0)} "
            "before the renaming "
            f"and {score(columns.at_layer_0(column))} after it."
        )
    if leak.lower <= margin <= leak.upper:
        yield (
            "A leak of the label into the new names is neither shown nor excluded: "
            f"{_by_name(held_out, leak)}."
        )
    elif leak.upper < margin:
        yield (
            f"A leak of the label into the new names of {margin:g} or more is excluded: "
            f"{_by_name(held_out, leak)}."
        )
    yield f"The original name alone scores {score(columns.OLD_NAME)}."
    rows = held_out.run.data.rows
    if 0 < copy.changed_rows < rows:
        yield (
            f"The copy leaves the text of {rows - copy.changed_rows:,} of {rows:,} rows as it was, "
            "which hides a loss."
        )
    elif copy.changed_rows and copy.changed_spans < held_out.run.data.rows_with_spans:
        yield f"The copy alters the span's own text in {copy.changed_spans:,} of {rows:,} rows."
    if copy.unmatched_rows:
        yield f"The copy lacks {counted(copy.unmatched_rows, 'row')}, which both sides leave out."
    yield from (f"The copy says of itself: {caveat}" for caveat in copy.caveats)
