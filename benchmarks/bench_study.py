"""A whole cold study, against a plain script and against lmprobe. Each runs in a fresh process.

ROWS names a file of probe rows with spans. ONLY=study_vs_script or study_vs_lmprobe runs one part.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.peers import peer_python
from benchmarks.sweeps import MODEL, example_rows, task_of
from benchmarks.timing import Comparison
from probeaudit.datasets.rows import write_probe_rows
from probeaudit.v1.dataset_pb2 import ROLE_TEST, ROLE_TRAIN, ProbeRow

_SOLVER = "newton-cg"
"""The faster one in the sweep benchmark's trial."""


def run() -> list[Comparison]:
    parts = {"study_vs_script": _script, "study_vs_lmprobe": _lmprobe}
    only = os.environ.get("ONLY", "")
    with tempfile.TemporaryDirectory() as folder:
        return [
            part(Path(folder) / name) for name, part in parts.items() if only == name or only not in parts
        ]


def _script(folder: Path) -> Comparison:
    rows = example_rows(per_class=120)
    write_probe_rows(rows, folder / "rows.jsonl")
    print(f"study: {MODEL}, {len(rows)} rows in {len({row.text for row in rows})} texts", flush=True)
    ours = _study(folder)
    plain = _seconds([sys.executable, "-m", "benchmarks.plain_study", folder / "rows.jsonl", _SOLVER])
    print(f"  probeaudit {ours:.1f} s, the script {plain:.1f} s")
    return Comparison("study_vs_script", plain / ours, 2.5)


def _lmprobe(folder: Path) -> Comparison:
    """It probes two classes at the last token, with one penalty on one split. So that is the study."""
    python, whole = peer_python("lmprobe==0.10.3"), example_rows(per_class=30)
    task = task_of(whole)
    rows = [
        ProbeRow(
            id=row.id,
            group=row.group,
            text=row.text[: row.end],
            label="yes" if label == 0 else "no",
            split=ROLE_TRAIN if part else ROLE_TEST,
        )
        for row, label, part in zip(whole, task.labels, task.parts, strict=True)
    ]
    write_probe_rows(rows, folder / "rows.jsonl")
    print(f"study: {MODEL}, {len(rows)} texts cut at their sites, two classes, one split", flush=True)
    ours = _study(folder, c=1)
    script = Path(__file__).with_name("lmprobe_sweep.py")
    theirs = _seconds(
        [python, "-P", script, MODEL, folder / "rows.jsonl"], LMPROBE_CACHE_DIR=str(folder / "cache")
    )
    print(f"  probeaudit {ours:.1f} s with its controls, comparators and report; lmprobe {theirs:.1f} s")
    return Comparison("study_vs_lmprobe", theirs / ours, None)


def _study(folder: Path, **probe: float) -> float:
    (folder / "study.yaml").write_text(json.dumps({"model": MODEL, "probe": {"data": "rows.jsonl", **probe}}))
    command: list[str | Path] = [
        sys.executable,
        "-m",
        "probeaudit",
        "run",
        folder / "study.yaml",
        "--out",
        folder / "out",
    ]
    return _seconds(command, quiet=True, PROBEAUDIT_HOME=str(folder / "home"))


def _seconds(command: list[str | Path], *, quiet: bool = False, **variables: str) -> float:
    """The model is on disk already, and nobody asks the hub about it."""
    began = time.perf_counter()
    subprocess.run(
        command,
        env=os.environ | {"HF_HUB_OFFLINE": "1"} | variables,
        stdout=subprocess.DEVNULL if quiet else None,
        check=True,
    )
    return time.perf_counter() - began
