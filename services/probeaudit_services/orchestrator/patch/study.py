"""Patches a site with its controls, or sweeps for one and confirms it on groups that did not pick it."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from probeaudit import tensors
from probeaudit.claims.causal import columns, statistics
from probeaudit.claims.causal.audits import IDLE, WORKING
from probeaudit.claims.causal.sweeps import strongest
from probeaudit.claims.columns import GROUP, ID
from probeaudit.claims.evidence import Evidence
from probeaudit.claims.intervals import uncertainty_of
from probeaudit.claims.metrics import numbered
from probeaudit.errors import InputError
from probeaudit.folds import grouped_folds
from probeaudit.studies import model_of, prompting_of
from probeaudit.studies._patch import patches_subspace
from probeaudit.v1.patch_result_pb2 import (
    CONSTRUCTION_WHOLE_DIFFERENCE,
    PairAudit,
    PatchRun,
    Settled,
    SiteRun,
    SweepRun,
)
from probeaudit.v1.patch_study_pb2 import PatchRow
from probeaudit.v1.patching_pb2 import AlignPairsRequest, Cell, PatchedPair
from probeaudit.v1.study_pb2 import Study
from probeaudit_services.orchestrator.backend import Backend
from probeaudit_services.orchestrator.jobs import Job
from probeaudit_services.orchestrator.patch.constructions import construction
from probeaudit_services.orchestrator.patch.groups import pair_groups
from probeaudit_services.orchestrator.patch.patcher import Patcher
from probeaudit_services.orchestrator.patch.subspaces import Share, probe_subspaces

Runs = Iterator[tuple[PatchRun, Evidence]]

_JOINED_WORDS = re.compile("[A-Za-z0-9]{2}")


def run_patch_study(backend: Backend, job: Job, study: Study) -> Runs:
    """Yields each evidence file with its run."""
    pairs = list(backend.datasets.rows(job.caller.team, study.patch.data).patch_rows)
    if not pairs:
        raise InputError(
            f"the dataset {study.patch.data} holds no pairs. Name it under `probe`, not `patch`."
        )
    patching, patch = _Patching(backend, job, study, pairs), study.patch
    if patch.sweep:
        return patching.sweep()
    position = patch.position if patch.HasField("position") else None
    return patching.site(range(len(pairs)), patch.layer, position)


class _Patching:
    def __init__(self, backend: Backend, job: Job, study: Study, pairs: Sequence[PatchRow]) -> None:
        self._backend, self._job, self._study, self._pairs = backend, job, study, pairs
        self._groups, _ = pair_groups(pairs)

    def site(self, rows: Sequence[int], layer: int, position: int | None, *, picked_by: int = 0) -> Runs:
        patcher, seed = self._patcher(rows, position=position), self._study.seed
        patched = patcher.patch([(range(len(rows)), None)], layer=layer, seed=seed)
        blocks = patcher.model.blocks
        settled = Counter(
            construction(each, each.clean.site, each.corrupt.site, layer=layer, blocks=blocks)
            for each in patcher.aligned
        )
        site = SiteRun(
            layer=layer,
            description=self._site_words(position),
            settled=[Settled(construction=kind, pairs=n) for kind, n in sorted(settled.items()) if kind],
            idle_placebos=sum(
                construction(each, each.clean.placebo, each.corrupt.placebo, layer=layer, blocks=blocks)
                in IDLE
                for each in patcher.aligned
                if each.clean.placebo
            ),
            picking_groups=picked_by,
        )
        readouts = self._readouts(rows, [each.clean for each in patched], [each.corrupt for each in patched])
        yield self._run(patcher, rows, columns.EFFECTS_FILE, site=site), readouts | _effects(patched)

        if patches_subspace(self._study):
            pairs = [self._pairs[row] for row in rows]
            subspace, parts = probe_subspaces(self._backend, self._job, self._study, pairs, layer)
            site = SiteRun(
                layer=layer,
                description=site.description,
                # A part of the whole difference need not carry the answer.
                settled=[each for each in site.settled if each.construction != CONSTRUCTION_WHOLE_DIFFERENCE],
                picking_groups=picked_by,
                subspace=subspace,
            )
            if parts:
                bases = [(share.pairs, tensors.encode(share.basis.astype(np.float32))) for share in parts]
                patched = patcher.patch(bases, layer=layer, seed=seed, stage="subspace")
                readouts |= _effects(patched) | _probe_readings(parts, patched)
            yield self._run(patcher, rows, columns.SUBSPACE_FILE, site=site), readouts

    def sweep(self) -> Runs:
        patch, rows = self._study.patch, range(len(self._pairs))
        patcher = self._patcher(rows, sweep=True)
        sweep = _plan_sweep(patcher, sorted(set(patch.layers or range(patcher.model.blocks + 1))))
        groups = numbered(self._groups)
        if patch.confirm and not groups.any():
            raise InputError(
                "all pairs are in one group, so none is left to confirm a site. Add other groups."
            )
        cells = [
            Cell(layer=layer, position=at) for layer in sweep.layers for at in range(len(sweep.clean_tokens))
        ]
        clean, corrupt, effects = patcher.sweep(cells)

        means, gaps = effects.mean(axis=0, dtype=np.float64), clean - corrupt
        gap = statistics.mean(gaps, groups, uncertainty_of(self._study, cross_validated=False, held_fixed=""))
        table = {
            "layer": [str(cell.layer) for cell in cells],
            "position": [str(cell.position) for cell in cells],
            "recovery": _written(means / gap.estimate)
            if statistics.has_gap(gap, gaps)
            else [""] * len(cells),
            "effect": _written(means),
        }
        yield self._run(patcher, rows, columns.SWEEP_FILE), table
        by_cell = {
            columns.cell(c.layer, c.position): _written(each)
            for c, each in zip(cells, effects.T, strict=True)
        }
        yield (
            self._run(patcher, rows, columns.CELLS_FILE, sweep=sweep),
            self._readouts(rows, clean, corrupt) | by_cell,
        )

        if patch.confirm:
            # With an odd number of groups, the test gets the larger half.
            picks = grouped_folds(np.zeros_like(groups), groups, 2, seed=self._study.seed) == 1
            if best := strongest(
                sweep, effects[picks].reshape(picks.sum(), len(sweep.layers), -1).astype(np.float64)
            ):
                yield from self.site(
                    np.flatnonzero(~picks).tolist(), *best, picked_by=len(set(groups[picks]))
                )

    def _patcher(self, rows: Sequence[int], *, position: int | None = None, sweep: bool = False) -> Patcher:
        request = AlignPairsRequest(
            model=model_of(self._study),
            prompting=prompting_of(self._study),
            pairs=[self._pairs[row] for row in rows],
            position=position,
            sweep=sweep,
        )
        if position is not None and self._study.patch.sweep:
            self._drop_placebos_at_site(request, rows)
        return Patcher(self._backend, self._job, request, rows)

    def _drop_placebos_at_site(self, request: AlignPairsRequest, rows: Sequence[int]) -> None:
        """A sweep may pick the very token that the pairs call a placebo, which is then no control."""
        if request.pairs[0].HasField("clean_placebo"):
            aligned = self._patcher(rows, sweep=True).aligned
            if any(request.position in (*each.clean.placebo, *each.corrupt.placebo) for each in aligned):
                for pair in request.pairs:
                    pair.ClearField("clean_placebo")
                    pair.ClearField("corrupt_placebo")

    def _site_words(self, position: int | None) -> str:
        if position is not None:
            return "the last token" if position == -1 else f"position {position}"
        return "the pairs' spans" if self._pairs[0].HasField("clean_span") else "the differing tokens"

    def _run(
        self,
        patcher: Patcher,
        rows: Sequence[int],
        file: str,
        *,
        site: SiteRun | None = None,
        sweep: SweepRun | None = None,
    ) -> PatchRun:
        pairs = [self._pairs[row] for row in rows]
        named = {self._pairs[row].group: self._groups[row] for row in rows if self._pairs[row].group}
        audit = PairAudit(
            without_group=sum(not pair.group for pair in pairs),
            several_tokens=sum(each.several_tokens for each in patcher.aligned),
            overhanging=sum(each.overhangs for each in patcher.aligned),
            unspaced=0 if self._study.chat else sum(map(_is_unspaced, pairs)),
            spaced_replies=sum(pair.answer[0] == " " or pair.foil[0] == " " for pair in pairs)
            if self._study.chat
            else 0,
            read_later=sum(each.read_later for each in patcher.aligned),
            merged_groups=len(named) - len(set(named.values())),
        )
        run = PatchRun(model=patcher.model, pairs=audit, site=site, sweep=sweep)
        run.provenance.evidence = file
        return run

    def _readouts(
        self, rows: Sequence[int], clean: Iterable[float], corrupt: Iterable[float]
    ) -> dict[str, list[str]]:
        return {
            ID: [self._pairs[row].id for row in rows],
            GROUP: [self._groups[row] for row in rows],
            columns.CLEAN: _written(clean),
            columns.CORRUPT: _written(corrupt),
        }


def _plan_sweep(patcher: Patcher, layers: Sequence[int]) -> SweepRun:
    patcher.check_layer(layers[-1])
    first = patcher.aligned[0]
    length = len(first.clean.ids)
    for row, pair in enumerate(patcher.aligned):
        if len(pair.clean.ids) != length:
            raise InputError(
                f"these prompts have {len(pair.clean.ids)} tokens and the first pair's have {length}, but a "
                "sweep averages position by position. Keep pairs of one length, or patch one `layer`.",
                row=row,
            )
    patcher.check_sweep_size(len(layers) * length)
    sweep = SweepRun(layers=layers, clean_tokens=first.clean.tokens, corrupt_tokens=first.corrupt.tokens)
    # A construction depends only on where a pair's tokens differ.
    unlike = {np.equal(pair.clean.ids, pair.corrupt.ids).tobytes(): pair for pair in patcher.aligned}.values()
    for layer in layers:
        for at in range(length):
            found = {
                construction(pair, [at], [at], layer=layer, blocks=patcher.model.blocks) for pair in unlike
            }
            if found & WORKING.keys():
                sweep.working.add(layer=layer, position=at)
            elif found <= IDLE.keys():
                sweep.idle.add(layer=layer, position=at)
    return sweep


def _effects(patched: Sequence[PatchedPair]) -> dict[str, list[str]]:
    sides = dict(
        zip(columns.DIRECTIONS, zip(*((p.denoise, p.noise) for p in patched), strict=True), strict=True)
    )
    first = patched[0].denoise
    controls = [name for name in columns.CONTROLS if name == "orthogonal" or first.HasField(name)]  # type: ignore[arg-type]
    return {name: _written(each.patch for each in side) for name, side in sides.items()} | {
        columns.control(name, control): _written(getattr(each, control) for each in side)
        for control in (*controls, columns.SAME)
        for name, side in sides.items()
    }


def _probe_readings(shares: Sequence[Share], patched: Sequence[PatchedPair]) -> dict[str, list[str]]:
    share_of = {place: share for share in shares for place in share.pairs}
    return {
        columns.PROBE_CLEAN: [
            share_of[place].read(each.clean_coordinates) for place, each in enumerate(patched)
        ],
        columns.PROBE_CORRUPT: [
            share_of[place].read(each.corrupt_coordinates) for place, each in enumerate(patched)
        ],
    }


def _written(numbers: Iterable[float]) -> list[str]:
    return [f"{number + 0.0:.7g}" for number in numbers]


def _is_unspaced(pair: PatchRow) -> bool:
    return any(_JOINED_WORDS.match(pair.clean[-1] + text[0]) for text in (pair.answer, pair.foil))
