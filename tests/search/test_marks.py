"""Only the words that take part in a match of a phrase or a proximity are marked."""

import random

import pytest

from retrieval.search.answer import Answer
from retrieval.search.requests import Search

WORDS = ("gas", "price", "cap", "the", "KX-4471", "café")
PAGES = "Gas rose.\fThe price fell, and so on and on.\fA gas price cap.\f"


def marked(collection, q, id, **more):
    [hit] = collection.search(q, filter={"id": id}, fields=["matches"], **more)["hits"] or [{"matches": []}]
    return hit["matches"]


@pytest.mark.parametrize(
    ("q", "expected"),
    [
        ('"gas price"', ["gas price"]),
        ('"gas price" rose', ["rose", "gas price"]),
        ("gas w/2 cap", ["gas", "cap"]),
        ("(gas w/1 pri*) pre/1 cap", ["gas", "price", "cap"]),
        ('"gas price" OR price', ["price", "gas price"]),
        ('fell AND NOT "price cap" OR cap', ["fell", "cap"]),
    ],
)
def test_marks(library, q, expected):
    (notes := library.collection("notes")).add({"id": 1, "text": PAGES})
    assert [PAGES[start:end] for start, end in marked(notes, q, "1")] == expected


def test_the_snippet_and_the_page_are_those_of_the_true_match(library):
    text = (
        "Gas and more gas, at a price, a fine price.\f" + "Filler words go on.\f" * 135 + "The gas price.\f"
    )
    (notes := library.collection("notes")).add({"id": 1, "text": text})
    [hit] = notes.search('"gas price"')["hits"]
    assert (hit["page"], [hit["snippet"][start:end] for start, end in hit["highlights"]]) == (
        137,
        ["gas", "price"],
    )


def test_a_phrase_in_a_script_without_spaces(library):
    (notes := library.collection("notes")).add(
        {"id": 1, "text": "书馆很大，图书很多。图书馆今天关门。"}, language="zh"
    )
    assert marked(notes, '"图书馆"', "1") == [[10, 13]]


def test_proximities_are_marked_as_by_counting_words(library):
    rng, notes = random.Random(0), library.collection("notes")
    texts = [rng.choices(WORDS, k=25) for _ in range(20)]
    notes.add(({"id": n, "text": " ".join(own)} for n, own in enumerate(texts)), language="en")
    for n, own in enumerate(texts):
        # An identifier takes a position for each of its two parts.
        placed = [
            (i + own[:i].count("KX-4471"), len(" ".join([*own[:i], ""])), word) for i, word in enumerate(own)
        ]
        wanted = [
            [start, start + len(word)]
            for at, start, word in placed
            if any({word, other} == {"gas", "café"} and abs(at - there) <= 3 for there, _, other in placed)
        ]
        assert marked(notes, "gas w/3 café", str(n), syntax="boolean") == wanted


def test_a_page_whose_hits_are_all_deleted_after_their_ranking(library):
    (notes := library.collection("notes")).add({"id": 1, "text": PAGES})
    view = notes.index.view()
    notes.delete("1")
    reply, is_stale = Answer(view, Search.checked({"q": "gas"})).reply()
    assert (reply["hits"], is_stale) == ([], True)
