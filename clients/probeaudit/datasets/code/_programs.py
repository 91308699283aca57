"""A program that has been found, and not yet read."""

from collections.abc import Callable
from dataclasses import dataclass

from probeaudit.datasets.code._languages import Language

MAX_BYTES = 1_000_000
HUGE = "huge programs (over 1 MB)"


@dataclass(frozen=True, eq=False)
class Program:
    name: str
    problem: str
    """What its translations into other languages share."""
    language: Language
    read: Callable[[], bytes]
    """Its source, as UTF-8. Raises UnusableError."""
    whole: bool = False
    """Whether a row's text is all of it."""
