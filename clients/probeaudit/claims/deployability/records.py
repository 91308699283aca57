"""To be written."""

from collections.abc import Iterator

from probeaudit.claims.evidence import Evidence
from probeaudit.v1.claim_pb2 import Claim
from probeaudit.v1.hint_result_pb2 import HintRun
from probeaudit.v1.study_pb2 import Study


def deployability_claims(study: Study, run: HintRun, evidence: Evidence) -> Iterator[Claim]:
    raise NotImplementedError
