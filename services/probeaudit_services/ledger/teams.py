"""Teams, their quotas and usage, and their tokens."""

import hashlib
import re
import secrets
import time
from dataclasses import dataclass

import sqlalchemy as sql

from probeaudit.errors import InputError, LimitError, NotFoundError, UnauthenticatedError
from probeaudit.v1.orchestrator_pb2 import STATE_QUEUED, STATE_RUNNING, Team
from probeaudit_services.ledger.database import Database
from probeaudit_services.ledger.tables import datasets, operations, teams, tokens

OPEN_STATES = (STATE_QUEUED, STATE_RUNNING)


@dataclass(frozen=True)
class Caller:
    team: str
    weight: float


LOCAL = Caller("local", 1)
"""Every caller of a server without authentication."""


@dataclass(frozen=True)
class TokenRecord:
    id: str
    team: str
    note: str
    created: float
    revoked: float | None


class Teams:
    def __init__(self, database: Database) -> None:
        self._database = database

    def add(self, name: str, *, weight: float, max_open_studies: int, max_stored_bytes: int) -> bool:
        """Returns whether the team is new. One that exists stays as it is."""
        if not re.fullmatch(r"[a-z0-9][a-z0-9_-]{0,62}", name):
            raise InputError(f"{name!r} cannot name a team. Use up to 63 small letters, digits, - and _.")
        insert = self._database.insert(teams).values(
            name=name, weight=weight, max_open_studies=max_open_studies, max_stored_bytes=max_stored_bytes
        )
        added = insert.on_conflict_do_nothing().returning(teams.c.name)
        return self._database.write(lambda connection: connection.scalar(added) is not None)

    def update(self, name: str, **values: float) -> None:
        self.get(name)
        self._database.change(teams.update().where(teams.c.name == name).values(values))

    def get(self, name: str) -> Team:
        return self._database.read(lambda connection: read_team(connection, name))

    def names(self) -> list[str]:
        return self._database.read(lambda connection: sorted(connection.scalars(sql.select(teams.c.name))))

    def charge(self, name: str, *, worker_seconds: float, forward_tokens: int) -> None:
        self._database.change(
            teams.update()
            .where(teams.c.name == name)
            .values(
                worker_seconds=teams.c.worker_seconds + worker_seconds,
                forward_tokens=teams.c.forward_tokens + forward_tokens,
            )
        )

    def create_token(self, team: str, *, note: str = "") -> str:
        """Returns pa_ID_SECRET. Only its hash is kept; 256 random bits need no slow hash."""
        self.get(team)
        token_id = secrets.token_hex(4)
        token = f"pa_{token_id}_{secrets.token_hex(32)}"
        self._database.change(
            tokens.insert().values(id=token_id, team=team, hash=_hash(token), note=note, created=time.time())
        )
        return token

    def revoke_token(self, token_id: str) -> None:
        revoked = sql.func.coalesce(tokens.c.revoked, time.time())
        if not self._database.change(tokens.update().where(tokens.c.id == token_id).values(revoked=revoked)):
            raise NotFoundError("no token has that id. `probeaudit-server token list` shows the ids.")

    def tokens(self) -> list[TokenRecord]:
        query = sql.select(*tokens.c["id", "team", "note", "created", "revoked"]).order_by(tokens.c.created)
        return self._database.read(
            lambda connection: [TokenRecord(*row) for row in connection.execute(query)]
        )

    def authenticate(self, token: str) -> Caller:
        if not token:
            raise UnauthenticatedError("this server needs a team's token. Set PROBEAUDIT_TOKEN to yours.")
        query = (
            sql.select(teams.c.name, teams.c.weight)
            .join(tokens)
            .where(tokens.c.hash == _hash(token), tokens.c.revoked.is_(None))
        )
        if row := self._database.read(lambda connection: connection.execute(query).first()):
            return Caller(row.name, row.weight)
        raise UnauthenticatedError("the token is unknown or revoked. Ask the server's admin for a new one.")


def lock_team(connection: sql.Connection, name: str) -> None:
    """Makes a team's writes take turns, so that two cannot both pass one quota."""
    connection.execute(sql.select(teams.c.name).where(teams.c.name == name).with_for_update(key_share=True))


def read_team(connection: sql.Connection, name: str) -> Team:
    row = connection.execute(teams.select().where(teams.c.name == name)).first()
    if row is None:
        raise NotFoundError(f"there is no team {name!r}. `probeaudit-server team add` makes one.")
    stored = (
        connection.scalar(sql.select(sql.func.sum(table.c.stored_bytes)).where(table.c.team == name))
        for table in (datasets, operations)
    )
    is_open = sql.select(sql.func.count()).where(
        operations.c.team == name, operations.c.state.in_(OPEN_STATES)
    )
    return Team(
        **row._asdict(),
        open_studies=connection.scalar(is_open) or 0,
        stored_bytes=sum(int(n or 0) for n in stored),
    )


def check_storage(team: Team, more_bytes: int) -> None:
    if team.max_stored_bytes and team.stored_bytes + more_bytes > team.max_stored_bytes:
        raise LimitError(
            f"team {team.name} stores {team.stored_bytes:,} bytes, and this would pass its quota of "
            f"{team.max_stored_bytes:,}. Delete studies or datasets, then try again."
        )


def _hash(token: str) -> str:
    return hashlib.sha256(token.encode()).hexdigest()
