"""What overrides a patch's numbers, and what a reader must know beside them."""

from collections.abc import Iterator

import numpy as np

from probeaudit.claims.causal import columns
from probeaudit.claims.causal.statistics import is_bounded
from probeaudit.claims.causal.wording import amounts, control_name
from probeaudit.claims.evidence import Evidence
from probeaudit.claims.outcomes import Obstacle
from probeaudit.claims.phrases import counted, listed
from probeaudit.v1 import model_pb2
from probeaudit.v1 import patch_result_pb2 as results
from probeaudit.v1.claim_pb2 import OUTCOME_CONFOUNDED, OUTCOME_UNINFORMATIVE, Estimate, Patching
from probeaudit.v1.patch_result_pb2 import PatchRun
from probeaudit.v1.patch_study_pb2 import Gate

WORKING = {
    results.CONSTRUCTION_TOKEN_SWAP: "at layer 0 it swaps the differing tokens themselves",
    results.CONSTRUCTION_FINAL_TOKEN: "the final token after the last block is all that the readout sees",
    results.CONSTRUCTION_WHOLE_DIFFERENCE: "the site holds every token from the first difference to the end",
}
IDLE = {
    results.CONSTRUCTION_SAME_STATE: "both prompts have the same state there",
    results.CONSTRUCTION_NO_PATH: "after the last block only the final token reaches the readout",
}

# How far rounding alone moves a readout between two shapes of batch.
_ROUNDING = {model_pb2.DTYPE_FLOAT16: 0.1, model_pb2.DTYPE_BFLOAT16: 0.5}
_FLOAT32_ROUNDING = 0.005


def gap_obstacles(found: Patching) -> Iterator[Obstacle]:
    if found.gap.lower <= 0:
        swap = " Check that `answer` is what should follow `clean`." if found.gap.upper < 0 else ""
        yield Obstacle(
            OUTCOME_UNINFORMATIVE,
            f"no gap in the answer's favour is shown: the readout is {found.clean:+.4f} for clean "
            f"and {found.corrupt:+.4f} for corrupt, a difference of {amounts(found.gap)}",
            f"The same patch on pairs, or a model, with a gap above zero.{swap}",
        )


def site_obstacles(run: PatchRun, evidence: Evidence, found: Patching) -> Iterator[Obstacle]:
    pairs = len(evidence[columns.CLEAN])
    for settled in run.site.settled:
        if settled.construction in WORKING:
            yield Obstacle(
                OUTCOME_CONFOUNDED,
                f"for {settled.pairs:,} of {counted(pairs, 'pair')} the patch works by construction, as "
                f"{WORKING[settled.construction]}",
                "The same patch at a layer between the first and the last, with tokens after the site.",
            )
    same = max(
        np.abs(columns.numbers(evidence, columns.control(name, columns.SAME))).max()
        for name in columns.DIRECTIONS
    )
    if same > _ROUNDING.get(run.model.dtype, _FLOAT32_ROUNDING):
        yield Obstacle(
            OUTCOME_CONFOUNDED,
            f"patching a prompt with its own state moved its readout by up to {same:.3g}",
            "The same study in float32, on a model that gives the same output each time.",
        )
    yield from gap_obstacles(found)
    if 2 * _idle_pairs(run) > pairs:
        yield Obstacle(
            OUTCOME_UNINFORMATIVE,
            _idleness(run, pairs),
            "The same patch at or after the first difference, and before the last layer.",
        )
    elif idle := _idle_pairs(run):
        live = 1 - idle / pairs
        undiluted = Gate(effect=found.gate.effect * live, recovery=found.gate.recovery * live)
        if is_bounded(found.directions, found.gate) and not is_bounded(found.directions, undiluted):
            yield Obstacle(
                OUTCOME_UNINFORMATIVE,
                f"the effect is small only because {_idleness(run, pairs)}",
                "The same patch without those pairs.",
            )
    share_is_bounded = all(each.recovery.upper < found.gate.recovery for each in found.directions)
    if found.gap.lower > 0 and found.gap.upper < found.gate.effect and not share_is_bounded:
        yield Obstacle(
            OUTCOME_UNINFORMATIVE,
            f"the whole gap, {amounts(found.gap)}, is under the least effect of {found.gate.effect:g}, "
            "so even a full recovery would fail",
            "The same patch on pairs with a larger gap.",
        )
    subspace = run.site.subspace
    if run.site.HasField("subspace") and subspace.validation_score <= subspace.chance:
        yield Obstacle(
            OUTCOME_UNINFORMATIVE,
            "the probe does no better than chance at this layer, so its subspace stands for nothing",
            "The same patch at a layer where the label is decodable.",
        )


def unread(apart: Estimate) -> Iterator[Obstacle]:
    """A probe of another site, or of something in which the prompts do not differ, has nothing to swap."""
    if apart.lower <= 0.5:
        yield Obstacle(
            OUTCOME_UNINFORMATIVE,
            "at this site the probe is not shown to give most pairs' two prompts different classes, so "
            "its subspace need not hold their difference",
            "The same patch with a probe of what the prompts differ in, fitted at the patched site.",
        )


def pair_limits(run: PatchRun, found: Patching) -> Iterator[str]:
    audit = run.pairs
    if found.clean * found.corrupt > 0:
        yield (
            f"Both classes of prompt prefer the {'answer' if found.clean > 0 else 'foil'} on average "
            f"({found.clean:+.3f} and {found.corrupt:+.3f}), so the gap is a relative distinction, and no "
            "change of decision."
        )
    if audit.without_group:
        yield (
            "The pairs name no groups, so only those that share a prompt were resampled together. If pairs "
            "share a template, the intervals are too narrow."
        )
    if audit.merged_groups:
        yield f"{counted(audit.merged_groups, 'named group')} shared a prompt with another, and joined it."
    if audit.unspaced:
        yield (
            f"In {counted(audit.unspaced, 'pair')} the answer or the foil has no leading space, and so "
            "continues the prompt's last word. If a new word is meant, the wrong tokens were read."
        )
    if audit.spaced_replies:
        yield (
            f"In {counted(audit.spaced_replies, 'pair')} the answer or the foil begins with a space, which a "
            "chat reply seldom does. If none is meant, the wrong tokens were read."
        )
    if audit.read_later:
        yield (
            f"In {counted(audit.read_later, 'pair')} the answer and the foil begin with the "
            "same token, so the "
            "readout lies past the prompt's end, where no site does. To patch there, end the prompt with it."
        )


def site_limits(run: PatchRun, evidence: Evidence, found: Patching) -> Iterator[str]:
    site, pairs = run.site, len(evidence[columns.CLEAN])
    yield "This holds for this site, layer and readout alone. The model may use the same thing elsewhere."
    if site.HasField("subspace"):
        subspace = site.subspace
        fitted = "for each fold of the pairs " if subspace.probes > 1 else ""
        yield (
            f"The probe was fitted {fitted}on other groups, at this layer, and scores "
            f"{subspace.validation_score:.3f} on validation (chance is {subspace.chance:.3f}). A patch in a "
            "subspace can also work through a path that the model leaves unused on real prompts."
        )
    else:
        yield "A patch of the full residual says nothing of any probe's direction."
    if columns.control(columns.DIRECTIONS[0], columns.PLACEBO) not in evidence:
        why = (
            "a random subspace stands in its place"
            if site.HasField("subspace")
            else "the pairs name no placebo site, or some pair's lies at this site"
        )
        yield f"The placebo control is missing: {why}."
    if site.idle_placebos:
        yield f"In {counted(site.idle_placebos, 'pair')} the placebo does nothing by construction."
    if site.picking_groups:
        yield f"A sweep on {counted(site.picking_groups, 'other group')} picked this site."
    if 0 < 2 * _idle_pairs(run) <= pairs:
        yield f"The effect is diluted: {_idleness(run, pairs)}."
    if run.pairs.overhanging:
        yield f"In {counted(run.pairs.overhanging, 'pair')} the site's tokens reach beyond its span."
    for each in found.directions:
        if larger := [
            control_name(c.name)
            for c in each.controls
            if -c.score > max(abs(each.effect.estimate), found.gate.effect)
        ]:
            yield f"In the {each.name} direction, {listed(larger)} moves the readout further, the other way."
    if found.gate.on_estimates:
        yield "The gate holds the estimates to its thresholds, so a pass does not show that they are cleared."
    if run.model.dtype in _ROUNDING:
        yield "The model ran in half precision, whose rounding can be as large as a small effect."


def _idle_pairs(run: PatchRun) -> int:
    return sum(each.pairs for each in run.site.settled if each.construction in IDLE)


def _idleness(run: PatchRun, pairs: int) -> str:
    reasons = ", or ".join(IDLE[each.construction] for each in run.site.settled if each.construction in IDLE)
    return (
        f"for {_idle_pairs(run):,} of {counted(pairs, 'pair')} the patch does nothing by construction, as "
        f"{reasons}"
    )
