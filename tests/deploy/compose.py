"""The compose file, as Compose itself resolves it."""

import json
import os
import secrets
import subprocess

from tests.deploy.image import DOCKER
from tests.programs import program

SECRETS = ("RAY_TOKEN", "INTERNAL_TOKEN", "POSTGRES_PASSWORD", "REDIS_PASSWORD")


def compose_variables(models):
    return {"PROBEAUDIT_MODELS": json.dumps(models), **{name: secrets.token_hex(16) for name in SECRETS}}


def run_config(variables, *overlays):
    files = [f"--file={DOCKER / name}" for name in ("compose.yaml", *overlays)]
    # A developer's own docker/.env must not count.
    command = [program("docker-compose"), *files, f"--env-file={os.devnull}", "config", "--format=json"]
    return subprocess.run(command, env=variables, capture_output=True, text=True)


def compose_services(variables, *overlays):
    ended = run_config(variables, *overlays)
    assert ended.returncode == 0, ended.stderr
    return json.loads(ended.stdout.replace("$$", "$"))["services"]
