"""Real Redis and PostgreSQL servers, on loopback."""

import os
import shutil
import signal
import subprocess
import tempfile
import uuid
from pathlib import Path

import psycopg
import redis

from probeaudit_services.hosting.pool.ports import free_addresses, split_address
from tests.waiting import until


def program(name):
    path = shutil.which(name)
    assert path, f"{name} is not on PATH: run the tests through make, which fetches it"
    return path


def free_port():
    (address,) = free_addresses(1)
    return split_address(address)[1]


class Redis:
    """Set up as the pool's is. `kill` and `start` keep the port."""

    def __init__(self, maxmemory="256mb"):
        self.port, self.password, self.maxmemory = free_port(), uuid.uuid4().hex, maxmemory
        self.url = f"redis://:{self.password}@127.0.0.1:{self.port}"
        self.client = redis.Redis.from_url(self.url)
        self.start()

    def start(self):
        self.process = subprocess.Popen(
            [
                *(program("redis-server"), "--bind", "127.0.0.1", "--port", str(self.port)),
                *("--requirepass", self.password, "--save", "", "--appendonly", "no"),
                *("--maxmemory", self.maxmemory, "--maxmemory-policy", "allkeys-lru"),
            ],
            stdout=subprocess.DEVNULL,
            cwd=tempfile.gettempdir(),
        )
        until(self.client.ping, "Redis", ignoring=redis.RedisError)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()


class Postgres:
    """`stop` and `start` keep the data and the port."""

    def __init__(self):
        self.port, self.folder = free_port(), Path(tempfile.mkdtemp(prefix="postgres-"))
        # PostgreSQL refuses to run as root.
        self._user = {"user": "nobody"} if os.geteuid() == 0 else {}
        if self._user:
            shutil.chown(self.folder, "nobody")
        command = [program("initdb"), "-D", self.folder, "-U", "postgres", "-A", "trust", "-E", "UTF8", "-N"]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL, cwd="/", **self._user)
        self.start()

    def start(self):
        self.process = subprocess.Popen(
            [program("postgres"), "-D", self.folder, "-h", "127.0.0.1", "-p", str(self.port), "-k", "", "-F"],
            stderr=subprocess.DEVNULL,
            cwd="/",
            **self._user,
        )
        until(
            lambda: psycopg.connect(self._url("postgres")).close() is None,
            "PostgreSQL",
            ignoring=psycopg.Error,
        )

    def stop(self):
        self.process.send_signal(signal.SIGINT)
        self.process.wait()

    def new_database(self):
        """Returns the URL of an empty database."""
        name = f"d{uuid.uuid4().hex}"
        with psycopg.connect(self._url("postgres"), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self._url(name)

    def _url(self, database):
        return f"postgresql://postgres@127.0.0.1:{self.port}/{database}"

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self.folder)
