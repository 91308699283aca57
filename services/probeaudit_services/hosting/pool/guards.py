"""Keeps Ray from calling out, and keeps its token on.

Left alone, Ray 2.61 asks three cloud metadata services where it runs, reports that it started, and finds
its own address by way of a public one. Switching usage statistics off stops none of these.
"""

import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path

from huggingface_hub.constants import HF_HOME

from probeaudit.errors import InputError
from probeaudit_services.hosting.pool.settings import PoolSettings

_GUARDS = {
    "RAY_USAGE_STATS_ENABLED": "0",
    # Ray reports once that reports are off. Nothing listens on this port, and only root could.
    "RAY_USAGE_STATS_REPORT_URL": "http://127.0.0.1:1/",
    # On Linux too, this makes loopback the answer wherever Ray would look for its own address.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "RAY_AUTH_MODE": "token",
}
# Where this file is in HOME, Ray takes the cloud provider from it and asks no metadata service.
_CLUSTER_FILE = "ray_bootstrap_config.yaml"

_FOLDER_CHARACTERS = 38  # a Unix socket's path has at most 107, and Ray adds up to 69


@contextmanager
def guarded(pool: PoolSettings) -> Iterator[Path]:
    """Sets this process's environment for good, and yields the private folder that is now its HOME."""
    if "ray" in sys.modules:
        raise RuntimeError("Ray reads its guards on import, and it is already imported")
    if find_spec("ray") is None:
        raise InputError("the pool needs Ray: pip install 'probeaudit[pool]'")
    check_token()
    folder = _private_folder(pool.ray_folder)
    (folder / _CLUSTER_FILE).write_text("{}\n")
    os.environ.update(_GUARDS, HF_HOME=HF_HOME, HOME=str(folder))
    # Through a proxy, even the report to a closed port and Ray's own traffic would leave the machine.
    direct = [os.environ.get("no_proxy") or os.environ.get("NO_PROXY"), "127.0.0.1", "localhost"]
    os.environ["no_proxy"] = os.environ["NO_PROXY"] = ",".join(filter(None, direct))
    try:
        yield folder
    finally:
        if pool.ray_folder is None:
            shutil.rmtree(folder, ignore_errors=True)


def check_token() -> None:
    path = os.environ.get("RAY_AUTH_TOKEN_PATH")
    if not os.environ.get("RAY_AUTH_TOKEN") and not (path and Path(path).is_file()):
        raise InputError(
            "set RAY_AUTH_TOKEN to a long random secret, the same for every node and front, or "
            "RAY_AUTH_TOKEN_PATH to a file that holds it. Without one, Ray runs anybody's code."
        )


def insist_on_guards() -> None:
    """Called before anything of Ray's is started."""
    kept = all(os.environ.get(name) == value for name, value in _GUARDS.items())
    if not kept or not (Path.home() / _CLUSTER_FILE).is_file():
        raise RuntimeError("Ray is started only inside `guarded`")


def _private_folder(parent: Path | None) -> Path:
    try:
        if parent is not None:
            parent.mkdir(parents=True, exist_ok=True)
        folder = Path(tempfile.mkdtemp(prefix="ray-", dir=parent)).absolute()
    except OSError as error:
        raise InputError(f"cannot make Ray's folder. Set PROBEAUDIT_RAY_FOLDER: {error}") from None
    if len(os.fsencode(folder)) > _FOLDER_CHARACTERS:
        folder.rmdir()
        raise InputError(
            f"{folder.parent} is too long a path for Ray's sockets. Set a short PROBEAUDIT_RAY_FOLDER."
        )
    return folder
