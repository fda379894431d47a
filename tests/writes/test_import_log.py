import io
import json

import pytest
from PIL import Image

import indexer
from retrieval import NearfoldError
from server.app import create_app
from tests.samples import mail, pdf, saved, write_all

NOTES = "/v1/collections/notes"
TWO_TEXTS = "id,subject,problem,remedy\n1,Pump,the seal leaks at night,we fitted a new gasket\n"


@pytest.fixture
def http(library):
    return create_app(library).test_client()


def upload(http, files, route="documents", **parameters):
    form = {"file": [(io.BytesIO(text.encode()), name) for name, text in files.items()]}
    return http.post(f"{NOTES}/{route}", data=form, query_string=parameters)


def announce(http, sizes):
    return http.post(
        f"{NOTES}/imports", json={"files": [{"path": p, "size": s} for p, s in sizes.items()]}
    ).json


def test_an_import_leaves_its_account_and_a_dry_run_or_a_nameless_body_none(collection, http, cli, tmp_path):
    folder = write_all(tmp_path / "box", {"a.txt": "pump", "b.pdf": "%PDF-1 damaged", ".env": "x"})
    summary = collection.add(indexer.read(folder))
    collection.add(indexer.read(folder), dry_run=True)
    http.post(f"{NOTES}/documents", json=[{"text": "seal"}])
    [listed] = collection.imports()
    account = collection.import_account(listed["number"])
    assert account["finished"] and account["sources"] == [str(folder)] and listed["counts"]["skipped"] == 1
    assert all(account[name] == summary[name] for name in ("added", "files", "skipped", "notices"))
    assert "Skipped b.pdf" in cli("imports", "notes", 1).out
    assert cli("imports", "notes", "--json").json() == http.get(f"{NOTES}/imports").json


def test_an_import_that_is_interrupted_or_fails_stays_unfinished(collection, tmp_path):
    def interrupt(_step):
        raise KeyboardInterrupt

    folder = write_all(tmp_path / "box", {"a.txt": "pump", "b.txt": "seal"})
    with pytest.raises(KeyboardInterrupt):
        collection.add(indexer.read(folder), progress=interrupt)
    (folder / "b.txt").unlink()
    with pytest.raises(NearfoldError):
        collection.add(indexer.read(folder), prune=True)
    failed, interrupted = collection.imports()
    assert (interrupted["finished"], interrupted["error"], failed["finished"]) == (False, None, False)
    assert "Pruning would remove 1" in failed["error"]


def test_an_announced_upload_names_what_never_came(collection, http):
    first = announce(http, {"box/a.txt": 4, 'box/"b".txt': 4, "box/c.txt": 4, "box/huge.pst": 10**12})
    upload(http, {"box/a.txt": "pump"}, part_of=first["number"])
    upload(http, {"box/%22b%22.txt": "seal"}, part_of=first["number"])
    account = collection.import_account(first["number"])
    assert (account["added"], account["unsent"], account["finished"]) == (2, ["box/c.txt"], False)
    assert account["files"] == {"seen": 3, "read": 2, "unchanged": 0, "left_out": 0, "skipped": 1}

    second = announce(http, {"box/c.txt": 4, "box/huge.pst": 10**12})
    upload(http, {"box/c.txt": "hive"}, part_of=second["number"])
    account = collection.import_account(first["number"])
    assert (account["unsent"], account["sent_later"], account["finished"]) == ([], 1, True)
    assert [(skip["source"], skip["file"]) for skip in collection.skipped()] == [("box", "huge.pst")]
    assert upload(http, {"d.txt": "wax"}, part_of=99).status_code == 404
    assert collection.status()["documents"] == 3


def test_a_source_is_pruned_by_the_names_of_its_files(collection, http, cli, tmp_path):
    files = {f"{n}.txt": f"pump {n}" for n in range(9)} | {"m.eml": mail("Leak", attached={"x.txt": b"seal"})}
    folder = write_all(tmp_path / "box", files | {"bad.pdf": "%PDF-1 damaged"})
    collection.add(indexer.read(folder))
    upload(http, {"rows.csv": "id,text\nr1,wax\nr2,comb\n"})
    assert collection.sources() == [
        {"source": str(folder), "documents": 11, "folder": True},
        {"source": "rows.csv", "documents": 2, "folder": False},
    ]
    kept = files.keys() - {"3.txt"}
    assert collection.prune(str(folder), kept, dry_run=True)["pruned"] == ["box/3.txt"]
    collection.label("box/3.txt", add=["hot"])
    with pytest.raises(NearfoldError, match="labelled by a user"):
        collection.prune(str(folder), kept)
    assert (collection.status()["documents"], len(collection.skipped())) == (13, 1)
    cli("prune", "notes", folder, "--keep", "-", "--force", input="\n".join(kept))
    assert (collection.status()["documents"], collection.skipped()) == (12, [])
    assert http.post(f"{NOTES}/prunings", json={"source": "rows.csv", "force": True}).json["pruned"] == [
        "r1",
        "r2",
    ]
    assert http.post(f"{NOTES}/prunings", json={"source": "", "force": True}).status_code == 404
    assert "rows.csv" not in cli("sources", "notes").out


def test_a_preview_shows_the_rows_and_the_choice_and_stores_nothing(library, collection, http, cli, tmp_path):
    [unclear] = upload(http, {"t.csv": TWO_TEXTS}, "previews").json["tables"]
    assert unclear["rows"] == [["1", "Pump", "the seal leaks at night", "we fitted a new gasket"]]
    assert (unclear["chosen"]["id"], unclear["chosen"]["title"]) == (["id"], ["subject"])
    assert '"problem", "remedy"' in unclear["problem"]
    path = write_all(tmp_path, {"t.csv": TWO_TEXTS}) / "t.csv"
    [clear] = indexer.preview(collection, path, text_columns=["remedy", "problem"])["tables"]
    assert (clear["chosen"]["text"], clear["problem"]) == (["remedy", "problem"], None)
    assert "the seal leaks at night" in cli("preview", "notes", path).out
    assert library.collections() == []


def test_a_page_of_an_original_is_drawn(collection, http, cli, tmp_path):
    write_all(tmp_path / "box", {"a.pdf": pdf("The seal leaks", "The pump runs"), "b.txt": "plain"})
    collection.add(indexer.read(tmp_path / "box"))
    reply = http.get(f"{NOTES}/original?id=box/a.pdf&page=2")
    drawn = Image.open(io.BytesIO(reply.data))
    assert (reply.headers["X-Page-Count"], drawn.size) == ("2", (2200, 660))
    assert drawn.convert("L").getextrema()[0] < 50
    assert indexer.page_picture(collection, "box/a.pdf", 1).data != reply.data
    cli("original", "notes", "box/a.pdf", "--page", 2, "--out", tmp_path / "page.jpg")
    assert (tmp_path / "page.jpg").read_bytes() == reply.data
    for asked, cause in (("box/a.pdf&page=3", "The last is 2"), ("box/b.txt&page=1", "no PDF or picture")):
        assert cause in http.get(f"{NOTES}/original?id={asked}").json["message"]


def test_each_page_of_a_tiff_is_drawn_in_its_colours():
    from indexer.readers.documents.page_images import drawn

    red, blue = (Image.new("RGB", (40, 30), colour) for colour in ("red", "blue"))
    data, count = drawn(saved(red.save, "TIFF", save_all=True, append_images=[blue]), 2)
    assert (count, Image.open(io.BytesIO(data)).getpixel((5, 5))) == (2, pytest.approx((0, 0, 255), abs=3))


def test_a_saved_search_runs_as_it_was_saved(collection, http, cli):
    collection.add([{"id": "a", "text": "the seal leaks", "year": 2020}, {"id": "b", "text": "leaking pump"}])
    body = {"q": "leak*", "syntax": "boolean", "filter": {"year": 2020}, "sort": ["-year"]}
    stored = http.put(f"{NOTES}/searches/2020%2Fleaks", json=body).json
    assert (stored["name"], stored["parameters"]) == ("2020/leaks", body | {"mode": "hybrid"})
    assert [hit["id"] for hit in collection.search(**stored["parameters"])["hits"]] == ["a"]
    cli("searches", "notes", "--save", "2020/leaks", "--query", "pump")
    assert [one["parameters"]["q"] for one in collection.saved_searches()] == ["pump"]
    assert json.dumps({"q": "pump", "mode": "hybrid"}) in cli("searches", "notes").out
    for bad in ({"q": "(leak", "syntax": "boolean"}, {"filter": {"$bad": 1}}, {"colour": "red"}):
        assert http.put(f"{NOTES}/searches/2020%2Fleaks", json=bad).status_code == 400
    cli("searches", "notes", "--delete", "2020/leaks")
    assert http.delete(f"{NOTES}/searches/2020%2Fleaks").status_code == 404


def test_matches_are_the_places_of_the_words_in_the_whole_text(collection):
    text = "🙂 Leaks. " + "filler " * 5000 + "It is leaking."
    collection.add({"id": "a", "text": text})
    [hit] = collection.search("leak", fields=["matches"])["hits"]
    assert [text[start:end] for start, end in hit["matches"]] == ["Leaks", "leaking"]


def test_the_same_training_is_asked_for_once(collection, http, library):
    collection.add({"text": "pump"})
    first, again, other = (
        http.post(f"{NOTES}/train", json=body).json["id"] for body in ({}, {}, {"seed": 1})
    )
    assert first == again != other
    library.cancel(first)
    assert http.post(f"{NOTES}/train").json["id"] not in (first, other)
