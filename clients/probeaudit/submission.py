"""A study with the rows that it names, read and checked before anything is sent."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeAlias

from probeaudit.datasets.located import Located
from probeaudit.datasets.pairs import read_patch_rows
from probeaudit.datasets.rows import read_probe_rows
from probeaudit.datasets.tables import Source
from probeaudit.errors import InputError, ProbeAuditError
from probeaudit.studies import (
    Holder,
    check_study,
    columns_for,
    data_holders,
    is_uploaded,
    load_study,
    model_source,
    parse_study,
)
from probeaudit.v1.dataset_pb2 import Dataset, ProbeRow
from probeaudit.v1.patch_study_pb2 import PatchPart, PatchRow
from probeaudit.v1.study_pb2 import Study

StudySource: TypeAlias = Study | Mapping[str, Any] | str | os.PathLike[str]
Rows: TypeAlias = Located[ProbeRow] | Located[PatchRow]


class Submission:
    def __init__(self, source: StudySource, data: Source | None, models: Sequence[str] = ()) -> None:
        self._source, self._study = source, _parsed(source)
        if models:
            _swap_models(self._study, [models] if isinstance(models, str) else models)
        self._unsent: list[tuple[Holder, Rows]] = []
        self._sent: dict[str, Rows] = {}
        for place, (key, holder) in enumerate(data_holders(self._study)):
            origin = holder.data if place or data is None else data
            if isinstance(origin, str) and is_uploaded(origin):
                holder.data = origin
            elif isinstance(origin, str) and not origin:
                raise InputError(
                    f"the study has no data. Give `data:` under `{key}:`, with the path of your rows."
                )
            elif isinstance(holder, PatchPart):
                self._unsent.append((holder, read_patch_rows(origin, holder)))
            else:
                columns, targets = columns_for(self._study, holder)
                self._unsent.append((holder, read_probe_rows(origin, columns, targets=targets)))

    def uploaded(self, upload: Callable[[Rows], Dataset]) -> Study:
        """The study, with each dataset's hash in place of its path."""
        for holder, rows in self._unsent:
            holder.data = upload(rows).hash
            self._sent[holder.data] = rows
        return self._study

    @contextmanager
    def located(self) -> Iterator[None]:
        """Names the file behind a fault that the server found, which knows no files."""
        try:
            yield
        except ProbeAuditError as error:
            if error.row is not None and error.data in self._sent:
                raise self._sent[error.data].locate(error) from None
            if type(error) is InputError and isinstance(self._source, str | os.PathLike):
                raise InputError(f"{os.fspath(self._source)}: {error}") from None
            raise


def _parsed(source: StudySource) -> Study:
    if isinstance(source, Study):
        study = Study.FromString(source.SerializeToString())
        check_study(study)
        return study
    if isinstance(source, Mapping):
        return parse_study(source if "patch" in source else {"probe": {}, **source})
    return load_study(source)


def _swap_models(study: Study, models: Sequence[str]) -> None:
    """A revision belongs to the model that it was written for."""
    names = [model_source(name, Path.cwd()) for name in models]
    if names != [study.model]:
        study.revision = ""
        study.model, study.models[:] = (names[0], []) if len(names) == 1 else ("", names)
        check_study(study)
