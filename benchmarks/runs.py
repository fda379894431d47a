"""What the benchmarks of search quality share: trained collections, and runs of nearfold and of bm25s."""

from collections.abc import Callable
from pathlib import Path

import bm25s
import numpy as np
import Stemmer

import indexer
from benchmarks import corpora
from indexer.training.pretrained import add_pretrained
from retrieval import Collection, Library
from retrieval.base.progress import silent
from retrieval.evaluation.judged_report import score_run
from retrieval.search.answer import Answer
from retrieval.search.requests import Search

Run = dict[str, list[tuple[str, float]]]
Opener = Callable[..., Collection]


def opener(library: Library, pretrained: str | None) -> Opener:
    def trained(name: str, path: Path, encodes: bool = True) -> Collection:
        collection = library.collection(name)
        if not collection.index.exists() or not collection.models():
            # The answers to the bug reports are among their fields, and must not be searched.
            collection.add(
                {key: own[key] for key in own if key != "duplicates"} for own in indexer.read(path)
            )
            indexer.train(collection)
        if pretrained and encodes:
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


def held_out_posts(trained: Opener, data: Path, name: str) -> Collection:
    """The model learns from `train`, and then the collection holds only `test`."""
    test = list(corpora.records(data / name / "test.jsonl.gz"))
    collection = trained(name, data / name / "train.jsonl.gz", False)
    # Shuffled, since ties go to the earlier document and the file is sorted by label.
    collection.add(test[row] for row in np.random.default_rng(0).permutation(len(test)))
    collection.delete(filter={"id": {"$nin": [document["id"] for document in test]}})
    return trained(name, data / name / "train.jsonl.gz")
