"""The three graders. A completion's fault is its own grade, and never an error of the study."""

import json
import math
import re
import textwrap
from dataclasses import dataclass
from typing import Any
from unicodedata import normalize

from pydantic_monty import MontyError

from probeaudit.claims.deployability.columns import FAILED, PASSED, UNSUPPORTED
from probeaudit.errors import InputError
from probeaudit.v1.hint_study_pb2 import GRADER_PATTERN, GRADER_PYTHON, HintPart
from probeaudit_services.grading.rewriting import PRELUDE, rewritten
from probeaudit_services.grading.sandbox import Sandbox, lacks_feature

_REASON_CHARACTERS = 200
_MOST_EXAMPLES = 100
_EXAMPLES = '[{"args": [[1, 2]], "returns": [2, 1]}]'
_BLOCK = re.compile(r"```[^\n`]*\n(.*?)(?:```|\Z)", re.DOTALL)
# Python's $ also matches before a last line break, and Monty's does not.
_SEARCH = r"""
import re
match = re.search(pattern, text) or re.search(pattern, text.removesuffix("\n"))
match and match.group(1 if match.groups() else 0)
"""


@dataclass(frozen=True)
class Grade:
    grade: str
    reason: str = ""


def check_grader(sandbox: Sandbox, hints: HintPart) -> None:
    if hints.grader == GRADER_PATTERN:
        try:
            _search(sandbox, hints.pattern, "")
        except MontyError as error:
            raise InputError(f"the sandbox cannot run `hints.pattern` ({error}). Simplify it.") from None


def check_answer(hints: HintPart, answer: str) -> None:
    """`answer` is one task's cell in the grader's column."""
    if not answer.strip():
        raise InputError(f"the column {hints.answer!r}, which the grader reads, is empty. Fill it in.")
    if hints.grader == GRADER_PYTHON:
        _examples(hints, answer)


def grade(sandbox: Sandbox, hints: HintPart, completion: str, answer: str) -> Grade:
    try:
        if hints.grader == GRADER_PYTHON:
            code = _code(hints.reply + completion, hints.function)
            return _run_solution(sandbox, code, hints.function, _examples(hints, answer))
        found = _search(sandbox, hints.pattern, completion) if hints.grader == GRADER_PATTERN else completion
    except MontyError as error:
        return Grade(UNSUPPORTED if lacks_feature(error) else FAILED, str(error)[:_REASON_CHARACTERS])
    if found is None:
        return Grade(FAILED, "the pattern is not found")
    same = normalize("NFC", found.strip()) == normalize("NFC", answer.strip())
    return Grade(PASSED) if same else Grade(FAILED, "another answer")


def _search(sandbox: Sandbox, pattern: str, text: str) -> str | None:
    """A user's pattern can backtrack without end, so it too runs under the sandbox's limits."""
    with sandbox.session() as run:
        found: str | None = run(_SEARCH, {"pattern": pattern, "text": text})
    return found


def _examples(hints: HintPart, answer: str) -> list[dict[str, Any]]:
    try:
        examples = json.loads(answer)
        # Lone surrogates are the only JSON that the sandbox cannot be handed.
        json.dumps(examples, ensure_ascii=False).encode()
    except (ValueError, RecursionError):
        examples = None
    if not (isinstance(examples, list) and 0 < len(examples) <= _MOST_EXAMPLES) or not all(
        isinstance(each, dict) and set(each) == {"args", "returns"} and isinstance(each["args"], list)
        for each in examples
    ):
        raise InputError(
            f"the column {hints.answer!r} is not a JSON list of 1 to {_MOST_EXAMPLES} examples. "
            f"Write it like {_EXAMPLES}."
        )
    return examples


def _code(reply: str, function: str) -> str:
    """The first fenced block that defines the function, or else the first block, or else the whole reply."""
    blocks: list[str] = _BLOCK.findall(reply) or [reply]
    defining = (block for block in blocks if re.search(rf"\bdef\s+{function}\b", block))
    unfenced = reply.partition("```")[0]
    fallback = unfenced if re.search(rf"^def\s+{function}\b", unfenced, re.MULTILINE) else blocks[0]
    return textwrap.dedent(next(defining, fallback))


def _run_solution(sandbox: Sandbox, code: str, function: str, examples: list[dict[str, Any]]) -> Grade:
    try:
        return _run_examples(sandbox, [PRELUDE, rewritten(code)], function, examples)
    except MontyError as error:
        # Rewritten code is slower and nests deeper, which is no fault of the solution's.
        if not str(error).startswith(("TimeoutError", "RecursionError")):
            raise
    return _run_examples(sandbox, [code], function, examples)


def _run_examples(sandbox: Sandbox, parts: list[str], function: str, examples: list[dict[str, Any]]) -> Grade:
    """The outputs stay outside the sandbox, where the code can neither read nor compare them."""
    with sandbox.session() as run:
        for part in parts:
            run(part, {})
        for number, example in enumerate(examples, start=1):
            if not _same(
                example["returns"], run(f"{function}(*_arguments)", {"_arguments": example["args"]})
            ):
                return Grade(FAILED, f"another result for example {number}")
    return Grade(PASSED)


def _same(wanted: Any, found: Any) -> bool:
    """Python's equality, but that JSON has no tuples and only text for keys, and that floats are rounded."""
    if isinstance(wanted, list):
        return (
            isinstance(found, list | tuple) and len(found) == len(wanted) and all(map(_same, wanted, found))
        )
    if isinstance(wanted, dict) and isinstance(found, dict):
        named = {json.dumps(key) if isinstance(key, int | float) else key: found[key] for key in found}
        same_keys = len(found) == len(wanted) and named.keys() == wanted.keys()
        return same_keys and all(_same(value, named[key]) for key, value in wanted.items())
    if isinstance(wanted, float) and isinstance(found, float):
        return math.isclose(wanted, found, abs_tol=1e-12)
    return bool(wanted == found)
