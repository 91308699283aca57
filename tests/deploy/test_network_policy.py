"""Who may reach whom, worked out from the rendered policies. No network plugin enforces them here."""

from itertools import product

from probeaudit_services.hosting.services import SERVICES
from tests.deploy.chart import of_kind, pod_templates, render

_RAY = {*SERVICES, "head", "cpu", "gpu"}
_STRANGER = {"app.kubernetes.io/name": "stranger"}


def selects(selector, labels):
    expressions = selector.get("matchExpressions", ())
    assert all(each["operator"] == "In" for each in expressions)
    return selector["matchLabels"].items() <= labels.items() and all(
        labels.get(each["key"]) in each["values"] for each in expressions
    )


def lets(policies, way, own, other, port):
    mine = [each for each in policies if way in each["policyTypes"] and selects(each["podSelector"], own)]
    for rule in (rule for policy in mine for rule in policy.get(way.lower(), ())):
        peers, ports = rule.get("from" if way == "Ingress" else "to"), rule.get("ports")
        peer_fits = not peers or any(
            selects(peer["podSelector"], other) for peer in peers if "podSelector" in peer
        )
        if peer_fits and (not ports or any(each["port"] == port for each in ports)):
            return True
    return not mine


def callers(values, target, port):
    manifests = render(values)
    policies = [each["spec"] for each in of_kind(manifests, "NetworkPolicy")]
    pods = {name: template["metadata"]["labels"] for name, template in pod_templates(manifests).items()}
    pods["stranger"] = _STRANGER
    return {
        name
        for name, labels in pods.items()
        if lets(policies, "Egress", labels, pods[target], port)
        and lets(policies, "Ingress", pods[target], labels, port)
    }


def test_rays_ports_are_open_to_rays_pods_alone():
    for target in _RAY:
        assert callers({}, target, 40000) == _RAY


def test_only_the_orchestrator_reaches_redis_and_the_fronts_from_outside_ray():
    assert callers({}, "redis", "redis") == {"orchestrator"}
    for front in SERVICES:
        assert callers({}, front, "grpc") == {*_RAY, "orchestrator"}


def test_clients_are_anyone_until_they_are_named():
    assert callers({}, "orchestrator", "grpc") == {"orchestrator", "stranger"}
    named = {"networkPolicy": {"clients": [{"podSelector": {"matchLabels": {"client": "yes"}}}]}}
    assert callers(named, "orchestrator", "grpc") == set()


def test_monitors_are_nobody_until_they_are_named():
    named = {"networkPolicy": {"monitors": [{"podSelector": {"matchLabels": _STRANGER}}]}}
    for values, target in product(({}, named), ("orchestrator", "probing", "head")):
        assert ("stranger" in callers(values, target, "monitor")) == (values is named)
