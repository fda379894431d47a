"""The schema as it stands. Changing it takes a new file in `migrations/versions`."""

import sqlalchemy as sa

REVISION = "0013"

metadata = sa.MetaData()
# Ordered by code point, as on SQLite. An index in a locale's order is slower, and breaks when the locale changes.
_NAME = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def _owner(primary_key: bool = True) -> sa.Column[int]:
    owner = sa.ForeignKey("collections.key", ondelete="CASCADE")
    return sa.Column("collection", sa.Integer, owner, primary_key=primary_key, nullable=False)


def _required(**types: type[sa.types.TypeEngine]) -> list[sa.Column[object]]:  # type: ignore[type-arg]
    return [sa.Column(name, kind, nullable=False) for name, kind in types.items()]


def _sparse_index(name: str) -> sa.Index:
    """It is partial on PostgreSQL too, but saying so here would make every command import that dialect."""
    filled = sa.text(f"{name} IS NOT NULL")
    return sa.Index(f"documents_by_{name}", "collection", name, sqlite_where=filled)


collections = sa.Table(
    "collections",
    metadata,
    sa.Column("key", sa.Integer, primary_key=True),
    sa.Column("name", _NAME, nullable=False, unique=True),
    *_required(epoch=sa.Text, sequence=sa.BigInteger, next_key=sa.BigInteger, size=sa.BigInteger),
    *_required(language=sa.Text, analyzer_version=sa.Integer, language_settled=sa.Boolean),
    sa.Column("model", sa.Integer),
    sa.Column("classifier", sa.Integer),
    *_required(suggesting=sa.Boolean, read_options=sa.JSON, created_at=sa.Float),
    sa.Column("languages", sa.Text),
    sa.Column("synonyms", sa.Text, nullable=False, server_default="[]"),
    sa.Column("spaces", sa.Text, nullable=False, server_default="{}"),
    sa.Column("erased_at", sa.Float, nullable=False, server_default="0"),
    sa.Column("time_zone", sa.Text, nullable=False, server_default="UTC"),
    sqlite_autoincrement=True,
)

# A key stands for one text for ever: new text takes a new key, so indexes only append and mask.
# Texts have their own table so that labelling and filtering never read or rewrite them.
texts = sa.Table(
    "texts",
    metadata,
    _owner(),
    sa.Column("key", sa.BigInteger, primary_key=True),
    *_required(title=sa.Text, text=sa.Text),
)

documents = sa.Table(
    "documents",
    metadata,
    _owner(),
    sa.Column("key", sa.BigInteger, primary_key=True),
    sa.Column("id", _NAME, nullable=False),
    *_required(sequence=sa.BigInteger, digest=sa.BigInteger),
    *_required(labels=sa.JSON, metadata=sa.JSON, review=sa.JSON),
    sa.Column("suggested", sa.JSON(none_as_null=True)),
    *_required(source=sa.Text, file=sa.Text, checksum=sa.Text),
    *(sa.Column(name, sa.Text) for name in ("language", "thread", "family", "original", "text_column")),
    sa.Column("row_digest", sa.BigInteger),
    sa.Column("produced", sa.Text),
    sa.Column("edited", sa.Boolean, nullable=False, server_default=sa.false()),
    sa.Column("overrides", sa.Text),
    *map(_sparse_index, ("family", "original", "row_digest")),
    sa.Index("documents_by_id", "collection", "id", unique=True),
    sa.Index("documents_by_sequence", "collection", "sequence"),
    sa.Index("documents_by_digest", "collection", "digest"),
)

deletions = sa.Table(
    "deletions",
    metadata,
    _owner(),
    sa.Column("sequence", sa.BigInteger, primary_key=True),
    sa.Column("key", sa.BigInteger, primary_key=True),
)

vectors = sa.Table(
    "vectors",
    metadata,
    _owner(),
    sa.Column("key", sa.BigInteger, primary_key=True),
    sa.Column("space", sa.Text, primary_key=True),
    *_required(sequence=sa.BigInteger, data=sa.LargeBinary),
    sa.Index("vectors_by_sequence", "collection", "space", "sequence"),
)

skips = sa.Table(
    "skips",
    metadata,
    sa.Column("number", sa.Integer, primary_key=True),
    _owner(primary_key=False),
    *_required(source=sa.Text, file=sa.Text, reason=sa.Text),
    sa.Column("line", sa.BigInteger),
)

originals = sa.Table(
    "originals",
    metadata,
    _owner(),
    sa.Column("checksum", sa.Text, primary_key=True),
    sa.Column("part", sa.Integer, primary_key=True),
    *_required(name=sa.Text, size=sa.BigInteger, data=sa.LargeBinary),
    sa.Column("is_packed", sa.Boolean, nullable=False, server_default=sa.false()),
)

links = sa.Table(
    "links",
    metadata,
    _owner(),
    sa.Column("key", sa.BigInteger, primary_key=True),
    sa.Column("token", sa.BigInteger, primary_key=True),
    # These two find a new message's neighbours, without reading its whole thread.
    sa.Column("is_loose", sa.Boolean, nullable=False, server_default=sa.true()),
    sa.Column("date", _NAME, nullable=False, server_default="~~"),
    sa.Index("links_by_date", "collection", "token", "is_loose", "date"),
)

# `place` is a hash of the source and the file, which together can be too long for PostgreSQL to index.
files = sa.Table(
    "files",
    metadata,
    _owner(),
    sa.Column("place", sa.BigInteger, primary_key=True),
    *_required(source=sa.Text, file=sa.Text, name=sa.Text, path=sa.Text, id=sa.Text),
    *_required(stamp=sa.Text, checksum=sa.Text, options=sa.Text, ocr=sa.Text),
    *_required(sequence=sa.BigInteger, digest=sa.BigInteger, ids=sa.JSON, remarks=sa.JSON),
    sa.Column("choices", sa.JSON, nullable=False, server_default="{}"),
    sa.Column("dropped", sa.JSON, nullable=False, server_default="[]"),
    sa.Index("files_by_name", "collection", "name"),
    sa.Index("files_by_checksum", "collection", "checksum"),
)

# A document as it was before an import changed or pruned it. It has no `text` if the import left that alone.
versions = sa.Table(
    "versions",
    metadata,
    _owner(),
    sa.Column("number", sa.BigInteger, primary_key=True),
    *_required(import_number=sa.Integer, created_at=sa.Float, cause=sa.Text, document=sa.Text, state=sa.JSON),
    *(sa.Column(name, sa.Text) for name in ("title", "text", "original")),
    sa.Column("after", sa.BigInteger),
    *_required(last_event=sa.BigInteger),
    sa.Index("versions_by_document", "collection", "document"),
    sa.Index("versions_by_import", "collection", "import_number"),
    sa.Index("versions_by_original", "collection", "original"),
)

# What else an undo needs, in one row for a whole batch, so that a first import stays quick.
steps = sa.Table(
    "steps",
    metadata,
    _owner(),
    sa.Column("number", sa.BigInteger, primary_key=True),
    *_required(import_number=sa.Integer, body=sa.JSON),
    sa.Column("original", sa.Text),
    sa.Column("place", sa.BigInteger),
    sa.Index("steps_by_import", "collection", "import_number"),
    sa.Index("steps_by_original", "collection", "original"),
)

labellings = sa.Table(
    "labellings",
    metadata,
    _owner(),
    sa.Column("number", sa.Integer, primary_key=True),
    *_required(created_at=sa.Float, undone=sa.Boolean, summary=sa.JSON),
    *(sa.Column(name, sa.Text) for name in ("reviewer", "key_name", "token")),
    sa.Index("labellings_by_token", "collection", "token"),
)

# A document is named by its id, which outlasts its text. No label is indexed, since it can be too long for that.
events = sa.Table(
    "events",
    metadata,
    _owner(),
    sa.Column("number", sa.BigInteger, primary_key=True),
    *_required(labelling=sa.Integer, kind=sa.Text, document=sa.Text, label=sa.Text),
    sa.Column("created_at", sa.Float),
    *(sa.Column(name, sa.Text) for name in ("decision", "reviewer", "key_name", "reason", "how")),
    sa.Column("before", sa.JSON(none_as_null=True)),
    sa.Column("note_digest", sa.BigInteger),
    sa.Index("events_by_document", "collection", "document"),
    sa.Index("events_by_labelling", "collection", "labelling"),
)

# One call can give the same note to a million events.
notes = sa.Table(
    "notes",
    metadata,
    _owner(),
    sa.Column("digest", sa.BigInteger, primary_key=True),
    *_required(text=sa.Text),
)

reviews = sa.Table(
    "reviews",
    metadata,
    _owner(),
    sa.Column("number", sa.Integer, primary_key=True),
    *_required(created_at=sa.Float, label=sa.Text, settings=sa.JSON),
    sa.Column("key_name", sa.Text),
)

renames = sa.Table(
    "renames",
    metadata,
    _owner(),
    sa.Column("number", sa.Integer, primary_key=True),
    *_required(old=sa.Text, new=sa.Text),
)

leases = sa.Table(
    "leases",
    metadata,
    _owner(),
    sa.Column("slot", sa.BigInteger, primary_key=True),
    *_required(label=sa.Text, document=sa.Text, reviewer=sa.Text, queue=sa.Text, until=sa.Float),
)

splits = sa.Table(
    "splits",
    metadata,
    _owner(),
    sa.Column("document", sa.Text, primary_key=True),
    *_required(part=sa.Integer),
)

models = sa.Table(
    "models",
    metadata,
    _owner(),
    sa.Column("version", sa.Integer, primary_key=True),
    *_required(created_at=sa.Float, info=sa.JSON, next_key=sa.BigInteger),
    *_required(seen=sa.LargeBinary, held_out=sa.LargeBinary, data=sa.LargeBinary),
)

# Classifiers and tangents are both learned on top of one model, and numbered within their kind.
fits = sa.Table(
    "fits",
    metadata,
    _owner(),
    sa.Column("kind", sa.Text, primary_key=True),
    sa.Column("version", sa.Integer, primary_key=True),
    sa.Column("model", sa.Integer),
    *_required(created_at=sa.Float, info=sa.JSON, data=sa.LargeBinary),
)

tasks = sa.Table(
    "tasks",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True),
    _owner(primary_key=False),
    *_required(kind=sa.Text, status=sa.Text, attempts=sa.Integer, created_at=sa.Float),
    sa.Column("lease", sa.Text),
    sa.Column("leased_until", sa.Float),
    sa.Column("finished_at", sa.Float),
    *(sa.Column(name, sa.JSON(none_as_null=True)) for name in ("progress", "result", "error")),
    *_required(options=sa.JSON),
    sa.Index("tasks_by_status", "status"),
    sqlite_autoincrement=True,
)

reports = sa.Table(
    "reports",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True),
    _owner(primary_key=False),
    *_required(created_at=sa.Float, kind=sa.Text, verdict=sa.Text, body=sa.JSON),
    sqlite_autoincrement=True,
)

searches = sa.Table(
    "searches",
    metadata,
    _owner(),
    sa.Column("name", _NAME, primary_key=True),
    *_required(saved_at=sa.Float, parameters=sa.JSON),
)

imports = sa.Table(
    "imports",
    metadata,
    _owner(),
    sa.Column("number", sa.Integer, primary_key=True),
    *_required(created_at=sa.Float, finished=sa.Boolean, summary=sa.JSON, lists=sa.JSON),
    sa.Column("undo", sa.Text),
)

productions = sa.Table(
    "productions",
    metadata,
    _owner(),
    sa.Column("number", sa.Integer, primary_key=True),
    *_required(created_at=sa.Float, summary=sa.JSON),
)

production_items = sa.Table(
    "production_items",
    metadata,
    _owner(),
    sa.Column("production", sa.Integer, primary_key=True),
    sa.Column("position", sa.Integer, primary_key=True),
    *_required(document=sa.Text, body=sa.JSON),
)

access_keys = sa.Table(
    "access_keys",
    metadata,
    sa.Column("name", sa.Text, primary_key=True),
    sa.Column("hash", sa.Text, nullable=False, unique=True),
    *_required(role=sa.Text, created_at=sa.Float),
    # By name, so that a key can be made before its collection and outlives a drop.
    sa.Column("collection", sa.Text),
    sa.Column("filter", sa.Text),
    sa.Column("expires_at", sa.Float),
)

# A restore must not bring these keys back.
revocations = sa.Table(
    "revocations", metadata, sa.Column("hash", sa.Text, primary_key=True), *_required(revoked_at=sa.Float)
)

flags = sa.Table("flags", metadata, sa.Column("name", sa.Text, primary_key=True))

# A task's own row goes with its collection, so whoever waits for it is told from here.
dropped_tasks = sa.Table(
    "dropped_tasks",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True, autoincrement=False),
    *_required(shown=sa.JSON),
)
