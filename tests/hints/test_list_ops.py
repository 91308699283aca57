import json
from collections import defaultdict
from itertools import product

import numpy as np
import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st

from probeaudit.cli.main import main
from probeaudit.datasets.list_ops import list_tasks
from probeaudit.datasets.list_ops._features import features
from probeaudit.datasets.list_ops._operations import OPERATIONS, run
from probeaudit.datasets.list_ops._pipelines import fits, fitting, signature, task_pipelines
from probeaudit.datasets.rows import read_probe_rows

BY_NAME = {operation.name: operation for operation in OPERATIONS}
LISTS = st.lists(st.integers(-9, 9), max_size=8).map(tuple)
INPUTS = st.lists(st.integers(-9, 9), min_size=4, max_size=8).map(tuple)
REFERENCE = {
    "reverse": lambda a, _: np.flip(a),
    "sort_asc": lambda a, _: np.sort(a),
    "sort_desc": lambda a, _: -np.sort(-a),
    "unique_stable": lambda a, _: a[np.sort(np.unique(a, return_index=True)[1])],
    "dedup_adjacent": lambda a, _: a[np.diff(a, prepend=99) != 0],
    "abs_all": lambda a, _: np.abs(a),
    "square": lambda a, _: a**2,
    "negate": lambda a, _: -a,
    "running_sum": lambda a, _: np.cumsum(a),
    "adjacent_diff": lambda a, _: np.diff(a),
    "add_k": np.add,
    "mul_k": np.multiply,
    "mod_k": np.mod,
    "take_k": lambda a, k: a[np.arange(len(a)) < k],
    "drop_k": lambda a, k: a[np.arange(len(a)) >= k],
    "rotate_k": lambda a, k: np.roll(a, -k),
}


def pipeline(names):
    return tuple(BY_NAME[name] for name in names.split())


def examples(row):
    return [
        (tuple(each["args"][0]), tuple(each["returns"])) for each in json.loads(row.attributes["examples"])
    ]


@pytest.fixture(scope="module")
def rows():
    return list_tasks(depths=[1, 2], n=120)


def test_there_are_16_types_and_32_different_operations():
    assert {operation.type for operation in OPERATIONS} == set(REFERENCE)
    assert (len(REFERENCE), len({signature((each,)) for each in OPERATIONS})) == (16, 32)
    assert len(task_pipelines(1)) == 32


@given(LISTS)
def test_each_operation_does_what_numpy_does_and_never_lengthens_a_list(numbers):
    for operation in OPERATIONS:
        expected = REFERENCE[operation.type](np.array(numbers, dtype=int), operation.parameter)
        assert list(operation(numbers)) == expected.tolist()
        assert len(expected) <= len(numbers)


@pytest.fixture(scope="module")
def alike():
    found = defaultdict(list)
    for depth in (0, 1, 2):
        for each in product(OPERATIONS, repeat=depth):
            found[signature(each)].append(each)
    return found


@given(numbers=INPUTS)
def test_pipelines_with_one_signature_agree_on_any_input(alike, numbers):
    assert all(len({run(each, numbers) for each in same}) == 1 for same in alike.values() if len(same) > 1)


def test_no_task_has_a_shorter_form_or_is_near_constant(alike):
    kept = set(task_pipelines(2))
    assert all(len(alike[signature(each)][0]) == 2 for each in kept)
    for names in (
        "negate negate",
        "add_k(1) add_k(2)",
        "sort_asc reverse",
        "mul_k(2) mod_k(2)",
        "take_k(1) drop_k(1)",
    ):
        assert pipeline(names) not in kept
    assert {pipeline("reverse negate"), pipeline("add_k(2) add_k(2)")} <= kept


@given(
    st.lists(st.sampled_from(OPERATIONS), min_size=1, max_size=2), st.lists(INPUTS, min_size=1, max_size=2)
)
def test_the_search_finds_what_trying_every_pipeline_finds(operations, inputs):
    shown = [(each, run(operations, each)) for each in inputs]
    every = {each for depth in (0, 1, 2) for each in product(OPERATIONS, repeat=depth) if fits(each, shown)}
    assert set(fitting(shown, 2)) == every


def test_a_task_is_its_pipelines_examples_and_shows_only_eight(rows):
    for row in rows:
        steps, its = pipeline(row.attributes["pipeline"]), examples(row)
        assert (len(its), len(steps)) == (14, int(row.attributes["depth"]))
        assert fits(steps, its)
        assert all(4 <= len(given) <= 8 and max(map(abs, given)) <= 9 for given, _ in its)
        assert (row.label, row.attributes["type"]) == (steps[0].name, steps[0].type)
        assert row.attributes["parameter"] == str(steps[0].parameter or "")
        shown = [
            tuple(tuple(json.loads(side)) for side in line.split("->")) for line in row.text.split("\n")[1:]
        ]
        assert shown == its[:8]
        assert not set(shown) & set(its[8:])
        assert dict(row.features) == features(shown)


def test_the_valid_first_operations_are_those_that_can_solve_the_task(rows):
    for row in rows[120:]:
        its = examples(row)
        firsts = {first for first, second in product(OPERATIONS, repeat=2) if fits((first, second), its)}
        assert set(row.attributes["valid_operations"].split("|")) == {each.name for each in firsts}
        assert set(row.attributes["valid_types"].split("|")) == {each.type for each in firsts}
        assert set(row.attributes["valid_parameters"].split("|")) == {
            str(each.parameter or "") for each in firsts if each.type == row.attributes["type"]
        }
        assert (row.attributes["ambiguous"] == "yes") == (len(firsts) > 1)
        assert not any(fits((each,), its[:8]) for each in OPERATIONS)


def test_the_group_is_the_task_at_depth_1_and_the_function_beyond(rows):
    assert len({row.group for row in rows[:120]}) == 120
    same_group = 0
    for row, other in product(rows[120:], repeat=2):
        if row.group == other.group and row is not other:
            assert fits(pipeline(row.attributes["pipeline"]), examples(other))
            same_group += 1
    assert same_group
    assert all(row.group == signature(pipeline(row.attributes["pipeline"])) for row in rows[120:])


def test_tasks_follow_from_the_seed_and_stay_when_more_are_made(rows):
    assert list_tasks(depths=[2], n=10) == rows[120:130]
    assert not {row.text for row in list_tasks(depths=[2], n=10, seed=1)} & {row.text for row in rows}


def test_the_command_writes_rows_that_a_study_reads(tmp_path):
    out = tmp_path / "rows.jsonl"
    result = CliRunner().invoke(main, ["data", "list-ops", "--depth", "3", "--n", "6", "--out", str(out)])
    assert result.exit_code == 0, result.output
    assert [len(row.features) for row in read_probe_rows(out).rows] == [52] * 6
    assert {len(json.loads(line)["pipeline"].split()) for line in out.read_text().splitlines()} == {3}


def test_more_tasks_than_can_be_made_are_refused(tmp_path):
    out = tmp_path / "rows.jsonl"
    result = CliRunner().invoke(main, ["data", "list-ops", "--depth", "1", "--n", "5000", "--out", str(out)])
    assert (result.exit_code, out.exists()) == (2, False)
    assert "Ask for 3,200 or fewer" in result.output
