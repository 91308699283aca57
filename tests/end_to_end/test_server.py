"""A server for teams, as its admin, its users and grpcurl drive it."""

import json
import re
import subprocess
import urllib.request
from pathlib import Path
from types import SimpleNamespace

import pytest
from click.testing import CliRunner

from probeaudit.cli.main import main
from probeaudit_services.cli.main import main as admin
from tests import planted
from tests.end_to_end.commands import start
from tests.programs import free_port, program


def invoke(command, *arguments, status=0, **environment):
    result = CliRunner().invoke(command, [str(argument) for argument in arguments], env=environment)
    assert result.exit_code == status, result.output
    return result.stdout + result.stderr


@pytest.fixture(scope="module")
def server(tmp_path_factory, tiny_model):
    home = {"PROBEAUDIT_HOME": str(tmp_path_factory.mktemp("home"))}
    invoke(admin, "team", "add", "lab", **home)
    monitor = f"127.0.0.1:{free_port()}"
    process = start(
        "serve",
        package="probeaudit_services",
        PROBEAUDIT_LISTEN="127.0.0.1:0",
        PROBEAUDIT_MONITOR_LISTEN=monitor,
        PROBEAUDIT_AUTH="true",
        PROBEAUDIT_MODELS=json.dumps({"tiny": {"source": tiny_model}}),
        **home,
    )
    try:
        address = process.stdout.readline().split()[-1]
        token = invoke(admin, "token", "create", "lab", **home).strip()
        user = {"PROBEAUDIT_SERVER": address, "PROBEAUDIT_TOKEN": token}
        yield SimpleNamespace(user=user, home=home, monitor=monitor)
    finally:
        process.terminate()
        _, log = process.communicate(timeout=60)
    assert process.returncode == 0
    assert all("event" in json.loads(line) for line in log.splitlines())
    assert token not in log


def test_submit_watch_list_fetch_and_delete(server, tmp_path):
    study = planted.write_study(tmp_path, "tiny", planted.small_rows(), "  c: 1\n  folds: 2\n")
    study_id = invoke(main, "submit", study, "--request-id", "once", **server.user).strip()
    assert invoke(main, "submit", study, "--request-id", "once", **server.user).strip() == study_id
    assert "DECODABILITY" in invoke(main, "watch", study_id, "--out", tmp_path / "a", **server.user)
    assert f"{study_id}  SUCCEEDED" in invoke(main, "list", **server.user)
    assert "SUCCEEDED" in invoke(main, "cancel", study_id, **server.user)
    invoke(main, "fetch", study_id, "--out", tmp_path / "b", **server.user)
    assert (tmp_path / "a/claims.json").read_text() == (tmp_path / "b/claims.json").read_text()

    (dataset,) = re.findall(r"(sha256:\w+)  40 rows", invoke(main, "team", **server.user))
    for name in (study_id, dataset):
        invoke(main, "delete", name, **server.user)
        invoke(main, "delete", name, status=2, **server.user)
    metrics = urllib.request.urlopen(f"http://{server.monitor}/metrics").read().decode()
    assert re.search(r'probeaudit_studies_ended_total\{result="succeeded",team="lab"\} [1-9]', metrics)


def test_the_admin_changes_a_team_and_revokes_a_token(server):
    user = server.user | {"PROBEAUDIT_TOKEN": invoke(admin, "token", "create", "lab", **server.home).strip()}
    invoke(admin, "team", "set", "lab", "--weight", 3, **server.home)
    assert "weight 3" in invoke(main, "team", **user)
    token_id = user["PROBEAUDIT_TOKEN"].split("_")[1]
    invoke(admin, "token", "revoke", token_id, **server.home)
    assert "revoked" in invoke(main, "team", status=2, **user)
    assert re.search(f"{token_id} .* revoked", invoke(admin, "token", "list", **server.home))


def test_grpcurl_runs_a_study_as_the_docs_show(server, tmp_path):
    program("grpcurl")
    page = (Path(__file__).parents[2] / "docs/api.md").read_text()
    (script,) = (block for block in re.findall(r"```sh\n(.*?)```", page, re.DOTALL) if "grpcurl" in block)
    planted.write_study(tmp_path, "tiny", planted.small_rows(seed=1, count=30))
    variables = [f"{name}={value}" for name, value in (server.user | {"MODEL": "tiny"}).items()]
    done = subprocess.run(
        ["env", *variables, "bash", "-euo", "pipefail", "-c", script],
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    assert re.search(r"KIND_DECODABILITY\s+OUTCOME_\w+\s+.*\n+KIND_BEYOND_SURFACE\s+OUTCOME_", done.stdout)
