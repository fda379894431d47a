"""What leaves in a production, what never does, and what the record remembers."""

import csv
import email
import hashlib
import io
import random
import zipfile
from email.message import EmailMessage

import pytest
import xlsxwriter

import indexer
from retrieval.errors import Conflict, InvalidInput
from tests.samples import mail, write_all

SECRET = "zyzzyva"
USUAL = {"$query": "labels:responsive NOT labels:privileged"}


def zipped(members):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return buffer.getvalue()


def workbook(rows):
    with xlsxwriter.Workbook(buffer := io.BytesIO()) as book:
        sheet = book.add_worksheet()
        sheet.insert_textbox("F2", "A box beside the rows")
        for line, cells in enumerate(rows):
            sheet.write_row(line, 0, cells)
    return buffer.getvalue()


def unpacked(data):
    """Yield some bytes, and all that any zip or message in them decodes to, names included."""
    yield data
    if data.startswith(b"PK"):
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            yield from (inner for name in archive.namelist() for inner in unpacked(archive.read(name)))
    elif (message := email.message_from_bytes(data)).keys() and "MIME-Version" in message:
        parts = (part.get_payload(decode=True) for part in message.walk())
        yield from (inner for part in parts if part and part != data for inner in unpacked(part))


def files_of(collection, made, tmp_path):
    indexer.write(collection.volume(made["number"]), tmp_path / "volume.zip")
    with zipfile.ZipFile(tmp_path / "volume.zip") as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def rows_of(data):
    return list(csv.DictReader(io.StringIO(data.decode("utf-8-sig"))))


@pytest.fixture
def case(collection, tmp_path):
    files = {
        "ann/1.": mail("Pump", attached={f"{SECRET}.txt": b"Legal advice", "b.txt": b"Seal drawing"}),
        "bo/2.eml": mail("Advice", sender="legal", day=2, body=f"The {SECRET} matter"),
        "cy/copy.eml": mail("Advice", sender="legal", day=2, body=f"The {SECRET} matter", X_Folder="cy"),
        "cy/3.eml": mail("Lunch", day=3, attached={"menu.txt": b"Soup"}),
    }
    collection.add(indexer.read(write_all(tmp_path / "box", files), custodian_folders=True))
    collection.label(["box/ann/1.", "box/bo/2.eml", "box/cy/copy.eml", "box/cy/3.eml"], add=["responsive"])
    collection.label([f"box/ann/1./{SECRET}.txt", "box/bo/2.eml"], add=["privileged"])
    return collection


@pytest.mark.parametrize("seed", range(12))
def test_a_secret_in_any_withheld_deleted_or_edited_part_never_leaves(collection, tmp_path, seed):
    rng, count = random.Random(seed), iter(range(1000))

    def text():
        return f"Part {next(count)} of the record" + f" with {SECRET} in it" * (rng.random() < 0.2)

    def message(depth):
        attached = {f"{name}.txt": text().encode() for name in "ab"[: rng.randrange(3)]}
        attached |= (
            {"pack.zip": zipped({"in/c.txt": text(), "d.zip": zipped({"e.txt": text()})})}
            if rng.random() < 0.5
            else {}
        )
        attached |= {"inner.eml": message(depth - 1)} if depth and rng.random() < 0.6 else {}
        return mail(f"Subject {next(count)}", body=text(), attached=attached)

    def table(name):
        return [["id", "text", "site"], *([f"{name}{row}", text(), text()] for row in range(3))]

    files = {f"{name}.eml": message(2) for name in "mn"} | {
        "all.zip": zipped({"o.eml": message(1), "p.txt": text()})
    }
    files["q.mbox"] = b"".join(
        b"From a@example.org Thu Apr  3 10:00:00 2025\n%s\n" % message(1) for _ in range(2)
    )
    files |= {
        "copy.eml": files["m.eml"],
        "t.csv": "\n".join(map(",".join, table("t"))),
        "w.xlsx": workbook(table("w")),
    }
    collection.add(indexer.read(write_all(tmp_path / "box", files), text_columns=["text"]))
    collection.add({"id": "marker", "text": "Withheld", "labels": ["privileged", "hot"]})
    collection.label(filter={"id": {"$ne": "marker"}}, add=["responsive"])
    ways = ["privileged", "hot", "reject", "delete", "edit", "replace"]
    for document in [one for one in collection.export() if SECRET in str(one)]:
        id, way = document["id"], rng.choice(ways)
        clean = {"text": document["text"].replace(SECRET, "")}
        clean |= {"metadata": {"site": "gone"}} if "site" in document["metadata"] else {}
        if way in ways[:2]:
            collection.label(id, add=[way])
        elif way == "reject":
            collection.label(id, reject=["responsive"])
        elif way == "delete":
            collection.delete(id)
        elif way == "edit":
            collection.update(id, clean)
        else:
            collection.add({"id": id, **clean})
    for families in (True, False):
        made = collection.produce(USUAL, withhold=["hot"], families=families)
        volume, export = (
            collection.volume(made["number"]),
            collection.export(filter=USUAL, withhold=["hot"], families=families),
        )
        for found, name in [(volume, "a.zip"), (volume, "log.csv"), (export, "b.zip")]:
            indexer.write(found, tmp_path / name)
            assert not any(SECRET.encode() in data for data in unpacked((tmp_path / name).read_bytes()))
        assert made["natives"] and made["documents"] > 5
    assert any(SECRET.encode() in data for data in unpacked(zipped(files)))


def test_withheld_members_and_copies_become_slip_sheets(case, tmp_path):
    case.create(time_zone="America/Los_Angeles")
    checked = case.produce(USUAL, prefix="ACME", sort=["id"], dry_run=True)
    assert [(one["status"], one["native"]) for one in checked["items"]] == [
        ("produced", False), ("produced", True), ("slip_sheet", False), ("produced", True), ("produced", True),
        ("slip_sheet", False), ("logged", False),
    ]  # fmt: skip
    assert case.productions() == []
    made = case.produce(USUAL, prefix="ACME", sort=["id"], checked_at=checked["sequence"])
    files = files_of(case, made, tmp_path)
    assert not any(SECRET.encode() in data for data in files.values())
    message, drawing, slip, lunch, *_ = rows_of(files["loadfile.csv"])
    assert (message["family_last"], slip["parent"], slip["title"]) == ("ACME0000003", "ACME0000001", "")
    assert (drawing["custodian"], drawing["date"], drawing["from"]) == (
        "ann",
        "2025-04-01T03:00:00-07:00",
        "ann@example.org",
    )
    assert lunch["md5"] == hashlib.md5(files["natives/ACME0000004.eml"]).hexdigest()
    indexer.write(case.volume(made["number"]), tmp_path / "log.csv")
    log = rows_of((tmp_path / "log.csv").read_bytes())
    assert [(one["number"], one["type"], one["from"][:3]) for one in log] == [
        ("ACME0000003", "text", "ann"), ("ACME0000006", "eml", "leg"), ("ACME0000001-W1", "eml", "leg"),
    ]  # fmt: skip
    assert all("abelled privileged" in one["reason"] for one in log)


@pytest.mark.parametrize(
    "filter",
    [
        {"labels": "responsive", "$not": {"labels": "Privileged"}},
        {"$and": [{"labels": "responsive"}, {"labels": {"$nin": ["privileged"]}}]},
        {"$query": "(labels:responsive -labels:priv*) OR soup"},
        {"$query": "labels:responsive AND date:* AND NOT (legal OR title:zyzz*) NOT _produced:*"},
    ],
)
def test_every_way_to_say_not_withholds(case, tmp_path, filter):
    made = case.produce(filter)
    assert made["documents"] == 4
    assert not any(SECRET.encode() in data for data in files_of(case, made, tmp_path).values())


def test_mail_without_an_extension_gets_the_right_one(case, tmp_path):
    assert "natives/DOC0000001.eml" in files_of(case, case.produce({"id": "box/ann/1."}), tmp_path)


def test_numbers_run_on_and_documents_remember_them(case):
    first, second = (
        case.produce({"id": id}, prefix="ACME") for id in ("box/cy/3.eml", "box/cy/3.eml/menu.txt")
    )
    assert (first["last"], second["first"]) == ("ACME0000002", "ACME0000003")
    assert case.produce({"id": "box/cy/3.eml"}, prefix="B", start=50)["first"] == "B0000050"
    with pytest.raises(Conflict, match="ACME0000003"):
        case.produce({"id": "box/cy/3.eml"}, prefix="acme", start=4)
    assert case.get("box/cy/3.eml")["_produced"] == ["ACME0000001", "ACME0000003", "B0000050"]
    assert [
        case.documents(filter=one)["total"]
        for one in ({"_produced": "ACME0000002"}, {"$query": "_produced:B*"})
    ] == [1, 2]


def test_a_volume_is_written_again_exactly_or_says_why_not(case, tmp_path):
    number, paths = case.produce(USUAL, sort=["id"])["number"], [tmp_path / "a.zip", tmp_path / "b.zip"]
    indexer.write(case.volume(number), paths[0])
    case.label("box/cy/3.eml", add=["hot"])
    case.create(time_zone="Asia/Tokyo")
    case.add(indexer.read(tmp_path / "box"))
    indexer.write(case.volume(number), paths[1])
    assert paths[0].read_bytes() == paths[1].read_bytes()
    case.delete("box/cy/3.eml/menu.txt")
    case.purge()
    with pytest.raises(Conflict, match="DOC0000004 has lost its original; DOC0000005 was deleted"):
        indexer.write(case.volume(number), paths[1])
    assert paths[0].read_bytes() == paths[1].read_bytes() and "menu" not in str(case.production(number))


def test_a_slip_or_a_stale_check_produces_nothing(case):
    with pytest.raises(InvalidInput, match="nearest is 'privileged'"):
        case.produce({"labels": "responsive"}, withhold=["priviledged"])
    sequence = case.produce(USUAL, dry_run=True)["sequence"]
    case.label("box/cy/3.eml", add=["privileged"])
    with pytest.raises(Conflict, match="Check it again"):
        case.produce(USUAL, checked_at=sequence)
    assert case.productions() == []


def test_only_discarding_its_edits_makes_a_document_whole_again(case, tmp_path):
    def natives():
        return case.produce({"id": "box/cy/3.eml"}, dry_run=True)["natives"]

    case.update("box/cy/3.eml", {"metadata": {"note": "seen"}})
    assert natives() == 2
    case.update("box/cy/3.eml/menu.txt", {"text": "Redacted"})
    assert natives() == 0
    case.add(indexer.read(tmp_path / "box"), replace=True)
    assert natives() == 0 and case.get("box/cy/3.eml/menu.txt")["text"] == "Redacted"
    case.add(indexer.read(tmp_path / "box"), replace=True, force=True)
    assert natives() == 2


def test_a_row_that_another_table_replaced_keeps_its_old_table_in(collection, tmp_path):
    write_all(tmp_path, {"a.csv": f"id,text\n1,Pump\n2,{SECRET}\n", "b.csv": "id,text\n2,Hidden\n"})
    for name in ("a.csv", "b.csv"):
        collection.add(indexer.read(tmp_path / name), replace=True)
    made = collection.produce({"id": {"$exists": True}})
    assert not any(SECRET.encode() in data for data in files_of(collection, made, tmp_path).values())


@pytest.mark.parametrize("form", ["zip", "folder", "load file"])
def test_a_volume_is_imported_as_the_same_documents_and_families(library, collection, tmp_path, form):
    inner = EmailMessage()
    inner["From"], inner["Subject"] = "cy@example.org", "Þórr ® þ"
    inner.set_content("Inner")
    files = {
        "a.eml": mail("Pump", attached={"b.txt": b"Seal\n", "c.eml": bytes(inner)}),
        "d.csv": "id,text,n\n1,x,2\n2,y,3",
    }
    collection.add(indexer.read(write_all(tmp_path / "box", files), custodian="Ann"))
    collection.add({"id": "typed", "text": "No file"})
    unzipped = write_all(
        tmp_path / "out", files_of(collection, collection.produce({"id": {"$exists": True}}), tmp_path)
    )
    other = library.collection("other")
    path = {"zip": tmp_path / "volume.zip", "folder": unzipped, "load file": unzipped / "loadfile.dat"}[form]
    assert other.add(indexer.read(path))["skipped"] == []

    def described(own):
        documents = {one["id"]: own.get(one["id"]) for one in own.export()}
        for one in documents.values():
            one["metadata"].pop("control_number", None)
        keys = ("title", "text", "metadata", "_family", "_original")
        return {id: [one.get(key) for key in keys] for id, one in documents.items()}

    assert other.get("box/a.eml/b.txt")["metadata"]["control_number"] == "DOC0000002"
    assert described(other) == described(collection)
    assert other.produce({"id": "1"}, dry_run=True)["natives"] == 0


def test_the_command_line(case, cli, tmp_path):
    arguments = [
        "produce",
        "notes",
        "--filter",
        '{"$query": "labels:responsive NOT labels:privileged"}',
        "--prefix",
        "ACME",
    ]
    assert "slip sheet" in cli(*arguments, "--dry-run").out
    assert (
        "withheld documents: 2"
        in cli(*arguments, "--out", tmp_path / "a.zip", "--log", tmp_path / "a.csv").out
    )
    cli("productions", "notes", 1, "--out", tmp_path / "b.zip")
    assert (tmp_path / "a.zip").read_bytes() == (tmp_path / "b.zip").read_bytes()
    assert (
        "ACME0000006" in cli("productions", "notes").out
        and len(rows_of((tmp_path / "a.csv").read_bytes())) == 3
    )
    assert (
        "withheld documents: 2"
        in cli("export", *arguments[1:4], "--format", "zip", "--out", tmp_path / "c.zip").err
    )
    assert cli("time-zone", "notes", "america/chicago").out == "America/Chicago\n"


def test_a_day_is_that_of_the_collections_zone(collection):
    dates = {
        "evening": "2001-12-05T03:30:00+00:00",
        "local": "2001-12-04T23:30",
        "day": "2001-12-05",
        "late": "2001-12-05T08:00Z",
    }
    collection.add({"id": id, "text": "x", "date": date} for id, date in dates.items())

    def on(day):
        return sorted(one["id"] for one in collection.export(filter={"$query": f"date:{day}"}))

    assert on("2001-12-04") == ["local"]
    collection.create(time_zone="America/Los_Angeles")
    assert (on("2001-12-04"), on("2001-12-05")) == (["evening", "local"], ["day", "late"])
    listing = collection.documents(facets=["date"], sort=["date", "id"])
    assert [(one["value"], one["count"]) for one in listing["histograms"]["date"]["buckets"]] == [
        ("2001-12-04", 2),
        ("2001-12-05", 2),
    ]
    assert [one["id"] for one in listing["documents"]] == ["evening", "local", "day", "late"]
    with pytest.raises(InvalidInput, match="America/Chicago"):
        collection.create(time_zone="Chicago")
