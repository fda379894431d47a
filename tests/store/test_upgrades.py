"""A migration cannot lose rows in silence, however it is written."""

import shutil

import pytest

from retrieval import Library, NearfoldError
from retrieval.store.schema import REVISION
from retrieval.store.sql import database
from tests import corpus

MIGRATION = """
import sqlalchemy as sa
from alembic import op

revision, down_revision = "9000", "{previous}"


def upgrade():
    {body}
"""
BATCH = (
    "with op.batch_alter_table('collections', recreate='always' if op.get_bind().dialect.name == 'sqlite' "
    "else 'auto') as table: table.add_column(sa.Column('note', sa.Text))"
)


@pytest.fixture
def upgraded(library, collection, tmp_path, monkeypatch):
    """Opens the library as a later version would, whose one new migration is given."""
    collection.add(corpus.documents(20))
    library.close()

    def opened(body):
        folder = shutil.copytree(database._migrations(), tmp_path / "migrations")
        (folder / "versions" / "9000_new.py").write_text(MIGRATION.format(previous=REVISION, body=body))
        monkeypatch.setattr(database, "_migrations", lambda: folder)
        monkeypatch.setattr(database, "REVISION", "9000")
        return Library(library.path, library.url)

    return opened


def test_altering_the_parent_table_keeps_every_row_and_the_cascade(upgraded):
    with upgraded(BATCH) as later:
        assert list(later.collection("notes").export()) == corpus.documents(20)
        later.collection("notes").drop()
        with later.database.reading() as connection:
            assert connection.exec_driver_sql("SELECT count(*) FROM texts").scalar() == 0


@pytest.mark.parametrize(
    "body",
    [
        "op.execute('DELETE FROM texts WHERE key = 3')",
        "op.drop_table('texts')",
        "op.execute('DELETE FROM collections')",
    ],
)
def test_a_migration_that_loses_rows_changes_nothing(upgraded, library, monkeypatch, body):
    with pytest.raises(NearfoldError, match=r"lost or orphaned rows of .*texts"):
        upgraded(body)
    monkeypatch.undo()
    with Library(library.path, library.url) as same:
        assert list(same.collection("notes").export()) == corpus.documents(20)


@pytest.mark.sqlite
def test_a_migration_that_orphans_rows_is_refused(upgraded):
    with pytest.raises(NearfoldError, match="documents"):
        upgraded("op.execute('UPDATE collections SET key = key + 1')")


def test_a_migration_may_say_that_it_empties_a_table(upgraded):
    body = "op.get_context().config.attributes['emptied'].add('texts'); op.execute('DELETE FROM texts')"
    with upgraded(body) as later:
        assert later.collections()[0]["documents"] == 20
