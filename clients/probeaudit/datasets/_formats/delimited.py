"""CSV and TSV, as spreadsheets and scripts save them."""

import csv
import io
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from statistics import multimode
from typing import NamedTuple

from probeaudit.datasets._formats.sheet import Sheet
from probeaudit.errors import InputError

_SEPARATORS = ",;\t|"
_SAMPLE = 30
_QUOTING = 'Put a cell that holds a separator, a quote or a line break in quotes, and write its quotes as "".'


class _Record(NamedTuple):
    line: int
    cells: list[str]
    source: str

    @property
    def filled(self) -> int:
        return sum(bool(cell.strip()) for cell in self.cells)


def read_delimited(text: str, name: str) -> Sheet:
    # The limit belongs to the process. It is only ever raised, so that other threads come to no harm.
    csv.field_size_limit(max(csv.field_size_limit(), len(text)))
    separator = _separator(text)
    records = list(_records(text, separator, name, padded=_is_padded(text, separator)))
    if not records:
        return Sheet([], [], [])
    header, *body = records[_title_rows(records) :]
    names = _names(header, name)
    width = max(names) + 1
    body = _without_header(body, header)
    for line, cells, _ in body:
        if len(cells) < width or any(cell.strip() for cell in cells[width:]):
            raise InputError(
                f"{name}, line {line}: this row has {len(cells)} cells, but the header on line "
                f"{header.line} has {width}. Give it one cell for each column. {_QUOTING}"
            )
    return Sheet(
        list(names.values()),
        [{column: record.cells[place] for place, column in names.items()} for record in body],
        [record.line for record in body],
        typed=False,
    )


def _separator(text: str) -> str:
    """Of the separators sniffed in the first lines, the one that splits most rows alike.

    Lines are sniffed singly because the header is the only one free of prose or code, whose commas and
    semicolons mislead the sniffer, and a title may stand above it.
    """
    sniffed = []
    for line in islice(filter(str.strip, io.StringIO(text, newline=None)), _SAMPLE):
        with suppress(csv.Error):
            sniffed.append(csv.Sniffer().sniff(line[:1000], _SEPARATORS).delimiter)

    def rows_alike(separator: str) -> int:
        widths: Counter[int] = Counter()
        with suppress(InputError):
            for record in islice(_records(text, separator, ""), _SAMPLE):
                widths[len(record.cells)] += 1
        return max((count for width, count in widths.items() if width > 1), default=0)

    return max(dict.fromkeys(sniffed), key=rows_alike, default=",")


def _is_padded(text: str, separator: str) -> bool:
    """Whether a space follows every separator, as in a typed file. Kept, it would shift each span."""
    space, quote = f"{separator} ", f'{separator}"'
    records = (record for record in _records(text, separator, "", padded=True) if record.filled > 1)
    try:
        return any(space in header.source for header in islice(records, 1)) and all(
            record.source.count(space) + record.source.count(quote) >= record.filled - 1 for record in records
        )
    except InputError:
        return False


def _records(text: str, separator: str, name: str, *, padded: bool = False) -> Iterator[_Record]:
    """The rows that are not empty. Line breaks within a cell stay as they are."""
    lines = io.StringIO(text, newline="").readlines()
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=padded, strict=True)
    done = 0
    try:
        for cells in reader:
            own_lines = lines[done : reader.line_num]
            if separator == "\t" and _swallows_rows(own_lines, len(cells)):
                raise csv.Error(f"it runs on to line {reader.line_num}, over what look like rows")
            record = _Record(done + 1, cells, "".join(own_lines))
            done = reader.line_num
            if record.filled:
                yield record
    except csv.Error as error:
        raise InputError(
            f"{name}, line {done + 1}: a quote that opens a cell is not closed at the cell's end ({error}). "
            f"{_QUOTING}"
        ) from None


def _swallows_rows(lines: list[str], width: int) -> bool:
    """TSV is often written with no quoting, and then two stray quotes join the rows between them."""
    return len(lines) > 1 and width > 1 and all(line.count("\t") == width - 1 for line in lines)


def _title_rows(records: list[_Record]) -> int:
    """How many rows stand above the header. A title fills at most half as many cells as a usual row."""
    usual = max(multimode(record.filled for record in records))
    return next(index for index, record in enumerate(records) if 2 * record.filled > usual)


def _without_header(body: list[_Record], header: _Record) -> list[_Record]:
    """Files joined with `cat` repeat their header, which would otherwise become a class."""
    others = [record for record in body if record.cells != header.cells]
    # Under the header `0,1` or `a,b`, where the names are values too, such a row is data.
    names_are_values = set(header.cells) <= {cell for record in others for cell in record.cells}
    return body if names_are_values else others


def _names(header: _Record, name: str) -> dict[int, str]:
    """Column names by position. A column with no name, such as a saved index, is left out."""
    names = {place: cell.strip() for place, cell in enumerate(header.cells) if cell.strip()}
    for column, count in Counter(names.values()).items():
        if count > 1:
            raise InputError(
                f"{name}, line {header.line}: the header has {count} columns called {column!r}. "
                "The first row must name the columns, each once."
            )
    return names
