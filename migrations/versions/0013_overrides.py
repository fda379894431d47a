"""Which fields of a document were edited, and originals that are stored compressed."""

import sqlalchemy as sa
from alembic import op

revision = "0013"
down_revision = "0012"

_DOCUMENTS = sa.table(
    "documents",
    *map(sa.column, ("collection", "id", "sequence", "overrides")),
    sa.column("edited", sa.Boolean),
)
_FILES = sa.table("files", *map(sa.column, ("collection", "sequence")), sa.column("ids", sa.JSON))


def upgrade() -> None:
    op.add_column("documents", sa.Column("overrides", sa.Text))
    op.add_column("originals", sa.Column("is_packed", sa.Boolean, nullable=False, server_default=sa.false()))
    connection = op.get_bind()
    # Nothing tells which fields were edited, so the star stands for all of them.
    marking = _DOCUMENTS.update().where(_DOCUMENTS.c.edited).values(overrides='{"*": 0}')
    for collection, sequence, ids in connection.execute(sa.select(_FILES)).all():
        since = marking.where(_DOCUMENTS.c.collection == collection, _DOCUMENTS.c.sequence > sequence)
        for start in range(0, len(ids), 500):
            connection.execute(since.where(_DOCUMENTS.c.id.in_(ids[start : start + 500])))
