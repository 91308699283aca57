"""Finds the programs in files and folders."""

import os
import sysconfig
from collections import Counter
from collections.abc import Iterator, Sequence, Set
from functools import partial
from pathlib import Path

from probeaudit.datasets.code import _xlcost
from probeaudit.datasets.code._languages import BY_SUFFIX, LANGUAGES, Language
from probeaudit.datasets.code._programs import HUGE, MAX_BYTES, Program
from probeaudit.datasets.code._syntax import UnusableError
from probeaudit.errors import InputError

_INSTALLED = {"site-packages", "dist-packages", "node_modules"}
_STDLIB_TESTS = {"test", "tests", "idle_test"}


def standard_library(skipped: Counter[str]) -> list[Program]:
    folder = Path(sysconfig.get_path("stdlib"))
    found = programs([folder], skipped, left_out=_INSTALLED | _STDLIB_TESTS)
    return [program for program in found if program.language.name == "python"]


def programs(
    paths: Sequence[Path],
    skipped: Counter[str],
    *,
    languages: Set[Language] = frozenset(),
    left_out: Set[str] = _INSTALLED,
) -> list[Program]:
    """Each program once, in a fixed order. What is passed over is counted in `skipped`, by reason.

    `languages` is only a clue, for a file whose name does not give its language.
    """
    for path in paths:
        if not path.exists():
            raise InputError(f"{path}: there is no such file or folder. Check the path.")
        if not path.is_dir() and path.suffix.lower() not in (*BY_SUFFIX, *_xlcost.JSON_SUFFIXES):
            raise InputError(
                f"{path}: cannot tell the language from this name. Give a folder, XLCoST's files, or files "
                f"that end in {', '.join(BY_SUFFIX)}."
            )
    paths = [path.resolve() for path in paths]
    # Names start below the folder that holds them all, so that rows do not depend on where it is.
    base = os.path.commonpath([path if path.is_dir() else path.parent for path in paths])
    files: dict[str, Path] = {}
    for file in sorted({file for path in paths for file in _files(path, left_out, skipped)}):
        files.setdefault(os.path.realpath(file), file)

    by_suffix = dict(BY_SUFFIX)
    seen = {BY_SUFFIX.get(suffix) for file in files.values() if (suffix := file.suffix.lower()) != ".h"}
    c, cpp = LANGUAGES["c"], LANGUAGES["cpp"]
    if cpp in seen or (cpp in languages and c not in seen | languages):
        by_suffix[".h"] = cpp

    found, paired, titled = [], [], []
    for file in files.values():
        if _xlcost.is_pair_file(file):
            paired.append(file)
        elif _xlcost.is_map(file) and file not in paths:
            continue
        elif _xlcost.is_titled_file(file, named=file in paths):
            titled.append(file)
        elif language := by_suffix.get(file.suffix.lower()):
            name = file.relative_to(base).as_posix().encode(errors="backslashreplace").decode()
            found.append(Program(name, name.rpartition(".")[0], language, partial(_read, file, language)))
        else:
            skipped["files in no supported language"] += 1
    return found + _xlcost.programs(paired, titled, languages, skipped)


def _files(path: Path, left_out: Set[str], skipped: Counter[str]) -> Iterator[Path]:
    if not path.is_dir():
        yield path
        return
    for parent, folders, names in os.walk(path, onerror=lambda _: skipped.update(["unreadable folders"])):
        for folder in list(folders):
            if folder.startswith(".") or folder in left_out or Path(parent, folder).is_symlink():
                skipped["folders that are hidden, linked, installed packages or the library's tests"] += 1
                folders.remove(folder)
            elif folder == "__pycache__":
                folders.remove(folder)
        yield from (Path(parent, name) for name in names)


def _read(file: Path, language: Language) -> bytes:
    try:
        # Opening a named pipe would wait for ever.
        if not file.is_file():
            raise UnusableError("unreadable files")
        if file.stat().st_size > MAX_BYTES:
            raise UnusableError(HUGE)
        content = file.read_bytes()
    except OSError:
        raise UnusableError("unreadable files") from None
    if b"\0" in content:
        raise UnusableError("binary or UTF-16 files")
    try:
        return language.decode(content).encode()
    except (SyntaxError, UnicodeError, LookupError):
        raise UnusableError("undecodable files (not UTF-8)") from None
