"""A text is replaced only by the same file, by an edit, or on request. Otherwise both are kept."""

import io
import json
import shutil

import openpyxl
import pytest

from tests.samples import mail, saved, write_all
from tests.writes.doors import DOORS, add_by, client_of

NOTES = "/v1/collections/notes"
PUMPS = "The feed pump leaks at the seal, and the night shift has ordered a new gasket for it."
BEES = "Two colonies swarmed in May, so the orchard gave less honey than in any year before."
JANUARY = [
    "the pump leaks at night",
    "a seal is worn through",
    "one valve has stuck open",
    "the hose split again",
]
FEBRUARY = [
    "my invoice came late",
    "we want a refund now",
    "her card was declined",
    "their address has changed",
]
every_door = pytest.mark.parametrize("door", DOORS)
pytestmark = pytest.mark.sqlite


def table(texts, header="id,text"):
    return f"{header}\n" + "".join(f"{number},{text}\n" for number, text in enumerate(texts, 1))


def lines(texts):
    return "".join(json.dumps({"id": number, "text": text}) + "\n" for number, text in enumerate(texts, 1))


def titled(texts):
    return table((f"Ticket {name},{text}" for name, text in zip("ABCD", texts, strict=True)), "id,title,text")


def texts(collection):
    return sorted(document["text"] for document in collection.export())


def labelled(collection):
    return [document["text"] for document in collection.export() if document["labels"]]


def counts(summary):
    return summary["added"], summary["updated"], summary["unchanged"]


def mark(collection, text):
    collection.label([one["id"] for one in collection.export() if one["text"] == text], add=["privileged"])


@pytest.fixture
def put(library, tmp_path):
    """Writes files, and imports the first or the named path."""

    def put(door, files=(), path=None, **options):
        write_all(tmp_path, dict(files))
        return add_by(door, library, tmp_path / (path or next(iter(files))), **options)

    return put


@every_door
@pytest.mark.parametrize(
    ("first", "second", "options"),
    [
        (("2023/reports/q1.txt", PUMPS, "2023/reports"), ("2024/reports/q1.txt", BEES, "2024/reports"), {}),
        (("a/report.txt", PUMPS, None), ("b/report.txt", BEES, None), {}),
        (("jan.jsonl", lines(JANUARY), None), ("feb.jsonl", lines(FEBRUARY), None), {}),
        (("jan.csv", table(JANUARY), None), ("feb.csv", table(FEBRUARY), None), {"id_column": "id"}),
        (("a/export.csv", table(JANUARY), None), ("b/export.csv", table(FEBRUARY), None), {}),
        (("jan.csv", titled(JANUARY), None), ("feb.csv", titled(FEBRUARY), None), {}),
        (
            ("tickets.csv", table(JANUARY, "id,description"), None),
            ("survey.csv", table(FEBRUARY, "id,comment"), None),
            {},
        ),
    ],
)
def test_unrelated_texts_with_one_id_are_both_kept(put, collection, door, first, second, options):
    put(door, {first[0]: first[1]}, first[2], **options)
    before = list(collection.export())
    mark(collection, before[0]["text"])
    assert put(door, {second[0]: second[1]}, second[2], **options, dry_run=True)["clashes"]
    summary = put(door, {second[0]: second[1]}, second[2], **options)
    [clash] = summary["clashes"]
    assert counts(summary) == (len(before), 0, 0) and clash["kept_as"] in summary["notices"][-1]
    assert (
        labelled(collection) == [before[0]["text"]]
        and collection.get(clash["id"])["metadata"] == before[0]["metadata"]
    )
    for name, _, path in (first, second, first):
        again = put(door, {}, path or name, **options, prune=True, overwrite_labels=True)
        assert (counts(again), again["clashes"], again["pruned"]) == ((0, 0, len(before)), [], [])


@every_door
def test_replace_settles_a_clash_and_the_document_keeps_its_label(put, collection, door):
    put(door, {"a/report.txt": PUMPS})
    mark(collection, PUMPS)
    summary = put(door, {"b/report.txt": BEES}, replace=True)
    assert (counts(summary), labelled(collection)) == ((0, 1, 0), [BEES]) and "return to review" in summary[
        "notices"
    ][0]
    assert [one["text"] for one in collection.versions("report.txt")] == [PUMPS]


def test_two_files_that_both_exist_are_not_one_however_alike(put, collection):
    put("python", {"2023/reports/q1.txt": f"{PUMPS} It cost 400."}, "2023/reports")
    assert put("python", {"2024/reports/q1.txt": f"{PUMPS} It cost 950."}, "2024/reports")["added"] == 1


def test_clashes_within_one_upload(library, collection):
    files = [(io.BytesIO(text.encode()), "report.txt") for text in (PUMPS, BEES)]
    client_of(library).post(f"{NOTES}/documents", data={"file": files})
    assert texts(collection) == sorted([PUMPS, BEES])
    assert [one["source"] for one in collection.sources()] == ["report (2).txt", "report.txt"]


@every_door
def test_each_of_two_namesakes_takes_its_own_edits(put, collection, door):
    for edit in ("", " It was mended."):
        put(door, {"a/m.eml": mail("Pump", body=PUMPS + edit, attached={"x.txt": b"one thing"})})
        put(door, {"b/m.eml": mail("Bees", body=BEES + edit, attached={"x.txt": b"another matter"})})
        assert len(texts(collection)) == 4
    attachment = collection.get("m (2).eml/x.txt")
    assert (attachment["text"], attachment["_family"]) == ("another matter", "m (2).eml")
    assert collection.get("m (2).eml")["text"].strip().endswith("before. It was mended.")


@every_door
def test_a_prefix_starts_the_ids_of_rows_and_stays_with_its_file(put, collection, door):
    put(door, {"t.csv": table(JANUARY)}, id_prefix="jan")
    put(door, {"r.txt": PUMPS}, id_prefix="2024")
    assert (
        put(door, {"t.csv": table([*JANUARY[:3], "the hose was mended", "a new leak"])}, prune=True)["pruned"]
        == []
    )
    assert put(door, {"r.txt": f"{PUMPS} Done."}, prune=True)["pruned"] == []
    assert sorted(one["id"] for one in collection.export()) == [
        "2024/r.txt",
        *(f"jan/{n}" for n in range(1, 6)),
    ]


@every_door
def test_each_table_is_read_with_its_own_columns(put, collection, door):
    rows = [f"{one},{other}" for one, other in zip(JANUARY, FEBRUARY, strict=True)]
    put(door, {"a.csv": "ask,answer\n" + "\n".join(rows[:3])}, text_column="ask")
    put(door, {"b.csv": "ask,answer\n" + rows[3]}, text_column="answer")
    assert counts(put(door, {"a.csv": "ask,answer\n" + "\n".join(rows[:2])}, prune=True, force=True)) == (
        0,
        0,
        2,
    )
    assert texts(collection) == sorted([*JANUARY[:2], FEBRUARY[3]])


@every_door
def test_each_sheet_is_read_with_its_own_columns(put, collection, door):
    def book(rows):
        made = openpyxl.Workbook()
        for name, own in (("May", JANUARY), ("June", FEBRUARY)):
            sheet = made.create_sheet(name)
            for row in [
                ("ask", "answer"),
                *((text, f"{name} is what we said {n}") for n, text in enumerate(own[:rows])),
            ]:
                sheet.append(row)
        return {"b.xlsx": saved(made.save)}

    put(door, book(2), sheet="May", text_column="ask")
    assert put(door, {}, "b.xlsx", sheet="June", text_column="answer", prune=True)["pruned"] == []
    assert counts(put(door, book(3), prune=True))[:2] == (2, 0)
    assert set(texts(collection)) >= {*JANUARY[:3], *(f"June is what we said {n}" for n in range(3))}


@every_door
@pytest.mark.parametrize("part", ["box/sub/a.txt", "box/sub"])
def test_a_changed_part_of_a_folder_is_the_same_document(put, collection, door, part):
    put(door, {"box/sub/a.txt": PUMPS, "box/sub/c.txt": "other", "box/b.txt": BEES}, "box")
    assert counts(put(door, {"box/sub/a.txt": f"{PUMPS} It is mended."}, part))[:2] == (0, 1)
    assert [(one["source"][-3:], one["documents"]) for one in collection.sources()] == [("box", 3)]


@every_door
@pytest.mark.parametrize("header", ["text", "text,owner"])
def test_an_edited_row_without_an_id_keeps_its_document(put, collection, door, header):
    def rows(own):
        return {"t.csv": header + "".join(f"\n{text}" + ",ann" * ("," in header) for text in own)}

    put(door, rows(JANUARY))
    mark(collection, JANUARY[1])
    edited = [JANUARY[0], "a seal is worn right through", *JANUARY[2:], FEBRUARY[0]]
    assert counts(put(door, rows(edited))) == (1, 1, 3) and labelled(collection) == [edited[1]]
    assert counts(put(door, rows([*edited, JANUARY[1]]))) == (1, 0, 5)
    assert counts(put(door, rows([*edited, JANUARY[1]]), overwrite_labels=True)) == (0, 0, 6)


def test_the_next_rows_of_a_form_are_no_edits_of_those_that_rolled_off(put, collection):
    for first in (0, 5):
        rows = (
            f"Order {number} was shipped to London by the usual carrier"
            for number in range(first, first + 20)
        )
        put("python", {"t.csv": "text\n" + "\n".join(rows)})
    assert len(texts(collection)) == 25


@every_door
def test_a_renamed_file_and_a_moved_folder_keep_their_labels(put, collection, door, tmp_path):
    put(door, {"box/a.txt": PUMPS, "box/b.txt": BEES, "box/t.csv": table(JANUARY)}, "box")
    mark(collection, PUMPS)
    (tmp_path / "box/a.txt").rename(tmp_path / "box/z.txt")
    assert put(door, {"box/a.txt": "A newcomer has the old name."}, "box", prune=True)["added"] == 1
    shutil.move(tmp_path / "box", tmp_path / "crate")
    assert counts(put(door, {}, "crate")) == (0, 0, 7)
    assert labelled(collection) == [PUMPS] and collection.get("box/a.txt")["_origin"]["file"] == "z.txt"


@every_door
def test_a_copy_beside_its_file_or_with_another_custodian_is_a_document(put, collection, door):
    put(door, {"ann/a.txt": PUMPS, "ann/b.txt": BEES}, "ann")
    assert put(door, {"ann/copy.txt": PUMPS}, "ann")["added"] == 1
    assert put(door, {"bo/a.txt": PUMPS, "bo/c.txt": "one", "bo/d.txt": "two"}, "bo")["added"] == 3


def test_rows_deleted_from_a_table_in_an_uploaded_folder_are_pruned(put, collection):
    put("http", {"box/t.csv": table(JANUARY), "box/a.txt": PUMPS}, "box")
    put("http", {"box/t.csv": table(JANUARY[:2])}, "box")
    assert collection.prune("box", ["t.csv", "a.txt"], force=True)["pruned"] == ["3", "4"]


def test_json_that_a_program_sends_is_a_plain_upsert_and_a_table_is_not(library, collection):
    http = client_of(library)
    for own in (JANUARY, FEBRUARY):
        http.post(f"{NOTES}/documents", data=lines(own), content_type="application/x-ndjson")
    assert texts(collection) == sorted(FEBRUARY) and collection.versions(1) == []
    assert http.post(f"{NOTES}/documents", data=table(JANUARY), content_type="text/csv").json["added"] == 4


@pytest.mark.parametrize(
    ("body", "status"), [("id,text\n2,pay 10", 400), ("id,text\n2,pay 1000 dollars\n", 200)]
)
def test_a_chunked_table_that_may_have_broken_off_is_refused(library, collection, body, status):
    collection.add({"id": 2, "text": "pay 1000 dollars only if"})
    environ = {"wsgi.input_terminated": True, "CONTENT_LENGTH": "", "HTTP_TRANSFER_ENCODING": "chunked"}
    reply = client_of(library).post(
        f"{NOTES}/documents?replace=true", data=body, content_type="text/csv", environ_overrides=environ
    )
    assert reply.status_code == status and collection.get(2)["text"].startswith("pay 1000 dollars")


@every_door
def test_patterns_leave_files_out_and_prune_spares_their_documents(put, collection, door):
    files = {"box/a.md": "one", "box/b.txt": "two", "box/drafts/c.md": "three"}
    assert put(door, files, "box", include="*.md", exclude="drafts")["files"]["left_out"] == 2
    put(door, {}, "box")
    assert put(door, {}, "box", exclude="drafts/*", prune=True)["pruned"] == []


def test_a_hidden_file_among_loose_uploads_is_left_out(put):
    summary = put("http", {".env": "SECRET=1"})
    assert (summary["added"], summary["files"]["left_out"]) == (0, 1)
