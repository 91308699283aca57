"""Tells from the tokens alone whether a patch must work, or cannot."""

from collections.abc import Sequence

from probeaudit.v1 import patch_result_pb2 as results
from probeaudit.v1.patch_result_pb2 import Construction
from probeaudit.v1.patching_pb2 import AlignedPair
from probeaudit_services.orchestrator.patch.patcher import first_difference


def construction(
    pair: AlignedPair, clean_site: Sequence[int], corrupt_site: Sequence[int], *, layer: int, blocks: int
) -> Construction.ValueType:
    clean, corrupt, shared = pair.clean.ids, pair.corrupt.ids, first_difference(pair)
    in_place = list(clean_site) == list(corrupt_site)
    if in_place and clean_site[-1] < shared:
        return results.CONSTRUCTION_SAME_STATE
    if layer == blocks:
        at_end = clean_site[-1] == len(clean) - 1 or corrupt_site[-1] == len(corrupt) - 1
        return (
            results.CONSTRUCTION_FINAL_TOKEN
            if at_end and not pair.read_later
            else results.CONSTRUCTION_NO_PATH
        )
    if layer == 0:
        # Where the same tokens stand at other positions, all that the patch can carry is the position.
        same = [clean[at] for at in clean_site] == [corrupt[at] for at in corrupt_site]
        return results.CONSTRUCTION_SAME_STATE if same else results.CONSTRUCTION_TOKEN_SWAP
    whole = in_place and len(clean) == len(corrupt) and set(range(shared, len(clean))) <= set(clean_site)
    if whole and not pair.read_later:
        return results.CONSTRUCTION_WHOLE_DIFFERENCE
    return results.CONSTRUCTION_UNSPECIFIED
