"""The outcome rule, and the statement and falsifier that follow from it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from probeaudit.claims.phrases import METRIC_NAMES, counted, decimals, limits, listed, round_up
from probeaudit.v1 import claim_pb2
from probeaudit.v1.claim_pb2 import Claim, Contrast, Falsifier, Outcome
from probeaudit.v1.study_pb2 import INTERVAL_METHOD_SMOOTHED

FEWEST_GROUPS = 10
AUDITED = (claim_pb2.OUTCOME_CONFOUNDED, claim_pb2.OUTCOME_UNINFORMATIVE)
"""The outcomes that an audit gives, whatever the numbers say."""


@dataclass(frozen=True)
class Obstacle:
    """An audit's finding that overrides the numbers: CONFOUNDED or UNINFORMATIVE."""

    outcome: Outcome.ValueType
    reason: str
    mend: str


@dataclass(frozen=True)
class Wording:
    """One kind of claim's part in its statement."""

    subject: str
    """Such as "the probe"."""
    rival: str
    """Such as "chance"."""
    supported: str
    """What SUPPORTED means, as the start of a sentence."""
    falsifier: str
    """What would overturn SUPPORTED."""
    if_supported: str = ""
    if_bounded: str = ""
    """Clauses that end the statement."""


def begin(draft: Claim, headline: Contrast, wording: Wording, obstacles: Sequence[Obstacle]) -> Claim:
    """Gives a draft its difference. It has an outcome only if an obstacle or too few groups decide it."""
    claim = Claim(estimate=headline.estimate, lower=headline.lower, upper=headline.upper)
    claim.MergeFrom(draft)
    claim.comparator.name, claim.comparator.score = headline.name, headline.score
    if claim.uncertainty.method != INTERVAL_METHOD_SMOOTHED:
        claim.limits.append(
            "Percentile and BCa intervals are too narrow with few groups, near the ceiling and across "
            "folds. The default, smoothed, allows for each."
        )
    if found := [*obstacles, *_too_few_groups(claim.matching_unit.groups)]:
        first, *others = sorted(found, key=lambda obstacle: obstacle.outcome != claim_pb2.OUTCOME_CONFOUNDED)
        claim.outcome = first.outcome
        claim.statement = f"Comparing {wording.subject} with {wording.rival} shows nothing: {first.reason}."
        claim.falsifier.test = first.mend
        claim.limits.extend(f"Also, {obstacle.reason}." for obstacle in others)
    return claim


def conclude(draft: Claim, headline: Contrast, wording: Wording, obstacles: Sequence[Obstacle]) -> Claim:
    """Completes a record that has its estimand, comparators, matching unit and uncertainty."""
    claim = begin(draft, headline, wording, obstacles)
    if claim.outcome:
        return claim
    required = [headline, *(contrast for contrast in claim.comparator.candidates if contrast.required)]
    if claim.upper < claim.estimand.margin:
        claim.outcome = claim_pb2.OUTCOME_BOUNDED
        claim.statement = _bounded(claim, wording)
        claim.falsifier.test = (
            f"A paired difference on new groups, with the same settings, whose lower limit is above "
            f"{_bound(claim)}."
        )
    elif all(contrast.lower > 0 for contrast in required):
        claim.outcome = claim_pb2.OUTCOME_SUPPORTED
        claim.statement = _supported(claim, wording, required)
        claim.falsifier.test = wording.falsifier
    else:
        claim.outcome = claim_pb2.OUTCOME_INCONCLUSIVE
        claim.statement = _inconclusive(claim, wording, required)
        claim.falsifier.CopyFrom(_more_groups(claim, required))
    return claim


def _too_few_groups(groups: int) -> list[Obstacle]:
    if groups >= FEWEST_GROUPS:
        return []
    reason = f"with {counted(groups, 'group')} to resample, under {FEWEST_GROUPS}, no interval can be trusted"
    mend = f"The same comparison on at least {FEWEST_GROUPS} independent groups."
    return [Obstacle(claim_pb2.OUTCOME_UNINFORMATIVE, reason, mend)]


def _bound(claim: Claim) -> str:
    places = decimals(claim.estimand.margin)
    return f"{max(round_up(claim.upper, places), 0):.{places}f}"


def numbers(claim: Claim, wording: Wording) -> str:
    margin = claim.estimand.margin
    form = f".{decimals(margin)}f"
    return (
        f"{METRIC_NAMES[claim.estimand.metric]} is {claim.estimand.score:{form}} for {wording.subject} and "
        f"{claim.comparator.score:{form}} for {wording.rival} (difference {claim.estimate:+{form}}, "
        f"{100 * claim.uncertainty.level:g}% interval {limits(claim, margin)})"
    )


def _bounded(claim: Claim, wording: Wording) -> str:
    size = f" of more than {_bound(claim)}" if claim.upper > 0 else ""
    return (
        f"Any advantage{size} for {wording.subject} over {wording.rival} is excluded: "
        f"{numbers(claim, wording)}{wording.if_bounded}."
    )


def _supported(claim: Claim, wording: Wording, required: Sequence[Contrast]) -> str:
    margin = claim.estimand.margin
    if all(contrast.lower > margin for contrast in required):
        cleared = f"which clears the margin of {margin:g}"
    elif claim.lower > margin:
        cleared = f"which clears the margin of {margin:g}, though not against every comparator"
    else:
        cleared = f"which is not shown to clear the margin of {margin:g}"
    return f"{wording.supported}: {numbers(claim, wording)}, {cleared}{wording.if_supported}."


def _inconclusive(claim: Claim, wording: Wording, required: Sequence[Contrast]) -> str:
    if claim.lower <= 0:
        return (
            f"An advantage for {wording.subject} over {wording.rival} is neither shown nor excluded: "
            f"{numbers(claim, wording)}."
        )
    unbeaten = listed([contrast.name for contrast in required if contrast.lower <= 0])
    return (
        f"The claim is neither shown nor excluded: {numbers(claim, wording)}, "
        f"but {wording.subject} is not shown to beat {unbeaten}."
    )


def _more_groups(claim: Claim, required: Sequence[Contrast]) -> Falsifier:
    """Supposes that the estimates stay put, and that intervals shrink with the root of the groups."""
    shrinkages = []
    if claim.estimate < claim.estimand.margin:
        shrinkages.append((claim.upper - claim.estimate) / (claim.estimand.margin - claim.estimate))
    if all(contrast.estimate > 0 for contrast in required):
        shrinkages.append(max(1 - contrast.lower / contrast.estimate for contrast in required))
    return groups_to_shrink(claim, min(shrinkages, default=1e6))


def groups_to_shrink(claim: Claim, shrinkage: float) -> Falsifier:
    """The falsifier of an inconclusive record whose interval must become this many times narrower."""
    more = math.ceil(claim.matching_unit.groups * (shrinkage**2 - 1))
    if more > 1e9:
        return Falsifier(
            test="At these estimates no number of groups would decide it. Name the strongest comparator in "
            "advance, and compare against it on new groups."
        )
    rounded = max(1, int(float(f"{more:.2g}")))
    return Falsifier(
        test=f"Roughly {counted(rounded, 'more group')} would decide it, if the estimates hold.",
        more_groups=rounded,
    )
