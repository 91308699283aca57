"""Each team's datasets, by the hash of their content."""

import hashlib
import json
import time
import uuid
import zlib
from collections.abc import Mapping
from typing import Any

import sqlalchemy as sql
from google.protobuf.message import Message

from probeaudit.errors import NotFoundError, NotReadyError
from probeaudit.studies import is_uploaded
from probeaudit.v1.dataset_pb2 import Dataset
from probeaudit.v1.orchestrator_pb2 import UploadDatasetRequest
from probeaudit_services.blobs import Blobs
from probeaudit_services.ledger.database import Database
from probeaudit_services.ledger.tables import datasets, operation_datasets, operations
from probeaudit_services.ledger.teams import OPEN_STATES, check_storage, lock_team, read_team


class Datasets:
    """A dataset's blob is one UploadDatasetRequest with all its rows, compressed by zlib."""

    def __init__(self, database: Database, blobs: Blobs) -> None:
        self._database, self._blobs = database, blobs

    def add(self, team: str, rows: UploadDatasetRequest) -> Dataset:
        content = hashlib.sha256()
        for row in (every := [*rows.probe_rows, *rows.patch_rows]):
            content.update(_canonical(row))
        data = zlib.compress(rows.SerializeToString(), 1)
        dataset = Dataset(hash=f"sha256:{content.hexdigest()}", rows=len(every), stored_bytes=len(data))
        # A name of its own, so that deleting the dataset cannot take the blob of a later upload.
        blob = f"datasets/{team}/{uuid.uuid4().hex}"

        def stored(connection: sql.Connection) -> str | None:
            query: sql.Select[str] = sql.select(datasets.c.blob).where(_is(team, dataset.hash))
            return connection.scalar(query)

        def record(connection: sql.Connection) -> str:
            lock_team(connection, team)
            if earlier := stored(connection):
                return earlier
            check_storage(read_team(connection, team), len(data))
            values = {
                "hash": dataset.hash,
                "rows": dataset.rows,
                "stored_bytes": len(data),
                "created": time.time(),
            }
            connection.execute(datasets.insert().values(team=team, blob=blob, **values))
            return blob

        if earlier := self._database.read(stored):
            if not self._blobs.has(earlier):
                self._blobs.put(earlier, data)
            return dataset
        with self._blobs.offered({blob: data}) as keep:
            keep(self._database.write(record) == blob)
        return dataset

    def rows(self, team: str, content_hash: str) -> UploadDatasetRequest:
        blob = self._database.read(lambda connection: find_blob(connection, team, content_hash))
        return UploadDatasetRequest.FromString(zlib.decompress(self._blobs.get(blob)))

    def of(self, team: str) -> list[Dataset]:
        query = sql.select(*datasets.c["hash", "rows", "stored_bytes"]).where(datasets.c.team == team)
        newest = query.order_by(datasets.c.created.desc())
        return self._database.read(
            lambda connection: [Dataset(**row._asdict()) for row in connection.execute(newest)]
        )

    def delete(self, team: str, content_hash: str) -> None:
        def forget(connection: sql.Connection) -> str:
            lock_team(connection, team)
            blob = find_blob(connection, team, content_hash)
            user = connection.scalar(
                sql.select(operations.c.id)
                .join(operation_datasets)
                .where(operations.c.team == team, operation_datasets.c.hash == content_hash)
                .where(operations.c.state.in_(OPEN_STATES))
            )
            if user:
                raise NotReadyError(f"study {user} still needs this dataset. Wait for it, or cancel it.")
            connection.execute(datasets.delete().where(_is(team, content_hash)))
            return blob

        self._blobs.delete([self._database.write(forget)])


def find_blob(connection: sql.Connection, team: str, content_hash: str) -> str:
    if not is_uploaded(content_hash):
        raise NotFoundError(
            "a request names its data by the hash that UploadDataset returned, never by a path"
        )
    if blob := connection.scalar(sql.select(datasets.c.blob).where(_is(team, content_hash))):
        return str(blob)
    raise NotFoundError(f"there is no dataset {content_hash}. Upload it first.")


def _is(team: str, content_hash: str) -> sql.ColumnElement[bool]:
    return (datasets.c.team == team) & (datasets.c.hash == content_hash)


def _canonical(row: Message) -> bytes:
    """The fields that are set, as JSON. Protobuf's own bytes may change from one release to the next."""

    def plain(value: Any) -> object:
        if isinstance(value, Message):
            return {field.name: inner for field, inner in value.ListFields()}
        return dict(value) if isinstance(value, Mapping) else list(value)

    return json.dumps(row, sort_keys=True, separators=(",", ":"), default=plain).encode() + b"\n"
