"""DECODABILITY: the probe minus the stronger of chance and a probe trained on permuted labels."""

from probeaudit.claims import columns
from probeaudit.claims.held_out import HeldOut
from probeaudit.claims.outcomes import Wording
from probeaudit.v1.claim_pb2 import KIND_DECODABILITY, Claim, Comparator


def decodability(held_out: HeldOut) -> Claim:
    chance, permuted = held_out.against_chance, held_out.against(columns.PERMUTED, required=True)
    # In a part of the rows, chance knows which classes the part holds and the probe was never told. Support
    # still needs it beaten, but losing to it bounds nothing.
    stronger = permuted if held_out.part or permuted.score > chance.score else chance
    folds = held_out.run.folds
    lexical = 2 * sum(fold.layer == 0 for fold in folds) > len(folds)
    return held_out.record(
        KIND_DECODABILITY,
        quantity="the probe's held-out score minus that of the stronger null comparator",
        comparator=Comparator(
            selection="the same probe trained on permuted labels; chance within these rows must be beaten too"
            if held_out.part
            else "the stronger of chance (the majority rate for accuracy, else 1/K) and the same probe "
            "trained on permuted labels",
            candidates=[chance, permuted],
        ),
        headline=stronger,
        wording=Wording(
            subject="the probe",
            rival="chance" if stronger is chance else "a probe trained on permuted labels",
            supported=f"The label is linearly decodable from {held_out.run.model.name} at {held_out.site}",
            if_supported="; layer 0 won, so the information is lexical: the token itself, or its position"
            if lexical
            else "",
            falsifier="A probe that fails to beat chance on new groups, or a source of the label that "
            "crosses the groups.",
        ),
        limits=[
            "This concerns a linear readout at this site, trained on this many rows. It does not show "
            "that the model uses the information, nor that the text alone would not give it.",
            f"A random guess is right on {held_out.truth.uniform_rate():.1%} of these rows, and the majority "
            f"guess on {held_out.truth.majority().correct.mean():.1%}.",
        ],
    )
