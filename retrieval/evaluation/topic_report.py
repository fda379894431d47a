"""A collection's models beside the baselines, by the same-topic protocol."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import issparse

from retrieval.base.arrays import Floats, Matrix
from retrieval.base.progress import Progress, Step, silent
from retrieval.documents import full_text
from retrieval.errors import Conflict
from retrieval.evaluation.baselines import baselines
from retrieval.evaluation.maps import sampled_maps
from retrieval.evaluation.same_topic import CURVE_QUERIES, same_topic
from retrieval.evaluation.similarity import zero_rows
from retrieval.evaluation.verdict import System, compare, counted, model_facts, verdict
from retrieval.spaces.model import Model

_SPACES = ("topic", "detail", "hash")
_ENCODED_AT_ONCE = 2000
_SOURCES = {"test": "test documents", "holdout": "held-out documents", "collection": "stored documents"}
_Unscored = tuple[str, Matrix, dict[str, Any]]


class Material(NamedTuple):
    """What the baselines learn from, to be set against a model."""

    texts: Sequence[str]
    is_the_models: bool = True
    """Whether the model learned from the same texts. If not, there is no verdict."""


def topic_report(
    collection: str,
    models: Mapping[int, Model],
    material_of: Callable[[int], Material],
    test: Sequence[Mapping[str, Any]],
    seen: Mapping[int, int],
    source: str,
    progress: Progress = silent,
    stored: Mapping[str, Floats] | None = None,
) -> dict[str, Any]:
    """`seen` counts the test documents in each model's sample.

    The baselines take the analyzer and the material of the model that scores highest.
    `stored` has the test documents' vectors in each stored space.
    """
    texts, labels, places, notes = _labelled(test, source)
    others = [
        (
            f"The {name} vectors",
            rows[places],
            {"method": name, "model": None, "stored": True, **_size(name, rows)},
        )
        for name, rows in (stored or {}).items()
    ]
    depths = [depth for depth in (10, 100) if depth < len(texts) - 1] or [1]
    headline = _headline(len(texts))

    def scored(name: str, codes: Matrix, facts: dict[str, Any]) -> System:
        result = same_topic(codes, labels, depths=depths, progress=progress, stage=f"Scoring {name}")
        return System(name, result, facts | {"zero_codes": int(zero_rows(codes).sum())})

    systems = [
        scored(*one)
        for version, model in models.items()
        for one in _model_codes(version, model, texts, progress)
    ]
    topics = [system for system in systems if system.facts["method"] == "topic"]
    best = max(topics, key=lambda system: system.result.mean(headline))
    leader = best.facts["model"]
    material = material_of(leader)
    progress(Step("Fitting the baselines", 0, 0))
    sizes = [model.encoder("topic").network.sizes[-1] for model in models.values()]
    for name, method, codes in baselines(models[leader].analyzer, material.texts, texts, sizes):
        systems.append(scored(name, codes, {"method": method, "model": None, **_size(method, codes)}))
    systems += [scored(*one) for one in others]

    def is_fair(other: System) -> bool:
        if other.facts["model"] is None:
            return material.is_the_models or "stored" in other.facts
        return seen.get(other.facts["model"], 0) == seen.get(leader, 0)

    rivals = [system for system in systems if system is not best and is_fair(system)]
    unfair = [f"There is no verdict on the baselines, which lack texts that model {leader} learned from."] * (
        not material.is_the_models
    ) + [
        f"There is no verdict on model {other.facts['model']}, which did not see the same of these documents."
        for other in topics
        if not is_fair(other)
    ]
    queries = int(np.count_nonzero(~np.isnan(best.result.values[f"P@{depths[0]}"])))
    return {
        "kind": "same-topic",
        "collection": collection,
        "verdict": " ".join([_verdict(best, rivals, headline), *unfair]),
        "source": source,
        "documents": len(texts),
        "queries": queries,
        "baseline_sample": len(material.texts),
        "headline": headline,
        "models": [
            model_facts({**model.info, "version": version}) | {"seen": seen.get(version, 0)}
            for version, model in models.items()
        ],
        "notes": [
            *(_seen_note(version, seen.get(version, 0), len(test), source) for version in models),
            *notes,
            *_scoring_notes(best, len(texts), queries),
        ],
        "systems": [system.to_json() for system in systems],
        "comparisons": [compare(best, other, headline) for other in rivals],
        "maps": sampled_maps(leader, models[leader], texts, labels),
    }


def _labelled(
    test: Sequence[Mapping[str, Any]], source: str
) -> tuple[list[str], list[list[str]], list[int], list[str]]:
    """The texts and labels that can be scored, their places in `test`, and notes on what could not."""
    holders = Counter(label for document in test for label in set(document.get("labels") or ()))
    labelled = sum(bool(document.get("labels")) for document in test)
    universal = {label for label, count in holders.items() if count == labelled}
    _require_labels(holders, universal, f"the {_SOURCES[source]}")
    # Sorted, so that seeded samples do not depend on the input's order.
    rows = sorted(
        (full_text(document.get("title") or "", document.get("text") or ""), sorted(own), place)
        for place, document in enumerate(test)
        if (own := set(document.get("labels") or ()) - universal)
    )
    notes = [
        f"The label {label!r} was ignored, as every labelled document has it." for label in sorted(universal)
    ]
    if left_out := len(test) - len(rows):
        notes.append(f"{counted(left_out, 'document was', 'documents were')} left out for want of a label.")
    return [row[0] for row in rows], [row[1] for row in rows], [row[2] for row in rows], notes


def _require_labels(holders: Counter[str], universal: set[str], documents: str) -> None:
    if not holders:
        fault = f"None of {documents} has a label"
    elif max(holders.values()) < 2:
        fault = f"No two of {documents} share a label"
    elif all(count < 2 for label, count in holders.items() if label not in universal):
        fault = f"All of {documents} that have labels share {min(universal)!r}, so any hit would be relevant"
    else:
        return
    raise Conflict(
        f"{fault}. Evaluation needs at least two labels, with two or more documents under one of them. "
        "Add labels (`nearfold label`, or --label-column on import), give labelled documents with --test, "
        "or give judged queries with --queries and --qrels.",
        "labels_needed",
    )


def _model_codes(version: int, model: Model, texts: Sequence[str], progress: Progress) -> Iterator[_Unscored]:
    parts: dict[str, list[Matrix]] = {space: [] for space in _SPACES if space in model.encoders}
    for start in range(0, len(texts), _ENCODED_AT_ONCE):
        progress(Step(f"Encoding with model {version}", start, len(texts)))
        counts = model.counts(texts[start : start + _ENCODED_AT_ONCE])
        for space in parts:
            parts[space].append(model.encoder(space)(counts))
    for space in parts:
        codes = np.concatenate(parts[space])
        if space == "hash":
            # The cosine of ±1 ranks as Hamming distance does, and unlike packed bits allows a zero code.
            codes = np.where(codes > 0, 1, -1).astype(np.int8) * codes.any(axis=1, keepdims=True)
        facts = {"method": space, "model": version, **_size(space, codes)}
        name = "autoencoder" if space == "topic" else f"{space} code"
        yield f"Model {version}'s {name}", codes, facts


def _size(method: str, codes: Matrix) -> dict[str, int | None]:
    if issparse(codes):
        return {"dimensions": None, "bytes": None}
    dimensions = codes.shape[1]
    return {"dimensions": dimensions, "bytes": (dimensions + 7) // 8 if method == "hash" else 4 * dimensions}


def _headline(documents: int) -> str:
    """A depth that is a large share of the documents tells systems apart poorly."""
    return "P@100" if documents >= 2000 else "P@10" if documents >= 200 else "MAP"


def _verdict(ours: System, rivals: Sequence[System], measure: str) -> str:
    ranked = sorted(rivals, key=lambda system: -system.result.mean(measure))
    others = [system for system in ranked if system.facts["model"] is None and "stored" not in system.facts]
    named = dict.fromkeys(others[:1], "the best baseline")
    if others and compare(ours, others[0], measure)["outcome"] != "ahead":
        peer = next(other for other in others if other.facts["bytes"] == ours.facts["bytes"])
        named.setdefault(peer, "the best of its size")
    named |= dict.fromkeys([system for system in ranked if system.facts["method"] == "topic"][:1], "")
    text = verdict(ours, named, measure) or f"{ours.name} scored {measure} {ours.result.mean(measure):.3f}."
    if ranked and ranked[0].result.mean(measure) > max(one.result.mean(measure) for one in (ours, *others)):
        text += f" {ranked[0].name} scored highest, at {ranked[0].result.mean(measure):.3f}."
    return text


def _seen_note(version: int, seen: int, total: int, source: str) -> str:
    documents = f"the {total:,} {_SOURCES[source]}"
    if not seen:
        return f"Model {version} saw none of {documents} in training."
    advice = (
        "" if source == "test" else " For unseen ones, give test documents, or hold some back when training."
    )
    return (
        f"Model {version} saw {'all' if seen >= total else f'{seen:,}'} of {documents} in training, "
        f"without their labels, so it may do worse on new documents.{advice}"
    )


def _scoring_notes(best: System, documents: int, queries: int) -> Iterator[str]:
    if alone := documents - queries:
        yield (
            f"{counted(alone, 'document shares', 'documents share')} no label with any other, "
            "and so served as a hit but not as a query."
        )
    if zero := best.facts["zero_codes"]:
        yield (
            f"{best.name} knows no term of {counted(zero, 'document', 'documents')}. "
            "Such a document ranks last as a hit, and scores at chance as a query."
        )
    if queries > CURVE_QUERIES:
        yield f"MAP and the curves come from a seeded sample of {CURVE_QUERIES:,} of the queries."
