"""Traces the whole stack in a network namespace that has loopback and nothing else."""

import ipaddress
import os
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest

from tests.cluster.machine import Machine
from tests.cluster.object_store import BUCKET, ObjectStore
from tests.cluster.processes import ROOT, clean_environment
from tests.cluster.rig import Rig
from tests.cluster.studies import assert_same_records, read_findings, run_by_command
from tests.cluster.tracing import attempts_in, strace
from tests.planted import write_study
from tests.programs import Postgres

_DNS_PORT = 53


def run_stack(folder, model, *, as_root):
    """A head, a worker, and `up` joining them: each front has a node of its own, as on Kubernetes."""
    with ExitStack() as stack:
        rig, store = stack.enter_context(Rig(folder / "rig")), ObjectStore(folder / "s3")
        stack.callback(store.stop)
        store.make_bucket()
        # PostgreSQL will not run as root, and a user's own namespace has no one else to be.
        ledger = {"database_url": stack.enter_context(Postgres()).new_database()} if as_root else {}
        rig.head(cpus=0)
        rig.worker(cpus=2)
        environment = rig.environment() | store.variables
        with Machine(folder / "up", "--model", model, environment=environment, **ledger) as machine:
            run_by_command(folder / "study.yaml", "--server", machine.address, PROBEAUDIT_TOKEN=machine.token)
        assert store.files.find(BUCKET)


@pytest.mark.long
def test_the_stack_attempts_no_connection_beyond_loopback(
    tmp_path, wide_model, usual_rows, embedded_findings
):
    namespace = "-n" if os.geteuid() == 0 else "-rn"
    if subprocess.run(["unshare", namespace, "true"]).returncode:
        pytest.skip("this machine allows no network namespace")
    write_study(tmp_path, "tiny", usual_rows)
    trace = tmp_path / "trace"
    command = [
        *("unshare", namespace, "sh", "-c", 'ip link set lo up && exec "$@"', "sh"),
        *strace(trace),
        *(sys.executable, "-m", "tests.cluster.test_no_calls_out", tmp_path, wide_model, namespace),
    ]
    subprocess.run(command, cwd=ROOT, env=clean_environment(), check=True, timeout=600)
    assert_same_records(read_findings(tmp_path / "out"), embedded_findings)

    attempts = attempts_in(trace)
    print(f"{len(attempts)} attempts, to {sorted({str(host) for host, _ in attempts})}")
    # Ray's report that reports are off is made once, so the trace has reached inside Ray's own processes.
    assert (ipaddress.ip_address("127.0.0.1"), 1) in attempts
    beyond = {
        (host, port)
        for host, port in attempts
        # A resolver on loopback would pass the question on.
        if port == _DNS_PORT or not host.is_loopback
    }
    assert not beyond


if __name__ == "__main__":
    run_stack(Path(sys.argv[1]), sys.argv[2], as_root=sys.argv[3] == "-n")
