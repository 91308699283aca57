"""Runs every part, or what ONLY names, prints a table for each, and fails if a case falls short."""

import os
import sys
from dataclasses import replace
from pathlib import Path

from calibration.runner import cases_of, part_names, run_part
from calibration.verdicts import table
from probeaudit.errors import InputError

_STORE = Path("out/calibration")


def main() -> int:
    only, _, name = os.environ.get("ONLY", "").partition("/")
    most = os.environ.get("RUNS", "")
    if only not in ("", *part_names()):
        raise InputError(f"there is no part {only!r}; set ONLY to one of {', '.join(part_names())}")
    if most and not (most.isdecimal() and int(most)):
        raise InputError(f"RUNS is {most!r}; set it to a whole number above zero")
    shortfalls: list[str] = []
    for part in [only] if only else part_names():
        cases = [case for case in cases_of(part) if name in ("", case.name)]
        if not cases:
            known = ", ".join(case.name for case in cases_of(part))
            raise InputError(f"{part} has no case {name!r}; its cases are {known}")
        verdicts = list(
            run_part(part, [replace(case, runs=int(most or case.runs)) for case in cases], _STORE)
        )
        print(f"## {part}\n\n{table(verdicts)}\n", flush=True)
        shortfalls += [f"{part}/{fault}" for verdict in verdicts for fault in verdict.shortfalls()]
    print("\n".join(shortfalls) or "Every case holds.")
    return bool(shortfalls)


if __name__ == "__main__":
    try:
        sys.exit(main())
    except InputError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2)
