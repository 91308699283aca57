"""Which of a table's columns holds each field of a probe row."""

from probeaudit.datasets.tables import Table
from probeaudit.errors import InputError
from probeaudit.v1.study_pb2 import Columns

SITE = ("id", "text", "word", "occurrence", "start", "end")


def field_columns(table: Table, columns: Columns, fields: tuple[str, ...]) -> dict[str, str]:
    """The column for each of `fields` that the table has. It must have the text, the label, and all named."""
    named = {field.name: value for field, value in columns.ListFields() if field.name in fields}
    found = {
        field: table._require(
            named.get(field, field),
            f"Name the right one with `--{field} NAME` or, in a study, "
            f"`probe: {{columns: {{{field}: NAME}}}}`.",
        )
        for field in fields
        if field in named or field in ("text", "label")
    }
    # A column called `group` that the study names as its label is not also the group.
    taken = {found.get("text"), found.get("label")}
    for field in fields:
        if field not in found and (column := table._find(field)) and column not in taken:
            found[field] = column

    uses = [(f"the {field}", column) for field, column in found.items() if field != "label"]
    uses += [("a view", table._require(name)) for name in columns.views]
    uses += [("a feature", table._require(name)) for name in columns.features]
    for use, column in uses:
        if column == found.get("label"):
            raise InputError(
                f"{table.name}: the column {column!r} is both the label and {use}, which would settle the "
                "result beforehand. Name another column."
            )
    return found


def each_text(columns: Columns) -> list[Columns]:
    """For each of `texts`, the columns with that one as their `text`."""
    if columns.words and (columns.word or len(columns.words) != len(columns.texts)):
        raise InputError("`words` names a column for each of `texts`. Give as many, or one `word` for all.")
    if not columns.texts:
        return [columns]
    if columns.text or columns.label or len(set(columns.texts)) < max(2, len(columns.texts)):
        raise InputError(
            "`texts` takes two or more different columns, whose names become the labels. "
            "Name no `text` or `label` beside it."
        )
    sides = [Columns.FromString(columns.SerializeToString()) for _ in columns.texts]
    for place, side in enumerate(sides):
        side.text, side.word = columns.texts[place], columns.words[place] if columns.words else columns.word
    return sides
