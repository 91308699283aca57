"""To be written."""

from collections.abc import Iterator

from probeaudit.claims.evidence import Evidence
from probeaudit.v1.claim_pb2 import Claim
from probeaudit.v1.patch_result_pb2 import PatchRun
from probeaudit.v1.study_pb2 import Study


def causal_claims(study: Study, run: PatchRun, evidence: Evidence) -> Iterator[Claim]:
    raise NotImplementedError
