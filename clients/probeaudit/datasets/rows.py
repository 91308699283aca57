"""Reads and writes probe rows."""

import json
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import TypeVar

from probeaudit.datasets import _cells
from probeaudit.datasets.checks import check_probe_rows
from probeaudit.datasets.located import Located
from probeaudit.datasets.tables import Source, Table, read_table
from probeaudit.errors import InputError
from probeaudit.v1.dataset_pb2 import ROLE_TEST, ROLE_TRAIN, ROLE_UNSPECIFIED, ROLE_VALIDATION, ProbeRow, Role
from probeaudit.v1.study_pb2 import Columns

__all__ = ["read_probe_rows", "write_probe_rows"]

_T = TypeVar("_T")

CAVEAT = "caveat"
"""A column in which an altered copy says what its records should warn of."""

_ROLES = {
    "": ROLE_UNSPECIFIED,
    "train": ROLE_TRAIN,
    "validation": ROLE_VALIDATION,
    "val": ROLE_VALIDATION,
    "dev": ROLE_VALIDATION,
    "test": ROLE_TEST,
}


def read_probe_rows(
    source: Source, columns: Columns | None = None, *, targets: Sequence[str] = ()
) -> Located[ProbeRow]:
    """Reads and checks probe rows from anything that `read_table` takes.

    `columns` gives the source's names for the fields, where they differ. With `targets`, a study's other
    columns of labels, the source needs no `label`: each row takes the first of them that it has.
    """
    table = read_table(source)
    return Located(_rows(table, columns or Columns(), targets), table, check_probe_rows)


def write_probe_rows(rows: Iterable[ProbeRow], path: str | os.PathLike[str]) -> None:
    """Writes JSON Lines for `read_probe_rows`. Each attribute becomes a column of its own."""
    # ASCII escapes survive editors and tools that would normalise the text or break lines at U+2028.
    content = "".join(json.dumps(_as_json(row)) + "\n" for row in rows)
    try:
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        Path(path).write_bytes(content.encode())
    except OSError as error:
        raise InputError(
            f"{os.fspath(path)}: cannot write this file ({error.strerror}). Choose another path."
        ) from None


def _as_json(row: ProbeRow) -> dict[str, object]:
    members: dict[str, object] = {}
    for field, value in row.ListFields():
        if field.name == "attributes":
            members |= {name: value[name] for name in sorted(value) if name not in members}
            continue
        if field.name == "split":
            value = Role.Name(value).removeprefix("ROLE_").lower()
        members[field.name] = dict(sorted(value.items())) if isinstance(value, Mapping) else value
    return members


def _rows(table: Table, columns: Columns, targets: Sequence[str]) -> list[ProbeRow]:
    attributes = {
        name: _attribute(
            table, table._require(name, "The study names it. Correct the name, or add the column.")
        )
        for name in (*targets, *columns.attributes, *([CAVEAT] if table._find(CAVEAT) else []))
    }
    labelled = not targets or bool(columns.label or table._find("label"))
    found = _field_columns(table, columns, labelled=labelled)
    labels = (
        table.texts(found["label"])
        if labelled
        else [
            next(filter(None, cells), "")
            for cells in zip(*(attributes[name] for name in targets), strict=True)
        ]
    )

    def read(field: str, convert: Callable[[object], _T]) -> list[_T]:
        return table._read(found[field], convert) if field in found else [convert(None)] * len(table)

    ids, groups = (table._names(found[key]) if key in found else [""] * len(table) for key in ("id", "group"))
    texts = read("text", _cells.as_text)
    starts, ends = read("start", _cells.as_offset), read("end", _cells.as_offset)
    splits = read("split", _as_role)
    views = _named_values(
        table,
        "views",
        _as_view,
        {name: table._read(table._require(name), _as_view) for name in columns.views},
    )
    features = _named_values(
        table, "features", _cells.as_number, {name: table.numbers(name) for name in columns.features}
    )
    return [
        ProbeRow(
            id=ids[index] or str(index + 1),
            text=texts[index],
            label=labels[index],
            group=groups[index],
            start=starts[index],
            end=ends[index],
            split=splits[index],
            views=views[index],
            features=features[index],
            attributes={name: cells[index] for name, cells in attributes.items()},
        )
        for index in range(len(table))
    ]


def _attribute(table: Table, column: str) -> list[str]:
    """A column of lists or objects is kept as JSON."""
    cells = table._cells(column)
    if any(isinstance(cell, Mapping | list | tuple) for cell in cells):
        return ["" if _cells.is_empty(cell) else json.dumps(cell, default=_cells.plain) for cell in cells]
    return table._names(column)


def _field_columns(table: Table, columns: Columns, *, labelled: bool) -> dict[str, str]:
    """The table's column for each field that it has."""
    named = {field.name: value for field, value in columns.ListFields() if isinstance(value, str)}
    found: dict[str, str] = {}
    for field in ("text", "label", "id", "group", "start", "end", "split"):
        if field in named or field == "text" or (field == "label" and labelled):
            mend = f"Name the right one in the study, as `probe: {{columns: {{{field}: NAME}}}}`."
            found[field] = table._require(named.get(field, field), mend)
        # A column called `group` that the study names as its label is not also the group.
        elif (column := table._find(field)) and column not in (found["text"], found.get("label")):
            found[field] = column

    uses = [(f"the {field}", column) for field, column in found.items() if field != "label"]
    uses += [("a view", table._require(name)) for name in columns.views]
    uses += [("a feature", table._require(name)) for name in columns.features]
    for use, column in uses:
        if column == found.get("label"):
            raise InputError(
                f"{table.name}: the column {column!r} is both the label and {use}, which would settle the "
                "result beforehand. Name another column under `probe.columns`."
            )
    return found


def _named_values(
    table: Table, field: str, convert: Callable[[object], _T], flat: Mapping[str, list[_T]]
) -> list[dict[str, _T]]:
    """Each row's views or features: those in its nested object, and those in `flat` columns."""

    def members(cell: object) -> dict[str, _T]:
        if not isinstance(cell, Mapping):
            # Dropping these would weaken the comparator. A plain value is another thing, like page views.
            if str(cell).lstrip().startswith(("{", "[")):
                raise _cells.CellError(
                    "is not an object of names and values. Make it one in JSON Lines, or give each "
                    f"value a column and list those under `probe.columns.{field}`."
                )
            return {}
        values = {}
        for key, value in cell.items():
            if key in flat:
                raise _cells.CellError(f"has {key!r}, and so has `probe.columns.{field}`. Rename one.")
            try:
                values[_cells.as_name(key)] = convert(value)
            except _cells.CellError as error:
                raise _cells.CellError(f"has {key!r}, which {error}") from None
        return values

    column = table._find(field)
    nested = table._read(column, members) if column else [{}] * len(table)
    return [own | {name: values[index] for name, values in flat.items()} for index, own in enumerate(nested)]


def _as_view(cell: object) -> str:
    return _cells.as_text(cell) if isinstance(cell, str) else _cells.as_name(cell)


def _as_role(cell: object) -> "Role.ValueType":
    name = _cells.as_name(cell)
    if name.lower() not in _ROLES:
        raise _cells.CellError(
            f"is {name!r}. Use train, validation (or val, dev) or test; "
            "or rename the column, and the study will make folds."
        )
    return _ROLES[name.lower()]
