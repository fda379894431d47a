"""Search through the path that serves: judged queries beside bm25s, duplicate bugs, and 20 Newsgroups.

python -m benchmarks.search_quality --data DIR [--library DIR] [--pretrained MODEL] [judged] [left-out] [bugs] [similar]
"""

import argparse
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import bm25s
import numpy as np
import Stemmer

import indexer
from benchmarks import corpora
from indexer.training.pretrained import add_pretrained
from retrieval import Collection, Library
from retrieval.base.arrays import Array
from retrieval.base.progress import silent
from retrieval.evaluation.judged_report import score_run
from retrieval.search.answer import Answer
from retrieval.search.requests import Search

Run = dict[str, list[tuple[str, float]]]
Opener = Callable[[str, Path], Collection]


def opener(library: Library, pretrained: str | None) -> Opener:
    def trained(name: str, path: Path) -> Collection:
        collection = library.collection(name)
        if not collection.index.exists() or not collection.models():
            # The answers to the bug reports are among their fields, and must not be searched.
            collection.add(
                {key: own[key] for key in own if key != "duplicates"} for own in indexer.read(path)
            )
            indexer.train(collection)
        if pretrained:
            add_pretrained(collection, pretrained, silent)
        return collection

    return trained


def ndcg(run: Run, judged: corpora.Judged) -> float:
    return score_run(run, judged.grades).mean("nDCG@10")


def our_run(collection: Collection, judged: corpora.Judged, mode: str = "hybrid", depth: int = 30) -> Run:
    view, run = collection.index.view(), {}
    for query, text in judged.queries.items():
        ranked = Answer(view, Search(q=text, mode=mode, syntax=False)).results(depth).hits  # type: ignore[call-arg]
        run[query] = list(zip(view.ids(ranked.docs), ranked.scores.tolist(), strict=True))
    return run


def bm25s_run(judged: corpora.Judged) -> Run:
    """With English stems and stop words, k1 1.5 and b 0.75."""
    options = {"stopwords": "en", "stemmer": Stemmer.Stemmer("english"), "show_progress": False}
    engine = bm25s.BM25()
    engine.index(bm25s.tokenize(judged.corpus.texts, **options), show_progress=False)
    queries = bm25s.tokenize(list(judged.queries.values()), return_ids=False, **options)
    rows, scores = engine.retrieve(queries, k=100, show_progress=False)
    return {
        query: [
            (judged.corpus.ids[row], float(score)) for row, score in zip(found, scored, strict=True) if score
        ]
        for query, found, scored in zip(judged.queries, rows, scores, strict=True)
    }


def fused(keywords: Run, cosines: Run, share: float) -> Run:
    """Return BM25 over its best score, plus the cosine."""
    run = {}
    for query, hits in keywords.items():
        scores = {id: share * cosine for id, cosine in cosines[query]}
        for id, score in hits:
            scores[id] = scores.get(id, 0) + (1 - share) * score / hits[0][1]
        run[query] = sorted(scores.items(), key=lambda hit: -hit[1])[:30]
    return run


def collections(trained: Opener, data: Path) -> Iterator[tuple[Collection, corpora.Judged]]:
    for name in corpora.JUDGED:
        yield trained(name, data / name / "corpus.jsonl.gz"), corpora.judged(data, name)


def show(name: str, figures: Any) -> None:
    print(f"{name:<36}", *(f"{value:9.3f}" for value in (*figures, np.mean(figures))), flush=True)


def judged_queries(trained: Opener, data: Path) -> None:
    every = list(collections(trained, data))
    print(f"{'nDCG@10':<36}", *(f"{name:>9}" for name in (*corpora.JUDGED, "mean")))
    show("bm25s", [ndcg(bm25s_run(judged), judged) for _, judged in every])
    stored = list(every[0][0].index.view().stored)
    for mode in ("keyword", "detail", *stored, "hybrid"):
        show(mode, [ndcg(our_run(*one, mode), one[1]) for one in every])
    if stored:
        runs = [
            (our_run(*one, "keyword", 1000), our_run(*one, "pretrained", 10_000), one[1]) for one in every
        ]
        by_share = {
            share: [ndcg(fused(keywords, cosines, share), judged) for keywords, cosines, judged in runs]
            for share in (0.4, 0.5, 0.6, 0.7, 0.8, 0.9)
        }
        best = max(by_share, key=lambda share: np.mean(by_share[share]))
        show(f"keyword with pretrained, best at {best}", by_share[best])


def reciprocal_ranks(collection: Collection, reports: list[dict[str, Any]], mode: str = "hybrid") -> Array:
    """Each report that has an earlier duplicate queries all earlier reports."""
    created, ranks = {one["id"]: one["created"] for one in reports}, []
    for report in reports:
        if earlier := {id for id in report["duplicates"] if created.get(id, "9") < report["created"]}:
            before = {"created": {"$lt": report["created"]}}
            hits = collection.similar(report["id"], mode=mode, filter=before, fields=[])["hits"]
            ranks.append(next((1 / rank for rank, hit in enumerate(hits, 1) if hit["id"] in earlier), 0))
    return np.array(ranks)


def duplicate_bugs(trained: Opener, data: Path) -> None:
    path = data / "bug-reports" / "seamonkey.jsonl.gz"
    for mode in ("keyword", "hybrid"):
        ranks = reciprocal_ranks(trained("bugs", path), list(corpora.records(path)), mode)
        unseen = f"{ranks[1::2].mean():.3f} on the half that chose no setting"
        print(f"similar on {len(ranks)} bug reports, {mode}: MRR@10 {ranks.mean():.3f}; {unseen}")


def more_like_this(trained: Opener, data: Path) -> None:
    """The model learns from `train`. Then the collection holds only `test`, and each document queries the rest."""
    collection = trained("20newsgroups", data / "20newsgroups" / "train.jsonl.gz")
    test = list(corpora.records(data / "20newsgroups" / "test.jsonl.gz"))
    # Shuffled, since ties go to the earlier document and the file is sorted by label.
    collection.add(test[row] for row in np.random.default_rng(0).permutation(len(test)))
    collection.delete(filter={"id": {"$nin": [document["id"] for document in test]}})
    relevant = np.zeros((len(test), 100))
    for row, document in enumerate(test):
        for rank, hit in enumerate(collection.similar(document["id"], limit=100, fields=["labels"])["hits"]):
            relevant[row, rank] = hit["labels"] == document["labels"]
    print(f"similar on 20 Newsgroups: P@10 {relevant[:, :10].mean():.3f}, P@100 {relevant.mean():.3f}")


def main() -> None:
    parts = {
        "judged": judged_queries,
        "bugs": duplicate_bugs,
        "similar": more_like_this,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts), help=", ".join(parts))
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--library", type=Path, help="keeps the trained collections for another run")
    parser.add_argument("--pretrained", metavar="MODEL", help="adds this model's space to each collection")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, Library(arguments.library or scratch) as library:
        for part in arguments.parts:
            parts[part](opener(library, arguments.pretrained), arguments.data)


if __name__ == "__main__":
    main()
