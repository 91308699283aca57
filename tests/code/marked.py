"""One small program a language, with the expected labels written into it.

A dot follows each occurrence of a variable or class, and letters follow the dot: the name's roles in
capitals, and the occurrence's `boolean` class in lower case. Nothing without a dot may become a row.
"""

import re
from pathlib import Path

SUFFIXES = {
    "c": ".c",
    "cpp": ".cpp",
    "csharp": ".cs",
    "java": ".java",
    "javascript": ".js",
    "php": ".php",
    "python": ".py",
}
ROLES = {"iterator": "I", "index": "X", "accumulator": "A", "class": "C"}
BOOLEANS = {"a": "assignment", "c": "conditional", "l": "loop", "r": "return"}
TARGETS = [*ROLES, "boolean"]

_MARKED = re.compile(r"(\w+)·([IXAC]*)([aclr]?)")


def _text(language):
    return (Path(__file__).parent / "programs" / f"{language}.txt").read_text(encoding="utf-8")


def source(language):
    return _MARKED.sub(r"\1", _text(language))


def expected(language, target):
    """The line and column, the name and the label of every row."""
    rows = []
    for number, line in enumerate(_text(language).splitlines(), start=1):
        for mark in _MARKED.finditer(line):
            name, roles, place = mark.groups()
            if target == "boolean":
                label = BOOLEANS.get(place)
            else:
                label = target if ROLES[target] in roles else None if "C" in roles else "other"
            if label:
                column = len(_MARKED.sub(r"\1", line[: mark.start()])) + 1
                rows.append((f"{number}:{column}", name, label))
    return rows


def described(rows):
    return [(row.id.partition(":")[2], row.text[row.start : row.end], row.label) for row in rows]
