"""docs/operating.md keeps up with the settings and the metrics."""

import re

import pytest

from probeaudit_services.settings import AllowedModel, Limits, Settings
from tests.cluster.processes import ROOT

PAGE = (ROOT / "docs/operating.md").read_text()


def rows(heading):
    """The second cell of each row of the section's table, by the name in the first."""
    section = PAGE.partition(f"\n## {heading}\n")[2].partition("\n## ")[0]
    return dict(re.findall(r"^\| `(\w+)` \| (.*?) \|", section, re.MULTILINE))


def variables(prefix, model):
    return {prefix + name.upper(): field for name, field in model.model_fields.items() if name != "limits"}


@pytest.mark.parametrize(
    ("heading", "fields"),
    [
        ("Settings", variables("PROBEAUDIT_", Settings) | variables("PROBEAUDIT_LIMITS__", Limits)),
        ("The allow-list", AllowedModel.model_fields),
    ],
)
def test_every_field_is_listed_with_its_default(heading, fields):
    listed = rows(heading)
    assert listed.keys() == fields.keys()
    for name, field in fields.items():
        if isinstance(field.default, int | float | str) and field.default != "":
            assert listed[name] == f"`{str(field.default).lower()}`", name


def test_every_metric_is_listed_with_its_labels():
    source = "".join(path.read_text() for path in (ROOT / "services").rglob("*.py"))
    made = re.findall(
        r'(Counter|Total|Gauge|Histogram)\(\s*"(probeaudit_\w+)",\s*"[^"]*"(?:,\s*\[(.*?)\])?', source
    )
    metrics = {
        name + ("_total" if kind in ("Counter", "Total") else ""): labels.replace('"', "")
        for kind, name, labels in made
    }
    assert metrics
    assert rows("Metrics and logs") == metrics
