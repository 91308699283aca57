"""The defaults and the checks of a study's `patch` part."""

import math
from collections.abc import Iterator

from probeaudit.v1.patch_study_pb2 import Gate, PatchPart
from probeaudit.v1.study_pb2 import Study


def patch_defaults() -> PatchPart:
    return PatchPart(gate=Gate(effect=0.1, recovery=0.05))


def patch_faults(study: Study) -> Iterator[tuple[str, str]]:
    """Each fault's key and its message. `study` has its defaults."""
    patch = study.patch
    if patch.sweep:
        if patch.HasField("layer"):
            yield "patch.layer", "`patch.layer` and `patch.sweep` exclude each other. Keep one."
        if patch.HasField("position"):
            yield "patch.position", "a sweep covers every position. Remove `patch.position`, or the sweep."
    elif patch.layers or patch.confirm:
        key = "patch.layers" if patch.layers else "patch.confirm"
        yield key, f"`{key}` is for a sweep. Add `sweep: true`, or give one `layer` in its place."
    elif not patch.HasField("layer"):
        yield "patch", "`patch` names no layer. Add `layer:` with a number under it, or `sweep: true`."
    if not 0 <= patch.gate.effect < math.inf:
        yield "patch.gate.effect", f"`patch.gate.effect` is {patch.gate.effect:g}. Give a value of 0 or more."
    if not 0 < patch.gate.recovery < 1:
        yield (
            "patch.gate.recovery",
            f"`patch.gate.recovery` is {patch.gate.recovery:g}. Give a share above 0 and below 1, like 0.05.",
        )
    if patch.subspace and not _has_one_probe(study):
        yield "patch.subspace", "`patch.subspace` needs one probe. Add `probe:`, without `targets` or `each`."
    if patch.subspace and patch.sweep and not patch.confirm:
        yield "patch.subspace", "`patch.subspace` needs one site. Add `confirm: true`, or give a `layer`."


def patches_subspace(study: Study) -> bool:
    return study.patch.subspace if study.patch.HasField("subspace") else _has_one_probe(study)


def _has_one_probe(study: Study) -> bool:
    return study.HasField("probe") and not study.probe.targets and not study.probe.each
