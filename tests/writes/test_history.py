"""Earlier versions and undo; and a model of imports that loses no text, whatever is done in whatever order."""

import json
import random
import shutil
from contextlib import suppress

import pytest

import indexer
from retrieval.errors import Conflict
from retrieval.store.schema import versions
from retrieval.writes import imports
from tests.samples import write_all
from tests.writes.doors import DOORS, add_by, client_of

TABLE = "id,text,tags,owner\n1,the pump leaks at night,plant,ann\n2,a seal is worn through,plant,bo\n"
TABLE += "3,bees swarm,farm,cy\n"


def exported(collection):
    return {one["id"]: one for one in collection.export()}


@pytest.fixture
def add(collection, tmp_path):
    def add(files, **rules):
        return collection.add(indexer.read(write_all(tmp_path / "box", files)), **rules)

    return add


def test_an_undo_brings_back_texts_labels_judgements_and_vectors(add, collection, cli):
    add({"t.csv": TABLE, "a.txt": "The harbour wall has a crack."})
    collection.label(["1", "3"], add=["hot"], reviewer="ann", note="see the log")
    collection.label("2", reject=["plant"])
    collection.update("3", {"_vectors": {"image": [1, 2]}})
    before = exported(collection)
    changed = "id,text,tags,owner\n1,my invoice came late,desk,ann\n2,a seal is worn through,plant,di\n4,wax,farm,cy\n"
    number = add({"t.csv": changed}, prune=True, force=True, overwrite_labels=True)["number"]
    assert [(one["cause"], one["text"]) for id in "123" for one in collection.versions(id)] == [
        ("replaced", "the pump leaks at night"),
        ("updated", "a seal is worn through"),
        ("pruned", "bees swarm"),
    ]
    assert "bees swarm" in cli("versions", "notes", "3").out
    assert "1 removed, 3 restored" in cli("imports", "notes", number, "--undo").out
    assert exported(collection) == before and collection.original("1").read().decode() == TABLE
    assert collection.undo(reviewer="ann")["changed"] == 2 and collection.get("3")["labels"] == ["farm"]
    with pytest.raises(Conflict, match="undone already"):
        collection.undo_import(number)


def test_an_undo_leaves_later_work_unless_forced(add, collection, cli):
    add({"t.csv": TABLE})
    number = add({"t.csv": TABLE.replace("night", "noon").replace("worn", "torn") + "4,wax,farm,cy\n"})[
        "number"
    ]
    collection.update("1", {"text": "mended"})
    collection.label("4", add=["hot"])
    reply = cli("imports", "notes", number, "--undo", "--json", status=3).json()
    assert ({one["id"] for one in reply["kept"]}, reply["restored"]) == ({"1", "4"}, 1)
    assert (collection.get("1")["text"], collection.get("4")["labels"]) == ("mended", ["farm", "hot"])
    assert len(collection.undo_import(number, force=True)["overwritten"]) == 2
    assert [one["text"] for one in collection.versions("1")] == ["mended"]
    assert collection.get("1")["text"] == "the pump leaks at night"


def test_a_prune_is_undone_and_versions_expire(add, collection, library, tmp_path, monkeypatch):
    add({"t.csv": TABLE})
    before = exported(collection)
    collection.undo_import(collection.prune(str(tmp_path / "box"), force=True)["number"])
    assert exported(collection) == before
    number = add({"t.csv": TABLE.replace("night", "noon")})["number"]
    monkeypatch.setenv("NEARFOLD_VERSION_DAYS", "0")
    library.tidy()
    monkeypatch.delenv("NEARFOLD_VERSION_DAYS")
    assert collection.versions("1") == []
    with pytest.raises(Conflict, match="no longer"):
        collection.undo_import(number)


def test_the_text_of_a_repeated_id_is_kept_once(add, collection):
    for _ in range(2):
        add({"t.csv": TABLE + "1,another matter altogether,desk,ann\n"})
    assert [one["text"] for one in collection.versions("1")] == ["the pump leaks at night"]


class Killed(BaseException):
    pass


class World:
    """Files on disk. Each text starts with the word of its subject, which its edits keep and no other text has."""

    def __init__(self, seed, library, root):
        self.random, self.library, self.root = random.Random(seed), library, root
        self.collection, self.subjects = library.collection("notes"), 0
        self.files, self.ever, self.labels = {}, set(), {}

    def words(self, count):
        return " ".join("".join(self.random.choices("bcdfghklmnpaeiou", k=6)) for _ in range(count))

    def text(self):
        self.subjects += 1
        return f"subject{self.subjects} {self.words(11)}"

    def write(self, path, rows):
        self.files[path] = rows
        if path.endswith(".txt"):
            content = rows[1]
        elif path.endswith(".jsonl"):
            content = "".join(json.dumps({"id": id, "text": text}) + "\n" for id, text in rows.items())
        elif "plain" in path:
            content = "text,state\n" + "".join(f"{text},open\n" for text in rows.values())
        else:
            content = "id,text\n" + "".join(f"{id},{text}\n" for id, text in rows.items())
        write_all(self.root, {path: content})

    def free_path(self, names):
        paths = [
            f"{year}/{folder}/{name}"
            for year in ("2023", "2024")
            for folder in ("reports", "reports/old", "mail")
            for name in names
        ]
        return self.random.choice([path for path in paths if path not in self.files] or [None])

    def create(self):
        if path := self.free_path(["q1.txt", "q2.txt", "export.csv", "plain.csv", "rows.jsonl"]):
            self.write(path, {id: self.text() for id in range(1, 2 if path.endswith(".txt") else 6)})

    def edit(self):
        path = self.random.choice(sorted(self.files))
        rows = dict(self.files[path])
        id, how = self.random.choice(sorted(rows)), self.random.choice(["word", "word", "add", "drop"])
        if how == "word" or len(rows) < 4:
            rows[id] = f"{rows[id].rpartition(' ')[0]} {self.words(1)}"
        elif how == "add":
            rows[max(rows) + 1 + self.subjects] = self.text()
        else:
            del rows[id]
        self.write(path, rows)

    def rename(self):
        old = self.random.choice(sorted(self.files))
        # A file that is renamed and replaced between two imports is, by its path, a file that was rewritten.
        self.import_(old.rpartition("/")[0], "python")
        stem, _, suffix = old.rpartition("/")[2].partition(".")
        if new := self.free_path([f"{stem}{self.subjects}.{suffix}"]):
            (self.root / old).unlink()
            self.write(new, self.files.pop(old))
            self.import_(new.rpartition("/")[0], "python")

    def move(self):
        old = self.random.choice(sorted(self.files)).rpartition("/")[0]
        self.subjects += 1
        new = f"moved{self.subjects}/{old.rpartition('/')[2]}"
        self.import_(old, "python")
        (self.root / new).parent.mkdir()
        shutil.move(self.root / old, self.root / new)
        self.files = {
            new + path[len(old) :] if path.startswith(f"{old}/") else path: rows
            for path, rows in self.files.items()
        }
        self.import_(new, "python")

    def some_path(self):
        parts = self.random.choice(sorted(self.files)).split("/")
        return "/".join(parts[: self.random.randint(2, len(parts))])

    def import_(self, path=None, door=None, **options):
        path, door = path or self.some_path(), door or self.random.choice(DOORS)
        summary = add_by(door, self.library, self.root / path, **options)
        self.ever |= {
            text
            for name, rows in self.files.items()
            if f"{name}/".startswith(f"{path}/")
            for text in rows.values()
        }
        return summary

    def prune(self):
        self.import_(prune=True, force=True)

    def undo(self):
        before = exported(self.collection)
        number = self.import_(prune=True, force=True)["number"]
        self.check()
        reply = client_of(self.library).post(f"/v1/collections/notes/imports/{number}/undo").json
        assert reply["kept"] == [] and exported(self.collection) == before

    def undo_any(self):
        if accounts := self.collection.imports():
            with suppress(Conflict):
                self.collection.undo_import(
                    self.random.choice(accounts)["number"], force=self.random.random() < 0.5
                )

    def kill(self):
        def die(step):
            if step.stage == imports.STAGE and self.random.random() < 0.5:
                raise Killed

        before = exported(self.collection)
        with suppress(Killed):
            self.collection.add(indexer.read(self.root / self.some_path()), progress=die)
        self.ever |= {one["text"] for one in self.collection.export()}
        if self.random.random() < 0.5:
            self.collection.undo_import(self.collection.imports(1)[0]["number"])
            assert exported(self.collection) == before

    def label(self):
        if documents := list(self.collection.export()):
            one = self.random.choice(documents)
            self.collection.label(one["id"], add=[one["text"].split()[0]])

    def check(self):
        documents = list(self.collection.export())
        with self.library.database.reading() as connection:
            earlier = {row.text for row in connection.execute(versions.select())}
        assert self.ever <= {one["text"] for one in documents} | earlier
        assert [one for one in documents if set(one["labels"]) - {one["text"].split()[0]}] == []


def run(seed, library, root, steps):
    world = World(seed, library, root)
    world.create()
    world.import_()
    weights = {"create": 4, "edit": 4, "import_": 6, "label": 4, "rename": 1, "move": 1}
    weights |= {"prune": 2, "undo": 2, "undo_any": 1, "kill": 2}
    for step in world.random.choices(list(weights), list(weights.values()), k=steps):
        getattr(world, step)()
        world.check()


@pytest.mark.parametrize("seed", range(2))
def test_no_order_of_steps_loses_a_text_or_moves_a_label(library, tmp_path, monkeypatch, seed):
    monkeypatch.setattr(imports, "_BATCH_DOCUMENTS", 7)
    run(seed, library, tmp_path / "disk", 70)
