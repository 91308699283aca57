"""Rows that a Python program holds: dicts, a DataFrame or a Hugging Face dataset."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any, Protocol, runtime_checkable

from probeaudit.datasets._formats.class_labels import with_class_names
from probeaudit.datasets._formats.sheet import Sheet, keys_of
from probeaudit.errors import InputError


@runtime_checkable
class DataFrame(Protocol):
    """The part of a pandas DataFrame that is read, so that pandas need not be installed."""

    @property
    def columns(self) -> Any: ...
    @property
    def index(self) -> Any: ...
    def isna(self) -> Any: ...
    def reset_index(self, level: Any) -> Any: ...
    def itertuples(self, index: bool, name: None) -> Iterable[tuple[Any, ...]]: ...


@runtime_checkable
class HubDataset(Protocol):
    """The part of a Hugging Face `Dataset` that is read."""

    @property
    def features(self) -> Any: ...
    def with_format(self, type: None) -> Any: ...


def read_dataset(dataset: HubDataset) -> Sheet:
    # A format set for training would give tensors, and hide the columns of text.
    sheet = read_dicts(dataset.with_format(None))
    return with_class_names(sheet, dataset.features.to_dict() if dataset.features else {})


def read_frame(frame: DataFrame) -> Sheet:
    # After set_index("group") the groups live in the index, and losing them would leak across folds.
    if named := [name for name in frame.index.names if name is not None and name not in frame.columns]:
        frame = frame.reset_index(named)
    columns = [str(column) for column in frame.columns]
    for column, count in Counter(columns).items():
        if count > 1:
            raise InputError(f"the DataFrame has {count} columns called {column!r}. Drop or rename one.")
    cells = frame.itertuples(index=False, name=None)
    gaps = frame.isna().itertuples(index=False, name=None)
    records = [
        {column: None if gap else cell for column, cell, gap in zip(columns, row, row_gaps, strict=True)}
        for row, row_gaps in zip(cells, gaps, strict=True)
    ]
    return Sheet(columns, records)


def read_dicts(rows: object) -> Sheet:
    if isinstance(rows, Mapping | bytes) or not isinstance(rows, Iterable):
        raise InputError(
            f"cannot read rows from a {type(rows).__name__}. "
            "Pass a path, a list with one dict for each row, a pandas DataFrame, or one split of a "
            "Hugging Face dataset, like dataset['train']."
        )
    records = []
    for number, row in enumerate(rows, start=1):
        if not isinstance(row, Mapping):
            raise InputError(
                f"row {number}: this is a {type(row).__name__}. "
                "Pass one dict for each row, like {'text': ..., 'label': ...}."
            )
        records.append({str(key): cell for key, cell in row.items()})
    return Sheet(keys_of(records), records)
