"""The chart's rendered commands and settings, as plain processes on loopback."""

from contextlib import ExitStack

import pytest
import redis
import trustme

from probeaudit_services.hosting.pool.ports import LOOPBACK, split_address
from probeaudit_services.hosting.services import SERVICES
from tests.cluster.object_store import ObjectStore
from tests.cluster.studies import make_rows, run_by_command
from tests.deploy.chart import render
from tests.deploy.containers import from_chart
from tests.deploy.credentials import main_secret, tls_secret
from tests.deploy.stage import Loopback
from tests.planted import write_study
from tests.programs import Postgres
from tests.tiny_models import save_tiny_model


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    store = ObjectStore(tmp_path_factory.mktemp("s3") / "store")
    try:
        store.make_bucket()
        yield store
    finally:
        store.kill()


@pytest.fixture(scope="module")
def pool(tmp_path_factory, store):
    folder, authority = tmp_path_factory.mktemp("pool"), trustme.CA()
    authority.cert_pem.write_to_path(folder / "ca.crt")
    values = {
        "models": {"tiny": {"source": str(save_tiny_model("qwen2", folder / "tiny")), "threads": 1}},
        "replicas": {"probing": {"max_replicas": 1}, "surface": {"max_replicas": 1}},
        "tls": {"servicesSecretName": "inner-tls"},
        "blobs": {
            "s3": {
                "url": store.variables["PROBEAUDIT_BLOB_URL"],
                "endpoint": store.variables["AWS_ENDPOINT_URL"],
            }
        },
    }
    with ExitStack() as running:
        secrets = {
            "probeaudit": main_secret(running.enter_context(Postgres()).new_database()),
            "probeaudit-tls": tls_secret(authority, LOOPBACK),
            "inner-tls": tls_secret(trustme.CA(), LOOPBACK),
            "probeaudit-s3": {
                key: store.variables[key] for key in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY")
            },
        }
        containers = from_chart(render(values), folder / "volumes", secrets=secrets, claims={})
        stage = running.enter_context(Loopback(containers, folder))
        stage.start()
        stage.await_health()
        yield stage


def cache_of(pool, **options):
    return redis.Redis(*split_address(pool.address("redis", 6379)), retry=None, **options)


def test_a_study_runs_through_every_container(pool, store, tmp_path):
    findings = run_by_command(
        write_study(tmp_path, "tiny", make_rows(120)),
        *("--server", pool.address("orchestrator", 7470)),
        PROBEAUDIT_TOKEN=pool.new_token(),
        PROBEAUDIT_CA=str(pool.folder / "ca.crt"),
    )
    assert len(findings.claims) == 3
    assert any(
        "/evidence/first/" in name for name in store.files.find(store.variables["PROBEAUDIT_BLOB_URL"])
    )
    assert cache_of(pool, password=pool.containers["redis"].environment["REDISCLI_AUTH"]).dbsize() >= 120


def test_redis_has_a_password_and_is_only_a_cache(pool):
    with pytest.raises(redis.AuthenticationError):
        cache_of(pool).ping()
    config = cache_of(pool, password=pool.containers["redis"].environment["REDISCLI_AUTH"]).config_get()
    assert (config["maxmemory-policy"], config["save"], config["appendonly"]) == ("allkeys-lru", "", "no")
    assert int(config["maxmemory"]) == 2 << 30


def test_every_container_ends_cleanly_on_sigterm(pool):
    """It is last, since it ends the pool."""
    for name in ("orchestrator", *SERVICES, "cpu", "gpu", "head", "redis"):
        assert pool.processes[name].stop() == 0, pool.processes[name].log
