"""A backup is one SQLite file with the library's schema, whichever database it came from."""

import os
import sqlite3
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

import sqlalchemy as sa

from retrieval.base.drafts import draft_of
from retrieval.base.progress import Progress
from retrieval.documents import Json
from retrieval.errors import Conflict, InvalidInput, Unavailable
from retrieval.store import access_keys, collections, integrity, tasks, transfer
from retrieval.store.sql.database import Database, is_current, upgrade
from retrieval.store.sql.sqlite import damaged

_SQLITE_HEADER = b"SQLite format 3\0"
_COMPANIONS = ("-wal", "-shm")


def write(database: Database, file: Path, progress: Progress) -> Json:
    """The library at one moment. Writers carry on meanwhile, and `file` is replaced only by a whole backup."""
    _check_apart(database, file)
    with database.snapshot() as source:
        _check_target(source, file)
        with _draft(file) as draft:
            with _opened(draft, "rw") as target:
                upgrade(target)
                transfer.replace_all(source, target, progress)
                summary = _contents(target)
                target.commit()
                # Better to fail now, while older backups are still kept, than at a restore.
                if fault := next(_faults(target), None):
                    raise damaged(f"{fault}; no backup was written, and `nearfold verify` says more")
            draft.replace(file)
    _sync_folder(file.parent)
    return {"file": str(file), "bytes": file.stat().st_size, **summary}


def _check_apart(database: Database, file: Path) -> None:
    """Before any reading: closing one of its files would drop the locks that SQLite holds on it."""
    own = [Path(f"{database.file}{end}") for end in ("", *_COMPANIONS)] if database.file else []
    if file.exists() and any(path.exists() and file.samefile(path) for path in own):
        raise InvalidInput(f"{file} is this library's own database. Name another file.")


def _check_target(source: sa.Connection, file: Path) -> None:
    if file.is_dir() or not file.parent.is_dir():
        raise InvalidInput(f"{file} cannot be written. Name a file in a folder that exists.")
    if not file.exists():
        return
    if not file.is_file() or (file.stat().st_size and (_keeps_a_log(file) or not _is_backup(file))):
        raise InvalidInput(f"{file} exists and is not a backup, so it is left alone. Choose another name.")
    if file.stat().st_size and transfer.is_empty(source):
        raise Conflict(
            f"This library is empty, and {file} is an earlier backup. Check --data, or remove that file first.",
            "library_empty",
        )


def restore(database: Database, file: Path, scratch: Path, force: bool, progress: Progress) -> Json:
    """One transaction: until it ends readers see the old library, and a failure leaves that as it was."""
    _check_apart(database, file)
    with checked(file, scratch) as source, database.writing() as target:
        transfer.shut_out_writers(target)
        if not force and not transfer.is_empty(target):
            raise Conflict(
                "This library is not empty. Add --force to replace all its collections and keys with the "
                "backup's, or restore into another folder with --data.",
                "library_not_empty",
            )
        if faults := integrity.damage(target):
            raise damaged(faults[0])
        was_guarded = access_keys.guard(target).needs_key
        revoked = access_keys.revoked(target, source)
        transfer.replace_all(source, target, progress)
        access_keys.revoke_again(target, revoked)
        if was_guarded or revoked:
            access_keys.close(target)
        tasks.fail_unfinished(target)
        summary = _contents(target)
    database.forget_deleted()
    database.note_growth(0, sum(found["documents"] for found in summary["collections"]))
    return {"file": str(file), **summary}


@contextmanager
def checked(file: Path, scratch: Path) -> Iterator[sa.Connection]:
    """A sound backup, to read. An older one is upgraded as a copy in `scratch`."""
    if not file.is_file():
        raise InvalidInput(f"There is no file {file}. Name one that `nearfold backup` wrote.", "bad_backup")
    if not _is_backup(file):
        raise _bad(file, "is not a nearfold backup")
    with ExitStack() as stack:
        source = stack.enter_context(_opened(file, "ro"))
        try:
            if not is_current(source):
                source = stack.enter_context(_upgraded(file, scratch))
            fault = next(_faults(source), None)
        except sa.exc.DBAPIError as error:
            # SQLite's next words can quote a document.
            fault = str(error.orig).partition(" with text")[0]
        except ValueError:
            fault = "some of its JSON cannot be read"
        if fault:
            raise _bad(file, f"is damaged ({fault})")
        yield source


def _faults(source: sa.Connection) -> Iterator[str]:
    yield from integrity.damage(source)
    for state in collections.every(source):
        for id in integrity.garbled(source, state.key):
            yield f"the text of {id!r} in {state.name} has changed"
        for name in integrity.garbled_originals(source, state.key):
            yield f"the original {name!r} in {state.name} has changed"
    transfer.read_all(source)


def _bad(file: Path, fault: str) -> InvalidInput:
    return InvalidInput(f"{file} {fault}. Nothing was changed. Try another backup.", "bad_backup")


def _keeps_a_log(file: Path) -> bool:
    """A library's own database does, and a backup does not."""
    return _header(file)[18:19] == b"\2"


def _header(file: Path) -> bytes:
    with file.open("rb") as stream:
        return stream.read(100)


def _is_backup(file: Path) -> bool:
    """One that is too damaged to tell counts as one."""
    if not _header(file).startswith(_SQLITE_HEADER):
        return False
    try:
        with _opened(file, "ro") as connection:
            return {"alembic_version", "collections", "texts"} <= set(
                sa.inspect(connection).get_table_names()
            )
    except sa.exc.DBAPIError:
        return True


@contextmanager
def _upgraded(file: Path, scratch: Path) -> Iterator[sa.Connection]:
    with _draft(scratch / file.name) as copy:
        with closing(_connect(file, "ro")) as original, closing(_connect(copy, "rw")) as duplicate:
            original.backup(duplicate)
        with _opened(copy, "rw") as connection:
            upgrade(connection)
            connection.commit()
            yield connection


@contextmanager
def _draft(file: Path) -> Iterator[Path]:
    """Beside `file`, and readable by its owner alone, since it holds every document."""
    draft = draft_of(file)
    try:
        draft.touch(0o600, exist_ok=False)
        yield draft
    except (sa.exc.OperationalError, sqlite3.OperationalError) as error:
        cause = str(getattr(error, "orig", error))
        if "disk" not in cause:
            raise
        message = f"{file} could not be written ({cause}). Its disk is probably full. Nothing was changed."
        raise Unavailable(message, "disk_full") from error
    finally:
        for end in ("", "-journal", *_COMPANIONS):
            Path(f"{draft}{end}").unlink(missing_ok=True)


def _connect(file: Path, mode: str) -> sqlite3.Connection:
    return sqlite3.connect(f"{file.as_uri()}?mode={mode}", uri=True)


def _opened(file: Path, mode: str) -> sa.Connection:
    """Without the library's write-ahead log, which would make it three files."""
    engine = sa.create_engine(
        "sqlite://", creator=lambda: _connect(file, mode), poolclass=sa.NullPool, hide_parameters=True
    )
    return engine.connect()


def _sync_folder(folder: Path) -> None:
    """Or a power cut could undo the rename. Windows cannot open a folder, and NTFS logs renames itself."""
    if sys.platform != "win32":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def _contents(connection: sa.Connection) -> Json:
    return {
        "collections": [state.to_json() for state in collections.every(connection)],
        "keys": [key["name"] for key in access_keys.described(connection)],
        "closed": access_keys.guard(connection).is_closed,
    }


def set_aside(file: Path) -> Path:
    """Renames a damaged database and its log, to make way for a restore."""
    aside = file.with_name(f"{file.name}.damaged-{time.strftime('%Y%m%d-%H%M%S')}")
    for end in (*_COMPANIONS, ""):
        if Path(f"{file}{end}").exists():
            Path(f"{file}{end}").rename(f"{aside}{end}")
    return aside
