import gzip
import json
import subprocess
import sys
from unittest import mock

import numpy as np
import psutil
import pytest

from indexer.tasks import follower
from tests import corpus
from tests.corpus import ids
from tests.serving import command_of


def jsonl(path, documents):
    path.write_text("".join(json.dumps(document) + "\n" for document in documents))
    return path


def test_index_search_and_evaluate(cli, tmp_path):
    source = tmp_path / "train.jsonl.gz"
    source.write_bytes(gzip.compress(jsonl(tmp_path / "plain", corpus.documents(120)).read_bytes()))
    assert "Model 1" in cli("index", "news", source, "--holdout", "0.25").out
    assert "keeps its model" in cli("index", "news", source).err
    hits = cli("search", "news", "honey queen hive", "--mode", "topic", "--json").json()["hits"]
    assert {hit["labels"][0] for hit in hits} == {"bees"}
    held = cli("evaluate", "news", "--json").json()
    assert (held["source"], held["documents"], held["models"][0]["seen"]) == ("holdout", 30, 0)
    test = jsonl(tmp_path / "test.jsonl", corpus.documents(120) + corpus.documents(40, seed=9, prefix="t"))
    printed = cli("evaluate", "news", "--test", test, "--out", tmp_path / "report.html").out
    assert "saw 90 of the 160" in printed
    assert "<svg" in (tmp_path / "report.html").read_text()
    assert [task["status"] for task in cli("tasks", "--json").json()["tasks"]] == ["succeeded"] * 3


@pytest.mark.parametrize("texts", [["pump"], [f"pump seal {n}" for n in range(5)], ["pump seal leak"] * 50])
def test_index_with_too_little_text_says_why_it_waits(cli, tmp_path, texts):
    source = jsonl(tmp_path / "few.jsonl", [{"id": n, "text": text} for n, text in enumerate(texts)])
    assert "too little text" in cli("index", "few", source).err
    assert cli("search", "few", "pump", "--json").json()["total"] == len(texts)


def test_a_bad_line_is_named_and_remembered(cli, tmp_path):
    source = tmp_path / "notes.jsonl"
    source.write_text('{"text": "pump"}\n{broken\n{"id": true}\n{"text": "seal"}\n')
    result = cli("add", "notes", source, status=3)
    assert "2 added" in result.out
    for output in (result.err, cli("status", "notes", "--skipped").out):
        assert "notes.jsonl, line 2" in output
        assert "notes.jsonl, line 3" in output


def test_a_large_import_is_indexed_by_a_second_process_too(cli, tmp_path, monkeypatch):
    monkeypatch.setattr(follower, "Child", started := mock.Mock(wraps=follower.Child))
    source = jsonl(tmp_path / "many.jsonl", ({"id": n, "text": f"pump word{n}"} for n in range(30_000)))
    cli("add", "many", source)
    assert started.call_count == 1
    assert cli("search", "many", "pump", "--json").json()["total"] == 30_000
    assert ids(cli("search", "many", "word29999", "--json").json()) == ["29999"]
    assert not [child for child in psutil.Process().children() if "nearfold-follower" in command_of(child)]


def test_columns_are_remembered(cli, tmp_path):
    sheet = tmp_path / "tickets.csv"
    sheet.write_text("ref,what,why\nT1,pump,seal\n")
    cli("add", "tickets", sheet, "--id-column", "ref", "--text-column", "what", "--text-column", "why")
    cli("add", "tickets", sheet, "--text-column", "typo", status=3)
    cli("add", "tickets", "-", "--format", "csv", input="ref,what,why\nT2,honey,wax\n")
    assert ids(cli("search", "tickets", "wax", "--json").json()) == ["T2"]


def test_remembered_columns_leave_plain_documents_and_exports_alone(cli, collection, tmp_path):
    sheet = tmp_path / "tickets.csv"
    sheet.write_text("ticket,body,kind\nT1,pump,fault\n")
    cli("add", "notes", sheet, "--id-column", "ticket", "--text-column", "body", "--label-column", "kind")
    cli("add", "notes", jsonl(tmp_path / "more.jsonl", [{"id": "n", "text": "new", "ticket": "T1"}]))
    assert (collection.get("T1")["text"], collection.get("n")["text"]) == ("pump", "new")
    cli("export", "notes", "--format", "csv", "--out", tmp_path / "all.csv")
    assert cli("add", "notes", tmp_path / "all.csv", "--json").json()["unchanged"] == 2


@pytest.mark.parametrize(
    ("name", "content"), [("a.jsonl", '{"id": "a", "comment": "ok"}'), ("a.csv", "id,comment\na,ok")]
)
def test_a_remark_on_a_document_does_not_replace_its_text(cli, collection, tmp_path, name, content):
    collection.add({"id": "a", "text": "pump", "year": 2020})
    (tmp_path / name).write_text(content)
    assert "both are kept" in cli("add", "notes", tmp_path / name).err
    cli("imports", "notes", 1, "--undo")
    cli("add", "notes", tmp_path / name, "--text-column", "")
    found = collection.get("a")
    assert (found["text"], found["metadata"]) == ("pump", {"year": 2020, "comment": "ok"})


def test_a_table_with_an_unnamed_first_column(cli, collection):
    cli("add", "notes", "-", "--format", "csv", input=',text\n0,"Pump leaks, a lot"\n1,seal\n')
    assert [document["text"] for document in collection.export()] == ["Pump leaks, a lot", "seal"]
    assert cli("search", "notes", "-here seal", "--json").json()["total"] == 1


def test_everything_works_with_the_network_off(cli, tmp_path, monkeypatch):
    refusal = "import socket\nsocket.socket.connect = socket.socket.connect_ex = socket.getaddrinfo = None\n"
    (tmp_path / "sitecustomize.py").write_text(refusal)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    source = jsonl(tmp_path / "thirty.jsonl", corpus.documents(30))
    for words in (["index", "n", source], ["evaluate", "n", "--out", tmp_path / "report.html"]):
        subprocess.run([sys.executable, "-m", "indexer.cli", "--data", tmp_path / "data", *words], check=True)
    assert cli("search", "n", "honey", "--json").json()["mode"] == "hybrid"


def test_a_nightly_import_of_a_folder(cli, tmp_path):
    box = tmp_path / "box"
    box.mkdir()
    for number in range(10):
        (box / f"{number}.txt").write_text(f"note {number}")
    cli("add", "box", box)
    cli("label", "box", "box/1.txt", "--add", "keep")
    (box / "0.txt").unlink()
    (box / "1.txt").write_text("rewritten")
    summary = cli("add", "box", box, "--prune", "--json").json()
    assert (summary["updated"], summary["unchanged"], summary["pruned"]) == (1, 8, ["box/0.txt"])
    assert cli("search", "box", "rewritten", "--json").json()["hits"][0]["labels"] == ["keep"]
    (box / "1.txt").unlink()
    assert "--force" in cli("add", "box", box, "--prune", status=1).err


@pytest.mark.parametrize("format", ["jsonl", "csv"])
def test_export_is_read_back(trained, cli, tmp_path, format):
    trained.add({"id": "007", "title": "=1+1", "text": 'a "b",\nc', "code": "007", "tags": ["x", 1]})
    trained.label("007", add=["mine"], reject=["bees"])
    cli("export", "notes", "--format", format, "--out", tmp_path / f"all.{format}")
    cli("add", "copy", tmp_path / f"all.{format}")
    assert cli("export", "copy").out == cli("export", "notes").out


def test_export_gives_every_match_in_order(trained, cli):
    lines = cli("export", "notes", "--query", "honey", "--filter", '{"year": 2016}').out.splitlines()
    expected = trained.search("honey", mode="keyword", filter={"year": 2016}, limit=200)
    assert [json.loads(line)["id"] for line in lines] == ids(expected) != []


def test_encode(trained, cli, tmp_path):
    source = jsonl(tmp_path / "in.jsonl", [{"text": "pump seal"}, {"text": "zorblat"}, {"text": "pump seal"}])
    cli("encode", "notes", source, "--space", "detail", "--out", tmp_path / "codes.npy")
    expected = trained.encode(["pump seal", "", "pump seal"], "detail")
    assert np.array_equal(np.load(tmp_path / "codes.npy"), expected)
    source.write_text("{broken\n")
    assert "line 1" in cli("encode", "notes", source, "--out", tmp_path / "codes.npy", status=1).err
    assert np.array_equal(np.load(tmp_path / "codes.npy"), expected)


def test_judged_queries_measure_what_search_gives(trained, cli, tmp_path):
    queries = jsonl(
        tmp_path / "queries.jsonl", [{"_id": "1", "text": "honey"}, {"_id": "2", "text": "zorblat"}]
    )
    best = ids(trained.search("honey"))
    qrels = tmp_path / "qrels.txt"
    qrels.write_text("".join(f"1 0 {id} 1\n" for id in best) + "2 0 d0 1\n")
    run = tmp_path / "run.txt"
    report = cli("evaluate", "notes", "--queries", queries, "--qrels", qrels, "--run", run, "--json").json()
    assert report["systems"][0]["measures"]["nDCG@10"]["mean"] == pytest.approx(0.5)
    assert [line.split()[2] for line in run.read_text().splitlines()[:10]] == best


def test_every_way_of_printing(trained, cli):
    trained.add({"id": "escape", "title": "\x1b[2J", "text": "honey \x1b]0;x\x07 glimmerite"})
    assert "\x1b" not in cli("search", "notes", "glimmerite", "--explain", "--facets", "labels").out
    assert "[bees]" in cli("similar", "notes", "d1", "--not", "d2", "--text", "wax").out
    assert "notes" in cli("list").out
    assert "newer than the model" in cli("status", "notes").out
    assert "-10" in cli("models", "notes").out
    assert "honey" in cli("topics", "notes").out
    assert len(cli("related", "notes", "honey").out.splitlines()) == 11
    cli("label", "notes", "d1", "--reject", "bees")
    cli("label", "notes", "--undo")
    assert "rejected bees (undone)" in cli("label", "notes", "--log").out


def test_delete(trained, cli):
    assert "nobody" in cli("delete", "notes", "d0", "nobody", status=3).err
    assert cli("delete", "notes", "--filter", '{"labels": "bees"}', "--json").json()["deleted"] == 50
    assert "--yes" in cli("delete", "notes", status=2).err
    cli("delete", "notes", "--yes")
    assert cli("list", "--json").json() == {"collections": []}


def test_failures_have_their_exit_status(cli, tmp_path):
    assert "no collection named 'nothing'" in cli("search", "nothing", "x", status=1).err
    assert "missing.csv" in cli("add", "notes", tmp_path / "missing.csv", status=1).err
    assert "not JSON" in cli("search", "notes", "x", "--filter", "{", status=2).err
    assert "multiple of 8" in cli("index", "notes", tmp_path, "--bits", "20", status=2).err
    assert cli("list", "--json").json() == {"collections": []}


@pytest.mark.parametrize(
    ("code", "absent"),
    [
        ("import indexer.cli.main, server.commands", {"numpy", "sqlalchemy", "flask"}),
        ("import indexer.training.spaces", {"faiss"}),
        (
            "import retrieval, server.app; app = server.app.create_app(retrieval.Library(sys.argv[1]))\n"
            "assert app.test_client().get('/v1/collections/notes/search?q=honey&explain=true').json['hits']",
            {"torch", "sklearn"},
        ),
    ],
)
def test_heavy_libraries_stay_where_they_belong(trained_library, code, absent):
    script = f"import sys; {code}\nprint(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script, trained_library.path], text=True)
    assert not absent & set(loaded.split())
