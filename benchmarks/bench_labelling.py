"""Labels programs in XLCoST's form on one core, from the tokenised files to rows.

XLCOST names a copy of the corpus, all of which is labelled. Without it, the programs are the tests' own.
"""

import os
import tempfile
from pathlib import Path

from benchmarks.timing import Comparison, race
from probeaudit.datasets.code import label_code
from tests.code.xlcost_form import write_corpus

_WANTED_A_SECOND = 200


def run() -> list[Comparison]:
    corpus = os.environ.get("XLCOST")
    with tempfile.TemporaryDirectory() as scratch:
        folder = corpus or write_corpus(Path(scratch), range(100))
        # The slowest target: its rule needs two of the others.
        contenders = {"label": lambda: label_code(folder, target="accumulator")}
        timed = race(contenders, rounds=1 if corpus else 3)["label"]
    programs, rows = sum(timed.result.programs.values()), len(timed.result.rows)
    rate = programs / timed.seconds
    print(f"labelling: {programs:,} programs, {rows:,} rows, {timed.seconds:.1f} s, {rate:.0f} a second")
    return [Comparison("labelling_speed", rate / _WANTED_A_SECOND, 1.0)]
