"""Runs every benchmark, or the one that ONLY names, and ends with one JSON line a comparison."""

import importlib
import json
import os
import pkgutil
import sys

import benchmarks
from benchmarks.timing import Comparison
from probeaudit.errors import InputError

_PREFIX = "bench_"


def main() -> None:
    modules = [module.name for module in pkgutil.iter_modules(benchmarks.__path__)]
    names = [module.removeprefix(_PREFIX) for module in modules if module.startswith(_PREFIX)]
    only = os.environ.get("ONLY", "")
    # A comparison's name begins with its benchmark's, so ONLY takes either.
    chosen = [name for name in names if only in ("", name) or only.startswith(f"{name}_")]
    if not chosen:
        raise InputError(f"there is no benchmark {only!r}; set ONLY to one of {', '.join(names)}")
    comparisons: list[Comparison] = []
    for name in chosen:
        comparisons += importlib.import_module(f"benchmarks.{_PREFIX}{name}").run()
    for comparison in [each for each in comparisons if each.name == only] or comparisons:
        ratio = round(comparison.ratio, 3)
        print(json.dumps({"name": comparison.name, "ratio": ratio, "target": comparison.target}))


if __name__ == "__main__":
    try:
        main()
    except InputError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2)
