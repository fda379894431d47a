import itertools
import unicodedata

import pytest

from retrieval.errors import Conflict, InvalidInput, TooLarge
from tests.corpus import ids


def holding(collection, **texts):
    collection.add({"id": id, "text": text} for id, text in texts.items())
    return lambda query, **parameters: ids(collection.search(query, **parameters))


def test_the_document_with_every_word_wins(collection):
    assert holding(collection, valve="red pump valve", seal="red pump seal")("red pump seal") == [
        "seal",
        "valve",
    ]


@pytest.mark.parametrize(
    ("query", "id"),
    [
        ("किताब", "hindi"),
        ("图书馆", "library"),
        ("C++", "cpp"),
        ("R", "r"),
        ("B-52", "bomber"),
        ("b52", "bomber"),
    ],
)
def test_finds_words_of_every_kind(collection, query, id):
    search = holding(
        collection,
        hindi="किताब पानी",
        library="图书馆今天关门",
        cpp="in C++",
        r="in R",
        bomber="a B-52",
        c="in C",
    )
    assert search(query) == [id]


def test_accents_match_but_voicing_does_not(collection):
    search = holding(
        collection, a="café", b=unicodedata.normalize("NFD", "café"), c="cafe", gas="ガス", dregs="カス"
    )
    assert search("café") == search("cafe") == ["a", "b", "c"]
    assert (search("ガス"), search("カス")) == (["gas"], ["dregs"])


def test_german_compounds_and_umlauts(collection):
    search = holding(
        collection,
        fault="Ein Druckerfehler ist im Büro aufgetreten",
        laser="Der Laserdrucker ist nicht da",
        plain="Der Drucker ist nicht da",
        name="Herr Müller ist nicht im Haus",
    )
    assert collection.status()["language"] == "de"
    assert search("Drucker") == ["plain", "laser", "fault"]
    assert search("Mueller") == ["name"]
    hit = collection.search("Drucker")["hits"][2]
    assert [hit["snippet"][start:end] for start, end in hit["highlights"]] == ["Druckerfehler"]


def test_every_compound_is_found(collection):
    collection.create(language="de")
    endings = ["".join(letters) for letters in itertools.product("bdfgk", "aiou", "lmp")]
    collection.add([*({"text": f"Drucker{ending}"} for ending in endings), {"id": "door", "text": "Haustür"}])
    assert collection.search("Drucker")["total"] == len(endings)
    assert ids(collection.search("Tür")) == ["door"]


def test_a_katakana_word_matches_whole(collection):
    assert holding(collection, glass="ガラスの窓", crow="カラスの声")("ガラス") == ["glass"]


def test_phrases_run_through_identifiers(collection):
    search = holding(collection, a="the new KX-4471 pump of 2020", b="pump at -20")
    assert search('"new KX 4471 pump"') == search('"new KX-4471"') == search('"new KX"') == ["a"]
    assert search("pump -2020") == ["b"]
    assert search("pump -20") == ["b", "a"]


def test_a_query_of_common_words_says_what_to_do(collection):
    search = holding(collection, a="IT support")
    assert "quotes" in collection.search("IT")["warnings"][0]
    assert search('"IT"') == ["a"]


def test_setting_the_language_rebuilds_the_index(collection):
    collection.create(language="en")
    search = holding(collection, a="Häusern")
    assert search("Haus") == []
    collection.create(language="de")
    assert search("Haus") == ["a"]


def test_phrases_and_excluded_words(collection):
    search = holding(
        collection, a="terms of service", b="service terms", c="terms for service pump", d="the who"
    )
    assert search('"terms of service"') == search("“term of services”") == ["a"]
    assert sorted(search("service -pump")) == ["a", "b"]
    assert sorted(search('service -"service terms"')) == ["a", "c"]
    assert search('"the who"') == ["d"]
    assert search("-pump") == []
    assert "Add a word" in collection.search("-pump")["warnings"][-1]


@pytest.mark.parametrize("words", [1, 15, 16, 17, 32])
def test_no_phrase_runs_from_one_field_or_document_into_the_next(collection, words):
    start = "filler " * (words - 1)
    collection.add({"id": id, "title": f"{start}natural", "text": f"gas {start}natural"} for id in "ab")
    assert collection.search('"natural gas"')["total"] == collection.search('"natural filler"')["total"] == 0
    assert collection.documents(filter={"$text": "natural gas"})["total"] == 0
    assert collection.search('"natural"')["total"] == 2


def test_operators_are_plain_text_in_prose_unless_asked_for(collection):
    search = holding(collection, a="seal", b="seal pump")
    prose = "seal -pump" + " and" * 60
    assert search(prose) == search("seal -pump", syntax=False) == ["b", "a"]
    assert search(prose, syntax=True) == ["a"]


@pytest.mark.parametrize(
    "query",
    ["!!!", "the of and", '"', '""', "-", "a:b (", "\0", "・・・", "ーーー", "゙゙゙", "\ud800", "x" * 5000],
)
def test_any_text_is_a_query(collection, query):
    assert holding(collection, a="pump seal")(query) == []


def test_few_documents_and_none(collection):
    collection.create()
    assert collection.search("pump")["total"] == 0
    assert sorted(holding(collection, a="pump", b="pump", c="pump")("pump", limit=10)) == ["a", "b", "c"]
    assert collection.search("pump", limit=0) | {"took_ms": 0, "confidence": 1} == {
        "confidence": 1,
        "hits": [],
        "total": 3,
        "total_exact": True,
        "mode": "keyword",
        "model": None,
        "unknown_terms": [],
        "warnings": [],
        "behind": 0,
        "took_ms": 0,
    }


def test_highlights_count_code_points(collection):
    holding(collection, a="Straße 🙂 图书馆 pump <b>")
    hit = collection.search("pump")["hits"][0]
    assert hit["snippet"] == "Straße 🙂 图书馆 pump <b>"
    assert [hit["snippet"][start:end] for start, end in hit["highlights"]] == ["pump"]


def test_a_hit_gives_its_page(collection):
    holding(collection, paged="one\ftwo\fthe pump\f", plain="the pump")
    assert {hit["id"]: hit.get("page") for hit in collection.search("pump")["hits"]} == {
        "paged": 3,
        "plain": None,
    }


def test_a_rare_identifier_is_not_outvoted_by_its_parts(collection):
    others = {f"o{n}": f"KX-{n} replaces part 4471 of KX" for n in range(30)}
    search = holding(collection, manual="filler words here " * 3000 + "KX-4471", **others)
    assert search("KX-4471")[0] == "manual"


def test_did_you_mean(collection):
    holding(collection, a="The launch was delayed by weather", b="lunch")
    reply = collection.search("launhc delayed by weathr zzzzzz")
    assert reply["unknown_terms"] == ["launhc", "weathr", "zzzzzz"]
    assert reply["did_you_mean"] == "launch delayed by weather zzzzzz"
    assert "did_you_mean" not in collection.search("launch")


def test_a_spelling_comes_from_living_documents_without_reading_them(collection, monkeypatch):
    holding(collection, a="the glimmerite café", b="pump")
    monkeypatch.setattr("retrieval.store.documents.by_doc_ids", None)
    assert collection.search("glimerite cafee", limit=0)["did_you_mean"].split()[0] == "glimmerite"
    assert collection.search("cafx", limit=0)["did_you_mean"] == "café"
    collection.delete("a")
    assert "did_you_mean" not in collection.search("glimerite", limit=0)


def test_similar_uses_keywords_without_a_model(collection):
    holding(collection, a="pump seal leak", b="pump seal", c="honey")
    reply = collection.similar("a")
    assert (ids(reply), reply["mode"]) == (["b"], "keyword")


def test_similar_and_export_take_a_query_and_its_syntax(collection, cli):
    holding(collection, a="seal leak", b="seal", c="seal pump", d="pump")
    prose = {"text": "seal -pump"}
    assert sorted(ids(collection.similar(prose))) == ["a", "b", "c", "d"]
    assert ids(collection.similar(prose, syntax=True)) == ["b", "a"]
    assert ids(collection.similar("a", q="seal -pump")) == ["b"]
    assert sorted(ids(collection.similar("a", q="seal -pump", syntax=False))) == ["b", "c", "d"]
    assert ids(cli("similar", "notes", "a", "--query", "seal -pump", "--syntax", "--json").json()) == ["b"]
    assert ids(collection.similar(negative="c", q='"seal"')) == ["b", "a"]
    assert [found["id"] for found in collection.export(query="seal -pump", positive=["a"])] == ["b"]


def test_refusals_name_the_cause(collection):
    holding(collection, a="pump")
    with pytest.raises(Conflict, match="nearfold train"):
        collection.search("pump", mode="topic")
    with pytest.raises(InvalidInput, match="'limt'"):
        collection.search("pump", limt=3)
    with pytest.raises(InvalidInput, match="export"):
        collection.search("pump", offset=9995)
    with pytest.raises(TooLarge):
        collection.search("x" * 100_001)
