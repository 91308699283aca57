"""BEYOND_SURFACE: the probe minus classifiers that never run the model, on the same rows."""

from probeaudit.claims import columns
from probeaudit.claims.held_out import HeldOut
from probeaudit.claims.outcomes import Wording
from probeaudit.claims.phrases import listed
from probeaudit.v1.claim_pb2 import KIND_BEYOND_SURFACE, Claim, Comparator, Contrast


def beyond_surface(held_out: HeldOut) -> Claim:
    run = held_out.run
    chosen = held_out.against(columns.SURFACE, required=True)
    families = [held_out.against(surface.name, required=True) for surface in run.surfaces]
    candidates = [chosen, *families, held_out.against_chance]
    limits = [
        "This does not show what the model relies on, and a classifier that was not tried may do better."
    ]

    if columns.SURFACE_TO_SITE in held_out.evidence:
        to_site = held_out.against(columns.SURFACE_TO_SITE, required=False)
        candidates.append(to_site)
        limits.append(
            "The model is causal and cannot see past the site, while most surface classifiers can. "
            f"On the text up to the site the surface scores {to_site.score:.3f}."
        )
    layer_0 = (
        held_out.against(columns.LAYER_0, required=False) if columns.LAYER_0 in held_out.evidence else None
    )
    if layer_0 is not None:
        candidates.append(layer_0)

    picks = [fold.surface for fold in run.folds]
    picked = sorted(dict.fromkeys(picks), key=picks.count, reverse=True)
    tally = listed([f"{name} in {picks.count(name)}" for name in picked])
    descriptions = {surface.name: surface.description for surface in run.surfaces}
    beats_chance = held_out.over_chance(held_out.answers(columns.SURFACE)).lower > 0
    return held_out.record(
        KIND_BEYOND_SURFACE,
        quantity="the probe's held-out score minus that of the best surface classifier",
        comparator=Comparator(
            selection=f"the best of {len(families)} families on each fold's validation rows: {tally} of "
            f"{len(picks)} folds",
            candidates=candidates,
        ),
        headline=chosen,
        wording=Wording(
            subject="the probe",
            rival=f"a classifier of {descriptions[picked[0]]}"
            if len(picked) == 1
            else "the best surface classifier",
            supported=f"The probe beats each of the {len(families)} surface classifiers tried",
            if_supported=_about_layer_0(layer_0),
            if_bounded="; the surface beats chance, and is sufficient for this score"
            if beats_chance
            else "; the surface itself is not shown to beat chance",
            falsifier="Any classifier that does not run the model and that the probe fails to beat on these "
            "rows and folds. Add one as a view or as features.",
        ),
        limits=limits,
    )


def _about_layer_0(layer_0: Contrast | None) -> str:
    if layer_0 is None:
        return "; layer 0 is degenerate, so it is no control"
    verdict = "it also beats" if layer_0.lower > 0 else "it is not shown to beat"
    return f"; {verdict} layer 0, a mere lookup of word and position, which scores {layer_0.score:.3f}"
