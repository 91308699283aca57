"""Reads a file, a list of dicts or a DataFrame as named columns, and remembers where each row was."""

import os
import re
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import TypeAlias, TypeVar

from probeaudit.datasets import _cells
from probeaudit.datasets._formats.delimited import read_delimited
from probeaudit.datasets._formats.json_lines import read_json_lines
from probeaudit.datasets._formats.memory import DataFrame, read_dicts, read_frame
from probeaudit.datasets._formats.sheet import Sheet
from probeaudit.datasets._text_files import read_text
from probeaudit.errors import InputError

__all__ = ["Source", "Table", "read_table"]

Source: TypeAlias = str | os.PathLike[str] | Sequence[Mapping[str, object]] | DataFrame

_T = TypeVar("_T")

_READERS = {
    ".jsonl": read_json_lines,
    ".ndjson": read_json_lines,
    ".json": read_json_lines,
    ".csv": read_delimited,
    ".tsv": read_delimited,
    ".txt": read_delimited,
}


class Table:
    """Rows under named columns. A column is found whatever its case and spacing. Made by `read_table`."""

    def __init__(self, name: str, sheet: Sheet) -> None:
        self.name = name
        self.columns = tuple(sheet.columns)
        self._sheet = sheet
        self._kept = [
            index
            for index, record in enumerate(sheet.records)
            if not all(map(_cells.is_empty, record.values()))
        ]

    def __len__(self) -> int:
        return len(self._kept)

    def where(self, index: int) -> str:
        """Where the user finds the row that is `index` from 0: "rows.csv, line 12", or "row 12"."""
        place, lines = self._kept[index], self._sheet.lines
        return f"row {place + 1}" if lines is None else f"{self.name}, line {lines[place]}"

    def texts(self, column: str) -> list[str]:
        """A column of labels, ids or groups, without surrounding white space. No cell may be empty."""
        column = self._require(column)
        names = self._names(column)
        if "" in names:
            mend = "Fill it in, or remove the row."
            if self._sheet.lines is None:
                mend += " (pandas reads NA and None as gaps, unless given keep_default_na=False.)"
            raise InputError(f"{self.where(names.index(''))}: {column!r} is empty. {mend} {self._listing()}")
        return names

    def numbers(self, column: str) -> list[float]:
        """A column of finite numbers. No cell may be empty."""
        column = self._require(column)
        decimal_comma = _cells.has_decimal_commas(self._cells(column))
        return self._read(column, partial(_cells.as_number, decimal_comma=decimal_comma))

    # The methods below serve the row readers of this package, and are no promise to others.

    def _find(self, column: str) -> str | None:
        if column in self.columns:
            return column
        matches = [name for name in self.columns if _folded(name) == _folded(column)]
        if len(matches) > 1:
            raise InputError(
                f"{self.name}: {column!r} could mean {matches[0]!r} or {matches[1]!r}. Rename one."
            )
        return matches[0] if matches else None

    def _require(self, column: str, mend: str = "Name one of them, or add the column.") -> str:
        found = self._find(column)
        if found is None:
            raise InputError(f"{self.name}: there is no column {column!r}. {self._listing()} {mend}")
        return found

    def _listing(self) -> str:
        shown = ", ".join(repr(name[:60]) for name in self.columns[:40])
        return f"The columns are {shown}{', ...' if len(self.columns) > 40 else '.'}"

    def _cells(self, column: str) -> list[object]:
        return [self._sheet.records[index].get(column) for index in self._kept]

    def _read(self, column: str, convert: Callable[[object], _T]) -> list[_T]:
        values = []
        for index, cell in enumerate(self._cells(column)):
            try:
                values.append(convert(cell))
            except _cells.CellError as error:
                raise InputError(f"{self.where(index)}: {column!r} {error}") from None
        return values

    def _names(self, column: str) -> list[str]:
        names = self._read(column, partial(_cells.as_name, typed=self._sheet.typed))
        cells = map(_cells.plain, self._cells(column))
        if any(isinstance(cell, bool) for cell in cells) and set(names) <= {"true", "false", "1", "0", ""}:
            for index, name in enumerate(names):
                if name in ("0", "1"):
                    raise InputError(
                        f"{self.where(index)}: {column!r} is {name} here, but true or false in other rows. "
                        "Write them all one way."
                    )
        return names


def read_table(source: Source) -> Table:
    """Reads a JSON Lines, CSV or TSV file, a sequence of dicts, or a pandas DataFrame.

    Empty rows are left out. Raises InputError if none remains, or if the form is broken or ambiguous.
    """
    if isinstance(source, str | os.PathLike):
        table = Table(os.fspath(source), _read_file(source))
    elif isinstance(source, DataFrame):
        table = Table("the DataFrame", read_frame(source))
    else:
        table = Table("the list of rows", read_dicts(source))
    if not table:
        raise InputError(f"{table.name}: there are no rows. Add one for each example.")
    return table


def _read_file(path: str | os.PathLike[str]) -> Sheet:
    name = os.fspath(path)
    reader = _READERS.get(Path(path).suffix.lower())
    if reader is None:
        raise InputError(
            f"{name}: cannot tell the format from this name. Give a file of JSON Lines, CSV or TSV "
            f"whose name ends in one of {', '.join(_READERS)}."
        )
    return reader(read_text(path), name)


def _folded(column: str) -> str:
    return re.sub(r"[\s_-]+", "_", column.strip().casefold())
