"""Turns the chart's pods and the compose file's services into what a container would be given."""

import json
import re
import shutil
from dataclasses import dataclass
from pathlib import Path

from tests.deploy.chart import of_kind, pod_templates
from tests.deploy.image import GUARD_FILE, image_variables, instructions

OWN_IP = "<this container's address>"


@dataclass(frozen=True)
class HttpProbe:
    port: int
    path: str


@dataclass
class Container:
    name: str
    host: str
    """The name by which the others reach it."""
    ports: list[int]
    command: list[str]
    environment: dict[str, str]
    mounts: dict[str, Path]
    probes: list[HttpProbe | list[str]]


def from_chart(manifests, folder, *, secrets, claims):
    """`secrets` are the Secrets' contents by name, and `claims` the folders of the volume claims."""
    containers = {}
    for name, template in pod_templates(manifests).items():
        pod = template["spec"]
        (container,) = pod["containers"]
        ports = {port["name"]: port["containerPort"] for port in container["ports"]}
        volumes = {
            each["name"]: _volume(each, folder / name, secrets, claims) for each in pod.get("volumes", ())
        }
        mounts = {each["mountPath"]: volumes[each["name"]] for each in container.get("volumeMounts", ())}
        probes = [container[key] for key in container if key.endswith("Probe")]
        containers[name] = Container(
            name=name,
            host=_host(manifests, name, template["metadata"]["labels"], ports),
            ports=list(ports.values()),
            command=container["command"],
            environment=image_variables() | _environment(container, secrets),
            mounts=_home(folder / name) | mounts,
            probes=[_probe(probe, ports) for probe in probes],
        )
    return containers


def from_compose(services, folder):
    containers, entrypoint = {}, json.loads(dict(instructions("cpu"))["ENTRYPOINT"])
    for name, service in services.items():
        paths = [each["target"] for each in service.get("volumes", ())]
        paths += [each.partition(":")[0] for each in service.get("tmpfs", ())]
        form, *check = service["healthcheck"]["test"]
        containers[name] = Container(
            name=name,
            host=name,
            ports=[],
            command=[*(service["entrypoint"] or entrypoint), *(service["command"] or ())],
            environment=image_variables() | service["environment"],
            mounts=_home(folder / name) | {path: _made(folder / name / path[1:]) for path in paths},
            probes=[["sh", "-c", *check] if form == "CMD-SHELL" else check],
        )
    return containers


def _host(manifests, name, labels, ports):
    if name == "head":
        # KubeRay makes this Service.
        return of_kind(manifests, "RayCluster")[0]["metadata"]["name"] + "-head-svc"
    for service in of_kind(manifests, "Service"):
        if service["spec"]["selector"].items() <= labels.items():
            assert all(port["port"] == ports[port["targetPort"]] for port in service["spec"]["ports"])
            return service["metadata"]["name"]
    return name


def _environment(container, secrets):
    environment = {}
    for source in container.get("envFrom", ()):
        environment |= secrets[source["secretRef"]["name"]]
    for variable in container["env"]:
        match variable:
            case {"value": text}:
                value = re.sub(r"\$\((\w+)\)", lambda found: environment[found[1]], text)
            case {"valueFrom": {"fieldRef": {"fieldPath": "status.podIP"}}}:
                value = OWN_IP
            case {"valueFrom": {"secretKeyRef": {"name": secret, "key": key, "optional": optional}}}:
                if optional and key not in secrets[secret]:
                    continue
                value = secrets[secret][key]
            case _:
                raise AssertionError(f"cannot resolve {variable}")
        environment[variable["name"]] = value
    return environment


def _volume(volume, folder, secrets, claims):
    if claim := volume.get("persistentVolumeClaim"):
        return claims[claim["claimName"]]
    folder = _made(folder / volume["name"])
    if secret := volume.get("secret"):
        content = secrets[secret["secretName"]]
        for item in secret.get("items") or [{"key": key, "path": key} for key in content]:
            (folder / item["path"]).write_text(content[item["key"]])
    return folder


def _probe(probe, ports):
    if "exec" in probe:
        return probe["exec"]["command"]
    return HttpProbe(ports[probe["httpGet"]["port"]], probe["httpGet"]["path"])


def _home(folder):
    home = _made(folder / "home")
    shutil.copy(GUARD_FILE, home)
    return {image_variables()["HOME"]: home}


def _made(folder):
    folder.mkdir(parents=True, exist_ok=True)
    return folder
