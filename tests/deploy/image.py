"""What docker/Dockerfile puts in a container, read from its text."""

import re

from tests.cluster.processes import ROOT

DOCKER = ROOT / "docker"
GUARD_FILE = DOCKER / "ray_bootstrap_config.yaml"


def instructions(target):
    """The (keyword, arguments) of a stage and of those that it is built on."""
    stages, text = {}, (DOCKER / "Dockerfile").read_text().replace("\\\n", " ")
    for keyword, arguments in re.findall(r"^([A-Z]+) (.*)", text, re.MULTILINE):
        if keyword == "FROM":
            parent, _, name = arguments.split()
            stage = stages[name] = list(stages.get(parent, ()))
        else:
            stage.append((keyword, arguments))
    return stages[target]


def image_variables(target="cpu"):
    lines = [arguments for keyword, arguments in instructions(target) if keyword == "ENV"]
    return dict(pair.split("=", 1) for line in lines for pair in line.split())
