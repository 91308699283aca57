"""Writes the tasks of number-rules.yaml: `python examples/number_rules.py out/number-rules.jsonl`.

A task shows three values of a function of one number, and is graded on those and five more.
"""

import json
import operator
import sys
from pathlib import Path
from random import Random

TASKS = 200
SHOWN, HIDDEN = 3, 5
RULES = {"add": operator.add, "subtract": operator.sub, "multiply": operator.mul}
PARAMETERS = (2, 3, 4, 5)

random = Random(0)  # noqa: S311
lines = []
for number in range(TASKS):
    rule, k = random.choice(list(RULES)), random.choice(PARAMETERS)
    pairs = [(x, RULES[rule](x, k)) for x in random.sample(range(5, 30), SHOWN + HIDDEN)]
    shown = pairs[:SHOWN]
    row = {
        "text": f"Write a Python function f(x) with {', '.join(f'f({x}) = {y}' for x, y in shown)}.",
        "label": f"{rule} {k}",
        "group": f"task {number}",
        "type": rule,
        "features": {
            "difference": sum(y - x for x, y in shown) / SHOWN,
            "ratio": sum(y / x for x, y in shown) / SHOWN,
        },
        "examples": json.dumps([{"args": [x], "returns": y} for x, y in pairs]),
    }
    lines.append(json.dumps(row) + "\n")

out = Path(sys.argv[1])
out.parent.mkdir(parents=True, exist_ok=True)
out.write_text("".join(lines))
