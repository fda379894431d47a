"""A key's filter and its expiry."""

import sqlalchemy as sa
from alembic import op

revision = "0012"
down_revision = "0011"


def upgrade() -> None:
    op.add_column("access_keys", sa.Column("filter", sa.Text))
    op.add_column("access_keys", sa.Column("expires_at", sa.Float))
