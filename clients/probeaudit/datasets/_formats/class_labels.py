"""Hugging Face datasets store a class as its number, and keep the names apart."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from probeaudit.datasets._formats.sheet import Sheet, Unreadable

_HIDDEN = Unreadable("is -1, which in a Hugging Face dataset is a withheld label. Use a split with labels.")


def with_class_names(sheet: Sheet, features: Mapping[str, Any]) -> Sheet:
    """`features` is as `Features.to_dict` gives it."""
    names: dict[str, dict[object, object]] = {
        column: {-1: _HIDDEN} | dict(enumerate(feature["names"]))
        for column, feature in features.items()
        if isinstance(feature, dict) and feature.get("_type") == "ClassLabel" and column in sheet.columns
    }
    records = [
        {**record, **{column: of.get(record[column], record[column]) for column, of in names.items()}}
        for record in sheet.records
    ]
    return replace(sheet, records=records)
