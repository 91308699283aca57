"""The first tables."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "chunks",
        sa.Column("id", sa.String(), nullable=False),
        sa.Column("layers", sa.JSON(), nullable=False),
        sa.Column("checksums", sa.JSON(), nullable=False),
        sa.Column("stored_bytes", sa.BigInteger(), nullable=False),
        sa.Column("used", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_chunks")),
    )
    op.create_index(op.f("ix_chunks_used"), "chunks", ["used"], unique=False)
    op.create_table(
        "leases",
        sa.Column("owner", sa.String(), nullable=False),
        sa.Column("until", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("owner", name=op.f("pk_leases")),
    )
    op.create_table(
        "pins",
        sa.Column("job", sa.String(), nullable=False),
        sa.Column("chunk", sa.String(), nullable=False),
        sa.Column("owner", sa.String(), nullable=False),
        sa.PrimaryKeyConstraint("job", "chunk", name=op.f("pk_pins")),
    )
    op.create_index(op.f("ix_pins_chunk"), "pins", ["chunk"], unique=False)
    op.create_table(
        "reservations",
        sa.Column("key", sa.LargeBinary(), nullable=False),
        sa.Column("job", sa.String(), nullable=False),
        sa.Column("owner", sa.String(), nullable=False),
        sa.PrimaryKeyConstraint("key", name=op.f("pk_reservations")),
    )
    op.create_index(op.f("ix_reservations_job"), "reservations", ["job"], unique=False)
    op.create_table(
        "teams",
        sa.Column("name", sa.String(), nullable=False),
        sa.Column("weight", sa.Double(), nullable=False),
        sa.Column("max_open_studies", sa.Integer(), nullable=False),
        sa.Column("max_stored_bytes", sa.BigInteger(), nullable=False),
        sa.Column("worker_seconds", sa.Double(), nullable=False),
        sa.Column("forward_tokens", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("name", name=op.f("pk_teams")),
    )
    op.create_table(
        "chunk_sites",
        sa.Column("key", sa.LargeBinary(), nullable=False),
        sa.Column("chunk", sa.String(), nullable=False),
        sa.Column("position", sa.Integer(), nullable=False),
        sa.ForeignKeyConstraint(
            ["chunk"], ["chunks.id"], name=op.f("fk_chunk_sites_chunk"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("key", "chunk", name=op.f("pk_chunk_sites")),
    )
    op.create_index(op.f("ix_chunk_sites_chunk"), "chunk_sites", ["chunk"], unique=False)
    op.create_table(
        "datasets",
        sa.Column("team", sa.String(), nullable=False),
        sa.Column("hash", sa.String(), nullable=False),
        sa.Column("blob", sa.String(), nullable=False),
        sa.Column("rows", sa.Integer(), nullable=False),
        sa.Column("stored_bytes", sa.BigInteger(), nullable=False),
        sa.Column("created", sa.Double(), nullable=False),
        sa.ForeignKeyConstraint(["team"], ["teams.name"], name=op.f("fk_datasets_team")),
        sa.PrimaryKeyConstraint("team", "hash", name=op.f("pk_datasets")),
    )
    op.create_table(
        "operations",
        sa.Column("id", sa.String(), nullable=False),
        sa.Column("team", sa.String(), nullable=False),
        sa.Column("request_id", sa.String(), nullable=False),
        sa.Column("study", sa.LargeBinary(), nullable=False),
        sa.Column("spec_hash", sa.String(), nullable=False),
        sa.Column("state", sa.Integer(), nullable=False),
        sa.Column("queue", sa.String(), nullable=False),
        sa.Column("owner", sa.String(), nullable=True),
        sa.Column("attempt", sa.Integer(), nullable=False),
        sa.Column("takeovers", sa.Integer(), nullable=False),
        sa.Column("progress", sa.LargeBinary(), nullable=False),
        sa.Column("findings", sa.LargeBinary(), nullable=True),
        sa.Column("evidence", sa.JSON(), nullable=True),
        sa.Column("stored_bytes", sa.BigInteger(), nullable=False),
        sa.Column("created", sa.Double(), nullable=False),
        sa.Column("ended", sa.Double(), nullable=True),
        sa.ForeignKeyConstraint(["team"], ["teams.name"], name=op.f("fk_operations_team")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_operations")),
        sa.UniqueConstraint("team", "request_id", name=op.f("uq_operations_team_request_id")),
    )
    op.create_index(op.f("ix_operations_state_queue"), "operations", ["state", "queue"], unique=False)
    op.create_index(op.f("ix_operations_team_created"), "operations", ["team", "created"], unique=False)
    op.create_table(
        "tokens",
        sa.Column("id", sa.String(), nullable=False),
        sa.Column("team", sa.String(), nullable=False),
        sa.Column("hash", sa.String(), nullable=False),
        sa.Column("note", sa.String(), nullable=False),
        sa.Column("created", sa.Double(), nullable=False),
        sa.Column("revoked", sa.Double(), nullable=True),
        sa.ForeignKeyConstraint(["team"], ["teams.name"], name=op.f("fk_tokens_team")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_tokens")),
        sa.UniqueConstraint("hash", name=op.f("uq_tokens_hash")),
    )
    op.create_table(
        "operation_datasets",
        sa.Column("operation", sa.String(), nullable=False),
        sa.Column("hash", sa.String(), nullable=False),
        sa.ForeignKeyConstraint(
            ["operation"], ["operations.id"], name=op.f("fk_operation_datasets_operation"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("operation", "hash", name=op.f("pk_operation_datasets")),
    )
    op.create_index(op.f("ix_operation_datasets_hash"), "operation_datasets", ["hash"], unique=False)
    _by_dataset("known_texts", {"digest": sa.BigInteger()}, {})
    op.create_index(op.f("ix_known_texts_team_digest"), "known_texts", ["team", "digest"], unique=False)
    _by_dataset(
        "registrations",
        {"spec_hash": sa.String(), "weights": sa.String()},
        {"study": sa.LargeBinary(), "created": sa.Double()},
    )
    _by_dataset("data_runs", {"operation": sa.String()}, {"began": sa.Double()})


def _by_dataset(name: str, keys: dict[str, Any], others: dict[str, Any]) -> None:
    keys = {"team": sa.String(), "data": sa.String(), **keys}
    op.create_table(
        name,
        *(sa.Column(column, kind, nullable=False) for column, kind in (keys | others).items()),
        sa.ForeignKeyConstraint(["team"], ["teams.name"], name=op.f(f"fk_{name}_team")),
        sa.PrimaryKeyConstraint(*keys, name=op.f(f"pk_{name}")),
    )
