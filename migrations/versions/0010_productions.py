"""Productions, where each document was produced, whether it was edited, and a collection's time zone."""

import hashlib
from typing import Any

import sqlalchemy as sa
from alembic import op

from retrieval.store.sql import json_text

revision = "0010"
down_revision = "0009"

_DOCUMENTS = sa.table(
    "documents",
    *map(sa.column, ("collection", "id", "sequence", "digest", "source", "file", "checksum", "edited")),
    *(sa.column(name, sa.JSON) for name in ("labels", "metadata", "review")),
)
_FILES = sa.table("files", *map(sa.column, ("collection", "sequence", "digest")), sa.column("ids", sa.JSON))


def _create(table: str, keys: tuple[str, ...], **columns: Any) -> None:
    columns = dict.fromkeys(("collection", *keys), sa.Integer) | columns
    op.create_table(
        table,
        *(sa.Column(name, kind, nullable=False) for name, kind in columns.items()),
        sa.PrimaryKeyConstraint("collection", *keys),
        sa.ForeignKeyConstraint(["collection"], ["collections.key"], ondelete="CASCADE"),
    )


def upgrade() -> None:
    _create("productions", ("number",), created_at=sa.Float, summary=sa.JSON)
    _create("production_items", ("production", "position"), document=sa.Text, body=sa.JSON)
    op.add_column("collections", sa.Column("time_zone", sa.Text, nullable=False, server_default="UTC"))
    op.add_column("documents", sa.Column("produced", sa.Text))
    op.add_column("documents", sa.Column("edited", sa.Boolean, nullable=False, server_default=sa.false()))
    connection = op.get_bind()
    for file in connection.execute(sa.select(_FILES)).all():
        own = _DOCUMENTS.c.collection == file.collection
        rows = [
            row
            for ids in _chunks(list(set(file.ids)))
            for row in connection.execute(sa.select(_DOCUMENTS).where(own, _DOCUMENTS.c.id.in_(ids)))
        ]
        for ids in _chunks(_suspects(file, rows)):
            connection.execute(_DOCUMENTS.update().where(own, _DOCUMENTS.c.id.in_(ids)).values(edited=True))


def _chunks(ids: list[str]) -> list[list[str]]:
    return [ids[start : start + 500] for start in range(0, len(ids), 500)]


def _suspects(file: Any, rows: list[Any]) -> list[str]:
    """Edits were not recorded. But a file's record tells whether its documents are still as it gave them."""
    deleted = set(file.ids) - {row.id for row in rows}
    written = [row.id for row in rows if row.sequence > file.sequence]
    if not deleted and (not written or sum(map(_fingerprint, rows)) % 2**63 == file.digest):
        return []
    holders = {id[:at] for id in deleted for at, letter in enumerate(id) if letter == "/"}
    return written + [row.id for row in rows if row.id in holders or (deleted and not row.checksum)]


def _fingerprint(row: Any) -> int:
    labels = [label for label in row.labels if label not in row.review]
    written = json_text.dumps([row.id, row.digest, labels, row.metadata, row.source, row.file])
    return int.from_bytes(hashlib.blake2b(written.encode(), digest_size=8).digest())
