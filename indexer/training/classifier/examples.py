"""From a collection's documents to the rows and targets that a classifier learns from."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import NamedTuple

import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from retrieval.base.arrays import Array, DocIds, Mask
from retrieval.classify.features import Features, Rows, filled_spaces
from retrieval.copies.groups import Groups
from retrieval.documents import Stored
from retrieval.engine.tree import And, OneOf
from retrieval.errors import Conflict
from retrieval.search.samples import shuffled
from retrieval.search.view import View
from retrieval.spaces.model import Model
from retrieval.text.analyzer import Analyzer
from retrieval.text.vocabulary import Vocabulary

MOST_JUDGED = 30_000
MOST_WITH_UNJUDGED = 12_000
"""Unjudged documents make up the sample to this size."""
FEWEST_UNJUDGED = 2_000
KEPT_OF_EACH_LABEL = 50
MOST_CHARACTERS = 200_000_000
MOST_TERMS = 100_000
MOST_WEIGHTS = 6_000_000
MOST_LABELS = 1000
NONE_SHARE = 0.1
"""When more of the judged documents have only rejections, "none of the labels" is an answer too."""


class Example(NamedTuple):
    terms: list[str]
    labels: list[str]
    rejected: list[str]
    doc_id: int
    ties: list[str]
    """Names of its text, its thread and its family, which it shares with its kin."""


@dataclass(frozen=True, eq=False)
class Examples:
    features: Features
    labels: list[str]
    rows: Rows
    targets: Array
    """Rows × labels: 1, 0, or -1 where it is not known."""
    exclusive: bool
    always: bool
    """Whether every document is taken to have some label."""
    kin: DocIds
    """For each row, the row that stands for it and its copies, thread and family. No split may part them."""


def judged_rows(targets: Array) -> Mask:
    return np.asarray((targets >= 0).any(axis=1))


def sample_keys(view: View, seed: int) -> DocIds:
    """In random order: the judged documents, or as many as allowed with none of the labels lost, and some others."""
    docs = shuffled(view, seed).docs
    judged = ~view.mask(And((OneOf("labels", (None,)), OneOf("_reviewed", (None,)))))[docs]
    chosen = judged & (np.cumsum(judged) <= MOST_JUDGED)
    if judged.sum() > MOST_JUDGED:
        for label in list(view.value_counts("labels"))[:MOST_LABELS]:
            holding = view.mask(OneOf("labels", (label,)))[docs]
            chosen |= holding & (np.cumsum(holding) <= KEPT_OF_EACH_LABEL)
    room = max(MOST_WITH_UNJUDGED - chosen.sum(), FEWEST_UNJUDGED)
    return docs[chosen | (~judged & (np.cumsum(~judged) <= room))]


def read_examples(documents: Iterable[Stored], count: int, analyzer: Analyzer) -> list[Example]:
    """Long texts are cut, and the more so as the budget of characters runs out."""
    found, left = [], MOST_CHARACTERS
    for number, document in enumerate(documents):
        text = document.full_text[: 4 * min(MOST_CHARACTERS // count, max(left // (count - number), 250))]
        left -= len(text)
        rejected = [label for label in document.verdicts if label not in document.labels]
        ties = [f"text {document.digest}", f"family {document.family or document.id}"]
        ties += [f"thread {document.thread}"] * bool(document.thread)
        found.append(Example(analyzer.terms(text), document.labels, rejected, document.doc_id, ties))
    return found


def tabulate(
    given: Sequence[Example],
    analyzer: Analyzer,
    model: Model | None,
    multilabel: bool | None,
    view: View,
) -> Examples:
    """The `view` that the examples come from gives their copies, and their vectors in its stored spaces."""
    given = [example for example in given if example.terms]
    labels = sorted({label for example in given for label in example.labels})
    _check_labels(labels, given)
    columns = {label: column for column, label in enumerate(labels)}
    targets = np.full((len(given), len(labels)), -1, dtype=np.int8)
    for row, example in zip(targets, given, strict=True):
        row[
            slice(None) if example.labels else [columns[one] for one in example.rejected if one in columns]
        ] = 0
        row[[columns[label] for label in example.labels]] = 1
    held = (targets == 1).sum(axis=1)[judged_rows(targets)]
    always = len(labels) > 1 and (multilabel is False or (held == 0).mean() <= NONE_SHARE)
    exclusive = bool(always and held.max() == 1 and not multilabel)
    if multilabel is False and not exclusive:
        cause = (
            "there is only one label" if len(labels) == 1 else f"{(held > 1).sum():,} documents have several"
        )
        raise Conflict(f"A single-label classifier cannot be trained, because {cause}.", "not_single_label")
    features = Features(analyzer, _vocabulary(given, len(labels)), model, filled_spaces(view))
    docs = np.array([example.doc_id for example in given], dtype=np.int64)
    vectors = [view.vectors(space.name, docs) for space in features.stored]
    rows = features.of_terms([example.terms for example in given], vectors)
    always = bool(always and not (multilabel and held.max() == 1))
    return Examples(features, labels, rows, targets, exclusive, always, _kin(given, view.searcher.copies()))


def _kin(given: Sequence[Example], copies: Groups) -> DocIds:
    """A group's earliest document stands for it, so that a large group comes no earlier in a shuffled sample."""
    firsts = dict(zip(copies.docs.tolist(), copies.firsts.tolist(), strict=True))
    linked, holders = DisjointSet(range(len(given))), dict[str, int]()
    for row, example in enumerate(given):
        for tie in (*example.ties, f"copy {firsts.get(example.doc_id, example.doc_id)}"):
            linked.merge(row, holders.setdefault(tie, row))
    kin = np.empty(len(given), dtype=np.int64)
    for rows in linked.subsets():
        kin[list(rows)] = min(rows, key=lambda row: given[row].doc_id)
    return kin


def _check_labels(labels: list[str], given: Sequence[Example]) -> None:
    if not labels:
        problem = (
            "No document with any words has a label. Label some with `nearfold label`, or import labels."
        )
    elif all(example.labels == labels for example in given) and len(labels) == 1:
        problem = f"Every document has the one label {labels[0]!r}. Add others, or label or reject some."
    elif len(labels) > MOST_LABELS:
        message = f"A classifier takes up to {MOST_LABELS:,} labels, and this collection has {len(labels):,}."
        raise Conflict(f"{message} Was a column of ids imported as labels?", "too_many_labels")
    else:
        return
    raise Conflict(f"There is nothing to learn from. {problem}", "labels_needed")


def _vocabulary(given: Sequence[Example], labels: int) -> Vocabulary:
    """Commonest first. A word that only one document has is kept if that document was judged."""
    holders = Counter(chain.from_iterable(set(example.terms) for example in given))
    judged = {term for example in given if example.labels or example.rejected for term in example.terms}
    useful = sorted((-count, term) for term, count in holders.items() if count > 1 or term in judged)
    terms = [term for _, term in useful[: min(MOST_TERMS, MOST_WEIGHTS // labels)]]
    idf = 1 + np.log((1 + len(given)) / (1 + np.array([holders[term] for term in terms])))
    return Vocabulary(terms, terms, idf.astype(np.float32))
