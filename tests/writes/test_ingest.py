"""Files by every door: the same documents, nothing lost, and nothing read twice."""

import io
import os
import zipfile

import openpyxl
import pytest

import indexer
from retrieval import Library
from retrieval.errors import NotFound
from retrieval.store.schema import originals
from server.app import create_app
from tests.samples import mail, needs_tesseract, pdf, picture, saved, write_all

JANUARY = ["pump leaks", "seal worn", "valve stuck", "hose split"]
FEBRUARY = ["invoice late", "refund wanted", "card declined", "address changed"]
POST = b"From ann@example.org Thu Apr  3 10:00:00 2025\n"


def table(texts, header="id,text"):
    return f"{header}\n" + "".join(f"{number},{text}\n" for number, text in enumerate(texts, 1))


def texts(collection):
    return {document["id"]: document["text"] for document in collection.export()}


def counts(summary):
    return summary["added"], summary["updated"], summary["unchanged"]


def account(summary):
    files = dict(summary["files"])
    assert files.pop("seen") == sum(files.values())
    return {outcome: count for outcome, count in files.items() if count}


def upload(library, name, folder, query=""):
    paths = [path for path in folder.rglob("*") if path.is_file()]
    files = [(io.BytesIO(path.read_bytes()), str(path.relative_to(folder.parent))) for path in paths]
    return (
        create_app(library)
        .test_client()
        .post(f"/v1/collections/{name}/documents?{query}", data={"file": files})
        .json
    )


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "dump"


@pytest.fixture
def add(collection, folder):
    """Writes files into the folder, and imports it or the named part."""

    def add(files=(), part="", read=None, **rules):
        write_all(folder, dict(files))
        return collection.add(indexer.read(folder / part, **read or {}), **rules)

    return add


def test_three_doors_give_the_same(library, cli, folder):
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        archive.writestr("in/a.md", "# Packed")
    files = {
        "top.txt": "Größe des Cafés für die Gäste".encode("cp1252"),
        ".env": "SECRET=1",
        ".git/config": "[core]",
        ".git/HEAD": "ref",
        "tables/feb.csv": table(FEBRUARY),
        "tables/jan.csv": table(JANUARY) + "1,again\n",
        "tables/refs.ris": "TY  - JOUR\nTI  - Otters\nER  - \n",
        "mail/a.eml": mail("Leak", attached={"r.pdf": pdf("report"), "x.bin": b"\0\1\2"}),
        "mail/box.mbox": POST + mail("Re: Leak", "bo", "ann", 2),
        "other/all.zip": packed.getvalue(),
        "other/scan.pdf": pdf(["Page 1", picture("The harbour wall")]),
        "other/tool.bin": b"\x7fELF\0\0\1",
    }
    write_all(folder, files)
    for outcomes in ({"read": 8}, {"unchanged": 8}):
        summaries = {
            "cli": cli("add", "cli", folder, "--folder-labels", "--json", status=3).json(),
            "http": upload(library, "http", folder, "folder_labels=true"),
            "python": library.collection("python").add(indexer.read(folder, folder_labels=True)),
        }
        for summary in summaries.values():
            del summary["collection"]
            for skip in summary["skipped"] + summary["clashes"]:
                del skip["source"]
        assert summaries["cli"] == summaries["http"] == summaries["python"]
        if not any("Tesseract" in skip["reason"] for skip in summary["skipped"]):
            assert account(summary) == outcomes | {"left_out": 3, "skipped": 1}
        assert summary["repeated"] == ["tables/jan.csv/1"]
    exports = [list(library.collection(name).export()) for name in summaries]
    assert exports[0] == exports[1] == exports[2] and len(exports[0]) == 15
    assert library.collection("http").get("dump/top.txt")["labels"] == []


@pytest.mark.parametrize("header", ["id,text", "number,description"])
def test_another_table_with_the_same_ids_loses_nothing(add, collection, header):
    add({"jan.csv": table(JANUARY, header)}, "jan.csv")
    collection.label("1", add=["urgent"])
    summary = add({"feb.csv": table(FEBRUARY, header)}, "feb.csv")
    assert counts(summary) == (4, 0, 0) and "--replace" in summary["notices"][-1]
    assert (collection.get("1")["text"], collection.get("feb.csv/1")["labels"]) == ("pump leaks", [])
    collection.delete(["1", "2", "3", "4"])
    assert counts(add({"feb.csv": table([*FEBRUARY[:3], "moved", "new"], header)}, "feb.csv")) == (1, 1, 3)
    assert all(id.startswith("feb.csv/") for id in texts(collection))


def test_tables_clash_within_one_import_and_between_sheets(add, collection):
    book = openpyxl.Workbook()
    for month in ("May", "June"):
        sheet = book.create_sheet(month)
        for row in [("id", "text"), *((n, f"{month} ticket {n}") for n in (1, 2, 3))]:
            sheet.append(row)
    files = {"a/t.csv": table(JANUARY), "b/t.csv": table(FEBRUARY), "c.xlsx": saved(book.save)}
    assert counts(add(files, dry_run=True)) == counts(add()) == (14, 0, 0)
    assert texts(collection)["c.xlsx/June/2"] == "June ticket 2"
    assert counts(add(overwrite_labels=True)) == (0, 0, 14)


def test_three_tables_of_one_name_stay_apart(add, collection):
    months = {"a": JANUARY, "b": FEBRUARY, "c": ["bees swarm", "honey sold"]}
    for _ in range(2):
        for name, rows in months.items():
            add({f"{name}/t.csv": table(rows)}, f"{name}/t.csv", overwrite_labels=True)
        assert len(texts(collection)) == 10


@pytest.mark.parametrize(
    ("name", "content", "options"),
    [
        ("v2.csv", table([*JANUARY[:3], "rewritten"]), {}),
        ("v2.csv", table(f"{text} and is mended" for text in JANUARY), {}),
        ("jan.csv", table(FEBRUARY), {}),
        ("feb.csv", table(FEBRUARY), {"replace": True}),
        ("feb.jsonl", '{"id": 4, "text": "invoice late"}', {"replace": True}),
    ],
)
def test_an_update_still_updates(add, collection, name, content, options):
    add({"jan.csv": table(JANUARY)}, "jan.csv")
    assert add({name: content}, name, **options)["added"] == 0
    assert texts(collection)["4"] != JANUARY[3]


def test_a_sheet_of_comments_annotates_if_told_that_it_has_no_text(add, collection):
    add({"a.csv": table(JANUARY)})
    add({"b.csv": table(FEBRUARY, "id,comment")}, "b.csv", read={"text_columns": [""]})
    assert (collection.get("1")["text"], collection.get("1")["metadata"]) == (
        "pump leaks",
        {"comment": "invoice late"},
    )


def test_rows_do_not_double_whichever_door_or_column(cli, collection, add, folder):
    write_all(
        folder, {"t.csv": "ask,answer\nwhy does it leak,the seal is worn\nwhy is it loud,a fan is loose\n"}
    )
    cli("add", "notes", folder / "t.csv", "--text-column", "ask")
    assert counts(add(part="t.csv")) == (0, 0, 2)
    before = texts(collection)
    assert counts(add(part="t.csv", read={"text_columns": ["answer"]})) == (0, 2, 0)
    assert counts(add(part="t.csv", overwrite_labels=True)) == (0, 0, 2)
    assert texts(collection) == dict(zip(before, ["the seal is worn", "a fan is loose"], strict=True))


def test_many_rows_with_one_text_keep_their_labels(add, collection):
    def rows(state):
        return "text,customer,state\n" + "".join(f"reset {n % 2},{n},{state(n)}\n" for n in range(3000))

    add({"t.csv": rows(lambda n: "open" if n % 3 else "closed")})
    collection.label(filter={"customer": 1234}, add=["urgent"])
    assert counts(add({"t.csv": rows(lambda n: "closed" if n % 3 else "open")})) == (0, 3000, 0)
    assert [one["metadata"]["customer"] for one in collection.export(filter={"labels": "urgent"})] == [1234]


@pytest.mark.parametrize("part", ["sub/a.txt", "sub"])
def test_a_part_of_a_folder_given_alone_is_the_same_documents(add, collection, part):
    add({"sub/a.txt": "old", "b.txt": "other", "c.bin": b"\0\1"}, read={"id_prefix": "2024"})
    assert counts(add({"sub/a.txt": "new"}, part, prune=True)) == (0, 1, 0)
    assert texts(collection) == {"2024/b.txt": "other", "2024/sub/a.txt": "new"}
    assert len(collection.skipped()) == 1


def test_a_folder_after_one_of_its_files(add, collection):
    add({"a.txt": "old"}, "a.txt")
    assert counts(add({"a.txt": "new", "b.txt": "other"})) == (1, 1, 0)
    assert counts(add({"a.txt": "newer"}, "a.txt")) == (0, 1, 0)
    assert account(add()) == {"unchanged": 2}


def test_a_file_of_the_same_name_from_elsewhere_is_a_notice(add, collection, tmp_path):
    add({"a.txt": "old"})
    summary = collection.add(indexer.read(write_all(tmp_path, {"a.txt": "new"}) / "a.txt"))
    assert summary["added"] == 1 and "'dump/a.txt'" in summary["notices"][0]


def test_unchanged_files_are_not_parsed(add, collection, folder, monkeypatch):
    first = add({"a.txt": "pump", "t.csv": table(JANUARY) + "1,2,3\n", "x.bin": b"\0\1"})
    collection.label("1", add=["urgent"])
    os.utime(folder / "a.txt", (0, 0))
    monkeypatch.setattr("indexer.ingest.read_file", None)
    again = add(prune=True)
    assert (account(again), counts(again), again["pruned"]) == ({"unchanged": 2, "skipped": 1}, (0, 0, 5), [])
    assert (again["notices"], again["skipped"]) == (first["notices"], first["skipped"])
    assert collection.skipped() == first["skipped"]


def test_a_file_is_read_again_if_it_or_its_documents_or_the_options_changed(
    add, collection, folder, monkeypatch
):
    monkeypatch.setattr("indexer.known._TICK_NANOSECONDS", 0)
    add({f"sub/{name}.txt": "pump" for name in "abcd"})
    times = (folder / "sub/a.txt").stat()
    os.utime(
        write_all(folder, {"sub/a.txt": "seal"}) / "sub/a.txt", ns=(times.st_atime_ns, times.st_mtime_ns)
    )
    collection.delete("dump/sub/b.txt")
    collection.update("dump/sub/c.txt", {"text": "edited"})
    assert account(add()) == {"read": 3, "unchanged": 1}
    assert sorted(texts(collection).values()) == ["edited", "pump", "pump", "seal"]
    assert counts(add(read={"folder_labels": True})) == (0, 4, 0)


def test_an_id_in_two_files_survives_the_removal_of_either(add, collection, folder):
    add(
        {
            "a.jsonl": '{"id": 1, "text": "the first of two texts"}',
            "b.jsonl": '{"id": 1, "text": "the first of two texts, edited"}',
        }
    )
    assert add()["repeated"] == ["1"]
    (folder / "b.jsonl").unlink()
    assert (add(prune=True)["pruned"], texts(collection)) == ([], {"1": "the first of two texts"})


@needs_tesseract
def test_once_tesseract_is_there_only_the_scans_are_read(add, collection, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("PATH", "")
        assert (
            len(add({"a.pdf": pdf("Typed"), "b.pdf": pdf("Typed", picture("The harbour wall"))})["skipped"])
            == 1
        )
    steps = []
    assert account(add(progress=steps.append)) == {"read": 1, "unchanged": 1}
    assert [step[1:3] for step in steps if "scanned" in step.stage] == [(1, 1)]
    assert (collection.search("harbour")["hits"][0]["page"], collection.skipped()) == (2, [])
    assert account(add(read={"ocr": "never"})) == {"unchanged": 2}


def kept(library):
    with library.database.reading() as connection:
        return len({row.checksum for row in connection.execute(originals.select())})


def test_originals_are_kept_once_and_go_with_their_last_document(
    add, collection, library, tmp_path, monkeypatch
):
    monkeypatch.setattr("retrieval.store.originals._PART_BYTES", 100)
    report, message = pdf("report"), mail("Leak", attached={"r.pdf": pdf("report")})
    add({"a.pdf": report, "box.mbox": POST + message, "t.csv": table(JANUARY)})
    [in_box] = [one["id"] for one in collection.export(filter={"file_type": "mbox"})]
    assert collection.original(in_box).read() == message and collection.original(in_box).name.endswith(".eml")
    assert (collection.original(f"{in_box}/r.pdf").read(), collection.original("2").name) == (report, "t.csv")
    with Library(tmp_path / "restored") as restored:
        restored.restore(library.backup(tmp_path / "backup.db")["file"])
        assert restored.collection("notes").original("dump/a.pdf").read() == report
    collection.delete(["dump/a.pdf"])
    assert kept(library) == 3
    collection.delete([in_box, "1", "2", "3", "4"])
    assert kept(library) == 1


def test_a_changed_file_replaces_its_original(add, collection, library):
    add({"t.csv": table(JANUARY)})
    assert counts(add({"t.csv": table([*JANUARY, "new"])})) == (1, 0, 4)
    assert collection.original("1").read().decode() == table([*JANUARY, "new"])
    collection.undo_import(2)
    assert (collection.original("1").read().decode(), kept(library)) == (table(JANUARY), 1)


def test_originals_can_be_turned_off_and_on(cli, collection, folder, tmp_path):
    cli("add", "notes", write_all(folder, {"a.txt": "pump"}), "--no-originals")
    with pytest.raises(NotFound, match="--no-originals"):
        collection.original("dump/a.txt")
    assert "1 file seen: 1 read, 0 unchanged, 0 left out, 0 skipped." in cli("add", "notes", folder).out
    assert cli("original", "notes", "dump/a.txt").out == "pump"


def test_an_original_is_a_download_that_no_browser_runs(add, library):
    add({'é "x".html': "<script>alert(1)</script>page"})
    client = create_app(library).test_client()
    reply = client.get("/v1/collections/notes/original", query_string={"id": 'dump/é "x".html'})
    assert (reply.data, reply.mimetype) == (b"<script>alert(1)</script>page", "application/octet-stream")
    assert reply.headers["Content-Disposition"].startswith('attachment; filename="_ _x_.html"')
    assert "sandbox" in reply.headers["Content-Security-Policy"]
    assert client.get("/v1/collections/notes/original?id=gone").status_code == 404
