"""All the records of a study, from its findings and evidence alone."""

from collections.abc import Iterator, Mapping

from probeaudit.claims import columns
from probeaudit.claims.beyond_surface import beyond_surface
from probeaudit.claims.decodability import decodability
from probeaudit.claims.evidence import from_csv
from probeaudit.claims.held_out import HeldOut
from probeaudit.claims.selectivity import selectivity
from probeaudit.v1.claim_pb2 import Claim
from probeaudit.v1.result_pb2 import Findings

FORMAT_VERSION = 1


def build_claims(findings: Findings, files: Mapping[str, bytes]) -> Iterator[Claim]:
    """Reads the study and the runs of `findings`, never its claims."""
    for run in findings.probe_runs:
        held_out = HeldOut(findings.study, run, from_csv(files[run.provenance.evidence]))
        yield decodability(held_out)
        if columns.CONTROL in held_out.evidence:
            yield selectivity(held_out)
        yield beyond_surface(held_out)
