"""`stored/` holds what each format version wrote. Every later release must open it whole."""

import json
import shutil
import sqlite3
from pathlib import Path

import pytest
from click.testing import CliRunner

from probeaudit import Result
from probeaudit.claims.evidence import content_hash, from_csv, to_csv
from probeaudit.cli.main import main
from tests.stack import Stack

STORED = Path(__file__).with_name("stored")


@pytest.fixture
def folder(tmp_path):
    return Path(shutil.copytree(STORED / "result-1", tmp_path / "result"))


def verify(folder):
    return CliRunner().invoke(main, ["verify", str(folder)])


def edit_claims(folder, change):
    findings = json.loads((folder / "claims.json").read_text())
    change(findings)
    (folder / "claims.json").write_text(json.dumps(findings))


def test_a_stored_result_verifies(folder):
    assert verify(folder).exit_code == 0


def test_a_stored_ledger_opens_whole(tmp_path):
    shutil.copytree(STORED / "home-1/blobs", tmp_path / "blobs")
    sqlite3.connect(tmp_path / "ledger.sqlite").executescript((STORED / "home-1/ledger.sql").read_text())
    with Stack(tmp_path) as stack:
        client = stack.client()
        (operation,) = client.operations()
        assert client.fetch(operation.id) == Result.load(STORED / "result-1")
        assert (
            len(stack.orchestrator._backend.datasets.rows("local", operation.study.probe.data).probe_rows)
            == 40
        )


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
