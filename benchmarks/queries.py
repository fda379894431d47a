"""Typos and prefixes beside Meilisearch, the cost of Boolean queries, and passages.

python -m benchmarks.queries --data DIR [--library DIR] [--meilisearch PROGRAM] [typos] [clean] [boolean] [passages]
"""

import argparse
import gzip
import json
import random
import re
import string
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from statistics import mean, median

import numpy as np
from sklearn.metrics import roc_auc_score

import indexer
from benchmarks import corpora
from benchmarks.runs import opener
from benchmarks.speed import meilisearch
from benchmarks.speed.load import queries
from benchmarks.speed.peers import timed
from retrieval import Collection, Library
from retrieval.evaluation.judged_report import score_run

_TITLES = 500
_LONG_WORD = re.compile(r"\b[A-Za-z]{7,}\b")
_LAST_WORD = re.compile(r"[A-Za-z]{5,}$")


def _arxiv(library: Library, data: Path) -> Collection:
    return opener(library, None)("arxiv", data / "arxiv" / "train.jsonl.gz")


def with_a_typo(title: str, rng: random.Random) -> str:
    """Drop, add, change or swap a letter anywhere in one long word."""
    word = rng.choice(list(_LONG_WORD.finditer(title)))
    at = rng.randrange(word.start(), word.end() - 1)
    other = rng.choice(string.ascii_lowercase.replace(title[at].lower(), ""))
    middle = rng.choice(
        [title[at + 1], other + title[at : at + 2], other + title[at + 1], title[at + 1] + title[at]]
    )
    return title[:at] + middle + title[at + 2 :]


def cut_off(title: str, rng: random.Random) -> str:
    return title[: rng.randrange(next(_LAST_WORD.finditer(title)).start() + 2, len(title))]


def typos(library: Library, arguments: argparse.Namespace) -> None:
    """Whole titles are found by their other words alone, so their last three words are asked too."""
    corpus, rng = arguments.data / "arxiv" / "train.jsonl.gz", random.Random(0)
    collection, papers = _arxiv(library, arguments.data), list(enumerate(corpora.records(corpus)))
    with (
        tempfile.TemporaryDirectory() as folder,
        meilisearch.indexed(arguments.meilisearch, corpus, Path(folder)) as (url, _),
    ):
        print(f"{'In the top ten':<36}{'nearfold':>10}{'Meilisearch':>13}")
        for part, words in (("title", 100), ("its last three words", 3)):
            for spoil, needs in ((with_a_typo, _LONG_WORD), (cut_off, _LAST_WORD)):
                texts = [(row, one["id"], " ".join(one["title"].split()[-words:])) for row, one in papers]
                ours, theirs = [], []
                for row, id, text in rng.sample([one for one in texts if needs.search(one[2])], _TITLES):
                    query = spoil(text, rng)
                    hits = collection.search(query, typos=True, prefix=True, fields=[])["hits"]
                    ours.append(id in [hit["id"] for hit in hits])
                    theirs.append(row in meilisearch.first_ten(url, query))
                print(
                    f"{f'{part}, {spoil.__name__}':<36}{mean(ours):>10.3f}{mean(theirs):>13.3f}", flush=True
                )


def clean(library: Library, arguments: argparse.Namespace) -> None:
    """A final stop would end the last word, so it is taken off."""
    losses = []
    for name in corpora.JUDGED:
        judged = corpora.judged(arguments.data, name)
        collection, scores = opener(library, None)(name, arguments.data / name / "corpus.jsonl.gz"), []
        for is_on in (False, True):
            search = partial(collection.search, syntax=False, typos=is_on, prefix=is_on, fields=[], limit=20)
            replies = {query: search(text.rstrip(" .?\n")) for query, text in judged.queries.items()}
            run = {
                query: [(hit["id"], hit["score"]) for hit in reply["hits"]]
                for query, reply in replies.items()
            }
            scores.append(score_run(run, judged.grades).mean("nDCG@10"))
        losses.append(scores[0] - scores[1])
        print(f"{name}: nDCG@10 {scores[0]:.4f} plain, {scores[1]:.4f} with typos and prefix", flush=True)
    print(f"Mean loss: {mean(losses):.4f}")


def _boolean_queries(data: Path) -> Iterator[str]:
    """Ten words of two titles, with one wildcard and one proximity."""
    titles = [
        re.findall(r"\b[a-z]{4,}\b", one["title"].lower())
        for one in corpora.records(data / "arxiv" / "test.jsonl.gz")
    ]
    long = [words for words in titles if len(words) >= 5]
    for (a, b, c, d, e, *_), (f, g, h, i, j, *_) in zip(long[::2], long[1::2], strict=False):
        yield f"(({a} w/5 {b}) OR {c[:5]}* OR {d}) AND ({e} OR {f} OR {g} OR ({h} AND {i})) NOT {j}"


def boolean(library: Library, arguments: argparse.Namespace) -> None:
    collection, tens = _arxiv(library, arguments.data), list(_boolean_queries(arguments.data))
    plain, search = queries(arguments.data), partial(collection.search, syntax="boolean")
    work: dict[str, Callable[[int], object]] = {
        "plain": lambda turn: collection.search(plain[turn]),
        "10 terms": lambda turn: search(tens[turn]),
        "100 terms": lambda turn: search(" OR ".join(f"({one})" for one in tens[200 + 10 * turn :][:10])),
    }
    # They take turns, so that a change in the machine's speed meets all alike.
    turns = [[timed(partial(run, turn)) for run in work.values()] for turn in range(200)]
    medians = list(map(median, zip(*turns, strict=True)))
    for name, seconds in zip(work, medians, strict=True):
        print(f"{name}: median {1000 * seconds:.1f} ms, {seconds / medians[0]:.1f} times plain")
    print(f"1,000 terms: {timed(lambda: search(' OR '.join(f'({one})' for one in tens[-100:]))):.2f} s")


def passages(library: Library, arguments: argparse.Namespace) -> None:
    """Every other article is left out. An answer is held only if the first passage covers its place in its article."""
    for path in sorted((arguments.data / "xquad").glob("*.json.gz")):
        language = path.name.partition(".")[0]
        articles, collection = (
            json.loads(gzip.decompress(path.read_bytes()))["data"],
            library.collection(f"xquad-{language}"),
        )
        texts = ["\n\n".join(one["context"] for one in article["paragraphs"]) for article in articles]
        collection.add(
            ({"id": n, "text": text} for n, text in enumerate(texts) if n % 2 == 0), language=language
        )
        if not collection.models():
            indexer.train(collection)
        held, confidences, is_answerable = [], [], []
        for number, article in enumerate(articles):
            for paragraph, question in ((one, own) for one in article["paragraphs"] for own in one["qas"]):
                reply, answer = collection.passages(question["question"], limit=1), question["answers"][0]
                start = texts[number].index(paragraph["context"]) + answer["answer_start"]
                covering = (
                    one["id"] == str(number) and one["start"] <= start <= one["end"] - len(answer["text"])
                    for one in reply["passages"]
                )
                held += [any(covering)] * (number % 2 == 0)
                confidences.append(reply["confidence"])
                is_answerable.append(number % 2 == 0)
        area = roc_auc_score(is_answerable, confidences)
        sure = [
            np.mean(np.array(confidences)[np.equal(is_answerable, side)] >= 0.5) for side in (True, False)
        ]
        print(
            f"{language}: the first passage holds {mean(held):.3f} of {len(held)} answers; area under the ROC curve "
            f"{area:.3f}; confident of {sure[0]:.2f} of the answerable and {sure[1]:.2f} of the others",
            flush=True,
        )


def main() -> None:
    parts = {part.__name__: part for part in (typos, clean, boolean, passages)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts), help=", ".join(parts))
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--library", type=Path, help="keeps the trained collections for another run")
    parser.add_argument("--meilisearch", default="meilisearch")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, Library(arguments.library or scratch) as library:
        for part in arguments.parts:
            parts[part](library, arguments)


if __name__ == "__main__":
    main()
