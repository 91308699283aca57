"""Finds source files and parses them. Nothing in them is ever run."""

import os
import sysconfig
from collections import Counter
from collections.abc import Iterator, Sequence, Set
from dataclasses import dataclass
from pathlib import Path

from tree_sitter import Node, Parser

from probeaudit.datasets.code._languages import BY_SUFFIX, Language
from probeaudit.errors import InputError

_MAX_BYTES = 1_000_000
_INSTALLED = {"site-packages", "dist-packages", "node_modules"}
_STDLIB_TESTS = {"test", "tests", "idle_test"}


@dataclass(frozen=True)
class Program:
    name: str
    language: Language
    source: bytes
    """UTF-8, which the nodes' byte offsets point into."""
    root: Node


def programs(paths: Sequence[Path], *, stdlib: bool, skipped: Counter[str]) -> Iterator[Program]:
    """Each file once, in a fixed order. What cannot be used is counted in `skipped`, by reason."""
    for path in paths:
        if not path.exists():
            raise InputError(f"{path}: there is no such file or folder. Check the path.")
        if not path.is_dir() and path.suffix.lower() not in BY_SUFFIX:
            raise InputError(
                f"{path}: cannot tell the language from this name. Give files that end in "
                f"{' or '.join(BY_SUFFIX)}, or a folder."
            )
    left_out = _INSTALLED
    if stdlib:
        paths, left_out = [Path(sysconfig.get_path("stdlib"))], _INSTALLED | _STDLIB_TESTS
    paths = [path.resolve() for path in paths]
    # Names start below the folder that holds them all, so that rows do not depend on where it is.
    base = os.path.commonpath([path if path.is_dir() else path.parent for path in paths])
    seen = set()
    for file in sorted({file for path in paths for file in _files(path, left_out, skipped)}):
        real = os.path.realpath(file)
        if real in seen:
            continue
        seen.add(real)
        name = file.relative_to(base).as_posix().encode(errors="backslashreplace").decode()
        program = _parse(file, name)
        if isinstance(program, Program):
            yield program
        else:
            skipped[program] += 1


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


def _parse(file: Path, name: str) -> Program | str:
    """The program, or the reason to skip it."""
    language = BY_SUFFIX.get(file.suffix.lower())
    if language is None:
        return "files in no supported language"
    try:
        # Opening a named pipe would wait for ever.
        if not file.is_file():
            return "unreadable files"
        if file.stat().st_size > _MAX_BYTES:
            return "huge files (over 1 MB)"
        content = file.read_bytes()
    except OSError:
        return "unreadable files"
    if b"\0" in content:
        return "binary files"
    try:
        source = language.decode(content).encode()
    except (SyntaxError, UnicodeError, LookupError):
        return "undecodable files"
    root = Parser(language.grammar).parse(source).root_node
    # The parser guesses its way past an error, and a guess could mislabel the code around it.
    return "unparseable files" if root.has_error else Program(name, language, source, root)
