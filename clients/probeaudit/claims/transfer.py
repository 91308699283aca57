"""TRANSFER: a probe fitted on one subset and tested on another, minus the surface moved the same way."""

from probeaudit.claims import columns
from probeaudit.claims.held_out import HeldOut
from probeaudit.claims.outcomes import Obstacle, Wording
from probeaudit.claims.phrases import listed
from probeaudit.claims.surfaces import Surfaces
from probeaudit.v1.claim_pb2 import KIND_TRANSFER, OUTCOME_UNINFORMATIVE, Claim


def transfer(held_out: HeldOut) -> Claim:
    source, subset = held_out.run.transfer.source, held_out.run.subset
    untrained = [label for label in held_out.run.transfer.untrained_classes if label in held_out.classes]
    surfaces, way = Surfaces(held_out), f"from {source} to {subset}"
    limits = [
        *surfaces.limits,
        f"The layer, the penalty and the best surface were chosen on {source} alone. No classifier was "
        "trained on a group that it is tested on, in any subset.",
    ]
    if untrained:
        limits.append(
            f"{source} has no rows of {listed([repr(label) for label in untrained])}. No classifier can "
            "score on such a class, and it counts in the metric."
        )
    nothing_shared = Obstacle(
        OUTCOME_UNINFORMATIVE,
        f"{source} and {subset} have fewer than two classes in common",
        "The same study on subsets that share their classes.",
    )
    return held_out.record(
        KIND_TRANSFER,
        variant=columns.moved_from(source),
        quantity=f"the score of the probe moved {way} minus that of the best surface classifier "
        "moved the same way",
        comparator=surfaces.comparator,
        headline=surfaces.chosen,
        wording=Wording(
            subject=f"the probe moved {way}",
            rival=f"{surfaces.rival} moved the same way",
            supported=f"The probe transfers better than each of the {surfaces.count} "
            "surface classifiers tried",
            if_supported=surfaces.about_layer_0,
            if_bounded="; the surface transfers too, beating chance"
            if surfaces.beats_chance
            else "; the moved surface itself is not shown to beat chance",
            falsifier="Any classifier that does not run the model, is fitted on the same source rows, "
            "and that the probe fails to beat here. Add one as a view or as features.",
        ),
        limits=limits,
        obstacles=[nothing_shared] if len(held_out.classes) - len(untrained) < 2 else [],
    )
