"""Search modes on queries whose relevant documents people have judged."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any
from urllib.parse import quote

import numpy as np

from retrieval.base.progress import Progress, Step, silent
from retrieval.errors import InvalidInput
from retrieval.evaluation.rank_measures import Ranking
from retrieval.evaluation.results import Curve, Result, curve_depths
from retrieval.evaluation.similarity import TIED
from retrieval.evaluation.verdict import System, compare, counted, model_facts, verdict

DEPTH = 1000
"""How many hits of each query are scored."""
MEASURES = ("nDCG@10", "MAP", "MRR", "P@10", "R@100", "R@1000")

Hits = Sequence[tuple[str, float]]
Qrels = Mapping[str, Mapping[str, int]]

_HEADLINE = MEASURES[0]
_CURVE_DEPTHS = curve_depths(DEPTH)


def judged_report(
    collection: str,
    search: Callable[[str, str], Hits],
    modes: Sequence[str],
    queries: Mapping[str, str],
    qrels: Qrels,
    missing_documents: int,
    model: Mapping[str, Any] | None,
    progress: Progress = silent,
    exclude_self: bool = False,
) -> dict[str, Any]:
    """`search(text, mode)` ranks ids. `modes[0]` is the default, and is tested against `keyword`.

    `missing_documents` counts judged documents not in the collection. `model` is `info` plus `version`.
    `exclude_self` leaves out a hit whose id is its query's.
    """
    texts = _judged_texts(queries, qrels)
    systems: dict[str, System] = {}
    found_themselves: set[str] = set()
    default_run: dict[str, Hits] = {}
    for mode in dict.fromkeys([*modes, "keyword"]):
        run: dict[str, Hits] = {}
        for done, (query, text) in enumerate(texts.items()):
            progress(Step(f"Searching in {mode} mode", done, len(texts)))
            hits = search(text, mode)
            if hits and hits[0][0] == query and qrels[query].get(query, 0) < 1:
                found_themselves.add(query)
            run[query] = [hit for hit in hits if not (exclude_self and hit[0] == query)][:DEPTH]
        name = "BM25" if mode == "keyword" else f"{mode.upper() if mode == 'lsa' else mode.title()} search"
        facts = {"method": mode, "queries_without_hits": sum(not hits for hits in run.values())}
        systems[mode] = System(name, score_run(run, qrels), facts)
        default_run = default_run or run
    bm25 = systems["keyword"]
    return {
        "kind": "judged",
        "collection": collection,
        "verdict": _verdict(list(systems.values()), bm25),
        "queries": len(texts),
        "missing_documents": missing_documents,
        "headline": _HEADLINE,
        "models": [model_facts(model)] if model else [],
        "notes": [
            *_notes(texts, qrels, missing_documents, next(iter(systems.values()))),
            *_notes_on_own_ids(len(found_themselves), exclude_self),
        ],
        "systems": [system.to_json() for system in systems.values()],
        "comparisons": [compare(ours, bm25, _HEADLINE) for ours in systems.values() if ours is not bm25],
        "run": {query: [[id_, float(score)] for id_, score in hits] for query, hits in default_run.items()},
    }


def score_run(run: Mapping[str, Hits], qrels: Qrels) -> Result:
    """Score every query of `run`. An unjudged document is not relevant, nor is a grade below 1."""
    rows, found, recall = [], [], []
    for query, hits in run.items():
        judged = np.array(list(qrels[query].values()))
        all_relevant = max(int(np.count_nonzero(judged > 0)), 1)
        scores = np.array([score for _, score in hits], dtype=np.float64)
        ranking = Ranking.of(scores, np.array([qrels[query].get(id_, 0) for id_, _ in hits]), TIED)
        shares = ranking.hits(np.array([10, 100, DEPTH])) / [10, all_relevant, all_relevant]
        ordered = ranking.ndcg(10, judged), ranking.average_precision(all_relevant), ranking.reciprocal_rank()
        rows.append([*ordered, *shares])
        found.append(ranking.hits(_CURVE_DEPTHS))
        recall.append(found[-1] / all_relevant)
    curve = Curve(_CURVE_DEPTHS, np.mean(recall, axis=0), np.mean(found, axis=0) / _CURVE_DEPTHS)
    return Result(dict(zip(MEASURES, np.array(rows).T, strict=True)), curve)


def trec_run_lines(report: Mapping[str, Any]) -> Iterator[str]:
    """The default mode's ranking as trec_eval reads it, without line ends."""
    if "run" not in report:
        raise InvalidInput("Only an evaluation with --queries and --qrels has a run to export.")
    tag = f"nearfold-{report['systems'][0]['method']}"
    for query, hits in report["run"].items():
        for rank, (id_, score) in enumerate(hits, 1):
            yield f"{_one_field(query)} Q0 {_one_field(id_)} {rank} {score!r} {tag}"


def _one_field(id_: str) -> str:
    return re.sub(r"\s", lambda space: quote(space[0]), id_)


def _judged_texts(queries: Mapping[str, str], qrels: Qrels) -> dict[str, str]:
    # TREC's early topics are numbered 051 where their qrels say 51.
    known = {query.lstrip("0"): text for query, text in queries.items() if query not in qrels} | dict(queries)
    texts = {query: known[query] for query in sorted(qrels) if query in known}
    if not texts:
        raise InvalidInput(
            f"No query is judged: the queries have ids like {list(queries)[:3]}, "
            f"and the qrels {list(qrels)[:3]}. Check that the two files belong together."
        )
    return texts


def _verdict(systems: Sequence[System], bm25: System) -> str:
    default, *others = systems
    if not others:
        figure = f"{_HEADLINE} {bm25.result.mean(_HEADLINE):.3f}"
        return f"BM25 scored {figure}. Train a model to compare the other modes with it."
    best = max(others, key=lambda system: system.result.mean(_HEADLINE))
    rivals = {best if default is bm25 else bm25: ""}
    if best.result.mean(_HEADLINE) > default.result.mean(_HEADLINE):
        rivals.setdefault(best, "the best mode")
    return verdict(default, rivals, _HEADLINE)


def _notes_on_own_ids(count: int, exclude_self: bool) -> Iterator[str]:
    if exclude_self:
        yield "A hit whose id is its query's was left out, as BEIR does."
    elif count:
        yield (
            f"For {counted(count, 'query', 'queries')}, the first hit has the query's own id and counts as a miss. "
            "If the queries are themselves documents, leave it out with --exclude-self, as BEIR does."
        )


def _notes(texts: Mapping[str, str], qrels: Qrels, missing_documents: int, default: System) -> Iterator[str]:
    if textless := sorted(qrels.keys() - texts.keys()):
        yield (
            f"{counted(len(textless), 'judged query is', 'judged queries are')} not in the queries file, "
            f"and so not scored. The first is {textless[0]!r}."
        )
    if missing_documents:
        yield (
            f"{counted(missing_documents, 'judged document is', 'judged documents are')} not in the "
            "collection. The relevant ones count as missed by every mode."
        )
    if hopeless := sum(max(qrels[query].values(), default=0) < 1 for query in texts):
        yield f"{counted(hopeless, 'query has', 'queries have')} no relevant document, and scored zero."
    if empty := default.facts["queries_without_hits"]:
        yield f"{default.name} found nothing for {counted(empty, 'query', 'queries')}, which scored zero."
