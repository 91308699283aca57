"""BEYOND_SURFACE: the probe minus classifiers that never run the model, on the same rows."""

from probeaudit.claims.held_out import HeldOut
from probeaudit.claims.outcomes import Wording
from probeaudit.claims.surfaces import Surfaces
from probeaudit.v1.claim_pb2 import KIND_BEYOND_SURFACE, Claim


def beyond_surface(held_out: HeldOut) -> Claim:
    surfaces = Surfaces(held_out)
    return held_out.record(
        KIND_BEYOND_SURFACE,
        quantity="the probe's held-out score minus that of the best surface classifier",
        comparator=surfaces.comparator,
        headline=surfaces.chosen,
        wording=Wording(
            subject="the probe",
            rival=surfaces.rival,
            supported=f"The probe beats each of the {surfaces.count} surface classifiers tried",
            if_supported=surfaces.about_layer_0,
            if_bounded="; the surface beats chance, and is sufficient for this score"
            if surfaces.beats_chance
            else "; the surface itself is not shown to beat chance",
            falsifier="Any classifier that does not run the model and that the probe fails to beat on these "
            "rows and folds. Add one as a view or as features.",
        ),
        limits=surfaces.limits,
    )
