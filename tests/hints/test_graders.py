import json
import textwrap

import pytest

from probeaudit.errors import InputError
from probeaudit.v1.hint_study_pb2 import GRADER_EXACT, GRADER_PATTERN, GRADER_PYTHON, HintPart
from probeaudit_services.grading.graders import Grade, check_answer, grade
from probeaudit_services.grading.sandbox import open_sandbox

PYTHON = HintPart(grader=GRADER_PYTHON, function="f", answer="examples")
EXAMPLES = json.dumps([{"args": [[1, 2]], "returns": [1, 3]}, {"args": [[4, 0, -1]], "returns": [4, 4, 3]}])
RIGHT = "from itertools import accumulate\ndef f(xs):\n    return list(accumulate(xs))\n"


@pytest.fixture(scope="module")
def sandbox():
    with open_sandbox() as opened:
        yield opened


@pytest.mark.parametrize(
    "reply",
    [
        RIGHT,
        f"Here it is:\n```python\n{RIGHT}```\nAnd a test:\n```python\nassert f([]) == 3\n```",
        f"Given\n```\n[1, 2] -> [1, 3]\n```\nuse ```py\n{RIGHT}",
        f"{RIGHT}```\nThat's all, isn't it?",
        f"{RIGHT}print(f([1]))",
        f"{RIGHT}assert f([1, 1]) == [1, 1]\nprint(f(example))",
        f"{RIGHT}if __name__ == '__main__':\n    print(f(input().split()))",
        RIGHT.replace("list(", "tuple("),
        "1. Write\n   ```python\n   f = lambda xs: [sum(xs[: i + 1]) for i in range(len(xs))]\n   ```",
    ],
)
def test_a_right_function_passes_however_it_is_set_out(sandbox, reply, capfd):
    assert grade(sandbox, PYTHON, reply, EXAMPLES).grade == "passed"
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(
    "code",
    [
        "def g(n): return sum(h(k) for k in range(n)[-1:])\ndef h(n): return 1 + g(n)\nf = lambda: g(60)",
        "def f():\n    g = [0]\n    for _ in range(60): g = (x + 1 for x in g)\n    return sum(g)",
        "set, len = [20, 40], 1\ndef f(): return sum(x for x in set) + sum(x for x in {0})",
        "def f(iter=60): return sum((y := x) for x in [iter])",
    ],
)
def test_rewriting_fails_no_right_function(sandbox, code):
    assert grade(sandbox, PYTHON, code, '[{"args": [], "returns": 60}]') == Grade("passed")


def test_the_code_begins_with_the_reply(sandbox):
    hints = HintPart(grader=GRADER_PYTHON, function="f", reply="```python\ndef f(a, b):")
    examples = '[{"args": [0.1, 0.2], "returns": {"sum": 0.3}}]'
    assert grade(sandbox, hints, "\n    return {'sum': a + b}", examples).grade == "passed"
    assert grade(sandbox, hints, "\n    return {'sum': a - b}", examples).grade == "failed"


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ("return [1, 3]", "another result for example 2"),
        ("return [1]", "another result for example 1"),
        ("while True: pass", "TimeoutError"),
        ("while True: xs = xs + xs", "MemoryError"),
        ("return [0] * 10**7", "MemoryError"),
        ("while True: print('a' * 1000)", "MemoryError"),
        ("return f(xs)", "RecursionError"),
        ("return open(PATH).read()", "PermissionError"),
        ("open(PATH, 'w').write('changed')", "PermissionError"),
        ("import os; return os.getenv('HOME')", "not supported in this environment"),
        ("return xs.cumsum()", "AttributeError"),
        ("return running(xs)", "NameError"),
        ("import running", "ModuleNotFoundError"),
        ("from itertools import running", "ImportError"),
        ("return [", ""),
        pytest.param("return " + "-" * 3000 + "1", "", id="too deep to parse"),
        pytest.param("return 1" + "+1" * 600, "", id="too deep to rewrite"),
        ("return '\0'", "another result"),
    ],
)
def test_a_faulty_function_fails_alone(sandbox, tmp_path, monkeypatch, body, reason):
    monkeypatch.setattr("probeaudit_services.grading.sandbox.SECONDS", 0.3)
    file = tmp_path / "kept.txt"
    file.write_text("kept")
    result = grade(sandbox, PYTHON, f"PATH = {str(file)!r}\ndef f(xs):\n    {body}", EXAMPLES)
    assert result.grade == "failed"
    assert reason in result.reason
    assert file.read_text() == "kept"
    assert grade(sandbox, PYTHON, RIGHT, EXAMPLES).grade == "passed"


LISTS = [[3, -1, 3, 8, -1, 0], [9, 2, 2, -7, 1], [5, 4, 4, 6]]


def examples_of(function):
    return json.dumps([{"args": [each], "returns": function(list(each))} for each in LISTS])


@pytest.mark.parametrize(
    "body",
    [
        "return [next(x for x in xs if x % 2 == 0)]",
        "from itertools import count; return [next(n for n in count() if n not in xs)]",
        "return [any(xs[i] != xs[i + 1] for i in range(len(xs)))]",
        "return list(a * b for a, c in zip(xs, xs[1:]) if c for b in xs if b > a)",
        "return [sum(min(y for y in xs if y >= x) for x in xs)]",
        "kept = []; kept.extend(x for x in xs if x not in kept); return kept",
        "total = 0; sums = list((total := total + x) for x in xs); return [*sums, total]",
        "def depth(n): return n and 1 + sum(depth(m) for m in [n - 1])\nreturn [depth(100)]",
        "for i, x in enumerate(xs, start=1):\n  if i < len(xs): xs[i] += x\nreturn xs",
        "for i, x in zip(range(1, len(xs)), xs): xs[i] += x\nreturn xs",
        "return [list(zip(*[iter(xs)] * 2)), list(zip(*[]))]",
        "rest = reversed(xs); next(rest); return list(rest)",
        "return list(set(x % 4 for x in xs))",
        "return [x for x in {x % 4 for x in xs}]",
        "return sorted(max(set(xs), {1}, key=len))",
        "return {x: xs.count(x) for x in xs}",
    ],
)
def test_what_python_returns_passes(sandbox, body):
    code, scope = "map = hash = None\ndef f(xs):\n" + textwrap.indent(body, "  "), {}
    exec(code, scope)
    assert grade(sandbox, PYTHON, code, examples_of(scope["f"])) == Grade("passed")


@pytest.mark.parametrize(
    "body",
    [
        "return list(set(xs))",
        "return [*{x for x in xs}]",
        "return [x for x in frozenset(xs)]",
        "return list(map(int, set(xs)))",
        "seen = set(); [seen.add(x) for x in xs]; return list(seen)",
        "return (x for x in dict.fromkeys(xs))",
        "return reversed(list(dict.fromkeys(xs))[::-1])",
    ],
)
def test_what_keeps_first_occurrences_only_in_the_sandbox_fails(sandbox, body):
    code, scope = f"def f(xs): {body}", {}
    exec(code, scope)
    assert scope["f"](LISTS[0]) != [3, -1, 8, 0]
    examples = examples_of(lambda xs: list(dict.fromkeys(xs)))
    assert grade(sandbox, PYTHON, code, examples) == Grade("failed", "another result for example 1")


def test_nothing_lasts_from_one_solution_to_the_next(sandbox):
    assert grade(sandbox, PYTHON, RIGHT, EXAMPLES).grade == "passed"
    assert "NameError" in grade(sandbox, PYTHON, "pass", EXAMPLES).reason


def test_an_object_that_equals_everything_does_not_pass(sandbox):
    code = "class Any:\n    def __eq__(self, other): return True\ndef f(xs): return Any()"
    assert grade(sandbox, PYTHON, code, EXAMPLES).grade == "failed"


@pytest.mark.parametrize(
    "opening",
    [
        "import heapq",
        "from collections import OrderedDict",
        "callable(len)",
        "from dataclasses import make_dataclass",
        "import re\nre.sub('a', lambda match: 'b', 'a')",
        "'a'.format_map({})",
        "def g():\n    yield 1",
        "class Numbers(list): pass",
    ],
)
def test_right_python_that_the_sandbox_lacks_is_counted_apart(sandbox, opening):
    code, scope = f"{opening}\n{RIGHT}", {}
    exec(code, scope)
    assert scope["f"]([4, 0, -1]) == [4, 4, 3]
    assert grade(sandbox, PYTHON, code, EXAMPLES).grade == "unsupported"


@pytest.mark.parametrize(
    ("pattern", "completion", "expected"),
    [
        (None, " 42\n", "passed"),
        (None, "42.", "failed"),
        (r"\d+", "It is 42, not 7", "passed"),
        (r"\d+", "It is 420", "failed"),
        (r"(?i)answer: (\d+)", "7 and 6. ANSWER: 42", "passed"),
        (r"answer: (\d+)", "42", "failed"),
        (r"(\d+)$", "7 times 6 is 42\n", "passed"),
        (r"(\d+)$", "42\nor not\n", "failed"),
        (r"(4)?2", "2", "failed"),
        (r"^(a+)+\1$", "a" * 60 + "b", "failed"),
    ],
)
def test_exact_and_pattern(sandbox, pattern, completion, expected):
    hints = HintPart(grader=GRADER_PATTERN if pattern else GRADER_EXACT, pattern=pattern)
    assert grade(sandbox, hints, completion, "42").grade == expected


def test_an_answer_saved_in_another_unicode_form_is_the_same_answer(sandbox):
    assert grade(sandbox, HintPart(grader=GRADER_EXACT), "caf\u00e9", "cafe\u0301\u00a0").grade == "passed"


@pytest.mark.parametrize(
    "cell",
    [" ", "[]", "{}", "[[1, 2]]", "[{'args': []}]", '[{"args": 1, "returns": 2}]', "[" * 5000],
    ids=range(7),
)
def test_malformed_examples_are_refused(cell):
    with pytest.raises(InputError, match="the column 'examples'"):
        check_answer(PYTHON, cell)
