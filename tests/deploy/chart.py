"""The Helm chart, rendered."""

import json
import subprocess

import yaml

from tests.cluster.processes import ROOT
from tests.programs import program

CHART = ROOT / "deploy/probeaudit"
EXAMPLE = ROOT / "deploy/example-values.yaml"

_PLACED = {
    "nodeSelector": {"pool": "audit"},
    "tolerations": [{"key": "audit", "operator": "Exists"}],
    "affinity": {"nodeAffinity": {}},
    "podAnnotations": {"prometheus.io/port": "7471"},
    "serviceAccountName": "default",
    "env": [{"name": "TZ", "value": "UTC"}],
}
_PEERS = [{"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": "other"}}}]

VARIANTS = {
    "example": {},
    "everything": {
        "image": {"pullSecrets": ["registry"]},
        "tls": {"servicesSecretName": "inner-tls"},
        "blobs": {"s3": {"endpoint": "https://s3.example.com"}},
        "settings": {"cache_bytes": 100 << 30, "share_cache": True, "limits": {"upload_bytes": 1 << 32}},
        "orchestrator": {
            **_PLACED,
            "service": {"type": "LoadBalancer", "port": 443, "annotations": {"a": "b"}},
        },
        "fronts": _PLACED,
        "redis": _PLACED,
        "ray": {
            "modelsClaimName": "models",
            "head": _PLACED,
            "cpu": _PLACED,
            "gpu": {**_PLACED, "runtimeClassName": "nvidia"},
        },
        "networkPolicy": {"clients": _PEERS, "monitors": _PEERS},
    },
    "least": {
        "image": {"cuda": ""},
        "tls": {"plaintext": True},
        "blobs": {"s3": {"url": ""}, "claimName": "blobs"},
        "ray": {"gpu": {"replicas": 0}},
        "networkPolicy": {"enabled": False},
    },
}
"""Laid over the example, these reach every branch of the templates."""


def helm(*words, values):
    command = [program("helm"), *words, CHART, "--values", EXAMPLE, "--values", "-"]
    return subprocess.run(command, input=json.dumps(values), capture_output=True, text=True)


def render(values, release="probeaudit"):
    ended = helm("template", release, "--namespace", "audit", values=values)
    assert ended.returncode == 0, ended.stderr
    return [manifest for manifest in yaml.safe_load_all(ended.stdout) if manifest]


def of_kind(manifests, kind):
    return [manifest for manifest in manifests if manifest["kind"] == kind]


def pod_templates(manifests):
    """By the name of the Deployment's component, or of the Ray group."""
    templates = {
        each["metadata"]["labels"]["app.kubernetes.io/component"]: each["spec"]["template"]
        for each in of_kind(manifests, "Deployment")
    }
    (cluster,) = of_kind(manifests, "RayCluster")
    groups = {group["groupName"]: group["template"] for group in cluster["spec"]["workerGroupSpecs"]}
    return {**templates, "head": cluster["spec"]["headGroupSpec"]["template"], **groups}


def plain_variables(template):
    (container,) = template["spec"]["containers"]
    return {each["name"]: each["value"] for each in container["env"] if "value" in each}
