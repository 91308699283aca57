"""lmprobe's layer sweep, run by its own interpreter: `python lmprobe_sweep.py MODEL ROWS.jsonl`."""

import importlib
import json
import sys
from pathlib import Path


def main(model: str, path: str) -> None:
    rows = [json.loads(line) for line in Path(path).read_text().splitlines()]
    train, test = ([row for row in rows if row["split"] == split] for split in ("train", "test"))
    yes, no = ([row["text"] for row in train if row["label"] == label] for label in ("yes", "no"))
    swept = importlib.import_module("lmprobe").Probe.sweep_layers(
        model, yes, no, device="cpu", dtype="float32"
    )
    scores = swept.score([row["text"] for row in test], [int(row["label"] == "yes") for row in test])
    print(f"  lmprobe scored {len(scores)} layers; its best test accuracy is {max(scores.values()):.3f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
