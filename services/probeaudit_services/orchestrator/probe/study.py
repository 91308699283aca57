"""Fits the probe, its controls and the surface classifiers on the same rows and folds.

Every choice among layers and families is made for each fold, from validation scores alone.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import TypeVar

import numpy as np

from probeaudit.claims import columns
from probeaudit.claims.evidence import Evidence
from probeaudit.claims.metrics import Answers, Ints
from probeaudit.requests import probe_requests, surface_requests
from probeaudit.studies import model_of, prompting_of
from probeaudit.v1.dataset_pb2 import ProbeRow
from probeaudit.v1.extraction_pb2 import Site
from probeaudit.v1.fitting_pb2 import Split, SplitFit, Task, TaskFit
from probeaudit.v1.probing_pb2 import FitProbesResponse, ProbePlan
from probeaudit.v1.result_pb2 import FoldChoice, LayerScore, ProbeRun, SurfaceColumn
from probeaudit.v1.study_pb2 import Study
from probeaudit.v1.surface_pb2 import SurfacePlan
from probeaudit_services.orchestrator.activations import Activations
from probeaudit_services.orchestrator.backend import Backend
from probeaudit_services.orchestrator.jobs import Job
from probeaudit_services.orchestrator.probe.controls import control_labels, dealt, permuted_tasks, relabelled
from probeaudit_services.orchestrator.probe.design import Design
from probeaudit_services.orchestrator.probe.families import Family, families_for
from probeaudit_services.orchestrator.workers import Workers, spread

Candidate = TypeVar("Candidate")


def run_probe_study(backend: Backend, job: Job, study: Study) -> tuple[ProbeRun, Evidence]:
    probe = study.probe
    rows = list(backend.datasets.rows(job.caller.team, probe.data).probe_rows)
    design = Design(rows, probe)
    asked = [probe.layer] if probe.HasField("layer") else list(probe.layers)
    checked = job.begin("check", 1)
    with backend.activations(
        job,
        model=model_of(study),
        prompting=prompting_of(study),
        sites=[_site(row) for row in rows],
        # Layer 0 is a comparator even where it is no candidate.
        layers=asked and [0, *asked],
        pooling=probe.pooling,
    ) as activations:
        checked(1)
        activations.prepare()
        fitting = _Fitting(backend.workers, job, study, design, activations)
        fitting.probe(asked or activations.layers)
        fitting.permuted()
        if len(design.span_texts) == len(rows):
            fitting.control_task()
    fitting.surfaces(families_for(rows, causal=activations.model.causal))
    return fitting.finish()


class _Fitting:
    """Gathers the evidence, one column a classifier, and the choices that each fold made."""

    def __init__(
        self, workers: Workers, job: Job, study: Study, design: Design, activations: Activations
    ) -> None:
        self._workers, self._job, self._study = workers, job, study
        self._design, self._activations = design, activations
        self._tasks = [design.task((study.seed + repeat) % 2**32) for repeat in range(study.probe.repeats)]
        self._task = self._tasks[0]
        self._columns: dict[str, Sequence[SplitFit]] = {}
        self._control_labels: Ints | None = None
        self._run = ProbeRun(
            model=activations.model,
            data=design.audit(self._task),
            folds=[FoldChoice() for _ in self._task.splits],
        )
        self._run.data.overhanging_rows = sum(site.overhangs for site in activations.aligned)

    def probe(self, candidates: Sequence[int]) -> None:
        layers = self._activations.layers
        plan = self._plan(self._tasks)
        fitted = dict(zip(layers, self._fit("probe", [(layer, plan) for layer in layers]), strict=True))
        usable = [layer for layer in candidates if not fitted[layer].degenerate] or candidates
        for repeat in range(len(self._tasks)):
            column = columns.repeat(repeat) if repeat else columns.PROBE
            chosen = self._choose(column, {layer: fitted[layer].fits[repeat] for layer in usable})
            if column == columns.PROBE:
                for fold, layer, fit in zip(self._run.folds, chosen, self._columns[column], strict=True):
                    fold.layer, fold.c = layer, fit.setting
        if not fitted[0].degenerate:
            self._columns[columns.LAYER_0] = fitted[0].fits[0].splits
        self._run.layers.extend(self._layer_score(layer, fitted[layer]) for layer in layers)
        self._run.provenance.versions.update(fitted[0].versions)

    def permuted(self) -> None:
        """The probe that each fold chose, trained on permuted labels."""
        seed = self._study.seed
        plans = [
            (fold.layer, self._plan(permuted_tasks(self._task, number, seed=seed), c=fold.c))
            for number, fold in enumerate(self._run.folds)
        ]
        self._columns[columns.PERMUTED] = [
            dealt(each.fits, seed=seed) for each in self._fit("permuted", plans)
        ]

    def control_task(self) -> None:
        """It is probed at the layer that each fold chose for the label, with its own choice of penalty."""
        labels = control_labels(self._design.labels, self._design.span_texts, seed=self._study.seed)
        splits_at: defaultdict[int, list[Split]] = defaultdict(list)
        for fold, split in zip(self._run.folds, self._task.splits, strict=True):
            splits_at[fold.layer].append(split)
        plans = [
            (layer, self._plan([relabelled(self._task, labels, splits)]))
            for layer, splits in splits_at.items()
        ]
        self._columns[columns.CONTROL] = [
            fit for each in self._fit("control", plans) for fit in each.fits[0].splits
        ]
        self._control_labels = labels

    def surfaces(self, families: Sequence[Family]) -> None:
        advance = self._job.begin("surface", len(families))

        def fit(family: Family) -> TaskFit:
            plan = SurfacePlan(family=family.family, view=family.view, task=self._task)
            response = self._workers.fit_surface(self._job, lambda: surface_requests(plan, self._design.rows))
            advance(1)
            return response.fit

        fitted = dict(zip(families, spread(self._workers.lane("surface"), fit, families), strict=True))
        for fold, family in zip(self._run.folds, self._choose(columns.SURFACE, fitted), strict=True):
            fold.surface = family.column
        to_site = {family: each for family, each in fitted.items() if family.stops_at_site}
        if to_site and self._activations.model.causal:
            for fold, family in zip(
                self._run.folds, self._choose(columns.SURFACE_TO_SITE, to_site), strict=True
            ):
                fold.surface_to_site = family.column
        for family, each in fitted.items():
            self._columns[family.column] = each.splits
            self._run.surfaces.append(SurfaceColumn(name=family.column, description=family.description))

    def finish(self) -> tuple[ProbeRun, Evidence]:
        design = self._design
        fold_of = {row: number for number, fit in enumerate(self._columns[columns.PROBE]) for row in fit.rows}
        held_out = sorted(fold_of)
        classes = {columns.LABEL: design.labels[held_out]}
        classes |= {column: _pooled(fits)[1] for column, fits in self._columns.items()}
        if self._control_labels is not None:
            classes[columns.CONTROL_LABEL] = self._control_labels[held_out]
        self._run.unconverged.extend(
            column for column, fits in self._columns.items() if not all(fit.converged for fit in fits)
        )
        return self._run, {
            columns.ID: [design.rows[row].id for row in held_out],
            columns.GROUP: [design.group_names[row] for row in held_out],
            **{column: [design.classes[number] for number in numbers] for column, numbers in classes.items()},
            columns.FOLD: [str(fold_of[row]) for row in held_out],
        }

    def _plan(self, tasks: Iterable[Task], *, c: float | None = None) -> ProbePlan:
        probe = self._study.probe
        return ProbePlan(tasks=tasks, c=c or probe.c or None, pca=probe.pca or None)

    def _fit(self, stage: str, plans: Sequence[tuple[int, ProbePlan]]) -> list[FitProbesResponse]:
        """Fits each plan on its layer. Only the layers in work are in memory."""
        advance = self._job.begin(stage, len(plans))

        def fit(item: tuple[int, ProbePlan]) -> FitProbesResponse:
            self._job.pause()
            layer, plan = item
            features = self._activations.read(layer)
            response = self._workers.fit_probes(self._job, lambda: probe_requests(plan, features))
            advance(1)
            return response

        return spread(self._workers.lane("probing"), fit, plans)

    def _choose(self, column: str, fitted: Mapping[Candidate, TaskFit]) -> list[Candidate]:
        """Fills a column from each fold's best candidate on validation. The first wins a tie."""
        candidates = list(fitted)
        scores = np.array([[fit.validation_score for fit in each.splits] for each in fitted.values()])
        chosen = [candidates[best] for best in scores.argmax(axis=0)]
        self._columns[column] = [fitted[candidate].splits[fold] for fold, candidate in enumerate(chosen)]
        return chosen

    def _layer_score(self, layer: int, response: FitProbesResponse) -> LayerScore:
        fits = response.fits[0].splits
        rows, predicted = _pooled(fits)
        return LayerScore(
            layer=layer,
            validation_score=float(np.mean([fit.validation_score for fit in fits])),
            test_score=Answers(self._design.labels[rows], predicted, self._task.classes).score(
                self._task.metric
            ),
            degenerate=response.degenerate,
        )


def _pooled(fits: Sequence[SplitFit]) -> tuple[Ints, Ints]:
    """The held-out rows in the data's order, and their predictions."""
    rows = np.concatenate([np.array(fit.rows, dtype=np.intp) for fit in fits])
    order = np.argsort(rows)
    return rows[order], np.concatenate([np.array(fit.predictions, dtype=np.intp) for fit in fits])[order]


def _site(row: ProbeRow) -> Site:
    return Site(text=row.text, start=row.start, end=row.end) if row.HasField("start") else Site(text=row.text)
