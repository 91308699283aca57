"""Runs a study's parts, and turns what they found into records."""

from importlib.metadata import version

from probeaudit.claims import columns
from probeaudit.claims.evidence import content_hash, to_csv
from probeaudit.claims.records import FORMAT_VERSION, build_claims
from probeaudit.studies import spec_hash, with_defaults
from probeaudit.v1.claim_pb2 import REGISTRATION_EXPLORATORY, Provenance, Standing
from probeaudit.v1.result_pb2 import Findings
from probeaudit.v1.study_pb2 import Study
from probeaudit_services.orchestrator.backend import Backend
from probeaudit_services.orchestrator.jobs import Job
from probeaudit_services.orchestrator.probe.study import run_probe_study
from probeaudit_services.settings import Settings


def run_study(backend: Backend, job: Job, submitted: Study) -> tuple[Findings, dict[str, bytes]]:
    """Returns the findings and the evidence files."""
    study = with_defaults(submitted)
    run, evidence = run_probe_study(backend, job, study)
    files = {columns.FILE: to_csv(evidence)}
    run.standing.CopyFrom(_standing(backend.settings))
    run.provenance.MergeFrom(
        Provenance(
            weights=run.model.weights,
            dtype=run.model.dtype,
            device=run.model.device,
            data_hash=study.probe.data,
            spec_hash=spec_hash(study),
            versions={**run.model.versions, **{name: version(name) for name in ("probeaudit", "numpy")}},
            evidence=columns.FILE,
            evidence_hash=content_hash(files[columns.FILE]),
        )
    )
    findings = Findings(
        format_version=FORMAT_VERSION, study=study, probe_runs=[run], usage=job.progress().usage
    )
    findings.claims.extend(list(build_claims(findings, files)))
    return findings, files


def _standing(settings: Settings) -> Standing:
    reason = "The study and its data were not registered before the first run on these rows."
    if settings.ledger_name is None and not settings.auth:
        reason += " The ledger is the user's own, and proves nothing to others."
    ledger = settings.ledger_name or ("the server's" if settings.auth else "local")
    return Standing(status=REGISTRATION_EXPLORATORY, ledger=ledger, reason=reason)
