"""Strict dry runs of the chart on a real kube-apiserver."""

import os

import pytest

from tests.deploy.apiserver import running_apiserver
from tests.deploy.chart import VARIANTS, helm, of_kind, pod_templates, render
from tests.waiting import until

every_variant = pytest.mark.parametrize("values", VARIANTS.values(), ids=VARIANTS)


@pytest.fixture(scope="module")
def kubectl(tmp_path_factory):
    with running_apiserver(tmp_path_factory.mktemp("kubernetes")) as kubectl:
        kubectl.must("create", "namespace", "audit")
        kubectl.must("label", "namespace", "audit", "pod-security.kubernetes.io/enforce=restricted")
        kubectl.must("create", "serviceaccount", "default")
        runtime = {"apiVersion": "node.k8s.io/v1", "kind": "RuntimeClass", "handler": "nvidia"}
        kubectl.must("create", "-f-", manifests=[{**runtime, "metadata": {"name": "nvidia"}}])
        yield kubectl


@pytest.fixture(scope="module")
def kuberay(kubectl):
    if not (path := os.environ.get("KUBERAY_CRD")):
        pytest.skip("set KUBERAY_CRD to the path of KubeRay's ray.io_rayclusters.yaml")
    kubectl.must("create", "-f", path)
    until(lambda: kubectl("get", "rayclusters.ray.io").returncode == 0, "KubeRay's definition")


def dry_run(kubectl, manifests):
    options = ["--dry-run=server", "--validate=strict", "--warnings-as-errors", "--output=name"]
    return kubectl("create", *options, "-f-", manifests=manifests)


def assert_accepted(kubectl, manifests):
    ended = dry_run(kubectl, manifests)
    assert ended.returncode == 0, ended.stderr
    assert len(ended.stdout.split()) == len(manifests) > 0


def built_in(manifests):
    return [manifest for manifest in manifests if manifest["kind"] != "RayCluster"]


def pods(manifests):
    return [
        {"apiVersion": "v1", "kind": "Pod", **template, "metadata": {**template["metadata"], "name": name}}
        for name, template in pod_templates(manifests).items()
    ]


@every_variant
def test_the_built_in_kinds_are_accepted(kubectl, values):
    assert_accepted(kubectl, built_in(render(values)))


@pytest.mark.parametrize("release", ["a", "7", "true", "a.b", "r" * 53])
def test_any_release_name_gives_valid_names(kubectl, release):
    assert_accepted(kubectl, built_in(render({}, release)))


@every_variant
def test_every_pod_meets_the_restricted_standard(kubectl, values):
    assert_accepted(kubectl, pods(render(values)))


def test_a_pod_that_may_run_as_root_is_refused(kubectl):
    pod = pods(render({}))[0]
    del pod["spec"]["securityContext"]["runAsNonRoot"]
    assert "violates PodSecurity" in dry_run(kubectl, [pod]).stderr


def test_a_misspelt_field_is_refused(kubectl):
    deployment = of_kind(render({}), "Deployment")[0]
    (container,) = deployment["spec"]["template"]["spec"]["containers"]
    container["redinessProbe"] = container.pop("readinessProbe")
    ended = dry_run(kubectl, [deployment])
    assert ended.returncode
    assert 'unknown field "spec.template.spec.containers[0].redinessProbe"' in ended.stderr


@every_variant
def test_the_ray_cluster_fits_kuberays_definition(kubectl, kuberay, values):
    assert_accepted(kubectl, of_kind(render(values), "RayCluster"))


def test_a_misspelt_field_of_the_ray_cluster_is_refused(kubectl, kuberay):
    (cluster,) = of_kind(render({}), "RayCluster")
    cluster["spec"]["workerGroupSpecs"][0]["maxReplica"] = 1
    assert 'unknown field "spec.workerGroupSpecs[0].maxReplica"' in dry_run(kubectl, [cluster]).stderr


def test_helm_installs_and_upgrades_the_release(kubectl, kuberay):
    # Under its own name, so that no dry run meets what this one leaves.
    upgrade = ["upgrade", "--install", "installed", f"--kubeconfig={kubectl.config}"]
    for name, values in VARIANTS.items():
        ended = helm(*upgrade, values=values)
        assert ended.returncode == 0, ended.stderr
        assert "exec deploy/installed-probeaudit-orchestrator" in ended.stdout
        assert ("asks for a GPU" in ended.stdout) == (name == "least")
