"""On generated queries, the Boolean set is that of an evaluator that reads every document."""

import random
import re
from fnmatch import fnmatchcase
from functools import cache

import pytest

from retrieval.engine.local import chain
from retrieval.engine.local.term_segment import TermSegment
from tests import real_text
from tests.corpus import ids

pytestmark = pytest.mark.sqlite
FIELDS = ("title", "text", "note")
CHINESE = "图书馆今天关门。明天图书馆开门，学生可以借书。今天下雨，天气很冷。书店在学校门口，门口有很多学生。"


def edits(a, b):
    """With a swap of neighbours as one."""

    @cache
    def between(i, j):
        if not i or not j:
            return i + j
        swapped = i > 1 and j > 1 and (a[i - 1], a[i - 2]) == (b[j - 2], b[j - 1])
        ways = [between(i - 1, j) + 1, between(i, j - 1) + 1, between(i - 1, j - 1) + (a[i - 1] != b[j - 1])]
        return min(ways + ([between(i - 2, j - 2) + 1] if swapped else []))

    return between(len(a), len(b))


class Generator:
    """Each method gives a query's text, and a function that evaluates it. Only the last ones know of documents."""

    def __init__(self, documents, seed):
        self.rng, self.texts = random.Random(seed), [document["text"] for document in documents]

    def tokens(self, text):
        return re.findall(r"[a-z0-9]+", text.lower())

    def stretch(self, size):
        words = self.tokens(self.rng.choice(self.texts))
        start = self.rng.randrange(max(1, len(words) - size))
        return words[start : start + size]

    def word(self, word, may_be_fuzzy):
        cut = self.rng.randint(1, len(word))
        kinds = [
            word,
            word,
            word,
            f"{word[:cut]}*",
            f"*{word[-cut:]}",
            f"{word[: cut - 1]}?{word[cut:]}",
            f"{word[0]}*{word[-1]}",
            f"*{word[1:4]}e*",
        ]
        if may_be_fuzzy and self.rng.random() < 0.1:
            most = self.rng.choice([1, 2])
            test = cache(lambda other: abs(len(other) - len(word)) <= most and edits(word, other) <= most)
            return word + self.rng.choice(["~1"] if most == 1 else ["~", "~2"]), test
        pattern = self.rng.choice(kinds)
        return pattern, cache(lambda other: fnmatchcase(other, pattern))

    def phrase(self, words):
        is_word = len(words) == 1 and words[0] not in ("and", "or", "not")
        texts, tests = zip(*(self.word(word, is_word) for word in words), strict=True)

        def spans(text):
            tokens = self.tokens(text)
            starts = range(len(tokens) - len(tests) + 1)
            return {
                (at, at + len(tests) - 1)
                for at in starts
                if all(test(tokens[at + n]) for n, test in enumerate(tests))
            }

        return texts[0] if is_word else f'"{" ".join(texts)}"', spans

    def side(self, words):
        if self.rng.random() < 0.25:
            (one, first), (other, second) = self.phrase(words), self.phrase(self.stretch(1))
            return f"({one} OR {other})", lambda text: first(text) | second(text)
        return self.phrase(words)

    def near(self, depth=1):
        words, distance = self.stretch(8), self.rng.randint(1, 6)
        left, first = (
            self.near(0) if depth and self.rng.random() < 0.2 else self.side(words[: self.rng.randint(1, 2)])
        )
        right, second = self.side([self.rng.choice(words)])
        operator = self.rng.choice(["w/", "W/", "NEAR/", "/", "pre/"])

        def spans(text):
            pairs = [(a, b) for a in first(text) for b in second(text)]
            pairs += [] if operator == "pre/" else [(b, a) for a, b in pairs]
            return {(a[0], b[1]) for a, b in pairs if 0 < b[0] - a[1] <= distance}

        return f"({left} {operator}{distance} {right})", spans

    def leaf(self):
        if self.rng.random() < 0.1:
            low = self.rng.randint(2000, 2009)
            return f"YEAR:[{low} TO {low + 3}]", lambda document: low <= document["year"] <= low + 3
        text, spans = (
            self.near()
            if self.rng.random() < 0.35
            else self.phrase(self.stretch(self.rng.choice([1, 1, 2, 3])))
        )
        field = self.rng.choice([None, None, None, *FIELDS])
        found = cache(lambda value: bool(spans(value)))
        return f"{field}:{text}" if field else text, lambda document: any(
            found(document[name]) for name in ([field] if field else FIELDS)
        )

    def query(self, depth):
        if not depth or self.rng.random() < 0.25:
            return self.leaf()
        (one, first), (other, second) = self.query(depth - 1), self.query(depth - 1)
        return self.rng.choice(
            [
                (f"({one} {self.rng.choice(['AND', 'and', ''])} {other})", lambda d: first(d) and second(d)),
                (f"({one} {self.rng.choice(['OR', 'or'])} {other})", lambda d: first(d) or second(d)),
                (
                    f"({one} {self.rng.choice(['NOT ', 'AND NOT ', '-'])}{other})",
                    lambda d: first(d) and not second(d),
                ),
                (f"(NOT {one} OR {other})", lambda d: not first(d) or second(d)),
            ]
        )


class ChineseGenerator(Generator):
    """A word is a run of characters with nothing between them, and each character is a position."""

    def tokens(self, text):
        return re.findall(r"\w", text)

    def phrase(self, words):
        word = "".join(words)

        def spans(text):
            starts = (len(self.tokens(text[: found.start()])) for found in re.finditer(f"(?={word})", text))
            return {(start, start + len(word) - 1) for start in starts}

        return word, spans


def english(count):
    def plain(text):
        return re.sub(r"[^a-zA-Z0-9 ,.;()_-]", " ", text)

    texts = real_text.documents(count)
    return [
        {
            "id": one["id"],
            "title": one["title"],
            "text": plain(one["text"]),
            "note": plain(texts[-n]["text"])[:40],
            "year": 2000 + n % 12,
        }
        for n, one in enumerate(texts)
    ]


def chinese(count):
    rng = random.Random(0)

    def text(size):
        return (
            "".join(
                CHINESE[at : at + rng.randint(2, 9)] for at in rng.choices(range(len(CHINESE) - 2), k=size)
            )
            + "书"
        )

    return [
        {
            "id": real_text.wordless_id(n),
            "title": text(1),
            "text": text(4),
            "note": text(1),
            "year": 2000 + n % 12,
        }
        for n in range(count)
    ]


def check(collection, generator, documents, count, modes):
    sizes = set()
    for number in range(count):
        query, passes = generator.query(number % 3)
        expected = {id for id, document in documents.items() if passes(document)}
        reply = collection.search(
            query, syntax="boolean", mode=modes[number % len(modes)], limit=1000, fields=[]
        )
        assert (set(ids(reply)), reply["total"], len(reply["hits"])) == (
            expected,
            len(expected),
            len(expected),
        ), query
        again = collection.documents(filter={"$query": reply["parsed"]}, limit=1000)
        assert {one["id"] for one in again["documents"]} == expected, reply["parsed"]
        sizes.add(len(expected))
    assert len(sizes) > 10


@pytest.mark.parametrize("has_model", [False, True])
@pytest.mark.parametrize(("make", "kind"), [(english, Generator), (chinese, ChineseGenerator)])
def test_the_set_is_the_naive_one(request, monkeypatch, has_model, make, kind):
    monkeypatch.setattr(chain, "PUBLISH_AT", 30)
    monkeypatch.setattr(TermSegment, "MOST_WEIGHT", 4000)
    collection = request.getfixturevalue("trained" if has_model else "collection")
    collection.create("en")
    collection.delete(filter={"id": {"$exists": True}})
    modes = ["hybrid", "keyword", "detail", "hash"] if has_model else ["hybrid"]
    every = make(200)
    documents, generator = {one["id"]: one for one in every[:150]}, kind(every, seed=has_model)
    for start in range(0, 150, 50):
        collection.add(every[start : start + 50])
    check(collection, generator, documents, 40, modes)

    for old, new in zip(every[:150:4], every[150:], strict=False):
        change = {"note": new["note"], "year": new["year"]} | (
            {"text": new["text"]} if new["year"] % 2 else {}
        )
        collection.update(old["id"], change)
        documents[old["id"]] = old | change
    collection.delete([documents.pop(one["id"])["id"] for one in every[1:150:5]])
    check(collection, generator, documents, 60, modes)
