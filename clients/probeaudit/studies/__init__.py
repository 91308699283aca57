"""Reads, checks and identifies studies. A study file is the `Study` message in YAML."""

from probeaudit.studies._checks import check_study
from probeaudit.studies._data import Holder, columns_for, data_hashes, data_holders, targets_of
from probeaudit.studies._loading import is_uploaded, load_study, model_source, parse_study, settings_only
from probeaudit.studies._patch import patches_subspace
from probeaudit.studies._spec import (
    each_model,
    model_of,
    prompting_of,
    spec_differences,
    spec_hash,
    with_defaults,
)

__all__ = [
    "Holder",
    "check_study",
    "columns_for",
    "data_hashes",
    "data_holders",
    "each_model",
    "is_uploaded",
    "load_study",
    "model_of",
    "model_source",
    "parse_study",
    "patches_subspace",
    "prompting_of",
    "settings_only",
    "spec_differences",
    "spec_hash",
    "targets_of",
    "with_defaults",
]
