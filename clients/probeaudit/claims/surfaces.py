"""The probe against every surface classifier, as BEYOND_SURFACE and TRANSFER both need it."""

from probeaudit.claims import columns
from probeaudit.claims.held_out import HeldOut
from probeaudit.claims.phrases import listed
from probeaudit.v1.claim_pb2 import Comparator


class Surfaces:
    def __init__(self, held_out: HeldOut) -> None:
        run = held_out.run
        self.count = len(run.surfaces)
        self.chosen = held_out.against(columns.SURFACE, required=True)
        self.beats_chance = held_out.over_chance(held_out.answers(columns.SURFACE)).lower > 0
        self.limits = [
            "This does not show what the model relies on, and a classifier that was not tried may do better."
        ]
        families = [held_out.against(surface.name, required=True) for surface in run.surfaces]
        candidates = [self.chosen, *families, held_out.against_chance]

        if columns.SURFACE_TO_SITE in held_out.evidence:
            candidates.append(to_site := held_out.against(columns.SURFACE_TO_SITE, required=False))
            self.limits.append(
                "The model is causal and cannot see past the site, while most surface classifiers can. "
                f"On the text up to the site the surface scores {to_site.score:.3f}."
            )
        self.about_layer_0 = "; layer 0 is degenerate, so it is no control"
        if columns.LAYER_0 in held_out.evidence:
            candidates.append(layer_0 := held_out.against(columns.LAYER_0, required=False))
            self.about_layer_0 = (
                f"; {'it also beats' if layer_0.lower > 0 else 'it is not shown to beat'} layer 0, a mere "
                f"lookup of word and position, which scores {layer_0.score:.3f}"
            )

        picks = [fold.surface for fold in run.folds]
        picked = sorted(dict.fromkeys(picks), key=picks.count, reverse=True)
        tally = listed([f"{name} in {picks.count(name)}" for name in picked])
        descriptions = {surface.name: surface.description for surface in run.surfaces}
        self.rival = (
            f"a classifier of {descriptions[picked[0]]}"
            if len(picked) == 1
            else "the best surface classifier"
        )
        self.comparator = Comparator(
            selection=f"the best of {self.count} families on each fold's validation rows: {tally} of "
            f"{len(picks)} folds",
            candidates=candidates,
        )
