"""Reads a user's file as text."""

import os
from pathlib import Path

from probeaudit.errors import InputError

_MEND = 'Save it as UTF-8 (in a spreadsheet, "CSV UTF-8").'


def read_text(path: str | os.PathLike[str]) -> str:
    """The file as UTF-8, without a byte-order mark and with its line ends untouched."""
    name = os.fspath(path)
    try:
        text = Path(path).read_bytes().decode("utf-8-sig")
    except OSError as error:
        raise InputError(f"{name}: cannot read this file ({error.strerror}). Check the path.") from None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(f"{name}, line {line}: this is not UTF-8 text. {_MEND}") from None
    # UTF-16 with no byte-order mark can pass for UTF-8, with a NUL beside each letter.
    if "\0" in text[:2]:
        raise InputError(f"{name}, line 1: this is not UTF-8 text. {_MEND}")
    return text
