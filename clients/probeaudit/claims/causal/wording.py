"""The statement and the falsifier of a patch that the gate has judged."""

from probeaudit.claims.causal import columns
from probeaudit.claims.causal.statistics import is_bounded, shortfalls, shrinkage_needed
from probeaudit.claims.outcomes import groups_to_shrink
from probeaudit.claims.phrases import listed, outwards, round_up
from probeaudit.v1 import claim_pb2
from probeaudit.v1.claim_pb2 import Claim, Contrast, Direction, Estimate, Falsifier

GERUNDS = {"denoise": "denoising", "noise": "noising"}


def amounts(value: Estimate | Contrast) -> str:
    lower, upper = outwards(value, 3)
    return f"{value.estimate:+.3f} ({lower:+.3f} to {upper:+.3f})"


def shares(value: Estimate) -> str:
    lower, upper = outwards(value, 4)
    return f"{value.estimate:.2%} ({lower:.2%} to {upper:.2%})"


def control_name(column: str) -> str:
    return columns.CONTROLS[column.partition("_")[2]]


def verdict(claim: Claim, patch: str) -> tuple[str, Falsifier]:
    """`patch` is such as "a patch of the full residual at the last token in layer 8"."""
    found = claim.patching
    gate, directions = found.gate, found.directions
    numbers = ", and ".join(
        f"{GERUNDS[each.name]} recovers {shares(each.recovery)} with an effect of {amounts(each.effect)}"
        for each in directions
    )
    numbers = f"of a gap of {found.gap.estimate:.3f}, {numbers}, with {level(claim)} intervals"
    if claim.outcome == claim_pb2.OUTCOME_BOUNDED:
        bound = _bound(claim)
        return (
            f"In the {found.readout}, {bound} is excluded for {patch}: {numbers}{_caveats(claim)}.",
            Falsifier(test=f"The same patch on new groups, with a lower limit that shows {bound}."),
        )
    if claim.outcome == claim_pb2.OUTCOME_SUPPORTED:
        beaten = listed([control_name(control.name) for control in directions[0].controls])
        held = "estimates" if gate.on_estimates else "lower limits"
        return (
            f"In both directions, {patch} moves the {found.readout} towards its source by more than "
            f"{beaten}: {numbers}, whose "
            f"{held} clear the gate of {gate.effect:g} and {100 * gate.recovery:g}%.",
            Falsifier(
                test="A control that moves the readout as far, or the same patch failing the gate on pairs "
                "from new templates."
            ),
        )
    passed = [GERUNDS[each.name] for each in directions if not shortfalls(each, gate)]
    failed = [GERUNDS[each.name] for each in directions if is_bounded([each], gate)]
    if passed and failed:
        return (
            f"In the {found.readout}, {patch} works one way alone: {numbers}; {passed[0]} passes the gate "
            f"and {failed[0]} is bounded below it.",
            Falsifier(
                test="More groups will not decide it. Other sites may carry the same thing: patch them "
                "together with this one."
            ),
        )
    unshown = "; ".join(_shortfall(claim, each) for each in directions if shortfalls(each, gate))
    return (
        f"An effect on the {found.readout} from {patch} is neither shown nor excluded: {numbers}; {unshown}.",
        groups_to_shrink(claim, min(shrinkage_needed(directions, gate), 1e6)),
    )


def level(claim: Claim) -> str:
    return f"{100 * claim.uncertainty.level:.4g}%"


def _bound(claim: Claim) -> str:
    """The limit that holds in both directions. Where each has another, it names both."""
    gate, directions = claim.patching.gate, claim.patching.directions
    share, effect = (max(each.recovery.upper for each in directions), max(e.effect.upper for e in directions))

    def words(share: float, effect: float) -> str:
        if share < gate.recovery:
            return f"a recovery above {max(round_up(share, 4), 0):.2%}"
        return f"an effect above {max(round_up(effect, 3), 0):.3f}"

    if share < gate.recovery or effect < gate.effect:
        return f"{words(share, effect)} by denoising or by noising"
    return " or ".join(
        f"{words(each.recovery.upper, each.effect.upper)} from {GERUNDS[each.name]}" for each in directions
    )


def _caveats(claim: Claim) -> str:
    gate, directions = claim.patching.gate, claim.patching.directions
    clauses = [
        f"; {GERUNDS[each.name]} moves the readout away from its source, so the site is not inert"
        for each in directions
        if each.effect.upper < -gate.effect
    ]
    if claim.upper >= gate.recovery:
        clauses.append("; the gap is small, and the site's share of it is not bounded")
    return "".join(clauses)


def _shortfall(claim: Claim, direction: Direction) -> str:
    gate = claim.patching.gate
    thresholds = {
        "effect": f"reach an effect of {gate.effect:g}",
        "recovery": f"recover {100 * gate.recovery:g}%",
    }
    missed = [thresholds.get(name) or f"beat {control_name(name)}" for name in shortfalls(direction, gate)]
    return f"{GERUNDS[direction.name]} is not shown to {' or to '.join(missed)}"
