"""The groups, classes and splits of a probe study, and what they show about the data."""

import hashlib
from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from probeaudit.claims.metrics import Ints, numbered
from probeaudit.errors import InputError
from probeaudit.folds import grouped_folds, nested_folds
from probeaudit.v1.dataset_pb2 import ROLE_TEST, ROLE_TRAIN, ROLE_VALIDATION, ProbeRow
from probeaudit.v1.fitting_pb2 import Split, Task
from probeaudit.v1.result_pb2 import ClassCount, DataAudit
from probeaudit.v1.study_pb2 import ProbePart


class Design:
    """The probe, its controls and the surface classifiers all take their rows and folds from here."""

    def __init__(self, rows: Sequence[ProbeRow], probe: ProbePart) -> None:
        self.rows, self._probe = rows, probe
        self.classes = sorted({row.label for row in rows})
        self.labels = numbered([row.label for row in rows])
        self.group_names = _joined_groups(rows)
        self.groups = numbered(self.group_names)
        self._roles = np.array([row.split for row in rows])
        self._own_split = bool(self._roles.any())
        self.span_texts = [row.text[row.start : row.end] for row in rows if row.HasField("start")]
        if not self._own_split and self.groups.max() == 0:
            raise InputError(
                "all rows are in one group, or are joined by the texts that they share, so none can be "
                "held out. Add rows from other groups, or check which column is the group."
            )

    def task(self, seed: int) -> Task:
        """The label, with its parts and splits."""
        if self._own_split:
            parts, splits = self._own_parts(seed)
        else:
            parts, splits = nested_folds(self.labels, self.groups, self._probe.folds, seed=seed)
        return Task(
            labels=self.labels.tolist(),
            classes=len(self.classes),
            parts=parts.tolist(),
            splits=splits,
            metric=self._probe.metric,
            balanced=self._probe.balanced,
            prior_shift=self._probe.prior_shift if self._probe.HasField("prior_shift") else None,
        )

    def audit(self, tasks: Sequence[Task]) -> DataAudit:
        """`tasks` has one for each seed. The first is the one that the records use."""
        rows, task = self.rows, tasks[0]
        held_out = np.isin(task.parts, [part for split in task.splits for part in split.test])
        labels_at: defaultdict[tuple[str, int, int], set[str]] = defaultdict(set)
        for row in rows:
            labels_at[row.text, row.start, row.end].add(row.label)
        named = {row.group: name for row, name in zip(rows, self.group_names, strict=True) if row.group}
        sides = np.unique(np.stack([self.groups, self._roles]), axis=1)[0]
        on_both = set(self.labels[self._roles == ROLE_TRAIN]) & set(self.labels[self._roles == ROLE_TEST])
        return DataAudit(
            rows=len(rows),
            rows_with_spans=len(self.span_texts),
            rows_without_group=sum(not row.group for row in rows),
            merged_groups=len(named) - len(set(named.values())),
            conflicting_rows=sum(len(labels_at[row.text, row.start, row.end]) > 1 for row in rows),
            classes=[
                ClassCount(
                    label=label,
                    rows=int(members.sum()),
                    groups=len(set(self.groups[members])),
                    held_out_groups=len(set(self.groups[members & held_out])),
                )
                for number, label in enumerate(self.classes)
                for members in [self.labels == number]
            ],
            own_split=self._own_split,
            own_validation=ROLE_VALIDATION in self._roles,
            unvalidated=any(len(split.train) < 2 for split in task.splits),
            distinct_splits=len({_partition(each) for each in tasks}),
            crossing_groups=int(np.sum(np.bincount(sides) > 1)),
            recurring_rows=self._recurring_rows(task) if len(self.span_texts) == len(rows) else 0,
            unsplit_classes=[
                label for n, label in enumerate(self.classes) if self._own_split and n not in on_both
            ],
        )

    def _own_parts(self, seed: int) -> tuple[Ints, list[Split]]:
        """Part 0 is the test rows. Without validation rows, the training rows are cut into folds."""
        train, parts = self._roles == ROLE_TRAIN, np.zeros(len(self.rows), dtype=np.intp)
        if ROLE_VALIDATION in self._roles:
            parts[train], parts[self._roles == ROLE_VALIDATION] = 1, 2
            return parts, [Split(train=[1, 2], validation=[2], test=[0])]
        parts[train] = 1 + grouped_folds(self.labels[train], self.groups[train], self._probe.folds, seed=seed)
        inner = range(1, parts.max() + 1)
        return parts, [Split(train=inner, validation=inner, test=[0])]

    def _recurring_rows(self, task: Task) -> int:
        spans, parts = numbered(self.span_texts), np.array(task.parts)
        return sum(
            int(np.isin(spans[np.isin(parts, split.test)], spans[np.isin(parts, split.train)]).sum())
            for split in task.splits
        )


def _partition(task: Task) -> tuple[int, ...]:
    """The parts, renumbered in order of appearance."""
    numbers: dict[int, int] = {}
    return tuple(numbers.setdefault(part, len(numbers)) for part in task.parts)


def _joined_groups(rows: Sequence[ProbeRow]) -> list[str]:
    """Each row's group, after joining those that share a text. A joined group takes its first name."""
    names = [row.group or f"text-{hashlib.sha256(row.text.encode()).hexdigest()[:16]}" for row in rows]
    joined = DisjointSet(names)
    first_with: dict[str, str] = {}
    for row, name in zip(rows, names, strict=True):
        joined.merge(name, first_with.setdefault(row.text, name))
    first_name = {joined[name]: name for name in sorted(joined, reverse=True)}
    return [first_name[joined[name]] for name in names]
