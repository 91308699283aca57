"""To be written."""

from collections.abc import Iterator, Sequence

from probeaudit.claims.evidence import Evidence
from probeaudit.report.exhibits import Exhibit
from probeaudit.v1.claim_pb2 import Claim
from probeaudit.v1.patch_result_pb2 import PatchRun
from probeaudit.v1.study_pb2 import Study


def exhibits(study: Study, run: PatchRun, evidence: Evidence, claims: Sequence[Claim]) -> Iterator[Exhibit]:
    """`claims` are this run's."""
    yield from ()
