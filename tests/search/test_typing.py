"""Typos, prefixes, synonyms and completions."""

import pytest

from retrieval.errors import InvalidInput
from tests.corpus import ids

TEXTS = {
    "a": "The construction of a planet",
    "b": "A planer planer planer for wood",
    "c": "Natural gas pipeline KX-4471X, order 123456",
    "d": "Natural gas and a natural harbour in New York",
    "e": "An automobile in NYC",
    "f": "A car with a constructive theory",
}


@pytest.fixture
def search(collection):
    collection.add({"id": id, "text": text} for id, text in TEXTS.items())
    return lambda query, **parameters: ids(collection.search(query, **parameters))


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("harbuor", ["d"]),
        ("garbour", ["d"]),
        ("pipelne", ["c"]),
        ("pipelnie", ["c"]),
        ("pypelyne", []),
        ("autamobyle", ["e"]),
        ("wod", []),
        ("woud", []),
        ("123457", []),
        ("zx4471x", []),
        ("planet", ["a", "b"]),
    ],
)
def test_one_edit_from_five_letters_and_two_from_nine(search, query, expected):
    assert search(query, typos=True) == expected


def test_typos_and_prefixes_are_off_unless_asked_for(collection, search, cli):
    assert search("harbuor") == search("constru") == [] and "corrections" not in collection.search("harbuor")
    reply = cli("search", "notes", "Harbuor natu", "--typos", "--prefix", "--json").json()
    assert (ids(reply), reply["unknown_terms"]) == (["d", "c"], [])
    assert reply["corrections"] == [{"word": "Harbuor", "to": "harbour"}]
    shown = reply["hits"][0]
    assert {shown["snippet"][start:end].lower() for start, end in shown["highlights"]} == {
        "natural",
        "harbour",
    }


def test_only_the_last_word_is_a_prefix(search):
    assert sorted(search("constru", prefix=True)) == ["a", "f"]
    assert search("constru ", prefix=True) == [] and search("constru wood", prefix=True) == ["b"]
    assert search("car the", prefix=True)[0] == "f"
    assert sorted(search("consru", prefix=True, typos=True)) == ["a", "f"]


def test_a_prefix_matches_every_completion(collection):
    collection.add({"id": n, "text": f"word{n}x"} for n in range(300))
    assert collection.search("wor", prefix=True)["total"] == 300


@pytest.mark.sqlite
def test_hybrid_encodes_the_corrected_words(trained):
    clean = trained.search("honey apiary", explain=True, typos=True)
    for query, options in (("honey apairy", {"typos": True}), ("honey apia", {"prefix": True})):
        reply = trained.search(query, explain=True, **options)
        assert reply["hits"][0]["id"] == clean["hits"][0]["id"]
        detail = reply["hits"][0]["explain"]["signals"]["detail"]
        assert detail == pytest.approx(clean["hits"][0]["explain"]["signals"]["detail"], abs=0.01)


def test_synonyms_serve_ranked_search_alone(collection, search, cli):
    cli("synonyms", "notes", "--add", "car, automobile", "--add", "NYC,new york,big apple")
    assert (search("cars"), search("automobile")) == (["f", "e"], ["e", "f"])
    assert sorted(search("nyc")) == sorted(search("new york")) == sorted(search("big apple")) == ["d", "e"]
    assert search("york") == ["d"] and search("car", syntax="boolean") == ["f"]
    collection.create(language="en")
    assert collection.status()["synonyms"][0] == ["car", "automobile"]
    for bad in ([["car"]], ["car", "auto"], [["car", "?"]]):
        with pytest.raises(InvalidInput, match="ynonym"):
            collection.create(synonyms=bad)
    collection.create(synonyms=[])
    assert search("car") == ["f"]


def test_completions_are_words_and_phrases_of_living_documents(collection, search):
    def completed(text):
        return {one["text"]: one["documents"] for one in collection.completions(text)}

    assert completed("NAT") == {"natural": 2, "natural gas": 2}
    assert completed("natural ") == {"natural gas": 2, "natural harbour": 1}
    assert completed("natural h") == {"natural harbour": 1} and completed("") == completed("zz") == {}
    collection.delete("a")
    assert completed("constr") == {"constructive": 1}
    collection.add([{"text": "图书馆今天关门"}, {"text": "图书馆"}])
    assert completed("图书") == {"图书馆": 2}


def test_one_foreign_document_does_not_take_a_words_place_from_its_neighbours_in_spelling(trained):
    trained.create(language="auto")
    trained.add(
        [
            {"id": "planet", "text": "The glimmerite planet and the other planet that it turns about"},
            {"id": "planer", "text": "The glimmerite planer and the other planer that it turns about"},
            {
                "id": "fr",
                "text": "Le conseil municipal a décidé de fermer la bibliothèque pendant les travaux.",
            },
        ]
    )
    assert len(trained.index.view().languages) == 2
    for word in ("planet", "planer"):
        assert ids(trained.search(f"glimmerite {word}", typos=True))[0] == word


def test_a_title_that_is_being_typed_comes_before_texts_full_of_its_words(trained):
    full = "honey queen wax honey wax queen hive honey queen wax swarm"
    trained.add({"id": f"full{n}", "title": "Wax, queen or honey", "text": f"{full} {n}"} for n in range(20))
    trained.add(
        {"id": "known", "title": "A note on honey queen waxwork", "text": "The pump leaks at its seal."}
    )
    assert ids(trained.search("honey queen waxw", typos=True, prefix=True))[0] == "known"
    assert ids(trained.search("on honey queen", typos=True, prefix=True))[0] == "known"
