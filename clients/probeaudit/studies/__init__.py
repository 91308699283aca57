"""Reads, checks and identifies studies. A study file is the `Study` message in YAML."""

from probeaudit.studies._checks import check_study
from probeaudit.studies._loading import load_study, parse_study, settings_only
from probeaudit.studies._spec import model_of, prompting_of, spec_hash, with_defaults

__all__ = [
    "check_study",
    "load_study",
    "model_of",
    "parse_study",
    "prompting_of",
    "settings_only",
    "spec_hash",
    "with_defaults",
]
