import shutil

import numpy as np
import pytest

from retrieval.engine.local import audit
from retrieval.engine.local.fields import FieldSegment
from retrieval.engine.local.term_segment import TermSegment
from retrieval.engine.local.vectors import VectorSegment
from retrieval.errors import NotFound
from tests import corpus
from tests.service.helpers import answers, run_sql


def findings(library):
    (found,) = library.verify("notes")["collections"]
    return " ".join(found["repaired"]), " ".join(found["problems"])


def assert_repaired(library, finding):
    repaired, problems = findings(library)
    assert finding in repaired and not problems
    assert findings(library) == ("", "")


def test_a_sound_library_is_left_alone(trained_library, trained, cli):
    trained.add(
        [{"id": "empty"}, {"text": "zorblat"}, {"text": "honey bee wax " * 200}, {"id": "d1", "text": "x"}]
    )
    trained.delete(["d2", "d3"])
    trained_library.collection("void").create()
    before = trained.index.state()
    assert "notes: 201 documents, all in order.\nvoid: 0 documents, all in order." in cli("verify").out
    assert trained.index.state() == before
    with pytest.raises(NotFound):
        trained_library.verify("nope")


def test_writes_during_a_check_are_no_fault(trained_library, trained, monkeypatch):
    check = audit.faults

    def after_a_write(view):
        trained.delete(["d0", "d1"])
        trained.add(corpus.documents(250, prefix="late"))
        return check(view)

    monkeypatch.setattr(audit, "faults", after_a_write)
    assert findings(trained_library) == ("", "")


def test_a_missing_cache_is_reported_and_built(trained_library):
    shutil.rmtree(trained_library.cache)
    assert_repaired(trained_library, "missing")


@pytest.mark.parametrize(
    ("pattern", "finding"),
    [("terms-*/0-*", "keyword index"), ("fields-*/0-*", "fields"), ("vectors-*/0-*", "codes of model 1")],
)
def test_one_changed_byte_is_found(trained_library, trained, pattern, finding):
    before = answers(trained)
    with next(trained_library.cache.rglob(pattern)).open("r+b") as stream:
        byte = stream.read(101)[100]
        stream.seek(100)
        stream.write(bytes([byte ^ 1]))
    assert_repaired(trained_library, finding)
    assert answers(trained) == before


KINDS = {"terms": TermSegment, "fields": FieldSegment, "vectors": VectorSegment}


def shifted(array):
    return np.roll(array, 1, axis=0)


def with_last_codes_shifted(data):
    return np.concatenate([data[: -512 * 2], np.roll(data[-512 * 2 :], 4)])


def without_a_row(array):
    return np.delete(array, 77, axis=0)


@pytest.mark.parametrize(
    ("kind", "names", "harm", "finding"),
    [
        ("terms", ["docs"], lambda keys: np.where(keys == 7, 8, keys), "lacked 1"),
        ("terms", ["lows"], shifted, "other words"),
        ("terms", ["counts"], shifted, "postings"),
        ("fields", ["docs"], shifted, "other fields"),
        ("vectors", ["detail.flat"], with_last_codes_shifted, "detail codes"),
        ("vectors", ["hash.flat"], with_last_codes_shifted, "hash codes"),
        ("vectors", ["detail.docs"], lambda keys: np.where(keys == 7, 8, keys), "detail codes"),
        ("vectors", ["hash.docs"], without_a_row, "hash codes"),
    ],
)
def test_segments_with_good_checksums_are_compared_too(trained_library, trained, kind, names, harm, finding):
    before, path = answers(trained), next(trained_library.cache.rglob(f"{kind}-*/0-*"))
    sound = KINDS[kind].read(path)
    harmed = {name: array.copy() for name, array in sound.arrays.items()}
    harmed |= {
        name: harm(sound.arrays.get(name, sound.docs) if name.endswith("docs") else harmed[name])
        for name in names
    }
    KINDS[kind](sound.start, sound.end, harmed).write(path.with_name("new"))
    path.with_name("new").replace(path)
    assert_repaired(trained_library, finding)
    assert answers(trained) == before


def test_a_wrong_count_is_put_right(trained_library, trained):
    owner = trained.index.state().key
    run_sql(
        trained_library.database.file,
        "UPDATE collections SET size = 3",
        f"INSERT INTO deletions VALUES ({owner}, 1, 5)",
    )
    assert_repaired(trained_library, "count")
    assert trained.documents()["total"] == trained.status()["documents"] == 200


def test_what_cannot_be_repaired_is_named(trained_library, trained, cli):
    run_sql(
        trained_library.database.file,
        "UPDATE texts SET text = 'garbled' WHERE key = 4",
        "DELETE FROM documents WHERE id = 'd9'",
    )
    assert "no backup was written" in cli("backup", trained_library.path / "b.db", status=1).err
    report = cli("verify", status=1).out
    assert "['d4']" in report and "1 of the documents went" in report
    trained.delete("d4")
    trained.add(corpus.documents())
    assert cli("verify", "--json").json()["ok"]


def test_an_unreadable_model_is_named(trained_library):
    run_sql(trained_library.database.file, "UPDATE models SET data = substr(data, 1, 5000)")
    assert "Model 1 cannot be read" in findings(trained_library)[1]
