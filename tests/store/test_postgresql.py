"""What differs on PostgreSQL: several writers at once, a network between, and a server with rules of its own."""

import sys
import time
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest
import sqlalchemy as sa

from indexer.tasks.kinds import enqueue
from indexer.tasks.lease import run
from retrieval import Library, NearfoldError, settings
from retrieval.errors import Conflict, InvalidInput, TooLarge, Unavailable
from retrieval.store import documents, tasks
from tests import corpus
from tests.helpers import NOTES, claim
from tests.service.helpers import answers

pytestmark = pytest.mark.postgresql


def together(work, count=6):
    with ThreadPoolExecutor(count) as pool:
        return list(pool.map(work, range(count)))


def test_a_library_moves_to_sqlite_and_back(trained_library, trained, postgresql, tmp_path):
    odd = {"id": "é/😀", "text": "pump 泵", "big": 2**70, "small": 1e-320, "order": {"b": 1, "a": 2.0}}
    trained.add(odd)
    trained.label("d1", add=["urgent"], reject=["space"])
    trained.delete("d2")
    trained_library.keys.create("write", "notes")
    first = enqueue(trained, "train", {})["id"]
    with Library(tmp_path / "file") as file, Library(tmp_path / "back", postgresql.create()) as back:
        for source, target in ((trained_library, file), (file, back)):
            source.backup(tmp_path / "backup.db")
            target.restore(tmp_path / "backup.db")
            notes = target.collection("notes")
            assert repr(list(notes.export())) == repr(list(trained.export()))
            assert (
                notes.models() == trained.models() and target.keys.grants() == trained_library.keys.grants()
            )
            assert target.verify()["collections"][0]["repaired"] == []
        assert answers(notes) == answers(file.collection("notes"))
        assert enqueue(notes, "train", {})["id"] > first and notes.undo()["ids"] == ["d1"]


def test_processes_that_start_together_migrate_and_create_once(postgresql, tmp_path):
    url = postgresql.create()

    def start(number):
        with Library(tmp_path / str(number), url) as library:
            return library.collection("notes").create("en")

    assert sum(together(start)) == 1


def test_writers_on_several_replicas_keep_one_sequence(library, collection, tmp_path):
    def write(number):
        with Library(tmp_path / str(number), library.url) as replica:
            notes = replica.collection("notes")
            for turn in range(6):
                word = f"word{number}x{turn}"
                notes.add(
                    [
                        {"id": word, "text": word},
                        {"id": "shared", "text": f"pump {word}x", f"by{number}": turn},
                    ]
                )
                assert corpus.ids(collection.search(word, mode="keyword")) == [word]

    together(write, 4)
    assert collection.search("pump")["total"] == 1 and collection.status()["documents"] == 25
    assert collection.get("shared")["metadata"] == {f"by{number}": 5 for number in range(4)}
    assert library.verify()["collections"][0]["repaired"] == []


def test_the_servers_own_defaults_weaken_nothing(library, postgresql):
    name = library.url.rpartition("/")[2]
    for setting in ("synchronous_commit = off", "default_transaction_isolation = serializable"):
        postgresql.run(f"ALTER DATABASE {name} SET {setting}")
    library.close()
    with library.database.writing() as connection:
        assert connection.exec_driver_sql("SHOW synchronous_commit").scalar() == "on"
        assert connection.exec_driver_sql("SHOW transaction_isolation").scalar() == "read committed"


@pytest.mark.parametrize("options", ["LOCALE_PROVIDER icu ICU_LOCALE 'en'", "ENCODING SQL_ASCII"])
def test_order_and_text_do_not_depend_on_the_databases_locale(postgresql, tmp_path, options):
    try:
        url = postgresql.create(f"TEMPLATE template0 {options}")
    except psycopg.Error:
        pytest.skip("This PostgreSQL has no ICU locales.")
    names = ["B", "_z", "a", "é"]
    with Library(tmp_path, url.replace("postgresql:", "postgres:")) as library:
        for name in reversed(names):
            library.collection(name).add({"id": "泵", "text": "水泵", "note": "😀"})
        assert [found["name"] for found in library.collections()] == names
        assert library.collection("é").get("泵")["metadata"] == {"note": "😀"}


def test_a_database_that_does_not_suit_is_named(postgresql, tmp_path):
    def holding(statement):
        with psycopg.connect(url := postgresql.create()) as connection:
            connection.execute(statement)
        return url

    postgresql.run(f"CREATE USER guest PASSWORD '{postgresql.password}'")
    unsuited = {
        "encoding is LATIN1": postgresql.create("TEMPLATE template0 ENCODING LATIN1"),
        "another program's tables \\(": holding("CREATE TABLE documents (id int)"),
        "another program's tables\\.": holding(
            "CREATE TABLE alembic_version AS SELECT 'ae10' AS version_num"
        ),
        "user who owns it": holding("REVOKE ALL ON SCHEMA public FROM public").replace("nearfold", "guest"),
        "read-only": postgresql.create() + "?options=-c%20default_transaction_read_only%3Don",
        "does not exist": postgresql.url("missing"),
        "invalid connection option": postgresql.url("postgres?colour=red"),
    }
    for message, url in unsuited.items():
        with pytest.raises(NearfoldError, match=message):
            Library(tmp_path, url)


@pytest.mark.parametrize("password", ["hunter2", "hun@hunter2", "hun@ter/hunter2", "hun@hunter2?"])
def test_a_wrong_password_is_not_repeated(cli, postgresql, password):
    result = cli(
        "list", "--database", postgresql.url("postgres").replace(postgresql.password, password), status=1
    )
    assert "hunter2" not in result.err and ("password" in result.err or "URL" in result.err)


def test_a_missing_driver_names_its_extra(library, monkeypatch):
    monkeypatch.setitem(sys.modules, "psycopg", None)
    with pytest.raises(InvalidInput, match=r"\[postgres\]"):
        Library(library.path, library.url)


def test_what_postgresql_cannot_hold_is_refused_or_not_found(client, trained_library):
    for bad in ("\0", "\ud800"):
        for path, body in [
            ("documents", [{"id": bad}, {"text": bad}, {"labels": [bad]}, {bad: 1}, {"text": "pump"}]),
            ("deletions", {"ids": [bad]}),
            ("labels", {"ids": ["d1"], "add": [bad]}),
            ("similar", {"positive": [{"id": bad}]}),
            ("search", {"q": bad, "filter": {bad: bad}, "facets": [bad]}),
            ("evaluations", {"queries": {bad: bad}, "qrels": {bad: {bad: 1}}}),
        ]:
            assert client.post(f"{NOTES}/{path}", json=body).status_code < 500, path
    for path in (
        f"{NOTES}/documents/%00",
        "/v1/collections/%00",
        "/v1/tasks?collection=%00",
        f"/v1/tasks/{2**70}",
    ):
        assert client.get(path).status_code in (400, 404)
    assert (
        client.post(f"{NOTES}/documents?source=%00&sheet=%00", json=[{"text": "seal"}, 1]).status_code < 500
    )
    with trained_library.database.reading() as connection:
        assert tasks.work(connection, trained_library.tasks()[0]["id"])[2]["queries"] == {"\ud800": "\ud800"}


def test_more_ids_than_a_statement_takes_parameters(collection):
    collection.add({"id": "a"})
    assert collection.delete(["a", *range(70_000)])["deleted"] == 1


def test_no_more_text_is_sent_than_a_batch_takes(library, collection):
    collection.add({"id": number, "text": f"{number} " + "pump " * 200} for number in range(10))
    key, sent = collection.index.state().key, []
    with library.database.reading() as connection:
        sa.event.listen(
            connection, "after_cursor_execute", lambda _, cursor, *__: sent.append(cursor.rowcount)
        )
        batches = [documents.texts_between(connection, key, 2, 10, size) for size in (2500, 1)]
    assert [[key for key, *_ in batch] for batch in batches] == [[2, 3, 4], [2]] and sent == [3, 1]


def test_an_id_too_long_for_an_index(collection, monkeypatch):
    monkeypatch.setattr("retrieval.documents.checks.limits", lambda: settings.Limits(id_bytes=100_000))
    id = "".join(chr(0x4E00 + number * 7919 % 20_000) for number in range(3000))
    assert collection.add({"id": id[:866]})["added"] == 1
    with pytest.raises(TooLarge, match="2,600 bytes"):
        collection.add({"id": id})


def test_a_locked_collection_holds_up_no_other(library, collection, monkeypatch):
    collection.add({"id": "a", "text": "pump"})
    monkeypatch.setenv("NEARFOLD_LOCK_SECONDS", "0.05")
    with Library(library.path, library.url) as impatient, psycopg.connect(library.url) as holder:
        holder.execute("SELECT * FROM collections FOR UPDATE")
        with pytest.raises(Unavailable) as caught:
            impatient.collection("notes").delete("a")
        assert caught.value.code == "database_locked" and collection.search("pump")["total"] == 1
        assert impatient.collection("other").add({"text": "seal"})["added"] == 1


def test_storing_for_a_collection_that_was_dropped(library, collection):
    collection.create()
    key = collection.index.state().key
    collection.drop()
    with pytest.raises(Conflict, match="dropped"), library.database.writing() as connection:
        tasks.enqueue(connection, key, "train", {})


def test_a_restart_gives_503s_and_then_not_one_more(trained_library, client, postgresql):
    together(lambda _: client.application.test_client().get(f"{NOTES}/search?q=honey"))
    postgresql.crash()
    postgresql.start()
    assert [client.get(f"{NOTES}/search?q=honey").status_code for _ in range(6)] == [200] * 6
    postgresql.crash()
    try:
        replies = [
            client.get("/health"),
            client.get(f"{NOTES}/search?q=a"),
            client.delete(f"{NOTES}/documents/d1"),
        ]
        assert client.get("/health/live").status_code == 200
    finally:
        postgresql.start()
    assert {(reply.status_code, reply.json["code"]) for reply in replies} == {(503, "database_unavailable")}
    assert (
        postgresql.password not in replies[0].text and client.get(f"{NOTES}/documents/d1").status_code == 200
    )


def test_a_task_that_meets_a_restart_is_neither_failed_nor_done_twice(library, collection, postgresql):
    def interrupted(_report):
        postgresql.crash()
        try:
            collection.status()
        finally:
            postgresql.start()

    def ends_meanwhile(_report):
        postgresql.crash()
        pool.submit(postgresql.start)
        return {"answer": 42}

    collection.create()
    id = enqueue(collection, "train", {})["id"]
    with pytest.raises(Unavailable):
        run(library.database, claim(library, id), interrupted)
    assert library.task(id)["status"] == "enqueued"
    with ThreadPoolExecutor(1) as pool:
        run(library.database, claim(library, id), ends_meanwhile)
    assert (library.task(id)["result"], library.task(id)["attempts"]) == ({"answer": 42}, 2)


def test_a_machine_whose_clock_is_ahead_steals_no_task(library, collection, monkeypatch):
    collection.create()
    id = enqueue(collection, "train", {})["id"]
    with library.database.writing() as connection:
        assert tasks.claim(connection, id)
        real = time.time
        monkeypatch.setattr(time, "time", lambda: real() + 3600)
        assert tasks.next_free(connection) is None and tasks.claim(connection, id) is None
    assert library.task(id)["status"] == "processing"
