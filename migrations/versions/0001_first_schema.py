"""The first schema."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

BIG, BLOB, BOOL, FLOAT = sa.BigInteger, sa.LargeBinary, sa.Boolean, sa.Float
INT, JSON, TEXT = sa.Integer, sa.JSON, sa.Text
NAME = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def _create(table: str, primary: str, *extra: Any, optional: str = "", **columns: Any) -> None:
    if columns.get("collection") is INT:
        extra = (*extra, sa.ForeignKeyConstraint(["collection"], ["collections.key"], ondelete="CASCADE"))
    op.create_table(
        table,
        *(sa.Column(name, kind, nullable=name in optional.split()) for name, kind in columns.items()),
        sa.PrimaryKeyConstraint(*primary.split()),
        *extra,
        sqlite_autoincrement=primary in ("key", "id"),
    )


def upgrade() -> None:
    _create(
        "collections", "key", sa.UniqueConstraint("name"), optional="model classifier",
        key=INT, name=NAME, epoch=TEXT, sequence=BIG, next_key=BIG, size=BIG,
        language=TEXT, analyzer_version=INT, language_settled=BOOL, model=INT, classifier=INT,
        suggesting=BOOL, read_options=JSON, created_at=FLOAT,
    )  # fmt: skip
    _create("texts", "collection key", collection=INT, key=BIG, title=TEXT, text=TEXT)
    _create(
        "documents", "collection key", optional="suggested",
        collection=INT, key=BIG, id=NAME, sequence=BIG, digest=BIG, labels=JSON, metadata=JSON, review=JSON,
        suggested=JSON, source=TEXT, file=TEXT, checksum=TEXT,
    )  # fmt: skip
    op.create_index("documents_by_id", "documents", ["collection", "id"], unique=True)
    op.create_index("documents_by_sequence", "documents", ["collection", "sequence"])
    op.create_index("documents_by_digest", "documents", ["collection", "digest"])
    _create("deletions", "collection sequence key", collection=INT, sequence=BIG, key=BIG)
    _create(
        "skips", "number", optional="line",
        number=INT, collection=INT, source=TEXT, file=TEXT, reason=TEXT, line=BIG,
    )  # fmt: skip
    _create(
        "labellings", "collection number",
        collection=INT, number=INT, created_at=FLOAT, undone=BOOL, summary=JSON, before=JSON,
    )  # fmt: skip
    _create(
        "models", "collection version",
        collection=INT, version=INT, created_at=FLOAT, info=JSON, next_key=BIG,
        seen=BLOB, held_out=BLOB, data=BLOB,
    )  # fmt: skip
    _create(
        "fits", "collection kind version", optional="model",
        collection=INT, kind=TEXT, version=INT, model=INT, created_at=FLOAT, info=JSON, data=BLOB,
    )  # fmt: skip
    _create(
        "tasks", "id", optional="lease leased_until finished_at progress result error",
        id=INT, collection=INT, kind=TEXT, status=TEXT, attempts=INT, created_at=FLOAT, lease=TEXT,
        leased_until=FLOAT, finished_at=FLOAT, progress=JSON, result=JSON, error=JSON, options=JSON,
    )  # fmt: skip
    op.create_index("tasks_by_status", "tasks", ["status"])
    _create("reports", "id", id=INT, collection=INT, created_at=FLOAT, kind=TEXT, verdict=TEXT, body=JSON)
    _create(
        "access_keys", "name", sa.UniqueConstraint("hash"), optional="collection",
        name=TEXT, hash=TEXT, role=TEXT, created_at=FLOAT, collection=TEXT,
    )  # fmt: skip
