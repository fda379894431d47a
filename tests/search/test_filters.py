import pytest

from retrieval import Library
from retrieval.errors import InvalidInput
from retrieval.writes import deletions
from tests.corpus import ids

DOCUMENTS = [
    {
        "id": "a",
        "text": "pump terms of service",
        "labels": ["x"],
        "year": 2019,
        "on": True,
        "tags": ["p", "q"],
    },
    {
        "id": "b",
        "text": "pump",
        "labels": ["x", "y"],
        "year": 2021.5,
        "date": "2025-04-03",
        "by": {"name": "n"},
    },
    {"id": "c", "text": "pump", "year": "2020", "on": 1, "date": "2024-12-31", "topic": "own"},
    {"id": "d", "text": "pump", "metadata": {"year": None, "labels": "inner"}},
]


@pytest.mark.parametrize(
    ("filter", "expected"),
    [
        ({"labels": "x"}, "ab"),
        ({"labels": {"$nin": ["y"]}}, "acd"),
        ({"labels": {"$exists": False}}, "cd"),
        ({"metadata.labels": "inner"}, "d"),
        ({"id": {"$in": ["a", "d", "z"]}}, "ad"),
        ({"year": {"$gte": 2020}}, "b"),
        ({"year": {"$gt": 2000, "$lt": 2020}}, "a"),
        ({"year": {"$lte": "2020"}}, "c"),
        ({"year": 2019.0}, "a"),
        ({"year": {"$ne": 2019}}, "bcd"),
        ({"year": None}, "d"),
        ({"on": True}, "a"),
        ({"on": 1}, "c"),
        ({"tags": "q"}, "a"),
        ({"by.name": "n"}, "b"),
        ({"by": {"$exists": True}}, "b"),
        ({"date": {"$gte": "2025-01-01"}}, "b"),
        ({"topic": "own"}, "c"),
        ({"$or": [{"labels": "y"}, {"on": 1}]}, "bc"),
        ({"$and": [{"labels": "x"}, {"$not": {"labels": "y"}}]}, "a"),
        ({"year": {"$not": {"$gt": 2020}}}, "acd"),
        ({"$text": "terms of service"}, "a"),
        ({"$text": "terms service"}, ""),
    ],
)
def test_operators(collection, filter, expected):
    collection.add(DOCUMENTS)
    reply = collection.search("pump", filter=filter)
    assert ("".join(sorted(ids(reply))), reply["total"], reply["warnings"]) == (expected, len(expected), [])


def nested(depth):
    return {"$not": nested(depth - 1)} if depth else {"year": 1}


@pytest.mark.parametrize(
    "filter",
    [
        {"year": {"$like": 1}},
        {"year": {"$in": 1}},
        {"year": {"$gt": [1]}},
        {"year": [1, 2]},
        {"year": {}},
        {"$or": {"year": 1}},
        {"$and": [1]},
        {"$gt": 1},
        {"$text": "!"},
        nested(40),
    ],
)
def test_bad_filters_are_refused(collection, filter):
    collection.add(DOCUMENTS)
    with pytest.raises(InvalidInput, match="Bad filter"):
        collection.search("pump", filter=filter)


def test_a_key_that_nobody_has_brings_a_warning(collection):
    collection.add(DOCUMENTS)
    assert collection.search("pump", filter={"yaer": 1})["warnings"] == [
        "No document has the key 'yaer'. Try year."
    ]


def test_a_mistyped_key_deletes_nothing(collection):
    collection.add(DOCUMENTS)
    with pytest.raises(InvalidInput, match="lables"):
        collection.delete(filter={"lables": {"$nin": ["x"]}})
    assert collection.search('"held lables" pump')["total"] == 0
    assert collection.status()["documents"] == 4


def test_filters_follow_changes(collection):
    collection.add(DOCUMENTS)
    recent = {"year": {"$gte": 2020}}
    assert ids(collection.search("pump", filter=recent)) == ["b"]
    collection.update("d", {"metadata": {"year": 2030}})
    collection.add({"id": "b", "text": "pump again", "year": 1990})
    assert ids(collection.search("pump", filter=recent)) == ["d"]


def test_facets_count_every_match(collection):
    collection.add(DOCUMENTS)
    reply = collection.search("pump -terms", facets=["labels", "year"], limit=1)
    assert reply["facets_over"] == reply["total"] == 3
    assert reply["facets"] == {
        "labels": [{"value": "x", "count": 1}, {"value": "y", "count": 1}],
        "year": [{"value": 2021.5, "count": 1}, {"value": "2020", "count": 1}],
    }


MAIL = {
    "before": "2000-12-12T23:59:59+00:00",
    "midnight": "2000-12-13T00:00:00Z",
    "day": "2000-12-13",
    "east": "2000-12-14T01:30:00+05:30",
    "evening": "2000-12-13 23:59:59.5",
    "west": "2000-12-13T20:00:00-08:00",
    "next year": "2001-01-01T00:00:00+00:00",
    "text": "undated",
}
THAT_DAY = ["midnight", "day", "east", "evening"]


@pytest.mark.parametrize(
    ("condition", "expected"),
    [
        ("2000-12-13", THAT_DAY),
        ({"$lte": "2000-12-13"}, ["before", *THAT_DAY]),
        ({"$lt": "2000-12-13"}, ["before"]),
        ({"$gt": "2000-12-13", "$lt": "2002"}, ["west", "next year"]),
        ({"$gte": "2000-12-13", "$lte": "2000-12"}, [*THAT_DAY, "west"]),
        ({"$ne": "2000-12"}, ["next year", "text"]),
        ({"$in": ["2000-12-12", "2001", "undated"]}, ["before", "next year", "text"]),
        (2001, ["next year"]),
        ("2000-12-13T20:00:00Z", ["east"]),
        ({"$gt": "2000-12-14T05:00:00+01:00", "$lte": 2001}, ["next year"]),
        ("2000-13-45", []),
    ],
)
def test_a_date_covers_its_span_and_offsets_compare_as_instants(collection, condition, expected):
    collection.add({"id": id, "text": "pump", "date": date} for id, date in MAIL.items())
    assert [one["id"] for one in collection.export(filter={"date": condition})] == expected


def test_nothing_is_written_between_choosing_by_filter_and_acting(library, collection, monkeypatch):
    collection.add(DOCUMENTS)
    begin = deletions.changing

    def after_another_write(*arguments):
        monkeypatch.undo()
        with Library(library.path, library.url) as other:
            other.collection("notes").label("a", remove=["x"])
            other.collection("notes").add({"id": "b", "text": "rewritten"})
        return begin(*arguments)

    monkeypatch.setattr(deletions, "changing", after_another_write)
    assert collection.delete(filter={"labels": "x"})["deleted"] == 1
    assert [one["id"] for one in collection.export()] == ["a", "c", "d"]


def test_forty_thousand_ids(collection):
    every = [str(number) for number in range(40_000)]
    collection.add({"id": id, "text": "pump"} for id in [*every, "last"])
    chosen = {"id": {"$in": every}}
    assert collection.search("pump", filter=chosen, min_score=0)["total"] == 40_000
    assert [document["id"] for document in collection.export(filter=chosen)] == every
    assert collection.delete(every)["deleted"] == 40_000
    # On a busy machine, OpenSearch takes longer over so many deletions than a search waits.
    collection.index.view()
    assert ids(collection.search("pump")) == ["last"]
