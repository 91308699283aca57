"""Turns source files into probe rows."""

import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from tree_sitter import Node

from probeaudit.datasets.code import _boolean
from probeaudit.datasets.code._excerpts import Excerpt, masked_statement
from probeaudit.datasets.code._sampling import at_most
from probeaudit.datasets.code._sources import Program, programs
from probeaudit.datasets.code._syntax import surroundings
from probeaudit.errors import InputError
from probeaudit.v1.dataset_pb2 import ProbeRow


@dataclass(frozen=True)
class LabelledCode:
    rows: list[ProbeRow]
    files: int
    """How many files were parsed."""
    found: Mapping[str, int]
    """The occurrences of each of the target's classes, before sampling."""
    skipped: Mapping[str, int]
    """How much was left out, by reason. A reason is a phrase for people, such as "binary files"."""


def label_code(
    paths: Iterable[str | os.PathLike[str]] | str | os.PathLike[str] = (),
    *,
    target: str,
    stdlib: bool = False,
    strict: bool = False,
    max_chars: int | None = None,
    per_file: int | None = None,
    per_class: int | None = None,
    sample: int | None = None,
    seed: int = 0,
) -> LabelledCode:
    """One row for each occurrence of `target` in these files and folders, or in the standard library.

    Texts longer than `max_chars` are skipped. Then `per_file`, `per_class` and `sample` each draw at most
    that many rows, in this order.
    """
    roots = [Path(paths)] if isinstance(paths, str | os.PathLike) else [Path(path) for path in paths]
    if target != "boolean":
        raise InputError(f"there is no target {target!r}. Use boolean.")
    if bool(roots) == stdlib:
        raise InputError("give either files and folders, or --stdlib for the installed standard library.")
    limits = {"max_chars": max_chars, "per_file": per_file, "per_class": per_class, "sample": sample}
    for option, limit in limits.items():
        if limit is not None and limit < 1:
            raise InputError(f"{option} is {limit}. Give 1 or more, or leave it out.")

    skipped: Counter[str] = Counter()
    rows: list[ProbeRow] = []
    files = 0
    for program in programs(roots, stdlib=stdlib, skipped=skipped):
        files += 1
        rows += _rows(program, _boolean.occurrences(program, strict=strict), max_chars, skipped)
    if not rows:
        reasons = "; ".join(f"{reason}: {count}" for reason, count in skipped.items()) or "nothing"
        raise InputError(
            f"found no `{target}` occurrence (files parsed: {files}; skipped {reasons}). "
            "Give more code, or loosen --strict or --max-chars."
        )

    counts = Counter(row.label for row in rows)
    draws: list[tuple[str, int | None, Callable[[ProbeRow], str]]] = [
        ("file", per_file, lambda row: row.group),
        ("class", per_class, lambda row: row.label),
        ("all", sample, lambda row: ""),
    ]
    for name, limit, per in draws:
        if limit is not None:
            # Each draw ranks afresh. With one ranking, a later draw would favour what an earlier one thinned.
            rows = at_most(limit, rows, per=per, seed=f"{seed}:{name}")
    return LabelledCode(rows, files, {label: counts[label] for label in _boolean.CLASSES}, dict(skipped))


def _rows(
    program: Program, occurrences: Iterable[tuple[Node, str]], max_chars: int | None, skipped: Counter[str]
) -> Iterator[ProbeRow]:
    excerpts: dict[Node, Excerpt] = {}
    for name, label in occurrences:
        unit, statement = surroundings(name, program.language)
        if unit not in excerpts:
            excerpts[unit] = Excerpt(program, unit)
        excerpt = excerpts[unit]
        if max_chars is not None and len(excerpt.text) > max_chars:
            skipped[f"occurrences in texts over {max_chars} characters"] += 1
            continue
        start, end = excerpt.span(name)
        line, byte_column = name.start_point
        column = len(program.source[name.start_byte - byte_column : name.start_byte].decode())
        yield ProbeRow(
            id=f"{program.name}:{line + 1}:{column + 1}",
            text=excerpt.text,
            label=label,
            group=program.name,
            start=start,
            end=end,
            views={"masked_statement": masked_statement(program, statement, name)},
        )
