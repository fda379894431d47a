"""What every engine must do. The `engine` fixture names the engines, and nothing here reaches past the protocol."""

import random
from collections import Counter

import numpy as np
import pytest

from retrieval.base.arrays import unit
from retrieval.engine.protocol import Alternative, Hits, Keywords, Nearest, Query, Term, TitleWord
from retrieval.engine.tree import (
    OTHER_FIELDS,
    TEXT_FIELDS,
    Among,
    And,
    AnyStem,
    Compare,
    Fuzzy,
    HasVector,
    InFields,
    Like,
    Not,
    OneOf,
    Or,
    Wildcard,
    phrase_of,
)
from retrieval.text import forms
from tests import corpus, real_text
from tests.engine.oracle import Texts, unpacked

WEIGHTS = {"rais": 1.0, "except": 2.0, "honey": 0.5}


@pytest.fixture(scope="module")
def notes(engine):
    """Trained, and then written to in several batches, with edits and deletions."""
    notes, rng = engine.collection("notes"), random.Random(0)
    texts = real_text.documents(700)
    for number, one in enumerate(texts):
        one["metadata"] = {
            "year": 2000 + number % 7,
            "tags": rng.sample(["red", "green", "blue"], number % 3),
        }
        one["metadata"] |= {
            "sent": f"2001-0{1 + number % 3}-1{number % 10}",
            "note": f"shelf {'exceptions' * (number % 11 == 0)}",
        }
        one["_vectors"] = {"own": [rng.gauss(0, 1) for _ in range(8)]} if number % 4 else {}
    for start, end in [(0, 350), (350, 600), (600, 650)]:
        notes.add(texts[start:end])
        notes.delete([one["id"] for one in texts[start:end:9]])
    notes.add(new | {"id": old["id"]} for old, new in zip(texts[1::30], texts[650:], strict=False))
    notes.label([one["id"] for one in texts[2:200:9]], add=["seen"])
    return notes


@pytest.fixture(scope="module")
def texts(notes):
    return Texts(notes)


@pytest.fixture
def searcher(notes):
    return notes.index.engine.searcher()


def keywords(weights=WEIGHTS, **more):
    return Keywords([Term(*pair) for pair in weights.items()], **more)


def matches(searcher, node):
    found = [doc for block in searcher.scan(node) for doc in block.tolist()]
    assert found == sorted(found) and searcher.count(node) == len(found)
    return set(found)


def scored(hits):
    return dict(zip(hits.docs.tolist(), hits.scores.tolist(), strict=True))


def test_it_holds_the_living_documents(searcher, texts):
    docs = np.array(sorted(texts.stored))
    assert matches(searcher, And(())) == set(texts.stored) and searcher.size == len(docs)
    assert searcher.mean_length == pytest.approx(texts.mean_length) and docs[-1] < searcher.doc_limit
    assert searcher.ids(docs[::-7]) == [texts.stored[doc].id for doc in docs[::-7]]
    assert searcher.doc_ids(["d3", "nobody", "d1"]).tolist()[1] == -1
    assert searcher.doc_ids(searcher.ids(docs[:3])).tolist() == docs[:3].tolist()


def test_statistics_count_living_documents_only(searcher, texts):
    for within, docs in [
        (And(()), list(texts.stored)),
        (Among(np.arange(300)), [d for d in texts.stored if d < 300]),
    ]:
        for term, found in zip(
            ["except", "honey", "qqq"], searcher.statistics(["except", "honey", "qqq"], within), strict=True
        ):
            counts = [texts.counts[doc][term] for doc in docs]
            assert found[:2] == (np.count_nonzero(counts), sum(counts))
    assert searcher.statistics(["shelf"])[0].in_fields == sum(
        "note" in one.metadata for one in texts.stored.values()
    )


def test_keywords_rank_by_bm25_to_any_depth(searcher, texts):
    choices = [[Alternative("class", 1.0), Alternative("function", 0.5)]]
    expected, order = texts.bm25(WEIGHTS, choices), keywords(choices=choices)
    whole = searcher.search(Query(order=order))
    assert scored(whole.hits) == pytest.approx(expected, rel=1e-5) and whole.total == len(expected)
    assert (np.diff(whole.hits.scores) <= 0).all()
    for count in (0, 1, 10, 130):
        first = searcher.search(Query(order=order, count=count))
        assert first.hits.docs.tolist() == whole.hits.docs[:count].tolist() and first.total == whole.total
    docs = np.array(sorted(texts.stored)[::5])
    assert searcher.scores(order, docs) == pytest.approx([expected.get(doc, 0) for doc in docs], rel=1e-5)


def test_the_other_parts_of_keywords(searcher, texts):
    early = Among(np.arange(400))
    order = Keywords(
        [Term("except", 1.0, early)], [[Alternative("x", 0.25, OneOf("year", (2003,)))]], {"shelf": 0.125}
    )
    order.title_words = [TitleWord(["honey", "hive"], 4.0)]
    expected = {
        doc: texts.gain(doc, "except") * (doc < 400)
        + 0.25 * (one.metadata["year"] == 2003)
        + 0.125 * ("note" in one.metadata)
        + 4 * bool({"honey", "hive"} & set(texts.analyzer.terms(one.title)))
        for doc, one in texts.stored.items()
    }
    assert scored(searcher.search(Query(order=order)).hits) == pytest.approx(
        {d: s for d, s in expected.items() if s}, rel=1e-5
    )


def test_occurrences_are_those_of_the_texts(searcher, texts):
    terms, docs = ["except", "honey", "qqq", "rais", "class"], np.array(sorted(texts.stored)[::3])
    found = searcher.occurrences(terms, docs)
    for row, doc in enumerate(docs.tolist()):
        places, shape = texts.occurrences(doc, terms)
        assert unpacked(found.places, row) == places and found.shapes[row] == pytest.approx(shape, rel=1e-5)


@pytest.mark.parametrize(
    ("node", "holds"),
    [
        (OneOf("year", (2001, 2002.0)), lambda one: one.metadata["year"] in (2001, 2002)),
        (OneOf("year", ("2001",)), lambda one: False),
        (OneOf("tags", (None,)), lambda one: not one.metadata.get("tags")),
        (OneOf("sent", ("2001-02",)), lambda one: one.metadata.get("sent", "").startswith("2001-02")),
        (Compare("sent", "<=", "2001-02"), lambda one: one.metadata.get("sent", "3") < "2001-03"),
        (Compare("year", ">", 2018), lambda one: one.metadata["year"] > 2018),
        (Like("tags", "^r|ue$"), lambda one: bool({"red", "blue"} & set(one.metadata.get("tags", ())))),
        (
            Or((OneOf("labels", ("seen",)), Not(Compare("year", "<", 2024)))),
            lambda one: "seen" in one.labels or one.metadata["year"] == 2024,
        ),
    ],
)
def test_filters(searcher, texts, node, holds):
    assert matches(searcher, node) == {doc for doc, one in texts.stored.items() if holds(one)}


def test_words_match_in_the_fields_asked(searcher, texts):
    word = phrase_of(texts.analyzer, "exceptions", stemmed=True)
    in_texts = {doc for doc, own in texts.counts.items() if own["except"]}
    in_notes = {
        doc
        for doc, one in texts.stored.items()
        if "except" in texts.analyzer.terms(one.metadata.get("note", ""))
    }
    assert matches(searcher, InFields(TEXT_FIELDS, word)) == in_texts
    assert matches(searcher, InFields(("metadata.note",), word)) == in_notes != set()
    assert matches(searcher, word) == in_texts | in_notes == matches(searcher, AnyStem(Wildcard("exceptio*")))


def test_patterns_expand_to_the_words_of_living_documents(searcher, texts):
    def words(docs):
        return Counter(form for doc in docs for form in texts.analyzer.forms(texts.stored[doc].full_text))

    early = [doc for doc in texts.stored if doc < 400]
    for pattern, fits in [
        (Wildcard("exc*"), lambda word: word.startswith("exc")),
        (Wildcard("*ti?n"), lambda word: word[-4:-2] == "ti" and word[-1:] == "n"),
        (Fuzzy("fucntion", 1), lambda word: word == "function"),
    ]:
        for within, docs in [(And(()), texts.stored), (Among(np.array(early)), early)]:
            expected = {form: count for form, count in words(docs).items() if fits(forms.word(form))}
            found = searcher.expand(pattern, TEXT_FIELDS, within)
            assert set(found) == set(expected) != set() and all(
                0 < found[form] <= expected[form] for form in found
            )
    assert list(map(forms.word, searcher.expand(Wildcard("shel?"), OTHER_FIELDS))) == ["shelf"]


@pytest.mark.parametrize("space", ["detail", "topic", "hash", "own"])
def test_nearest_equals_brute_force(searcher, space):
    docs = np.array(sorted(matches(searcher, HasVector(space))))
    rows = searcher.vectors(space, docs)
    numbers = (2 * np.unpackbits(rows, axis=1) - 1.0) if space == "hash" else rows
    cosines = unit(numbers) @ unit(numbers)[5]
    order, recent = Nearest(space, rows[5]), Compare("year", ">", 2003)
    assert searcher.scores(order, docs) == pytest.approx(cosines, abs=1e-5)
    for match in (And(()), recent):
        is_in = np.isin(docs, list(matches(searcher, match)))
        found, expected = (
            searcher.search(Query(match, order, 25)),
            Hits.ranked(docs[is_in], cosines[is_in])[:25],
        )
        assert found.total == is_in.sum() and found.hits.scores == pytest.approx(expected.scores, abs=1e-5)
        assert found.hits.docs.tolist() == searcher.search(Query(match, order)).hits.docs[:25].tolist()


def test_vectors_are_those_of_the_model_and_the_user(notes, searcher, texts):
    docs = np.array(sorted(texts.stored)[::10])
    expected = unit(notes.encode([texts.stored[doc].full_text for doc in docs], "detail"))
    assert searcher.vectors("detail", docs) == pytest.approx(expected, abs=1e-4)
    lacking = np.array(sorted(matches(searcher, Not(HasVector("own")))))
    assert not searcher.vectors("own", lacking).any()
    assert np.isnan(searcher.scores(Nearest("own", unit(np.ones(8, "f"))), lacking)).all()


def test_the_head_comes_first_and_a_filter_only_narrows(searcher, texts):
    by_words = texts.bm25(WEIGHTS)
    strangers = sorted(set(texts.stored) - set(by_words))[:6]
    head = Hits.ranked(np.array(strangers + sorted(by_words)[:4]), np.linspace(1, 0.5, 10))
    whole = searcher.search(Query(order=keywords(), head=head, scale=0.1))
    assert whole.hits.docs[:10].tolist() == head.docs.tolist() and whole.total == len(by_words) + 6 == len(
        whole.hits
    )
    assert (np.diff(whole.hits.scores) <= 0).all()
    odd = OneOf("year", (2001, 2003, 2005, 2015, 2017))
    kept = whole.hits[np.isin(whole.hits.docs, list(matches(searcher, odd)))]
    narrowed = searcher.search(Query(odd, keywords(), 20, head, 0.1))
    assert scored(narrowed.hits) == pytest.approx(scored(kept[:20])) and narrowed.total == len(kept)
    assert (
        searcher.search(Query(odd, keywords(), head=head, scale=0.1, min_score=0.3)).total
        == (kept.scores >= 0.3).sum()
    )
    every = searcher.search(Query(odd, keywords(), head=head, scale=0.1, exhaustive=True))
    assert every.hits.docs[len(kept) :].tolist() == sorted(matches(searcher, odd) - set(kept.docs.tolist()))


def test_facets_sorts_and_groups(searcher, texts):
    by_words = texts.bm25(WEIGHTS)
    found = searcher.search(Query(order=keywords(), count=0, facets=["tags", "year", "sent"], facet_size=5))
    stored = [texts.stored[doc].metadata for doc in by_words]
    assert dict(found.facets["tags"].values) == Counter(tag for own in stored for tag in own.get("tags", ()))
    years = Counter(own["year"] for own in stored)
    assert found.facets["year"].values == sorted(years.items(), key=lambda pair: (-pair[1], pair[0]))[:5]
    assert found.facets["year"].distinct == len(years)
    assert sum(one["count"] for one in found.facets["sent"].histogram["buckets"]) == sum(
        "sent" in own for own in stored
    )
    ranked = searcher.search(Query(order=keywords())).hits.docs.tolist()
    by_date = sorted(ranked, key=lambda doc: texts.stored[doc].metadata.get("sent", ""), reverse=True)
    for count in (7, None):
        assert (
            searcher.search(Query(order=keywords(), count=count, sort=["-sent"])).hits.docs.tolist()
            == by_date[:count]
        )
    grouped = searcher.search(Query(order=keywords(), group_by="year"))
    firsts = {texts.stored[doc].metadata["year"]: doc for doc in reversed(ranked)}
    assert grouped.groups == {doc: years[year] for year, doc in firsts.items()}
    assert grouped.hits.docs.tolist() == [doc for doc in ranked if doc in grouped.groups]


def test_fields_have_names_types_and_values(searcher, texts):
    assert {"metadata.year", "metadata.tags"} <= set(searcher.field_names())
    assert [searcher.types(name) for name in ("year", "sent", "tags", "nothing")] == [
        {"number"},
        {"date"},
        {"string"},
        set(),
    ]
    docs = np.array(sorted(texts.stored)[::4])
    found = searcher.values("tags", docs)
    pairs = {
        (doc, found.values[place])
        for doc, place in zip(found.docs.tolist(), found.places.tolist(), strict=True)
    }
    assert pairs == {
        (doc, tag) for doc in docs.tolist() for tag in texts.stored[doc].metadata.get("tags", ())
    }


def test_a_searcher_never_changes_and_the_next_has_every_write(engine):
    other = engine.collection("other")
    other.add(corpus.documents(30))
    before, word = other.index.engine.searcher(), keywords({"glimmerit": 1.0})
    other.add(
        [{"id": "d1", "title": "", "text": "glimmerite " * 9}, {"id": "twin", "text": "glimmerite " * 9}]
    )
    other.delete("d2")
    after = other.index.engine.searcher()
    assert (before.search(Query(order=word)).total, before.count(OneOf("id", ("d2",)))) == (0, 1)
    assert (after.search(Query(order=word)).total, after.count(OneOf("id", ("d2",)))) == (2, 0)
    assert after.ids(after.copies().docs) == ["d1", "twin"]
    assert other.index.engine.audit() == ([], [])
    other.index.engine.rebuild("a test asked")
    assert other.index.engine.searcher().search(Query(order=word)).total == 2
    other.drop()


def test_expunging_leaves_no_word_of_a_deleted_document_in_the_cache(engine):
    other = engine.collection("secrets")
    other.add(
        [
            {"id": "s", "text": "xyzzyplugh", "code": "frobnitzish"},
            {"id": "t", "code": "quuxlike"},
            *corpus.documents(300),
        ]
    )
    other.delete("s")
    other.update("t", {"metadata": {"code": "plain"}})
    other.index.engine.expunge()
    held = b"".join(path.read_bytes() for path in engine.cache.rglob("*") if path.is_file())
    assert not any(word in held for word in (b"xyzzyplugh", b"frobnitzish", b"quuxlike"))
    assert other.search("honey")["total"] and other.index.engine.audit() == ([], [])
    other.drop()
