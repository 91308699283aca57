"""To be written."""

from collections.abc import Iterator

from probeaudit.claims.evidence import Evidence
from probeaudit.v1.patch_result_pb2 import PatchRun
from probeaudit.v1.study_pb2 import Study
from probeaudit_services.orchestrator.backend import Backend
from probeaudit_services.orchestrator.jobs import Job


def run_patch_study(backend: Backend, job: Job, study: Study) -> Iterator[tuple[PatchRun, Evidence]]:
    raise NotImplementedError
