"""Reads the same occurrences in an altered copy: by the probe refitted and frozen, and by name alone."""

from dataclasses import dataclass

import numpy as np

from probeaudit.claims import columns
from probeaudit.claims.evidence import Evidence
from probeaudit.datasets.rows import CAVEAT
from probeaudit.errors import InputError, rows_of
from probeaudit.v1.dataset_pb2 import ProbeRow
from probeaudit.v1.result_pb2 import ProbeRun, Renaming
from probeaudit.v1.study_pb2 import Copy
from probeaudit.v1.surface_pb2 import FAMILY_SPAN, SurfacePlan
from probeaudit_services.orchestrator.probe.fitting import Fitting, fit_layers
from probeaudit_services.orchestrator.probe.moving import Moved
from probeaudit_services.orchestrator.probe.predictions import Predicted, evidence_of, unconverged

_MOST_CAVEATS = 5


@dataclass(frozen=True)
class MatchedCopy:
    copy: Copy
    rows: list[ProbeRow]
    first_site: int
    """Its rows' activations follow one another from here."""
    row_at: dict[int, int]
    """For the place of each original row, that of its copy."""


def matched(copy: Copy, rows: list[ProbeRow], originals: list[ProbeRow], first_site: int) -> MatchedCopy:
    place_of, row_at = {row.id: place for place, row in enumerate(originals)}, {}
    with rows_of(copy.data):
        for number, row in enumerate(rows):
            if row.id not in place_of:
                raise InputError(
                    f"the copy {copy.name!r} has this id, and the original rows do not. "
                    "Give each altered row "
                    "the id of its original.",
                    row=number,
                )
            original = originals[place_of[row.id]]
            if row.label != original.label or row.HasField("start") != original.HasField("start"):
                raise InputError(
                    f"this row of the copy {copy.name!r} differs from its original (labelled "
                    f"{original.label!r}) in its label, or in having a span. A copy alters only the text and "
                    "where the span lies: check the ids.",
                    row=number,
                )
            row_at[place_of[row.id]] = number
    return MatchedCopy(copy, rows, first_site, row_at)


def renaming_run(whole: Fitting, copy: MatchedCopy) -> tuple[ProbeRun, Evidence]:
    """Raises InputError if the copy has too few of these rows to fit a probe on."""
    fitter, study = whole.fitter, whole.study
    kept = np.flatnonzero([place in copy.row_at for place in whole.design.places])
    if not len(kept):
        raise InputError("the copy has none of these rows.")
    before = whole
    if len(kept) < len(whole.design.rows):
        # Both sides must be trained on the same occurrences, too.
        before = Fitting(fitter, study, whole.design.some(kept))
        fit_layers([before], "renaming")

    numbers = np.array([copy.row_at[place] for place in before.design.places])
    pairs = [(row, copy.rows[number]) for row, number in zip(before.design.rows, numbers, strict=True)]
    after = Fitting(
        fitter, study, whole.design.some(kept, [_altered(*pair) for pair in pairs], copy.first_site + numbers)
    )
    fit_layers([after], "renaming")
    moved = Moved(before, [after.design])
    moved.probes("renaming")
    (frozen,) = moved.by_guest()

    predicted = {
        columns.PROBE: before.predicted(columns.PROBE),
        columns.REFITTED: after.predicted(columns.PROBE),
        columns.FROZEN: frozen[columns.PROBE],
        columns.OLD_NAME: _by_name(before),
        columns.NEW_NAME: _by_name(after),
    }
    if columns.LAYER_0 in before.columns:
        predicted[columns.LAYER_0] = before.predicted(columns.LAYER_0)
        predicted[columns.at_layer_0(columns.FROZEN)] = frozen[columns.LAYER_0]
    if columns.LAYER_0 in after.columns:
        predicted[columns.at_layer_0(columns.REFITTED)] = after.predicted(columns.LAYER_0)

    run = ProbeRun(
        model=fitter.model,
        provenance=whole.run.provenance,
        target=whole.run.target,
        subset=whole.run.subset,
        data=before.run.data,
        folds=before.run.folds,
        layers=after.run.layers,
        unconverged=unconverged(predicted),
        renaming=Renaming(
            name=copy.copy.name,
            data_hash=copy.copy.data,
            caveats=sorted({new.attributes.get(CAVEAT, "") for _, new in pairs} - {""})[:_MOST_CAVEATS],
            unmatched_rows=len(whole.design.rows) - len(kept),
            changed_rows=sum(old.text != new.text for old, new in pairs),
            changed_spans=sum(
                old.text[old.start : old.end] != new.text[new.start : new.end] for old, new in pairs
            ),
            refitted_layers=[fold.layer for fold in after.run.folds],
        ),
    )
    run.provenance.evidence = columns.RENAMING_FILE
    return run, evidence_of(before.design, predicted)


def _altered(original: ProbeRow, copy: ProbeRow) -> ProbeRow:
    row = ProbeRow(id=original.id, label=original.label, group=original.group, text=copy.text)
    if copy.HasField("start"):
        row.start, row.end = copy.start, copy.end
    return row


def _by_name(fitting: Fitting) -> Predicted:
    plan = SurfacePlan(family=FAMILY_SPAN, task=fitting.task)
    (fit,) = fitting.fitter.surfaces("renaming", fitting.design.rows, [plan])
    return Predicted.of(dict(enumerate(fit.splits)), fitting.design.classes)
