"""Finds a site that is given as a word."""

import re
import reprlib
import unicodedata

from probeaudit.datasets._cells import CellError


def span_of(word: str, text: str, occurrence: int | None) -> tuple[int, int]:
    """Where the word, or phrase, stands on its own in the text. `occurrence` counts from 1."""
    if not word:
        raise CellError("is empty. Give the word to probe, or its `start` and `end`.")
    shown = f"is {reprlib.repr(word)}"
    starts = [found.start() for found in re.finditer(f"(?={re.escape(word)})", text)]
    whole = [at for at in starts if not _cuts_a_word(text, at) and not _cuts_a_word(text, at + len(word))]
    if not starts:
        raise CellError(f"{shown}, which is not in the text. Spell it as the text does, in the same case.")
    if not whole:
        raise CellError(
            f"{shown}, which the text has only inside another word. Give the whole word or, for the part, "
            f"`start` {starts[0]} and `end` {starts[0] + len(word)}."
        )
    if occurrence is None and len(whole) > 1:
        raise CellError(
            f"{shown}, which the text has {len(whole)} times. "
            "Say which in a column `occurrence`, counting from 1."
        )
    if occurrence is not None and not 1 <= occurrence <= len(whole):
        raise CellError(f"{shown}, whose `occurrence` is {occurrence}. Give one from 1 to {len(whole)}.")
    start = whole[(occurrence or 1) - 1]
    return start, start + len(word)


def _cuts_a_word(text: str, edge: int) -> bool:
    return 0 < edge < len(text) and all(map(_is_in_words, text[edge - 1 : edge + 1]))


def _is_in_words(character: str) -> bool:
    """Accents and vowel signs belong to their word. Chinese and Japanese show no word's edges."""
    letter = character == "_" or unicodedata.category(character)[0] in "LMN"
    return letter and unicodedata.east_asian_width(character) != "W"
