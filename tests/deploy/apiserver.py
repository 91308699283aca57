"""A real kube-apiserver and its etcd, on loopback. No controller or kubelet runs, so nothing is started."""

import json
import secrets
import subprocess
from contextlib import ExitStack, contextmanager

import trustme

from probeaudit_services.hosting.pool.ports import LOOPBACK, free_addresses, split_address
from tests.cluster.processes import Process
from tests.programs import program
from tests.waiting import until


class Kubectl:
    def __init__(self, config):
        self.config = config

    def __call__(self, *words, manifests=()):
        options = [f"--kubeconfig={self.config}", f"--cache-dir={self.config.with_name('cache')}"]
        documents = "\n".join(map(json.dumps, manifests))
        return subprocess.run(
            [program("kubectl"), *options, *words], input=documents, capture_output=True, text=True
        )

    def must(self, *words, manifests=()):
        ended = self(*words, manifests=manifests)
        assert ended.returncode == 0, ended.stderr


@contextmanager
def running_apiserver(folder):
    clients, peers, address = free_addresses(3)
    token, authority = secrets.token_hex(16), trustme.CA()
    issued = authority.issue_cert(LOOPBACK)
    authority.cert_pem.write_to_path(folder / "ca.crt")
    issued.cert_chain_pems[0].write_to_path(folder / "tls.crt")
    issued.private_key_pem.write_to_path(folder / "tls.key")
    (folder / "tokens.csv").write_text(f"{token},admin,admin,system:masters\n")
    cluster = {"server": f"https://{address}", "certificate-authority": "ca.crt"}
    config = {
        "clusters": [{"name": "test", "cluster": cluster}],
        "users": [{"name": "test", "user": {"token": token}}],
        "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test", "namespace": "audit"}}],
        "current-context": "test",
    }
    (folder / "kubeconfig").write_text(json.dumps(config))
    etcd = [
        program("etcd"),
        *(f"--{flag}=http://{clients}" for flag in ("listen-client-urls", "advertise-client-urls")),
        *(f"--{flag}=http://{peers}" for flag in ("listen-peer-urls", "initial-advertise-peer-urls")),
        f"--initial-cluster=default=http://{peers}",
    ]
    apiserver = [
        program("kube-apiserver"),
        f"--etcd-servers=http://{clients}",
        f"--bind-address={LOOPBACK}",
        f"--secure-port={split_address(address)[1]}",
        # Without an address it looks for the default route, and its reconciler refuses a loopback one.
        f"--advertise-address={LOOPBACK}",
        "--endpoint-reconciler-type=none",
        "--service-cluster-ip-range=192.0.2.0/24",
        "--authorization-mode=RBAC",
        f"--token-auth-file={folder}/tokens.csv",
        f"--tls-cert-file={folder}/tls.crt",
        f"--tls-private-key-file={folder}/tls.key",
        f"--service-account-issuer=https://{address}",
        f"--service-account-key-file={folder}/tls.key",
        f"--service-account-signing-key-file={folder}/tls.key",
    ]
    with ExitStack() as running:
        running.callback(Process(etcd, folder / "etcd", {}).kill)
        server, kubectl = Process(apiserver, folder / "apiserver", {}), Kubectl(folder / "kubeconfig")
        running.callback(server.kill)
        until(
            lambda: server.popen.poll() is not None or kubectl("get", "--raw=/readyz").returncode == 0,
            "kube-apiserver",
        )
        assert server.popen.poll() is None, server.log
        yield kubectl
