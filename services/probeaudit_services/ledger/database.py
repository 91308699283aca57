"""The connection: migrations, transactions and riding out a restart."""

import sqlite3
import threading
from collections.abc import Callable
from contextlib import nullcontext
from pathlib import Path
from typing import TypeVar

import alembic.command
import alembic.config
import alembic.util
import sqlalchemy as sql
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.exc import ArgumentError, OperationalError
from tenacity import Retrying, retry_if_exception_type, stop_after_delay, wait_exponential

from probeaudit.errors import InputError, UnavailableError
from probeaudit_services.settings import Settings

Result = TypeVar("Result")

_RETRY_SECONDS = 15
_MIGRATION_LOCK = 0x70726F62


class LedgerAwayError(UnavailableError):
    """The database has not answered for some seconds."""


class Database:
    """A transaction may run again after a lost connection, even one that had committed."""

    def __init__(self, url: str) -> None:
        try:
            address = sql.make_url(url.replace("postgres://", "postgresql://", 1))
        except (ArgumentError, ValueError):
            raise InputError(
                "PROBEAUDIT_DATABASE_URL is no URL. Write postgresql://USER:PASSWORD@HOST/NAME"
            ) from None
        self.is_sqlite = address.get_backend_name() == "sqlite"
        if self.is_sqlite:
            self.engine = sql.create_engine(address, max_overflow=-1, connect_args={"timeout": 30})
            sql.event.listen(self.engine, "connect", _prepare_sqlite)
        elif address.get_backend_name() == "postgresql":
            self.engine = sql.create_engine(
                address.set(drivername="postgresql+psycopg"),
                pool_size=10,
                pool_timeout=120,
                connect_args={"connect_timeout": 5},
            )
        else:
            raise InputError("PROBEAUDIT_DATABASE_URL must name a postgresql:// or sqlite:// database")
        # SQLite makes waiting writers sleep and poll. A lock hands over at once.
        self._writing = threading.Lock() if self.is_sqlite else nullcontext()
        self.write(self._migrate)

    @classmethod
    def from_settings(cls, settings: Settings) -> "Database":
        if settings.database_url is not None:
            return cls(settings.database_url.get_secret_value())
        path = settings.made_home() / "ledger.sqlite"
        return cls(sql.URL.create("sqlite", database=str(path)).render_as_string())

    def read(self, work: Callable[[sql.Connection], Result]) -> Result:
        def attempt() -> Result:
            with self.engine.connect() as connection:
                return work(connection)

        return _patiently(attempt)

    def write(self, work: Callable[[sql.Connection], Result]) -> Result:
        def attempt() -> Result:
            with self._writing, self.engine.begin() as connection:
                if self.is_sqlite:
                    connection.exec_driver_sql("BEGIN IMMEDIATE")
                return work(connection)

        return _patiently(attempt)

    def change(self, statement: sql.Executable) -> int:
        """Runs one statement, and returns how many rows it touched."""
        return self.write(lambda connection: connection.execute(statement).rowcount)

    def insert(self, table: sql.Table) -> sqlite.Insert | postgresql.Insert:
        """An INSERT that has ON CONFLICT."""
        return sqlite.insert(table) if self.is_sqlite else postgresql.insert(table)

    def _migrate(self, connection: sql.Connection) -> None:
        if not self.is_sqlite:
            connection.execute(sql.select(sql.func.pg_advisory_xact_lock(_MIGRATION_LOCK)))
        config = alembic.config.Config(attributes={"connection": connection})
        config.set_main_option(
            "script_location", str(Path(__file__).with_name("migrations")).replace("%", "%%")
        )
        try:
            alembic.command.upgrade(config, "head")
        except alembic.util.CommandError as error:
            raise InputError(
                f"the ledger was written by a newer probeaudit. Upgrade this one ({error})"
            ) from None


def _prepare_sqlite(connection: sqlite3.Connection, _: object) -> None:
    connection.isolation_level = None  # `write` begins transactions itself
    for pragma in ("journal_mode = WAL", "synchronous = NORMAL", "foreign_keys = ON"):
        connection.execute(f"PRAGMA {pragma}")


def _patiently(attempt: Callable[[], Result]) -> Result:
    retrying = Retrying(
        retry=retry_if_exception_type(OperationalError),
        wait=wait_exponential(0.05, max=1),
        stop=stop_after_delay(_RETRY_SECONDS),
        reraise=True,
    )
    try:
        return retrying(attempt)
    except OperationalError as error:
        raise LedgerAwayError(f"the ledger does not answer: {error.orig}", retry_after=5) from error
