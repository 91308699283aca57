"""Writes a result's files in place of an earlier result's, and touches no others."""

import contextlib
import hashlib
import re
from collections.abc import Mapping
from pathlib import Path

from probeaudit.errors import InputError

CLAIMS_FILE = "claims.json"
FIGURES = "figures"
LIST_FILE = "probeaudit.sha256"
"""What was written, in the form of `sha256sum`."""

_NAME = rf"(?:{FIGURES}/)?\w[\w.-]*"


def inside(folder: Path, name: str) -> Path:
    """The names come from a server or from someone else's claims.json."""
    if not re.fullmatch(_NAME, name):
        raise InputError(f"the result names the file {name!r}, which is not in its folder")
    return folder / name


def replace(folder: Path, files: Mapping[str, bytes]) -> None:
    listing = "".join(f"{_digest(content)}  {name}\n" for name, content in files.items())
    # The list goes first, so that a save that was cut short is cleared up by the next.
    new = {inside(folder, name): content for name, content in {LIST_FILE: listing.encode(), **files}.items()}
    try:
        if not any((folder / name).exists() for name in (LIST_FILE, CLAIMS_FILE)):
            for path in filter(Path.exists, new):
                raise InputError(f"{path} is no earlier result's, and would be lost. Choose another folder.")
        _remove_earlier(folder)
        for path, content in new.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            # A link would lead the content into some other file.
            path.unlink(missing_ok=True)
            path.write_bytes(content)
    except OSError as error:
        raise InputError(f"cannot write {error.filename}: {error.strerror}. Choose another folder.") from None


def _remove_earlier(folder: Path) -> None:
    """A file that was edited since is its editor's."""
    if not (folder / LIST_FILE).exists():
        return
    listing = (folder / LIST_FILE).read_text("utf-8", errors="replace")
    for digest, name in re.findall(rf"^(\w+)  ({_NAME})$", listing, re.MULTILINE):
        if (path := folder / name).is_file() and _digest(path.read_bytes()) == digest:
            path.unlink()
    with contextlib.suppress(OSError):
        (folder / FIGURES).rmdir()


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
