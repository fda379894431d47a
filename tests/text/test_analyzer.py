import unicodedata
from array import array
from pathlib import Path

import numpy as np
import pytest
import tantivy
from hypothesis import given, settings
from hypothesis import strategies as st

from retrieval.errors import Conflict, InvalidInput
from retrieval.text import forms
from retrieval.text.analysis import Source, analyse, joined
from retrieval.text.analyzer import Analyzer
from retrieval.text.forms import Kind
from retrieval.text.languages import NAMES, detect, stop_word_test
from retrieval.text.snippets import snippet
from retrieval.text.vocabulary import Vocabulary
from tests.text.oracle import WIDTH

english = Analyzer()
PIECES = [
    *"abKé ß.-_'+#,\n图书ガｶﾞー。ก้한ＡİकिR4½🙂",
    "\u0301",
    "\u3099",
    "\u00ad",
    "\u200b",
    "٤",
    "ـ",
    "\ud800",
    "the ",
    "pumps",
    ". ",
    "1.25",
]
mixed_text = st.lists(st.sampled_from(PIECES), max_size=25).map("".join) | st.text(max_size=30)


def test_stems_and_drops_stop_words():
    assert english.terms("The pumps' seals were leaking") == ["pump", "seal", "leak"]


@pytest.mark.parametrize(
    ("language", "spellings"),
    [
        ("en", ["café", unicodedata.normalize("NFD", "café"), "cafe", "CAFÉ", "ｃａｆｅ"]),
        ("en", ["hyphen", "hy\u00adphen"]),
        ("en", ["harbourmaster", "harbour\u200bmaster", "harbour\ufeffmas\u200eter"]),
        ("en", ["KX-4827", "KX-٤٨٢٧", "KX-۴۸۲۷", "KX-\u200b४८२७"]),
        ("zh", ["图书馆", "图\u200b书馆"]),
        *((language, ["شركتي", "شرکتی", "شركـــتى"]) for language in ("ar", "fa", "ur", "en")),
        ("ar", ["المدرسة", "المدرسه", "مدرسة", "مدرسه"]),
        ("en", ["pump's", "pump’s", "Pumps"]),
        ("de", ["Müller", "Mueller", "MÜLLER"]),
        ("de", ["Straße", "Strasse"]),
        ("fr", ["l'université", "universite", "Universités"]),
        ("en", ["KX-4471", "ＫＸ－４４７１"]),
        ("hi", ["the pumps", "pump"]),
        ("ru", ["ёлка", "Елки"]),
        ("ja", ["ガス", "ｶﾞｽ", unicodedata.normalize("NFD", "ガス")]),
    ],
)
def test_spellings_of_one_word_agree(language, spellings):
    assert len({tuple(Analyzer(language).terms(spelling)) for spelling in spellings}) == 1


@pytest.mark.parametrize(
    ("language", "term", "word"),
    [("ur", "شرکت", "شرکت"), ("en", "٤٨٢٧", "٤٨٢٧"), ("ar", "مستشفى", "المستشفى")],
)
def test_a_vocabulary_of_version_1_knows_its_words_in_every_form(language, term, word):
    stored = Vocabulary.stored(
        ["pump", term], ["pumps", word], np.ones(2), {"language": language, "version": 1}
    )
    assert stored.counts([Analyzer(language).terms(f"pump {word}")]).indices.tolist() == [0, 1]


def test_marks_that_change_a_letter_stay():
    assert english.terms("किताब पानी") == ["किताब", "पानी"]
    assert english.terms("мой") != english.terms("мои")


def test_identifiers_are_kept_whole_and_in_parts():
    assert english.terms("KX-4471") == ["kx4471", "kx", "4471"]
    assert english.terms("C++ C# C R") == ["c++", "c#", "c", "r"]
    assert english.terms("3.14")[0] != english.terms("314")[0]


def test_unspaced_scripts_give_characters_and_pairs():
    assert english.terms("图书馆 x") == ["图", "图书", "书", "书馆", "馆", "x"]


@settings(max_examples=500, derandomize=True, deadline=None)
@given(mixed_text)
def test_the_fast_paths_agree_with_the_tokens(text):
    tokens = list(english.tokens(text))
    content = [token for token in tokens if not token.is_stop_word]
    assert list(map(forms.term, english.forms(text))) == [token.term for token in tokens]
    overlays = [token.kind in (Kind.IDENTIFIER, Kind.PAIR) for token in tokens]
    assert [form.endswith(forms.OVERLAY) for form in english.forms(text)] == overlays
    assert english.terms(text) == [token.term for token in content]
    assert english.find(text, frozenset(token.term for token in content)) == [token[:3] for token in content]
    assert list(array("i", english.numbering(len)(text))) == [len(token.term) for token in content]


@given(
    st.lists(st.tuples(mixed_text | st.text("ab ", min_size=15, max_size=40), st.sampled_from(["en", "de"])))
)
def test_documents_analysed_together_give_their_own_forms(texts):
    sources = [
        Source(key, Analyzer(language), [("text", text)]) for key, (text, language) in enumerate(texts)
    ]
    whole = joined([analyse(sources[:2]), analyse(sources[2:])])
    rows = np.repeat(whole.passage_rows, whole.passage_sizes)
    found = [[whole.forms[token] for token in whole.tokens[rows == key]] for key in range(len(texts))]
    assert found == [Analyzer(language).forms(text) for text, language in texts]


@settings(max_examples=200, derandomize=True, deadline=None)
@given(st.lists(mixed_text, max_size=4), st.sampled_from(["en", "de"]))
def test_texts_searched_together_give_their_own_places(texts, language):
    analyzer = Analyzer(language)
    wanted = frozenset(analyzer.terms(" ".join(texts))[::2])
    expected = [[token[:3] for token in analyzer.tokens(text) if token.term in wanted] for text in texts]
    assert analyzer.find_in_each(texts, wanted) == expected


@pytest.mark.parametrize(
    "word",
    ["dying", "skies", "probability", "using", "happily", "generously", "hoping", "B-52", "C++", "o'clock"],
)
def test_finds_a_word_whose_stem_is_not_its_prefix(word):
    [first, *_] = english.find(f"a ({word}) z", frozenset(english.terms(word)[:1]))
    assert first[:2] == (3, 3 + len(word))


def test_finds_initials_by_their_letters():
    assert english.find("U.K. or (u.k.)", frozenset({"uk"})) == [(0, 3, "uk"), (9, 12, "uk")]
    assert english.find("in the U.S.A", frozenset({"usa"})) == [(7, 12, "usa")]


@pytest.mark.parametrize("text", ["C++教程", "C#入門です", "C++ภาษา"])
def test_a_name_keeps_its_signs_before_an_unspaced_script(text):
    assert english.terms(text) == [token.term for token in english.tokens(text)]
    assert english.terms(text)[0] in ("c++", "c#")


@pytest.mark.parametrize(
    ("text", "language"),
    [
        ("The printer is broken and we cannot print the report", "en"),
        ("Der Drucker ist kaputt und wir können nicht drucken", "de"),
        ("Les imprimantes sont en panne et nous ne pouvons pas imprimer", "fr"),
        ("La impresora está rota y no podemos imprimir los informes", "es"),
        ("Принтер сломан", "ru"),
        ("图书馆今天关门", "zh"),
        ("図書館は今日お休みです", "ja"),
        ("किताब पानी", "hi"),
        ("t440 t587", "en"),
        ("war memorial, hat stand, red pumps", "en"),
        ("son of Sam, café de Flore, die casting", "en"),
    ],
)
def test_detects_the_language(text, language):
    assert detect([text]).language == language


def test_stop_words_are_those_that_stored_models_were_trained_without():
    lists = sorted((Path(forms.__file__).parent / "stop_words").glob("*.txt"))
    assert len(lists) == 13
    for listed in (one for one in lists if one.stem != "en"):
        builder = tantivy.TextAnalyzerBuilder(tantivy.Tokenizer.raw())
        theirs = builder.filter(tantivy.Filter.stopword(NAMES[listed.stem])).build()
        every = {word for one in lists for word in one.read_text("utf-8").split()}
        assert set(filter(stop_word_test(listed.stem), every)) == {w for w in every if not theirs.analyze(w)}


def test_names_and_refuses_languages():
    assert Analyzer("German") == Analyzer("de-AT")
    with pytest.raises(InvalidInput, match="klingon"):
        Analyzer("klingon")
    with pytest.raises(Conflict, match="newer"):
        Analyzer(version=99)


@pytest.mark.parametrize("padding", range(12))
def test_a_snippet_ends_between_words(padding):
    text = "pump " + "x" * (WIDTH - 70 + padding) + " seal " + "y" * 70
    weights = {"pump": 1.0, "seal": 1.0}
    assert snippet(text, english.find(text, frozenset(weights)), weights).text.endswith("seal")


def test_the_snippet_is_the_passage_with_the_rarest_words():
    text = "pump " * 200 + "filler " * 100 + "the gasket of the pump failed " + "filler " * 100
    weights = {"pump": 1.0, "gasket": 5.0}
    best = snippet(text, english.find(text, frozenset(weights)), weights)
    assert [best.text[start:end] for start, end in best.highlights] == ["gasket", "pump"]
    assert len(best.text) <= WIDTH
    assert best.text.split()[0] == best.text.split()[-1] == "filler"
