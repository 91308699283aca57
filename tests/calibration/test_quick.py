"""The first runs of the cases that once fell short, or that alone reach a kind of record."""

from dataclasses import replace

import pytest

from calibration import trained
from calibration.runner import cases_of, judge, part_names, simulate

QUICK = {f"{part}/{case.name}": case for part in part_names() for case in cases_of(part) if case.quick}


@pytest.mark.parametrize("name", QUICK)
def test_the_case_holds(name):
    case = QUICK[name]
    simulation = case.simulation
    if isinstance(simulation, trained.Trained):
        simulation = replace(simulation, references=5)
    verdicts = judge(case, simulate(case, simulation.truths(), range(case.quick)))
    assert verdicts
    assert [fault for verdict in verdicts for fault in verdict.shortfalls()] == []


def test_every_part_has_a_quick_case():
    assert {name.split("/")[0] for name in QUICK} == set(part_names())
