"""What every format is read into."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Sheet:
    columns: Sequence[str]
    records: Sequence[Mapping[str, object]]
    lines: Sequence[int] | None = None
    """The line on which each record starts. None for data in memory."""
    typed: bool = True
    """False where the format has only text, and cannot tell the number 1.0 from the string "1.0"."""


def keys_of(records: Sequence[Mapping[str, object]]) -> list[str]:
    """Every key that some record has, in the order first seen."""
    return list(dict.fromkeys(key for record in records for key in record))
