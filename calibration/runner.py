"""Runs cases on all cores, and keeps each finished batch so that a later call goes on from there."""

import hashlib
import importlib
import inspect
import json
import pkgutil
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict
from functools import cache, partial
from pathlib import Path
from typing import Any

import grimp
import numpy as np
from joblib import Parallel, delayed

from calibration import parts
from calibration.cases import Case, Reading, Truths
from calibration.verdicts import Verdict

_BATCH = 100

Run = Mapping[str, Reading]


def part_names() -> list[str]:
    return [module.name for module in pkgutil.iter_modules(parts.__path__)]


def cases_of(part: str) -> Sequence[Case]:
    cases: Sequence[Case] = importlib.import_module(f"{parts.__name__}.{part}").CASES
    return cases


def simulate(case: Case, truths: Truths, runs: range) -> list[Run]:
    """A run's seed is its case's name and its number, so the quick runs are the first of the full ones."""
    name = zlib.crc32(case.name.encode())
    return [case.simulation.run(np.random.default_rng([name, number]), truths) for number in runs]


def judge(case: Case, runs: Iterable[Run]) -> list[Verdict]:
    readings = defaultdict(list)
    for run in runs:
        for quantity, reading in run.items():
            readings[quantity].append(reading)
    return [
        Verdict(f"{case.name}: {quantity}" if len(readings) > 1 else case.name, each)
        for quantity, each in readings.items()
    ]


def run_part(part: str, cases: Sequence[Case], store: Path, *, jobs: int = -1) -> Iterator[Verdict]:
    folders = [store / part / fingerprint(part) / case.name for case in cases]
    # joblib gives each of its processes one BLAS thread.
    with Parallel(jobs) as parallel:
        known = parallel(
            delayed(_kept)(folder / "truths.json", case.simulation.truths)
            for case, folder in zip(cases, folders, strict=True)
        )
        for case, folder, truths in zip(cases, folders, known, strict=True):
            batches = (range(at, min(at + _BATCH, case.runs)) for at in range(0, case.runs, _BATCH))
            done = parallel(
                delayed(_kept)(
                    folder / f"{runs.start}-{runs.stop}.json", partial(simulate, case, truths, runs)
                )
                for runs in batches
            )
            runs = (
                {name: Reading(**fields) for name, fields in run.items()} for batch in done for run in batch
            )
            yield from judge(case, runs)


def fingerprint(part: str) -> str:
    """Of the source of a part, and of every module of the project that it imports, however indirectly."""
    module = f"{parts.__name__}.{part}"
    sources = hashlib.sha256()
    for name in sorted({module, *_imports().find_upstream_modules(module)}):
        sources.update(Path(inspect.getfile(importlib.import_module(name))).read_bytes())
    return sources.hexdigest()[:16]


@cache
def _imports() -> grimp.ImportGraph:
    return grimp.build_graph("calibration", "probeaudit", "probeaudit_services", cache_dir=None)


def _kept(path: Path, work: Callable[[], object]) -> Any:
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = path.with_suffix(".part")
        draft.write_text(json.dumps(work(), default=asdict))
        draft.replace(path)
    return json.loads(path.read_text())
