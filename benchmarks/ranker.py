"""Fit the ranker's weights, and score each collection with weights that were fitted without it.

python -m benchmarks.ranker --data DIR [--library DIR] [--pretrained MODEL] [--write] [PART ...]
"""

import argparse
import json
import random
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from sklearn.linear_model import LogisticRegression

from benchmarks import corpora
from benchmarks.runs import Opener, Run, bm25s_run, fused, held_out_posts, ndcg, opener, our_run
from retrieval import Collection, Library
from retrieval.evaluation.ranker_fit import Pools, Table, fit, pool_of
from retrieval.search.answer import Answer
from retrieval.search.ranker.features import (
    BY_WORDS,
    EVIDENCE,
    STORED,
    WEIGHTS_FILE,
    Weights,
    shipped_weights,
)
from retrieval.search.requests import Search, Similar

_PULL = 3e-4
_SMALL = 10_000
"""Documents. A pretrained model is too slow on a processor for more."""
_EXAMPLES = 500
_BY_LENGTH = ("cosine", "coverage", "sentence", "lead", "pairs")


class Task(NamedTuple):
    """Requests to one collection, each with the grades of its documents."""

    collection: Collection
    requests: Sequence[tuple[Search | Similar, Mapping[str, int]]]
    score: Callable[[Weights], str | float]


def _family(name: str) -> str:
    """Two collections share their questions, and so are left out together."""
    return name.partition("-")[0]


def _fitted(
    tasks: Mapping[str, Task], kind: str, spaces: Sequence[str]
) -> Iterator[tuple[str | None, Weights]]:
    """Yield weights for each task that were fitted on the others, and last those of all.

    Feedback depends on the weights, so the features are gathered under equal ones, which have seen no judgement.
    """
    spaces = [*spaces, *(f"{name} feedback" for name in spaces)]
    equal = dict.fromkeys(BY_WORDS, 0.5) | dict.fromkeys(spaces, 2.0) | {"detail by skill": 0.0}
    if kind.startswith("question"):
        equal |= {f"{name} by length": 0.0 for name in (*_BY_LENGTH, *spaces)}
    pools = {}
    for name, task in tasks.items():
        view = task.collection.index.view()
        found = (pool_of(view, request, grades, {kind: equal}) for request, grades in task.requests)
        pools[name] = Pools([pool for pool in found if pool and pool.kind == kind], equal)
    for left_out in (*tasks, None):
        others = [own for name, own in pools.items() if _family(name) != _family(left_out or "")]
        yield left_out, {kind: fit(others, dict.fromkeys(equal, 0.0), _PULL)}


def _judged_task(collection: Collection, judged: corpora.Judged, kind: type[Search | Similar]) -> Task:
    requests = {query: kind.checked({"q": text, "syntax": False}) for query, text in judged.queries.items()}

    def score(weights: Weights) -> float:
        view, run = collection.index.view(), Run()
        for query, request in requests.items():
            hits = Answer(view, request, weights=weights).results(30).hits
            run[query] = list(zip(view.ids(hits.docs), hits.scores.tolist(), strict=True))
        return ndcg(run, judged)

    return Task(collection, [(request, judged.grades[query]) for query, request in requests.items()], score)


def _judged(trained: Opener, data: Path, is_small: bool) -> Iterator[tuple[str, Collection, corpora.Judged]]:
    for name in corpora.JUDGED:
        if len((judged := corpora.judged(data, name)).corpus) < _SMALL or not is_small:
            yield name, trained(name, data / name / "corpus.jsonl.gz"), judged


def questions(trained: Opener, data: Path, has_stored: bool) -> Weights:
    every = {name: (collection, judged) for name, collection, judged in _judged(trained, data, has_stored)}
    tasks = {name: _judged_task(*pair, Search) for name, pair in every.items()}
    columns = {"bm25s": [ndcg(bm25s_run(judged), judged) for _, judged in every.values()]}
    for mode in ("keyword", "pretrained" if has_stored else "detail"):
        columns[mode] = [ndcg(our_run(*pair, mode), pair[1]) for pair in every.values()]
    if has_stored:
        runs = [
            (our_run(*one, "keyword", 1000), our_run(*one, "pretrained", _SMALL), one[1])
            for one in every.values()
        ]
        shares = {
            share: [ndcg(fused(*own[:2], share), own[2]) for own in runs]
            for share in (0.5, 0.6, 0.7, 0.8, 0.9)
        }
        best = max(shares, key=lambda share: np.mean(shares[share]))
        columns[f"both, {best}"] = shares[best]
    *left_out, (_, weights) = _fitted(
        tasks, f"question{f' with {STORED}' * has_stored}", ["detail", *[STORED] * has_stored]
    )
    columns["hybrid"] = [float(tasks[name].score(own)) for name, own in left_out if name]
    print(f"{'nDCG@10':<18}", *(f"{name:>11}" for name in columns))
    table = np.array(list(columns.values())).T
    for name, row in zip((*every, "mean"), (*table, table.mean(axis=0)), strict=True):
        print(f"{name:<18}", *(f"{value:11.4f}" for value in row), flush=True)
    return weights


def _same_topic(collection: Collection) -> Task:
    """A hit is relevant if it shares a label with the example. Every document is scored, and a sample is fitted on."""
    labels = {one["id"]: set(one["labels"]) for one in collection.export()}
    requests = {id: Similar.checked({"positive": [id]}) for id in labels}

    def score(weights: Weights) -> str:
        view, relevant = collection.index.view(), np.zeros((len(labels), 100))
        for row, (id, request) in zip(relevant, requests.items(), strict=True):
            found = view.ids(Answer(view, request, weights=weights).results(100).hits.docs)
            row[: len(found)] = [bool(labels[id] & labels[other]) for other in found]
        return f"P@10 {relevant[:, :10].mean():.3f}, P@100 {relevant.mean():.3f}"

    sample = random.Random(0).sample(sorted(labels), _EXAMPLES)
    return Task(
        collection,
        [(requests[id], {other: 1 for other, own in labels.items() if own & labels[id]}) for id in sample],
        score,
    )


def _duplicate_bugs(collection: Collection, path: Path) -> Task:
    """Each report that has an earlier duplicate queries all earlier reports."""
    reports = list(corpora.records(path))
    created, requests = {one["id"]: one["created"] for one in reports}, []
    for one in reports:
        if earlier := {id: 1 for id in one["duplicates"] if created.get(id, "9") < one["created"]}:
            requests.append(
                (
                    Similar.checked(
                        {"positive": [one["id"]], "filter": {"created": {"$lt": one["created"]}}}
                    ),
                    earlier,
                )
            )

    def score(weights: Weights) -> str:
        view = collection.index.view()
        found = [
            view.ids(Answer(view, request, weights=weights).results(10).hits.docs) for request, _ in requests
        ]
        ranks = [
            next((1 / rank for rank, id in enumerate(ids, 1) if id in own), 0)
            for ids, (_, own) in zip(found, requests, strict=True)
        ]
        return f"MRR@10 {np.mean(ranks):.3f}"

    return Task(collection, requests, score)


def examples(trained: Opener, data: Path, has_stored: bool) -> Weights:
    bugs = data / "bug-reports" / "seamonkey.jsonl.gz"
    tasks = {"bugs": _duplicate_bugs(trained("bugs", bugs), bugs)}
    for name in ("qatar-duplicates", "arguana"):
        tasks[name] = _judged_task(
            trained(name, data / name / "corpus.jsonl.gz"), corpora.judged(data, name), Similar
        )
    for name in ("banking77",) if has_stored else ("20newsgroups", "reuters21578", "banking77"):
        tasks[name] = _same_topic(held_out_posts(trained, data, name))
    kind = f"examples{f' with {STORED}' * has_stored}"
    for left_out, weights in _fitted(tasks, kind, ["detail", "topic", *[STORED] * has_stored]):
        if left_out == "bugs":
            print(f"similar on {left_out}, left out: {tasks[left_out].score(weights)}", flush=True)
    for name in tasks.keys() & {"bugs", "20newsgroups"}:
        print(f"similar on {name}, with the weights of all: {tasks[name].score(weights)}", flush=True)
    return weights


def confidence(trained: Opener, data: Path, has_stored: bool) -> Weights:
    """A collection is taken to answer its own queries, and not to answer those of another. Both count the same."""
    every, rng = list(_judged(trained, data, has_stored)), random.Random(0)
    rows, is_own = [], []
    for name, collection, judged in every:
        foreign = [
            text
            for other, _, own in every
            if _family(other) != _family(name)
            for text in rng.choices(list(own.queries.values()), k=20)
        ]
        view = collection.index.view()
        for texts in (rng.choices(list(judged.queries.values()), k=len(foreign)), foreign):
            found = [Answer(view, Search.checked({"q": text, "syntax": False})).evidence() for text in texts]
            rows += [one for one in found if one]
            is_own += [texts is not foreign] * sum(map(bool, found))
    model = LogisticRegression(C=10, max_iter=1000).fit(rows, is_own)
    print(
        f"confidence: right on {model.score(rows, is_own):.3f} of the {len(rows):,} queries that it was fitted on"
    )
    table: Table = dict(zip(EVIDENCE, model.coef_[0].round(2).tolist(), strict=True))
    return {"confidence": table | {"bias": round(float(model.intercept_[0]), 2)}}


def main() -> None:
    parts = {part.__name__: part for part in (questions, examples, confidence)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts), help=", ".join(parts))
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument(
        "--library", type=Path, help="keeps the trained collections; use another for each --pretrained"
    )
    parser.add_argument(
        "--pretrained", metavar="MODEL", help="fits the weights for collections with a stored space"
    )
    parser.add_argument("--write", action="store_true", help="replaces the weights that ship")
    arguments, weights = parser.parse_args(), dict(shipped_weights())
    with tempfile.TemporaryDirectory() as scratch, Library(arguments.library or scratch) as library:
        for part in arguments.parts:
            if not (part == "confidence" and arguments.pretrained):
                weights |= (
                    found := parts[part](
                        opener(library, arguments.pretrained), arguments.data, bool(arguments.pretrained)
                    )
                )
                print(json.dumps(found), flush=True)
    if arguments.write:
        WEIGHTS_FILE.write_text(json.dumps(weights, indent=2) + "\n", "utf-8")


if __name__ == "__main__":
    main()
