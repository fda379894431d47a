"""Each note is stored once, however many events carry it."""

import hashlib

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"

_EVENTS = sa.table("events", *map(sa.column, ("collection", "number", "note", "note_digest")))


def upgrade() -> None:
    notes = op.create_table(
        "notes",
        sa.Column("collection", sa.Integer, nullable=False),
        sa.Column("digest", sa.BigInteger, nullable=False),
        sa.Column("text", sa.Text, nullable=False),
        sa.PrimaryKeyConstraint("collection", "digest"),
        sa.ForeignKeyConstraint(["collection"], ["collections.key"], ondelete="CASCADE"),
    )
    op.add_column("events", sa.Column("note_digest", sa.BigInteger))
    connection, stored = op.get_bind(), set()
    place = sa.tuple_(_EVENTS.c.collection, _EVENTS.c.number)
    page = sa.select(*_EVENTS.c["collection", "number", "note"]).where(_EVENTS.c.note.is_not(None))
    page = page.order_by(_EVENTS.c.collection, _EVENTS.c.number).limit(1000)
    own = (_EVENTS.c.collection == sa.bindparam("owner")) & (_EVENTS.c.number == sa.bindparam("own"))
    last = (0, 0)
    while rows := connection.execute(page.where(place > sa.tuple_(*map(sa.literal, last)))).all():
        updates = []
        for collection, number, note in rows:
            digest = int.from_bytes(hashlib.sha256(f"\0{note}".encode()).digest()[:8], "big", signed=True)
            if (collection, digest) not in stored:
                stored.add((collection, digest))
                connection.execute(notes.insert(), {"collection": collection, "digest": digest, "text": note})
            updates.append({"owner": collection, "own": number, "digest": digest})
            last = collection, number
        connection.execute(_EVENTS.update().where(own).values(note_digest=sa.bindparam("digest")), updates)
    op.drop_column("events", "note")
