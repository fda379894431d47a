"""The kernel against plain Python and NumPy. `make sanitize` runs these, and the contract, under the sanitizers."""

import random
import shutil
from itertools import islice, pairwise
from pathlib import Path

import numpy as np
import pytest
from rapidfuzz.distance import OSA

import kernel_build
from retrieval import kernel
from retrieval.base.arrays import mask_of, unit
from retrieval.engine.local.term_segment import TermSegment
from retrieval.engine.places import occurrences_in
from retrieval.engine.tree import Fuzzy, FuzzyPrefix
from retrieval.errors import Unavailable
from retrieval.kernel import Kind
from retrieval.text import forms
from retrieval.text.analysis import STRIDE, Source, analyse, analyse_texts
from retrieval.text.analyzer import Analyzer
from retrieval.text.snippets import highlights, page_snippets, snippet
from tests import real_text
from tests.text import oracle

K1_AND_1 = np.float32(1.2) + np.float32(1)
TEXTS = [
    *(one["text"] for one in real_text.documents(300)),
    "Naïve café in the U.K., e.g. KX-4471 and snake_case; Straße, дом, домик; a--b - x-ray. it's C++ ...",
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


def reader_of(segment, live=None):
    live = np.ones(segment.end, bool) if live is None else live
    return kernel.Terms([(segment.compiled, kernel.set_of(live), bool(live.all()))])


class Collection:
    """Made-up documents in several segments, and every kind of clause worked out for all of them at once."""

    def __init__(self, seed, size):
        rng = np.random.default_rng(seed)
        self.words = [f"w{number}" for number in range(300)]
        shares = 1 / np.arange(1, 301) ** 1.3
        draws = iter(rng.choice(self.words, 40 * size, p=shares / shares.sum()).tolist())
        self.docs = np.flatnonzero(rng.random(size) < 0.9)
        self.titles, texts, self.fields = (
            {doc: list(islice(draws, rng.integers(most))) for doc in self.docs.tolist()}
            for most in (6, 30, 3)
        )
        self.counts = np.zeros((300, size), "f")
        for doc, own in texts.items():
            for word in own + self.titles[doc]:
                self.counts[int(word[1:]), doc] += 1
        self.alive = mask_of(self.docs[rng.random(len(self.docs)) < 0.9], size)
        self.is_long, lengths = rng.random(size) < 0.1, self.counts.sum(axis=0)
        self.norms = (
            np.float32(1.2) * np.float32(0.25)
            + np.float32(np.float32(1.2) * np.float32(0.75) / 17.0) * lengths
        )

        def terms(runs, passages):
            blocks = (analyse(Source(doc, Analyzer(), passages(doc)) for doc in run.tolist()) for run in runs)
            return kernel.Terms(
                [
                    (TermSegment.of(0, size, [one]).compiled, kernel.set_of(self.alive), False)
                    for one in blocks
                ]
            )

        self.texts = terms(
            np.split(self.docs, [3, len(self.docs) * 2 // 3]),
            lambda doc: [("title", " ".join(self.titles[doc])), ("text", " ".join(texts[doc]))],
        )
        others = terms(
            np.array_split(rng.permutation(self.docs), 2), lambda doc: [("a", " ".join(self.fields[doc]))]
        )
        self.index = kernel.Index(self.texts, others, lengths, kernel.set_of(self.is_long), 17.0)

    def bm25(self, word, weight, favours_long):
        counts = self.counts[int(word[1:])]
        shares = counts / (counts + self.norms) + (favours_long & self.is_long) * (np.float32(0.6) / K1_AND_1)
        return (counts > 0) * shares * np.float32(float(K1_AND_1) * weight)

    def holders(self, words, of):
        return mask_of(
            np.array([doc for doc, own in of.items() if set(own) & set(words)], int), len(self.alive)
        )

    def pairs(self, places):
        found = np.zeros(len(self.alive))
        for doc, title in self.titles.items():
            for [first], [second] in pairwise(places):
                last = max((at for at, word in enumerate(title) if word == first), default=None)
                found[doc] += last is not None and title[last + 1 : last + 2] == [second]
        return found / (len(places) - 1)

    def query(self, rng, favours_long):
        """Return clauses, and the score of each document."""
        clauses, scores = [], np.zeros(len(self.alive))
        for kind in rng.choice(list(Kind), rng.integers(1, 7), p=[0.6, 0.15, 0.1, 0.15, 0]):
            words = [self.words[int(300 ** rng.random()) - 1] for _ in range(3)]
            weight, some = rng.random() * (1 + np.log(int(words[0][1:]) + 1)), rng.random(len(scores)) < 0.6
            if kind == Kind.TERM:
                within = some if rng.random() < 0.3 else None
                clauses.append(
                    (Kind.TERM, words[:1], weight, None if within is None else kernel.set_of(some), 0)
                )
                scores += self.bm25(words[0], weight, favours_long) * (True if within is None else some)
            elif kind == Kind.CHOICE:
                clauses += [(Kind.CHOICE, [word], weight, None, at) for at, word in enumerate(words)]
                clauses.append((Kind.CHOICE, words[:1], weight / 4, kernel.set_of(some), 3))
                scores += np.max(
                    [some * np.float32(weight / 4), *(self.bm25(own, weight, favours_long) for own in words)],
                    axis=0,
                )
            else:
                words, of = (words[:1], self.fields) if kind == Kind.FIELD else (words, self.titles)
                clauses.append((Kind(kind), words, weight, None, 0))
                scores += self.holders(words, of) * np.float32(weight)
        if rng.random() < 0.3:
            places = [[word] for word in rng.choice(self.words[:4], 3).tolist()]
            clauses += [(Kind.PHRASE, own, 9.0, None, at) for at, own in enumerate(places)]
            scores += (scores > 0) * (9 * self.pairs(places) ** 4).astype("f")
        return clauses, scores.astype("f")


@pytest.mark.parametrize("size", [70, 11_000])
def test_skipping_changes_no_hit_no_total_and_no_bit_of_a_score(size, any_processor):
    collection, rng = Collection(size, size), np.random.default_rng(0)
    for turn in range(40):
        clauses, scores = collection.query(rng, bool(turn % 2))
        keywords, allowed = (
            kernel.Keywords(collection.index, clauses, bool(turn % 2)),
            collection.alive & (rng.random(size) < 1.2 * rng.random()),
        )
        expected = [
            doc for doc in np.argsort(-scores, kind="stable").tolist() if allowed[doc] and scores[doc]
        ]
        for count in (0, 1, 10, 200, size):
            matches = kernel.no_docs(size)
            docs, best, total = keywords.ranked(kernel.set_of(allowed), count, matches)
            assert (docs.tolist(), total) == (expected[:count], len(expected)) and (
                best == scores[docs]
            ).all()
            assert np.flatnonzero(kernel.mask_from(matches, size)).tolist() == sorted(expected)
        some = rng.choice(np.flatnonzero(collection.alive), 40)
        for docs in (some, np.sort(some)):
            assert (keywords.scores(docs) == scores[docs]).all()


@pytest.mark.parametrize("share", [0, 0.02, 0.98, 1])
def test_statistics_are_those_of_the_documents_asked_about(share, any_processor):
    collection = Collection(0, 1500)
    within = np.random.default_rng(1).random(1500) < share
    counts = collection.counts[:, within & collection.alive]
    found = kernel.count_terms(collection.texts, kernel.Terms([]), collection.words, kernel.set_of(within))
    assert found == [[np.count_nonzero(own), own.sum(), 0, 0] for own in counts]


def test_an_index_and_a_text_at_hand_give_the_same_occurrences():
    block = analyse_texts(
        Analyzer(), [(2 * doc, text[: doc % 40], text, None) for doc, text in enumerate(TEXTS * 12)]
    )
    segment, terms = (
        TermSegment.of(0, 24 * len(TEXTS), [block]),
        ["object", "kx", "kx-4471", "qqq", "class", "_the"],
    )
    assert len(segment.arrays["passage_of"]) * STRIDE > 2 * 2**16
    places, shapes = occurrences_in(block, terms)
    rows, shift = np.arange(3, len(segment.docs), 97), np.uint64(kernel.PLACE_BITS + kernel.TERM_BITS)
    for ours, theirs in zip(
        kernel.occurrences(reader_of(segment), terms, segment.docs), (places, shapes), strict=True
    ):
        assert len(ours) > 100 and np.allclose(ours, theirs, rtol=1e-6 * (ours.ndim - 1), atol=0)
    few = kernel.occurrences(reader_of(segment), terms, segment.docs[rows])[0]
    assert np.array_equal(few % (1 << shift), places[np.isin(places >> shift, rows)] % (1 << shift))


def test_a_segment_gives_back_the_forms_that_the_analyzer_gives(segment):
    block = segment.block(np.ones(segment.end, bool))
    expected = [
        form
        for doc, text in enumerate(TEXTS)
        for own in (text[: doc % 40], text)
        for form in Analyzer().forms(own)
    ]
    assert [block.forms[token] for token in block.tokens] == expected


def test_more_distinct_chunks_than_were_expected_are_all_told_apart():
    words = [f"{number:x}".encode() for number in range(5000)]
    text = b" ".join([*words, *words, b" " * 8])
    chunks, stream, ends = kernel.number_chunks(text, np.array([len(text) - 8]))
    assert (chunks, stream.tolist(), ends.tolist()) == (words, [*range(5000)] * 2, [10_000])


@pytest.mark.parametrize("is_stretched", [False, True])
def test_scores_are_the_weighted_shares_of_the_best_with_feedback(is_stretched):
    rng = np.random.default_rng(0)
    raw, vectors, fitted = (
        rng.random((60, 10)).astype("f"),
        unit(rng.normal(1, size=(60, 21)).astype("f")),
        rng.random(14),
    )
    cosines = np.where(np.arange(60) % 9, vectors @ vectors[1], np.nan).astype(float)
    low, span = (np.nanmin(cosines), np.nanmax(cosines) - np.nanmin(cosines)) if is_stretched else (0, 1)
    shares, ceilings = raw / raw.max(axis=0), np.array([1] * 12 + [0.7, 0.7])

    def share(values, span):
        return np.where(np.isnan(cosines), shares[:, 0], np.clip((values - low) / span, 0, 1))

    first = np.column_stack([shares, shares[:, [2, 4]] ** 3, share(cosines, span)])
    logits = first @ (fitted * ceilings)[:13]
    best = np.argsort(-logits)[:20]
    centre = unit(np.exp(1.6 * logits[best]) @ vectors[best])
    expected = np.column_stack([first, share(vectors @ centre, 1 - low)]) * ceilings
    sense, measures = (cosines, vectors, np.empty(21, "f"), 0.7, is_stretched), kernel.measures(fitted)
    for are_first in (True, False):
        features, scores = kernel.score_candidates(
            raw[:, 0].astype(float), raw[:, 1:].copy(), [sense], measures, are_first
        )
        assert features == pytest.approx(expected, abs=1e-5)
        assert scores == pytest.approx(expected @ fitted / (fitted @ ceilings), abs=1e-5)


def test_spellings_are_those_within_the_edits(segment):
    held = [
        (number, forms.word(form))
        for number, form in enumerate(segment.forms.every())
        if not form.endswith(forms.OVERLAY)
    ]
    for word in [*(word for _, word in random.Random(0).sample(held, 25)), "x", "домк", "strase", "a" * 128]:
        for edits in (0, 1, 2, 5, kernel.MOST_EDITS):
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
        expected = oracle.snippet(text, in_text, weights)
        assert snippet(text, in_text, weights) == expected
        for of_title, start, end, anchor, shown in page_snippets(analyzer, [title, text] * 2, weights):
            assert (text[start:end].rstrip(), shown, anchor) == expected
            assert of_title == highlights(in_title, 0, len(title))


def test_a_buffer_that_is_too_short_is_an_error(segment):
    live, short = kernel.set_of(np.ones(segment.end, bool)), kernel.no_docs(10)
    reader, lengths, docs = reader_of(segment), np.ones(segment.end, "f"), np.arange(3)
    index, term = kernel.Index(reader, reader, lengths, None, 1), (Kind.TERM, ["object"], 1.0, None, 0)
    places, shapes = kernel.occurrences(reader, ["object", "class"], segment.docs)
    table, tokens = kernel.tables([(np.ones((3, 4), "f"), docs, live, False)]), np.array([0, 1, 5], np.int32)
    for call in (
        lambda: kernel.Keywords(index, [term], False).ranked(short, 5),
        lambda: kernel.Keywords(index, [term], False).ranked(live, 5, short),
        lambda: kernel.Keywords(index, [(*term[:3], short, 0)], False).scores(docs),
        lambda: kernel.Keywords(kernel.Index(reader, reader, lengths[:10], None, 1), [term], False).scores(
            docs
        ),
        lambda: kernel.count_terms(reader, reader, ["object"], short),
        lambda: kernel.mark_holders(segment.compiled, live, range(5), short),
        lambda: kernel.mark_holders(segment.compiled, live, [10**6], live),
        lambda: kernel.positions(segment.compiled, range(50), 3),
        lambda: kernel.best_cosines(table, np.ones(5, "f"), docs),
        lambda: kernel.codes(table, np.ones((0, 3), "f"), docs),
        lambda: kernel.score_candidates(
            np.ones(3), np.ones((2, 9), "f"), [], kernel.measures([1] * 12), True
        ),
        lambda: kernel.number_chunks(b"a b ", np.array([4])),
        lambda: kernel.expand_chunks(tokens, docs, np.array([3])),
        lambda: kernel.placed(tokens, np.arange(3, dtype=np.uint32), np.ones(2, bool), 16),
        lambda: kernel.postings(tokens, tokens, np.ones(9, bool), docs, docs, docs + 1),
        lambda: kernel.forms_like(segment.compiled, kernel.pattern("ob", "object", 1, False)),
        lambda: kernel.word_features(places, shapes[:5], np.ones((2, 2), "f"), np.ones((2, 3), "f"), 10),
        lambda: kernel.word_features(places, shapes, np.ones((1, 2), "f"), np.ones((2, 3), "f"), 10),
        lambda: kernel.list_matches(np.array([0, 3, -1], np.int32), [b""], ["object"]),
        lambda: kernel.cut_snippets(b"\nab\n", [0, 20], tokens[:0], []),
        lambda: kernel.cut_snippets(b"\nab\n", [0, 2], np.array([[1, 9, 0]], np.int32), [1.0]),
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
    assert b"rank_matches" in kernel_build.build(tmp_path, platform).read_bytes()
