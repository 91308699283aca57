"""To be written."""

from collections.abc import Iterator

from probeaudit.v1.patch_study_pb2 import PatchPart
from probeaudit.v1.study_pb2 import Study


def patch_defaults(given: PatchPart) -> PatchPart:
    """The defaults, which `given` is merged over."""
    return PatchPart()


def patch_faults(study: Study) -> Iterator[tuple[str, str]]:
    """Each fault's key and its message. `study` has its defaults."""
    yield from ()
