"""The chart and the compose file with an address for each container, traced where no route leads out."""

import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest
import trustme

from tests.cluster.processes import ROOT, clean_environment
from tests.cluster.studies import make_rows, read_findings, run_by_command
from tests.cluster.tracing import attempts_in, strace
from tests.deploy.chart import render
from tests.deploy.compose import compose_services, compose_variables
from tests.deploy.containers import from_chart, from_compose
from tests.deploy.credentials import main_secret, tls_secret
from tests.deploy.namespaces import NETWORK, Namespaces
from tests.deploy.resolver import recording_resolver
from tests.planted import write_study
from tests.tiny_models import save_tiny_model

_MODELS = {"tiny": {"source": "/models/tiny", "threads": 1}}
# PostgreSQL does not run as root, which is the only user of the outer namespace.
_LEDGER = "sqlite:////tmp/ledger.sqlite"
# Of the variables that KubeRay adds to a node, those that Ray reads.
_FROM_KUBERAY = {
    "RAY_CLUSTER_NAME": "probeaudit-ray",
    "RAY_CLOUD_INSTANCE_ID": "pod",
    "RAY_NODE_TYPE_NAME": "group",
    "RAY_USAGE_STATS_KUBERAY_IN_USE": "1",
    "RAY_DASHBOARD_ENABLE_K8S_DISK_USAGE": "1",
}


@contextmanager
def healthy(containers, folder):
    with Namespaces(containers, folder) as stage, recording_resolver(str(NETWORK[1])) as asked:
        stage.start()
        stage.await_health()
        yield stage
    # A real resolver would pass any other name on.
    assert asked and asked <= {container.host for container in containers.values()}, asked


def run_chart(folder):
    values = {
        "models": _MODELS,
        "replicas": {"probing": {"max_replicas": 1}, "surface": {"max_replicas": 1}},
        "blobs": {"s3": {"url": ""}, "claimName": "blobs"},
        "ray": {"modelsClaimName": "models"},
    }
    authority = trustme.CA()
    authority.cert_pem.write_to_path(folder / "ca.crt")
    (folder / "blobs").mkdir()
    containers = from_chart(
        render(values),
        folder / "volumes",
        secrets={
            "probeaudit": main_secret(_LEDGER),
            "probeaudit-tls": tls_secret(authority, *map(str, NETWORK.hosts())),
        },
        claims={name: folder / name for name in ("blobs", "models")},
    )
    del containers["gpu"]
    head = f"{containers['head'].host}:6379"
    for container in containers.values():
        container.environment["KUBERNETES_SERVICE_HOST"] = str(NETWORK[1])
    for name, address in (("head", "127.0.0.1:6379"), ("cpu", head)):
        containers[name].environment |= {**_FROM_KUBERAY, "RAY_ADDRESS": address}
    with healthy(containers, folder) as stage:
        # What KubeRay's init container runs before each worker. It is a client, and starts no Ray.
        check = stage.execute("cpu", "ray", "health-check", "--address", head)
        assert check.returncode == 0, check.stderr
        run_by_command(
            folder / "study.yaml",
            *("--server", stage.address("orchestrator", 7470)),
            PROBEAUDIT_TOKEN=stage.new_token(),
            PROBEAUDIT_CA=str(folder / "ca.crt"),
        )


def run_compose(folder):
    containers = from_compose(compose_services(compose_variables(_MODELS)), folder / "volumes")
    del containers["postgres"]
    containers["orchestrator"].environment["PROBEAUDIT_DATABASE_URL"] = _LEDGER
    containers["ray"].mounts["/models"] = folder / "models"
    # The client speaks in the clear only to loopback, so it runs beside the orchestrator.
    containers["orchestrator"].mounts["/study"] = folder
    with healthy(containers, folder) as stage:
        client = ["probeaudit", "run", "/study/study.yaml", "--out=/study/out", "--server=127.0.0.1:7470"]
        ended = stage.execute("orchestrator", "env", f"PROBEAUDIT_TOKEN={stage.new_token()}", *client)
        assert ended.returncode == 0, ended.stderr


_STACKS = {"chart": run_chart, "compose": run_compose}


@pytest.mark.long
@pytest.mark.parametrize("stack", _STACKS)
def test_a_study_runs_across_addresses_and_nothing_calls_out(stack, tmp_path):
    if subprocess.run(["unshare", "-rn", "ip", "link", "add", "type", "veth"]).returncode:
        pytest.skip("this machine allows no network namespace")
    save_tiny_model("qwen2", tmp_path / "models/tiny")
    write_study(tmp_path, "tiny", make_rows(120))
    command = [
        *("unshare", "-rn", *strace(tmp_path / "trace")),
        *(sys.executable, "-m", "tests.deploy.test_namespaces", stack, tmp_path),
    ]
    subprocess.run(command, cwd=ROOT, env=clean_environment(), check=True, timeout=600)
    assert len(read_findings(tmp_path / "out").claims) == 3

    attempts = attempts_in(tmp_path / "trace")
    assert any(host in NETWORK and port == 6379 for host, port in attempts)
    assert not {(host, port) for host, port in attempts if not (host in NETWORK or host.is_loopback)}


if __name__ == "__main__":
    _STACKS[sys.argv[1]](Path(sys.argv[2]))
