"""Sorting, grouping, histograms and passages."""

from datetime import UTC, datetime, timedelta
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from retrieval.text.passages import passages_of
from tests.corpus import ids

DOCUMENTS = [
    {
        "id": "a",
        "title": "beta",
        "text": "pump and other words",
        "date": "2001-01-01T01:00:00+05:00",
        "n": 10,
        "team": "x",
    },
    {"id": "b", "title": "Álpha", "text": "pump pump", "date": "2000-12-31T22:00:00Z", "n": 9, "team": "x"},
    {"id": "c", "title": "Gamma", "text": "pump", "n": [1, 20], "team": "y"},
    {"id": "d", "text": "pump with a great many more words than any other", "date": "1999-05-05"},
    {"id": "e", "text": "pump beside two"},
]


@pytest.mark.parametrize(
    ("sort", "searched", "listed"),
    [
        ("date", "dabce", "dabce"),
        ("-date", "badce", "badce"),
        ("title", "baced", "bacde"),
        ("-title", "cabed", "cabde"),
        ("n", "cbaed", "cbade"),
        ("-n", "cabed", "cabde"),
        (["-team", "n"], "cbaed", "cbade"),
        ("team", "baced", "abcde"),
    ],
)
def test_missing_values_come_last_and_ties_go_by_score(collection, sort, searched, listed):
    collection.add(DOCUMENTS)
    pages = [ids(collection.search("pump", sort=sort, offset=offset, limit=2)) for offset in (0, 2, 4)]
    assert "".join(id for page in pages for id in page) == searched
    assert "".join(one["id"] for one in collection.export(q="pump", sort=sort)) == searched
    assert "".join(one["id"] for one in collection.documents(sort=sort)["documents"]) == listed
    assert "".join(one["id"] for one in collection.export(sort=sort)) == listed


def test_sorting_follows_edits_and_warns_of_a_slip(collection, cli):
    collection.add(DOCUMENTS)
    assert ids(collection.search("pump", sort="title,n"))[0] == "b"
    collection.update("e", {"title": "Aardvark", "n": 0})
    assert ids(cli("search", "notes", "pump", "--sort", "title", "--json").json())[0] == "e"
    assert (
        ids(collection.search("pump", sort="title"))[0] == ids(collection.search("pump", sort="n"))[0] == "e"
    )
    assert collection.search("pump", sort="-dtae")["warnings"] == [
        "No document has the key 'dtae'. Try date."
    ]


def test_one_hit_for_each_value(collection):
    collection.add(DOCUMENTS)
    reply = collection.search("pump", group_by="team", facets="team")
    assert {hit["id"]: hit["group_size"] for hit in reply["hits"]} == {"b": 2, "c": 1, "d": 1, "e": 1}
    assert (reply["total"], reply["facets_over"]) == (4, 5)
    [first] = collection.documents(group_by="team", sort="-date", limit=1)["documents"]
    assert (first["id"], first["group_size"]) == ("b", 2)


def test_dates_and_numbers_come_as_histograms(collection):
    start = datetime(2000, 11, 20, tzinfo=UTC)
    collection.add(
        {
            "id": n,
            "text": "pump",
            "date": (start + timedelta(hours=13 * n)).isoformat(),
            "price": n / 100,
            "year": 2000 + n % 3,
        }
        for n in range(300)
    )
    reply = collection.search("pump", facets="date,price,year")
    assert {name: one["interval"] for name, one in reply["histograms"].items()} == {
        "date": "month",
        "price": 0.1,
        "year": 1,
    }
    for field, histogram in reply["histograms"].items():
        assert sum(bucket["count"] for bucket in histogram["buckets"]) == 300
        for bucket in histogram["buckets"]:
            inside = {field: {"$gte": bucket["from"], "$lt": bucket["to"]}}
            assert collection.documents(filter=inside)["total"] == bucket["count"]
    assert reply["facets"]["date"][0] | {"count": 0} == {
        "value": "2000-11",
        "count": 0,
        "from": "2000-11-01",
        "to": "2000-12-01",
    }
    assert reply["facets"]["year"][0] == {"value": 2000, "count": 100} and reply["warnings"] == []
    assert (
        collection.documents(facets="date", filter={"date": "2000-12"})["histograms"]["date"]["interval"]
        == "day"
    )


def test_passages_have_their_offsets_and_pages(collection):
    filler = "The pump ran all week. " * 12
    answer = "Mr J. Smith found the café's gasket torn. It was replaced on Monday."
    text = f"🙂 {filler}\f{filler}\n\n{answer}\n\n{filler}\f"
    collection.add({"text": text})
    [hit] = collection.search("who found the pump gasket torn", passages=3, passage_length=80, fields=[])[
        "hits"
    ]
    assert (hit["passages"][0]["text"], hit["passages"][0]["page"], len(hit["passages"])) == (answer, 2, 3)
    assert all(text[one["start"] : one["end"]] == one["text"] for one in hit["passages"])
    assert [one["score"] for one in hit["passages"]] == sorted(
        (one["score"] for one in hit["passages"]), reverse=True
    )


@given(
    st.lists(
        st.sampled_from(["pump", "Seal", " ", ". ", "\n", "\n\n", "\f", "图书。", "x" * 30, "?”"]),
        max_size=40,
    ).map("".join)
)
def test_passages_fit_and_leave_nothing_out(text):
    passages = passages_of(text, 25)
    assert all(0 < end - start <= 25 and "\f" not in text[start:end] for start, end, _ in passages)
    assert all(one.start < other.start and one.end < other.end for one, other in pairwise(passages))
    held = {at for start, end, _ in passages for at in range(start, end)}
    assert all(at in held for at, character in enumerate(text) if not character.isspace())
