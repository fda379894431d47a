"""Earlier versions and the steps of imports, each file's own choices, dated links, and revoked keys."""

import hashlib
import time
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0009"
down_revision = "0008"

BIG, FLOAT, INT, JSON, TEXT = sa.BigInteger, sa.Float, sa.Integer, sa.JSON, sa.Text
_FILE_TEXTS = ("source", "file", "name", "path", "id", "stamp", "checksum", "options", "ocr")
_FILES = sa.table(
    "files",
    *map(sa.column, ("collection", "place", "sequence", "digest", *_FILE_TEXTS)),
    *(sa.column(name, JSON) for name in ("ids", "remarks", "choices")),
)
_COLLECTIONS = sa.table("collections", sa.column("key"), sa.column("read_options", JSON))


def _create(table: str, optional: dict[str, Any], **required: Any) -> None:
    required = {"collection": INT, "number": BIG, "import_number": INT} | required
    op.create_table(
        table,
        *(sa.Column(name, kind, nullable=False) for name, kind in required.items()),
        *(sa.Column(name, kind) for name, kind in optional.items()),
        sa.PrimaryKeyConstraint("collection", "number"),
        sa.ForeignKeyConstraint(["collection"], ["collections.key"], ondelete="CASCADE"),
    )
    op.create_index(f"{table}_by_import", table, ["collection", "import_number"])
    op.create_index(f"{table}_by_original", table, ["collection", "original"])


def upgrade() -> None:
    optional = {"title": TEXT, "text": TEXT, "original": TEXT, "after": BIG}
    _create("versions", optional, created_at=FLOAT, cause=TEXT, document=TEXT, state=JSON, last_event=BIG)
    op.create_index("versions_by_document", "versions", ["collection", "document"])
    _create("steps", {"original": TEXT, "place": BIG}, body=JSON)
    op.add_column("collections", sa.Column("erased_at", FLOAT, nullable=False, server_default="0"))
    op.add_column("imports", sa.Column("undo", TEXT))
    op.add_column("files", sa.Column("choices", JSON, nullable=False, server_default="{}"))
    op.add_column("files", sa.Column("dropped", JSON, nullable=False, server_default="[]"))
    op.create_index("files_by_checksum", "files", ["collection", "checksum"])
    # Old links sort last, and are dated when their thread is next written to.
    by_code_point = TEXT().with_variant(TEXT(collation="C"), "postgresql")
    op.add_column("links", sa.Column("is_loose", sa.Boolean, nullable=False, server_default=sa.true()))
    op.add_column("links", sa.Column("date", by_code_point, nullable=False, server_default="~~"))
    op.drop_index("links_by_token", "links")
    op.create_index("links_by_date", "links", ["collection", "token", "is_loose", "date"])
    revocations = op.create_table(
        "revocations",
        sa.Column("hash", TEXT, primary_key=True),
        sa.Column("revoked_at", FLOAT, nullable=False),
    )
    connection = op.get_bind()
    # This flag says that some key was revoked, and nothing says which. The star stands for all that are gone.
    if connection.scalar(sa.text("SELECT name FROM flags WHERE name = 'closed'")):
        connection.execute(revocations.insert(), {"hash": "*", "revoked_at": time.time()})
    for collection, options in connection.execute(sa.select(_COLLECTIONS)).all():
        _hand_down(connection, collection, options)


def _hand_down(connection: sa.Connection, collection: int, options: dict[str, Any]) -> None:
    """Give the collection's choices to each of its files, and to the row that stands for any other source."""
    chosen = {name: value for name, value in options.items() if name not in ("sheet", "ocr_language")}
    if not (chosen or options.get("sheet")):
        return
    choices = {"sheets": {str(options.get("sheet", "")): chosen}}
    connection.execute(_FILES.update().where(_FILES.c.collection == collection).values(choices=choices))
    place = int.from_bytes(hashlib.sha256(b"\0").digest()[:8], "big", signed=True)
    row: dict[str, Any] = dict.fromkeys(_FILE_TEXTS, "") | {"collection": collection, "place": place}
    connection.execute(
        _FILES.insert(), row | {"sequence": 0, "digest": 0, "ids": [], "remarks": [], "choices": choices}
    )
