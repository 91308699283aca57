"""Holds stored records against the ones that their evidence gives."""

import csv
import math
from collections.abc import Iterator, Mapping
from typing import Any

from google.protobuf.json_format import MessageToDict

from probeaudit.claims.evidence import content_hash
from probeaudit.claims.phrases import short_name
from probeaudit.claims.records import build_claims, runs_of
from probeaudit.errors import InputError
from probeaudit.studies import check_study, spec_hash
from probeaudit.v1.claim_pb2 import Claim, Kind
from probeaudit.v1.result_pb2 import Findings

_TOLERANCE = 1e-9
"""Another machine's BLAS sums in another order."""


def discrepancies(findings: Findings, files: Mapping[str, bytes]) -> Iterator[str]:
    if not runs_of(findings):
        yield "there is no run to recompute the records from"
        return
    for run in runs_of(findings):
        name = run.provenance.evidence
        if name not in files:
            yield f"{name} is missing"
            return
        if content_hash(files[name]) != run.provenance.evidence_hash:
            yield f"{name} is not the file that the records were made from: its hash differs"
        if spec_hash(findings.study) != run.provenance.spec_hash:
            yield "the study is not the one that was run: its hash differs"
    for run in findings.probe_runs:
        # No record needs the saved probe, so a folder may be passed on without it.
        if run.probe_file in files and content_hash(files[run.probe_file]) != run.probe_hash:
            yield f"{run.probe_file} is not the probe that the study saved: its hash differs"
    try:
        check_study(findings.study)
        rebuilt = build_claims(findings, files)
    except (InputError, LookupError, ValueError, ArithmeticError, csv.Error) as error:
        yield f"the records cannot be recomputed: {type(error).__name__}: {error}"
        return
    if len(rebuilt) != len(findings.claims):
        yield f"the evidence gives {len(rebuilt)} records, and {len(findings.claims)} are stored"
        return
    for stored, fresh in zip(findings.claims, rebuilt, strict=True):
        yield from _differences(short_name(Kind.Name(fresh.kind)), as_dict(stored), as_dict(fresh))


def as_dict(message: Claim | Findings) -> dict[str, Any]:
    """As claims.json has it, zeros included."""
    return MessageToDict(message, preserving_proto_field_name=True, always_print_fields_with_no_presence=True)


def _differences(path: str, stored: Any, fresh: Any) -> Iterator[str]:
    if isinstance(stored, dict) and isinstance(fresh, dict):
        for key in stored | fresh:
            yield from _differences(f"{path}.{key}", stored.get(key), fresh.get(key))
    elif isinstance(stored, list) and isinstance(fresh, list) and len(stored) == len(fresh):
        for place, pair in enumerate(zip(stored, fresh, strict=True)):
            yield from _differences(f"{path}[{place}]", *pair)
    elif stored != fresh and not (
        isinstance(stored, float)
        and isinstance(fresh, float)
        and math.isclose(stored, fresh, abs_tol=_TOLERANCE)
    ):
        yield f"{path} is {stored!r}, but the evidence gives {fresh!r}"
