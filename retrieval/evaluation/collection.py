"""Gathering from a collection what a report is made of."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from retrieval.base.arrays import DocIds
from retrieval.base.progress import Progress
from retrieval.documents import Json, digest
from retrieval.documents.checks import drafts_of, items_of, storable_ids
from retrieval.engine.tree import Not, OneOf
from retrieval.errors import InvalidInput
from retrieval.evaluation.judged_report import judged_report
from retrieval.evaluation.topic_report import Material, topic_report
from retrieval.search.answer import Answer
from retrieval.search.requests import Search
from retrieval.search.samples import shuffled
from retrieval.search.view import Index, View
from retrieval.spaces.model import Model
from retrieval.store import documents, models

MOST_DOCUMENTS = 20_000
"""Of a collection that is evaluated on itself. A test file is used whole."""
_BASELINE_CHARACTERS = 100_000_000
_MAY_BE_GONE = 0.01
"""The share of a model's texts that the baselines may lack, if none of them is tested on."""
_RUN_DEPTH = 1001
"""One more than is scored, in case one is the query itself."""


def on_labels(
    view: View, test: Iterable[Mapping[str, Any]] | None, versions: Sequence[int], progress: Progress
) -> Json:
    if not versions:
        view.trained("This evaluation")
    with view.database.reading() as connection:
        wanted = list(dict.fromkeys(versions)) or [view.version or 0]
        chosen = {v: Model.from_bytes(models.data(connection, view.state.key, v)) for v in wanted}
        samples = {v: models.sample(connection, view.state.key, v) for v in wanted}
    first, everything = samples[wanted[0]], shuffled(view, seed=0)
    notes = []
    if test is not None:
        source = "test"
        drafts = list(drafts_of(items_of(test)))
        tested = [{"title": d.title or "", "text": d.text or "", "labels": d.labels or []} for d in drafts]
        stored = {name: space.of_drafts(drafts, progress) for name, space in view.stored.items()}
    else:
        source = "holdout" if len(first.held_out) else "collection"
        docs = (
            everything.docs[np.isin(everything.digests, first.held_out)]
            if len(first.held_out)
            else everything.docs
        )
        docs = _labelled(view, docs)
        if len(docs) > MOST_DOCUMENTS:
            notes.append(
                f"A seeded sample of {MOST_DOCUMENTS:,} of the {len(docs):,} labelled documents was used."
            )
        found = list(view.stream(docs[:MOST_DOCUMENTS]))
        tested, docs = (
            [one.to_json() for one in found],
            np.array([one.doc_id for one in found], dtype=np.int64),
        )
        stored = {name: view.vectors(name, docs) for name in view.stored}
    for name, rows in stored.items():
        if lacking := int(np.count_nonzero(~rows.any(axis=1))):
            notes.append(
                f"{lacking:,} of the documents have no vector in {name!r}, and score at chance there."
            )
    digests = [digest(str(document["title"]), str(document["text"])) for document in tested]
    seen = {version: int(np.isin(digests, sample.seen).sum()) for version, sample in samples.items()}

    def material_of(version: int) -> Material:
        wanted = samples[version].seen
        learned, gone = np.isin(everything.digests, wanted), wanted[~np.isin(wanted, everything.digests)]
        is_whole = (
            learned.any() and len(gone) <= _MAY_BE_GONE * len(wanted) and not np.isin(gone, digests).any()
        )
        docs = everything.docs[learned] if learned.any() else everything.docs[:MOST_DOCUMENTS]
        return Material(_texts(view, docs), bool(is_whole))

    report = topic_report(view.state.name, chosen, material_of, tested, seen, source, progress, stored)
    return report | {"notes": [*report["notes"], *notes]}


def _labelled(view: View, docs: DocIds) -> DocIds:
    return docs[view.mask(Not(OneOf("labels", (None,))))[docs]]


def _texts(view: View, docs: DocIds) -> list[str]:
    each = _BASELINE_CHARACTERS // max(len(docs), 1) * 10
    return [document.full_text[:each] for document in view.stream(docs)]


def on_judged_queries(
    index: Index,
    queries: Mapping[str, str],
    qrels: Mapping[str, Mapping[str, int]],
    versions: Sequence[int],
    progress: Progress,
    exclude_self: bool = False,
) -> Json:
    view = index.view()
    if any(version != view.version for version in versions):
        raise InvalidInput(
            "Judged queries measure the search that is served. Activate a model to measure it."
        )
    queries = {str(query): text for query, text in queries.items()}
    qrels = {str(query): {str(id): grade for id, grade in grades.items()} for query, grades in qrels.items()}
    living = np.flatnonzero(view.alive)
    ids = dict(zip(living.tolist(), view.ids(living), strict=True))

    def search(text: str, mode: str) -> list[tuple[str, float]]:
        request = Search.checked({"q": text, "mode": mode, "syntax": False})
        ranked = Answer(view, request).results(_RUN_DEPTH).hits
        return [
            (ids[doc], score) for doc, score in zip(ranked.docs.tolist(), ranked.scores.tolist(), strict=True)
        ]

    wanted = {id for grades in qrels.values() for id in grades}
    with view.database.reading() as connection:
        missing = len(wanted) - len(documents.entries(connection, view.state.key, "id", storable_ids(wanted)))
    supplied = view.state.supplied_spaces
    spaces = [name for name in view.space_names if name not in ("map", *supplied)]
    model = view.model.info | {"version": view.version} if view.model else None
    modes = ["hybrid", "keyword", *spaces] if spaces else ["keyword"]
    report = judged_report(
        view.state.name, search, modes, queries, qrels, missing, model, progress, exclude_self
    )
    unscored = [f"{name!r} is not scored, since the queries have no vectors in it." for name in supplied]
    return report | {"notes": [*report["notes"], *unscored]}
