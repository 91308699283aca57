"""Reads, checks and identifies studies. A study file is the `Study` message in YAML."""

from probeaudit.studies._checks import check_study
from probeaudit.studies._loading import load_study, parse_study
from probeaudit.studies._spec import spec_hash, with_defaults

__all__ = ["check_study", "load_study", "parse_study", "spec_hash", "with_defaults"]
