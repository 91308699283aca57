"""To be written."""

from collections.abc import Iterator

from probeaudit.v1.hint_study_pb2 import HintPart
from probeaudit.v1.study_pb2 import Study


def hint_defaults(given: HintPart) -> HintPart:
    """The defaults, which `given` is merged over."""
    return HintPart()


def hint_faults(study: Study) -> Iterator[tuple[str, str]]:
    """Each fault's key and its message. `study` has its defaults."""
    yield from ()


def hint_columns(hints: HintPart) -> list[str]:
    """The columns of the rows that the templates and the grader read."""
    return []
