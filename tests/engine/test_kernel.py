"""The kernel against plain Python and NumPy. `make sanitize` runs these, and the contract, under the sanitizers."""

import random
import shutil
from pathlib import Path

import numpy as np
import pytest
from rapidfuzz.distance import OSA

import kernel_build
from retrieval import kernel
from retrieval.engine.local.term_segment import TermSegment
from retrieval.engine.places import occurrences_in
from retrieval.engine.tree import Fuzzy, FuzzyPrefix
from retrieval.errors import Unavailable
from retrieval.text import forms
from retrieval.text.analysis import analyse_texts
from retrieval.text.analyzer import Analyzer
from retrieval.text.pages import page_snippets
from retrieval.text.snippets import highlights, snippet
from tests import real_text

TEXTS = [
    *(one["text"] for one in real_text.documents(300)),
    "Naïve café in the U.K., e.g. KX-4471 and snake_case; Straße, дом, домик",
]


@pytest.fixture(scope="module")
def block():
    return analyse_texts(
        Analyzer(), [(2 * doc, text[: doc % 40], text, None) for doc, text in enumerate(TEXTS)]
    )


@pytest.fixture(scope="module")
def segment(block):
    return TermSegment.of(0, 2 * len(TEXTS), [block])


@pytest.fixture(params=["old", "own"])
def any_processor(request, monkeypatch):
    if request.param == "old":
        monkeypatch.setattr(kernel.library(), "is_wide", 0)


@pytest.mark.parametrize("size", [0, 1, 63, 64, 5000])
def test_selection_equals_a_stable_sort(size, any_processor):
    rng = np.random.default_rng(size)
    scores, allowed = rng.integers(0, 40, size).astype(np.float32) / 7, rng.random(size) < 0.7
    expected = [doc for doc in np.argsort(-scores, kind="stable").tolist() if allowed[doc] and scores[doc]]
    for count in (0, 1, 10, 200, size):
        docs, best, total = kernel.select(scores, allowed, count)
        assert (docs.tolist(), total) == (expected[:count], len(expected)) and (best == scores[docs]).all()


def test_bm25_equals_numpy_to_the_last_bit(segment, any_processor):
    live, norms = (
        np.ones(segment.end, bool),
        np.random.default_rng(0).uniform(0.5, 2, segment.end).astype("f"),
    )
    reader, workspace = kernel.terms([(segment.compiled, live, True)]), kernel.Workspace(segment.end)

    def gains(term, weight):
        found, (docs, counts) = np.zeros(segment.end, "f"), segment.postings(term)
        found[docs] = (
            counts / (counts + norms[docs]) * np.float32(float(np.float32(1.2) + np.float32(1)) * weight)
        )
        return found

    clauses = [kernel.Clause(kernel.Kind.TERM, ["object"], 1.5)]
    clauses += [
        kernel.Clause(kernel.Kind.CHOICE, [term], 0.3, None, at) for at, term in enumerate(["class", "valu"])
    ]
    kernel.score(kernel.index(norms, None, reader, reader), clauses, False, workspace)
    assert (
        workspace.scores == gains("object", 1.5) + np.maximum(gains("class", 0.3), gains("valu", 0.3))
    ).all()


def test_an_index_and_a_text_at_hand_give_the_same_occurrences(block, segment):
    terms, reader = (
        ["object", "kx", "kx-4471", "qqq", "class"],
        kernel.terms([(segment.compiled, np.ones(segment.end, bool), True)]),
    )
    for ours, theirs in zip(
        kernel.occurrences(reader, terms, segment.keys), occurrences_in(block, terms), strict=True
    ):
        assert len(ours) > 100 and np.allclose(ours, theirs, rtol=1e-6 * (ours.ndim - 1), atol=0)


def test_spellings_are_those_within_the_edits(segment):
    held = [
        (number, forms.word(form))
        for number, form in enumerate(segment.forms.every())
        if not form.endswith(forms.OVERLAY)
    ]
    for word in [*(word for _, word in random.Random(0).sample(held, 25)), "x", "домк", "strase", "a" * 128]:
        for edits in (0, 1, 2, 5):
            assert list(segment.forms_of(Fuzzy(word, edits))) == [
                at for at, own in held if OSA.distance(word, own) <= edits
            ]
        begun = [
            at
            for at, own in held
            if own[0] == word[0] and any(OSA.distance(word, own[:end]) <= 1 for end in range(1, len(own) + 1))
        ]
        assert list(segment.forms_of(FuzzyPrefix(word))) == begun


def test_snippets_agree_with_the_tokenizer_on_real_text():
    rng, analyzer = random.Random(0), Analyzer()
    odd = [
        "x" * 300 + " café " + "é" * 300,
        "a b " * 200,
        "图书馆今天关门 " * 40,
        "word\tword\nword " * 30 + TEXTS[-1],
    ]
    for number, text in enumerate([*TEXTS[-60:], *odd]):
        title = TEXTS[number][:80] * (number % 3 > 0)
        weights = {term: rng.random() for term in analyzer.terms(f"{text} {title}")[number % 7 :: 7]}
        in_title, in_text = (
            [token[:3] for token in analyzer.tokens(own) if token.term in weights] for own in (title, text)
        )
        expected = snippet(text, in_text, weights), highlights(in_title, 0, len(title))
        assert page_snippets(analyzer, [title, text] * 2, weights) == [expected] * 2


def test_a_buffer_that_is_too_short_is_an_error(segment):
    live, short = np.ones(segment.end, bool), np.ones(10, bool)
    reader, norms = kernel.terms([(segment.compiled, live, True)]), np.ones(segment.end, "f")
    index, term = kernel.index(norms, None, reader, reader), kernel.Clause(kernel.Kind.TERM, ["object"], 1.0)
    places, shapes = kernel.occurrences(reader, ["object", "class"], segment.keys)
    for call in (
        lambda: kernel.score(index, [term], False, kernel.Workspace(10)),
        lambda: kernel.score(index, [term._replace(within=short)], False, kernel.Workspace(segment.end)),
        lambda: kernel.score(
            kernel.index(norms[:10], None, reader, reader), [term], False, kernel.Workspace(10)
        ),
        lambda: kernel.select(norms, short, 5),
        lambda: kernel.count_terms(reader, ["object"], short),
        lambda: kernel.mark_holders(segment.compiled, live, range(5), short),
        lambda: kernel.mark_holders(segment.compiled, live, [10**6], live),
        lambda: kernel.near_words(segment.compiled, range(10**6), "object", 1, False),
        lambda: kernel.word_features(places, shapes[:5], np.ones((2, 2), "f"), np.ones((2, 3), "f"), 10),
        lambda: kernel.word_features(places, shapes, np.ones((1, 2), "f"), np.ones((2, 3), "f"), 10),
        lambda: kernel.cut_snippets(b"ab\n", [20], np.array([-1], np.int32), [0], [], []),
    ):
        with pytest.raises(ValueError, match="wrong size"):
            call()


def test_a_kernel_that_is_cut_short_is_refused_by_name(tmp_path):
    copy = Path(shutil.copy(next(kernel_build.FOLDER.glob("compiled-*")), tmp_path))
    copy.write_bytes(copy.read_bytes()[:5000])
    with pytest.raises(Unavailable, match=r"damaged\. Install nearfold again"):
        kernel.load(tmp_path)


@pytest.mark.slow
@pytest.mark.parametrize("platform", ["manylinux_2_17_aarch64", "macosx_11_0_arm64", "win_amd64"])
def test_it_compiles_for_other_systems_without_a_warning(platform, tmp_path):
    assert b"select_best" in kernel_build.build(tmp_path, platform).read_bytes()
