"""Checkpoints in a local folder, named by a hash of their content."""

import hashlib
from fnmatch import fnmatch
from functools import lru_cache
from pathlib import Path

from probeaudit.errors import InputError
from probeaudit_services.models.checkpoint import SETTINGS_PATTERNS, Checkpoint, weight_files


def open_folder(name: str, revision: str) -> Checkpoint:
    if revision and not revision.startswith("sha256:"):
        raise InputError(f"model {name!r} is a folder, which has no revision {revision!r}; leave it out")
    folder = Path(name).resolve()
    weights = _content_hash(name, folder)
    _insist(name, wanted=revision or weights, found=weights)
    return Checkpoint(
        name, folder, weights, lambda: _insist(name, wanted=weights, found=_content_hash(name, folder))
    )


def _insist(name: str, *, wanted: str, found: str) -> None:
    if found != wanted:
        raise InputError(
            f"the model in folder {name!r} has changed: its content is {found}, not {wanted}; "
            "restore it, or run the study again without that revision"
        )


def _content_hash(name: str, folder: Path) -> str:
    """Covers the config, the tokenizer and the weights, and not where the folder lies."""
    digest = hashlib.sha256()
    try:
        files = {path.name for path in folder.iterdir() if path.is_file()}
        settings = [file for file in files if any(fnmatch(file, pattern) for pattern in SETTINGS_PATTERNS)]
        for file in sorted([*settings, *weight_files(name, folder, files)]):
            stat = (folder / file).stat()
            # A copy can keep the size and the modification time, but it moves the change time.
            stamp = (stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns, stat.st_ino)
            digest.update(file.encode() + b"\0" + _file_hash(folder / file, stamp))
    except OSError as error:
        raise InputError(f"model folder {name!r} cannot be read: {error}") from error
    return f"sha256:{digest.hexdigest()}"


@lru_cache(maxsize=4096)
def _file_hash(path: Path, _stamp: tuple[int, ...]) -> bytes:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()
