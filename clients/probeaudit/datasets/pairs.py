"""To be written."""

from collections.abc import Sequence

from probeaudit.datasets.located import Located
from probeaudit.datasets.tables import Source
from probeaudit.v1.patch_study_pb2 import PatchPart, PatchRow


def read_patch_rows(source: Source, patch: PatchPart | None = None) -> Located[PatchRow]:
    raise NotImplementedError


def check_patch_rows(rows: Sequence[PatchRow]) -> None:
    raise NotImplementedError
