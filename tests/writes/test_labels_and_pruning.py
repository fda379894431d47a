import pytest

from retrieval.documents.records import Origin, Record, Skip
from retrieval.errors import Conflict, InvalidInput, NotFound


def files(names, source="/box"):
    return [Record({"id": f"{source}/{name}", "text": name}, Origin(source, name)) for name in names]


NAMES = [f"sub/{number}" for number in range(5)] + [f"top{number}" for number in range(5)]


def test_what_a_user_said_survives_imports(collection):
    record = {"id": "a", "text": "pump", "labels": ["old", "wrong"]}
    collection.add(record)
    collection.label("a", add=["mine"], remove=["old"], reject=["wrong"])
    collection.add(record | {"text": "rewritten", "labels": ["old", "wrong", "new"]})
    assert collection.get("a")["labels"] == ["new", "mine"]
    collection.add(record, overwrite_labels=True)
    assert collection.get("a") == record | {"title": "", "metadata": {}}


def test_an_export_is_read_back_whole(library, collection):
    collection.add([{"id": "a", "title": "T", "text": "pump", "labels": ["x"], "k": [1, {"j": None}]}])
    collection.label("a", add=["mine"], reject=["x"])
    copy = library.collection("copy")
    copy.add(collection.export(q="pump"))
    assert list(copy.export()) == list(collection.export())
    copy.add({"id": "a", "labels": ["x"]})
    assert copy.get("a")["labels"] == ["mine"]


def test_undo_restores_only_what_that_labelling_touched(collection):
    collection.add([{"id": "a", "labels": ["x"]}, {"id": "b"}])
    first = collection.label(["a", "b"], reject=["x"])
    collection.label(filter={"id": "a"}, add=["y"])
    collection.undo(first["number"])
    assert (collection.get("a")["labels"], collection.get("b")["labels"]) == (["y", "x"], [])
    collection.undo()
    assert collection.get("a") == {"id": "a", "title": "", "text": "", "labels": ["x"], "metadata": {}}
    assert [one["undone"] for one in collection.labellings()] == [True, True]
    with pytest.raises(NotFound, match="undo"):
        collection.undo()


def test_bad_labelling_changes_nothing(collection):
    collection.add({"id": "a"})
    with pytest.raises(NotFound, match="typo"):
        collection.label(["a", "typo"], add=["x"])
    with pytest.raises(InvalidInput, match="both"):
        collection.label("a", add=["x"], reject=["x"])
    with pytest.raises(InvalidInput, match="everything"):
        collection.delete(filter={})
    assert collection.get("a")["labels"] == []


def test_prune_touches_only_the_named_source(collection):
    collection.add(files(NAMES) + files(["other"], "/elsewhere") + [{"id": "typed"}])
    assert collection.add(files(NAMES[2:]), prune=True, dry_run=True)["pruned"] == [
        "/box/sub/0",
        "/box/sub/1",
    ]
    assert collection.add(files(NAMES[2:]), prune=True)["pruned"] == ["/box/sub/0", "/box/sub/1"]
    assert collection.status()["documents"] == 10


def test_prune_spares_what_could_not_be_read(collection):
    collection.add(files(NAMES))
    unread = [Skip(Origin("/box", "sub"), "Permission denied."), Skip(Origin("/box", "top0"), "Encrypted.")]
    assert collection.add(files(NAMES[6:]) + unread, prune=True)["pruned"] == []
    assert [skip["file"] for skip in collection.skipped()] == ["sub", "top0"]
    collection.add(files(NAMES))
    assert collection.skipped() == []


def test_prune_needs_force_for_labelled_documents_or_many(collection):
    collection.add(files(NAMES))
    collection.label("/box/sub/0", add=["keep"])
    for remaining, cause in ((NAMES[1:], "labelled by a user"), (NAMES[:7], "more than a fifth")):
        with pytest.raises(Conflict, match=cause):
            collection.add(files(remaining), prune=True)
    assert collection.status()["documents"] == 10
    assert len(collection.add([], prune=True, force=True, sources=["/box"])["pruned"]) == 10


def test_a_file_that_takes_another_files_id_is_reported(collection):
    collection.add([Record({"id": "a.txt", "text": "one"}, Origin("/one/a.txt", "a.txt", checksum="1"))])
    summary = collection.add(
        [Record({"id": "a.txt", "text": "two"}, Origin("/two/a.txt", "a.txt", checksum="2"))]
    )
    assert "/one/a.txt" in summary["notices"][0]
    assert [one["text"] for one in collection.export()] == ["one", "two"]
