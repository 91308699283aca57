"""All the records of a study, from its findings and evidence alone."""

import math
from collections.abc import Iterator, Mapping
from typing import TypeAlias

from probeaudit.claims import columns
from probeaudit.claims.beyond_surface import beyond_surface
from probeaudit.claims.causal.records import causal_claims
from probeaudit.claims.decodability import decodability
from probeaudit.claims.deployability.records import deployability_claims
from probeaudit.claims.evidence import Evidence, from_csv
from probeaudit.claims.held_out import HeldOut
from probeaudit.claims.outcomes import AUDITED
from probeaudit.claims.renaming import renaming
from probeaudit.claims.selectivity import selectivity
from probeaudit.claims.transfer import transfer
from probeaudit.v1.claim_pb2 import Claim
from probeaudit.v1.hint_result_pb2 import HintRun
from probeaudit.v1.patch_result_pb2 import PatchRun
from probeaudit.v1.result_pb2 import Findings, ProbeRun
from probeaudit.v1.study_pb2 import Study

FORMAT_VERSION = 1

Run: TypeAlias = ProbeRun | PatchRun | HintRun
"""Each has a model, a standing, a provenance and one evidence file."""

_DRAWS_IN_A_TAIL = 20
_MOST_RESAMPLES = 200_000


def runs_of(findings: Findings) -> list[Run]:
    return [*findings.probe_runs, *findings.patch_runs, *findings.hint_runs]


def build_claims(findings: Findings, files: Mapping[str, bytes]) -> list[Claim]:
    """Reads the study and the runs of `findings`, never its claims."""
    tables = [(run, from_csv(files[run.provenance.evidence])) for run in runs_of(findings)]

    def under(study: Study) -> list[Claim]:
        return [claim for run, evidence in tables for claim in _claims(study, run, evidence)]

    claims = under(findings.study)
    if not findings.study.interval.family_wise or len(claims) < 2:
        return claims
    note = (
        f"The intervals are family-wise: {100 * findings.study.interval.level:g}% for the study's "
        f"{len(claims):,} records at once, by Bonferroni's rule."
    )
    wide = under(_stricter(findings.study, len(claims)))
    for claim in wide:
        claim.limits.append(note)
    # A wider interval would hide what an audit found, and so strengthen the claim.
    return [plain if plain.outcome in AUDITED else each for plain, each in zip(claims, wide, strict=True)]


def _stricter(study: Study, family: int) -> Study:
    """Each record's share of the error rate, with enough resamples to reach so far into the tails."""
    strict, error = Study(), (1 - study.interval.level) / family
    strict.CopyFrom(study)
    strict.interval.level = 1 - error
    needed = min(math.ceil(round(2 * _DRAWS_IN_A_TAIL / error, 6)), _MOST_RESAMPLES)
    strict.interval.resamples = max(study.interval.resamples, needed)
    return strict


def _claims(study: Study, run: Run, evidence: Evidence) -> Iterator[Claim]:
    if isinstance(run, PatchRun):
        yield from causal_claims(study, run, evidence)
    elif isinstance(run, HintRun):
        yield from deployability_claims(study, run, evidence)
    elif run.HasField("renaming"):
        yield from renaming(HeldOut(study, run, evidence))
    elif run.HasField("transfer"):
        yield transfer(HeldOut(study, run, evidence))
    else:
        whole = HeldOut(study, run, evidence)
        for held_out in (whole, *whole.parts()):
            yield decodability(held_out)
            if held_out is whole and columns.CONTROL in evidence:
                yield selectivity(held_out)
            yield beyond_surface(held_out)
