"""Reads XLCoST's two forms: its own pair folders, and the Hugging Face files, which have titles for ids."""

import hashlib
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence, Set
from functools import partial
from pathlib import Path

from probeaudit.datasets._text_files import read_text
from probeaudit.datasets.code._detokenising import detokenise
from probeaudit.datasets.code._languages import BY_SPELLING, BY_SUFFIX, Language
from probeaudit.datasets.code._programs import Program
from probeaudit.datasets.tables import read_table
from probeaudit.errors import InputError

JSON_SUFFIXES = (".json", ".jsonl")

_LANGUAGE = "(" + "|".join(map(re.escape, BY_SPELLING)) + ")"
_PAIR_FILE = re.compile(rf"(\w+)-{_LANGUAGE}-{_LANGUAGE}-tok\.\w+", re.IGNORECASE)
_MAP = re.compile(rf"\w+-{_LANGUAGE}-map\.jsonl", re.IGNORECASE)
_TITLED_FOLDER = re.compile(rf"{_LANGUAGE}-program-level", re.IGNORECASE)


def is_pair_file(file: Path) -> bool:
    return bool(_PAIR_FILE.fullmatch(file.name)) and file.suffix.lower() in BY_SUFFIX


def is_map(file: Path) -> bool:
    return bool(_MAP.fullmatch(file.name))


def is_titled_file(file: Path, *, named: bool) -> bool:
    """A JSON file is taken for one if the user named it, or its folder has the dataset's kind of name."""
    return file.suffix.lower() in JSON_SUFFIXES and (
        named or bool(_TITLED_FOLDER.fullmatch(file.parent.name))
    )


def programs(
    paired: Sequence[Path], titled: Sequence[Path], languages: Set[Language], skipped: Counter[str]
) -> list[Program]:
    found = [program for file in paired for program in _paired(file)]
    titled = [file for file in titled if not (paired and is_map(file))]
    if paired and titled:
        # One problem would be two groups, an id and a title, and so could lie on both sides of a split.
        skipped["Hugging Face files beside pair files, whose problem ids they lack"] += len(titled)
    else:
        found += [program for file in titled for program in _titled(file, languages)]
    once: dict[str, Program] = {}
    for program in found:
        once.setdefault(program.name, program)
    return sorted(once.values(), key=lambda program: program.name)


def _paired(file: Path) -> Iterator[Program]:
    language = BY_SUFFIX[file.suffix.lower()]
    split, *titles = file.stem.split("-")[:-1]
    own = [title for title in titles if BY_SPELLING[title.lower()] is language]
    if not own:
        raise InputError(f"{file}: the name gives other languages than its ending does. Restore its name.")
    map_file = file.with_name(f"{split}-{own[0]}-map.jsonl")
    if not map_file.is_file():
        raise InputError(
            f"{file}: its problem ids are in {map_file.name}, which is missing. Put it beside it."
        )
    lines, problems = _lines(file), [line.strip('"') for line in _lines(map_file)]
    if len(lines) != len(problems):
        raise InputError(
            f"{map_file}: this has {len(problems):,} lines, but {file.name} has {len(lines):,}, so programs "
            "cannot be matched to problems. Copy both files again."
        )
    first_lines: dict[str, str] = {}
    for number, (problem, line) in enumerate(zip(problems, lines, strict=True), start=1):
        if not problem.isdecimal():
            raise InputError(
                f"{map_file}, line {number}: {problem[:40]!r} is not a problem's number. Use the "
                "program-level files, in pair_data_tok_full."
            )
        if first_lines.setdefault(problem, line) != line:
            raise InputError(f"{map_file}, line {number}: problem {problem} has two programs. Copy it again.")
        yield _program(problem, problem, language, line)


def _lines(file: Path) -> list[str]:
    return [line.strip() for line in read_text(file).rstrip().split("\n")] if file.stat().st_size else []


def _titled(file: Path, languages: Set[Language]) -> Iterator[Program]:
    if is_map(file):
        raise InputError(f"{file}: this holds only problem ids. Give the -tok file beside it, or its folder.")
    if folder := _TITLED_FOLDER.fullmatch(file.parent.name):
        language = BY_SPELLING[folder[1].lower()]
    elif len(languages) == 1:
        [language] = languages
    else:
        raise InputError(
            f"{file}: cannot tell the language of this file. If it is XLCoST's, give one --language, or "
            "keep it in a folder named like Python-program-level."
        )
    table = read_table(file)
    for text, code in zip(table.texts("text"), table.texts("code"), strict=True):
        # A title can have several programs in one language.
        digest = hashlib.sha256(code.encode()).hexdigest()[:12]
        title = " ".join(unicodedata.normalize("NFKC", text).split()).partition(" | ")[0]
        yield _program(digest, title, language, code)


def _program(key: str, problem: str, language: Language, line: str) -> Program:
    return Program(
        f"{language.name}/{key}", problem, language, partial(detokenise, language, line), whole=True
    )
