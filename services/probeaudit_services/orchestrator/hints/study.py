"""To be written."""

from collections.abc import Iterator, Mapping

from probeaudit.claims.evidence import Evidence
from probeaudit.v1.hint_result_pb2 import HintRun
from probeaudit.v1.study_pb2 import Study
from probeaudit_services.orchestrator.backend import Backend
from probeaudit_services.orchestrator.jobs import Job
from probeaudit_services.orchestrator.probe.decoded import Decoded


def run_hint_study(backend: Backend, job: Job, study: Study, decoded: Mapping[str, Decoded]) -> Iterator[tuple[HintRun, Evidence]]:
    raise NotImplementedError
