"""Fits the probe, its controls and the surface classifiers on the same rows and folds.

Every choice among layers and families is made for each fold, from validation scores alone.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TypeVar

import numpy as np

from probeaudit.claims import columns
from probeaudit.claims.evidence import Evidence
from probeaudit.claims.metrics import Answers, Ints
from probeaudit.requests import probe_requests, surface_requests
from probeaudit.studies import model_of, prompting_of
from probeaudit.v1.dataset_pb2 import ProbeRow
from probeaudit.v1.extraction_pb2 import Site
from probeaudit.v1.fitting_pb2 import SplitFit, Task, TaskFit
from probeaudit.v1.probing_pb2 import FitProbesResponse, ProbePlan
from probeaudit.v1.result_pb2 import FoldChoice, LayerScore, ProbeRun, SurfaceColumn
from probeaudit.v1.study_pb2 import Study
from probeaudit.v1.surface_pb2 import SurfacePlan
from probeaudit_services.orchestrator.activations import Activations
from probeaudit_services.orchestrator.admission import check_layer_size
from probeaudit_services.orchestrator.backend import Backend
from probeaudit_services.orchestrator.jobs import Job
from probeaudit_services.orchestrator.probe.controls import control_labels, dealt, permuted_labels, relabelled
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
        check_layer_size(len(rows), activations.model.width, backend.settings.limits)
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
        self._truths: dict[str, Ints] = {}
        self._run = ProbeRun(
            model=activations.model,
            data=design.audit(self._tasks),
            folds=[FoldChoice() for _ in self._task.splits],
        )
        self._run.data.overhanging_rows = sum(site.overhangs for site in activations.aligned)

    def probe(self, candidates: Sequence[int]) -> None:
        layers = self._activations.layers
        plans = [(layer, self._plan([task])) for task in self._tasks for layer in layers]
        responses = iter(self._fit(self._job.begin("probe", len(plans)), plans))
        first, *repeats = ({layer: next(responses) for layer in layers} for _ in self._tasks)
        usable = [layer for layer in candidates if not first[layer].degenerate] or candidates

        chosen = self._choose(columns.PROBE, {layer: first[layer].fits[0] for layer in usable})
        for fold, layer, fit in zip(self._run.folds, chosen, self._columns[columns.PROBE], strict=True):
            fold.layer, fold.c, fold.prior_shift = layer, fit.setting, fit.prior_shift
        for number, repeat in enumerate(repeats, 1):
            self._choose(columns.repeat(number), {layer: repeat[layer].fits[0] for layer in usable})
        if not first[0].degenerate:
            self._columns[columns.LAYER_0] = first[0].fits[0].splits
        self._run.layers.extend(self._layer_score(layer, first[layer]) for layer in layers)
        self._run.provenance.versions.update(first[0].versions)

    def permuted(self) -> None:
        """The probe that each fold chose, trained on permuted labels."""
        seed, advance = self._study.seed, self._job.begin("permuted", len(self._run.folds))
        fitted = self._refit(
            advance, columns.PROBE, lambda fold: permuted_labels(self._task, fold, seed=seed)
        )
        self._columns[columns.PERMUTED] = [dealt(each.fits, seed=seed) for each in fitted]

    def control_task(self) -> None:
        """It is probed at the layer that each fold chose for the label, with its own choice of settings.

        Further draws take those settings, and show how much is the luck of one draw.
        """
        design, advance = self._design, self._job.begin("control", 2 * len(self._run.folds))
        first, *others = (
            control_labels(design.labels, design.span_texts, seed=self._study.seed, draw=draw)
            for draw in range(columns.CONTROL_DRAWS)
        )
        plans = [
            (fold.layer, self._plan([relabelled(self._task, first, split)]))
            for fold, split in zip(self._run.folds, self._task.splits, strict=True)
        ]
        self._columns[columns.CONTROL] = [each.fits[0].splits[0] for each in self._fit(advance, plans)]
        self._truths[columns.CONTROL_LABEL] = first
        fitted = self._refit(advance, columns.CONTROL, lambda _: others)
        for place, labels in enumerate(others):
            truth, predicted = columns.control_draw(place + 1)
            self._truths[truth] = labels
            self._columns[predicted] = [each.fits[place].splits[0] for each in fitted]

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
        classes |= {column: labels[held_out] for column, labels in self._truths.items()}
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

    def _refit(
        self, advance: Callable[[int], None], column: str, labellings: Callable[[int], Iterable[Ints]]
    ) -> list[FitProbesResponse]:
        """For each fold, fits the probe that it chose for `column` to each of that fold's labellings."""
        plans = []
        for number, (fold, chosen) in enumerate(zip(self._run.folds, self._columns[column], strict=True)):
            split, shift = self._task.splits[number], chosen.prior_shift
            tasks = (
                relabelled(self._task, labels, split, prior_shift=shift) for labels in labellings(number)
            )
            plans.append((fold.layer, self._plan(tasks, c=chosen.setting)))
        return self._fit(advance, plans)

    def _fit(
        self, advance: Callable[[int], None], plans: Sequence[tuple[int, ProbePlan]]
    ) -> list[FitProbesResponse]:
        """Fits each plan on its layer. Only the layers in work are in memory."""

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
