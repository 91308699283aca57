"""`stored/` holds what each format version wrote. Every later release must open it whole."""

import json
import shutil
import sqlite3
import time
from pathlib import Path

import pytest
from click.testing import CliRunner

from probeaudit import Result
from probeaudit.claims.evidence import content_hash, from_csv, to_csv
from probeaudit.cli.main import main
from probeaudit.studies import spec_hash
from probeaudit.v1.claim_pb2 import Kind
from tests.end_to_end.store import STORED
from tests.stack import Stack


@pytest.fixture
def folder(tmp_path):
    return Path(shutil.copytree(STORED / "result-1", tmp_path / "result"))


def verify(folder):
    return CliRunner().invoke(main, ["verify", str(folder)])


def edit_claims(folder, change):
    findings = json.loads((folder / "claims.json").read_text())
    change(findings)
    (folder / "claims.json").write_text(json.dumps(findings))


@pytest.mark.parametrize("name", sorted(path.name for path in STORED.glob("result-*")))
def test_a_stored_result_verifies(name):
    assert verify(STORED / name).exit_code == 0


def test_the_stored_results_have_every_kind_of_record():
    kinds = {claim.kind for path in STORED.glob("result-1*") for claim in Result.load(path).claims}
    assert {Kind.Name(kind) for kind in set(Kind.values()) - kinds} == {"KIND_UNSPECIFIED", "KIND_COMPARISON"}


def test_a_stored_ledger_opens_whole(tmp_path):
    shutil.copytree(STORED / "home-1/blobs", tmp_path / "blobs")
    sqlite3.connect(tmp_path / "ledger.sqlite").executescript((STORED / "home-1/ledger.sql").read_text())
    with Stack(tmp_path) as stack:
        client, backend = stack.client(), stack.orchestrator._backend
        fetched = [client.fetch(operation.id) for operation in client.operations()]
        stored = [Result.load(path) for path in STORED.glob("result-1*")]
        assert len(fetched) == len(stored) == 4
        assert all(result in fetched for result in stored)
        for dataset in client.team().datasets:
            rows = backend.datasets.rows("local", dataset.hash)
            assert len(rows.probe_rows or rows.patch_rows) == dataset.rows
        study = Result.load(STORED / "result-1").findings.study
        history = backend.registry.note_run("local", study, "later", time.time())
        assert history.other_studies == 3
        assert spec_hash(study) in [each.spec_hash for each in history.registrations]
        assert history.registrations[0].created < history.first_run


@pytest.mark.parametrize(
    "column", ["probe", "label", "permuted", "control", "surface", "masked_line", "layer_0"]
)
@pytest.mark.parametrize("hash_too", [False, True])
def test_one_edited_prediction_fails(folder, column, hash_too):
    before = (folder / "predictions.csv").read_bytes()
    evidence = from_csv(before)
    evidence[column][7] = {"odd": "even", "even": "odd"}[evidence[column][7]]
    (folder / "predictions.csv").write_bytes(after := to_csv(evidence))
    if hash_too:
        claims = folder / "claims.json"
        claims.write_text(claims.read_text().replace(content_hash(before), content_hash(after)))
    result = verify(folder)
    assert result.exit_code == 1
    assert ("hash differs" in result.stderr) != hash_too
    assert "but the evidence gives" in result.stderr


@pytest.mark.parametrize(
    "change",
    [
        lambda findings: findings["claims"][2].update(outcome="OUTCOME_SUPPORTED"),
        lambda findings: findings["claims"][0].update(lower=findings["claims"][0]["lower"] + 1e-6),
        lambda findings: findings["claims"][0].update(statement="The model knows."),
        lambda findings: findings["claims"][0]["limits"].pop(),
        lambda findings: findings["claims"].pop(),
        lambda findings: findings["study"].update(margin=0.5),
        lambda findings: findings.update(probe_runs=[], claims=[]),
    ],
)
def test_an_edited_record_fails(folder, change):
    edit_claims(folder, change)
    result = verify(folder)
    assert (result.exit_code, "does not verify" in result.stderr) == (1, True)


@pytest.mark.parametrize("content", [None, b"", b"id,group\r\n1\r\n", b"\xff"])
def test_missing_or_broken_evidence_fails(folder, content):
    (folder / "predictions.csv").unlink()
    if content is not None:
        (folder / "predictions.csv").write_bytes(content)
    result = verify(folder)
    assert (result.exit_code, "does not verify" in result.stderr) == (1, True)


@pytest.mark.parametrize(
    ("change", "says"),
    [
        (lambda findings: findings.update(format_version=99), "newer probeaudit"),
        (lambda findings: findings.update(claims=3), "not as probeaudit wrote it"),
        (
            lambda findings: findings["probe_runs"][0]["provenance"].update(evidence="../x"),
            "not in its folder",
        ),
    ],
)
def test_a_file_that_cannot_be_read_is_bad_input(folder, change, says):
    edit_claims(folder, change)
    result = verify(folder)
    assert (result.exit_code, says in result.stderr) == (2, True)
