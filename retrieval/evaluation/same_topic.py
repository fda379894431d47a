"""The same-topic protocol: each document is a query, and a hit is relevant if it shares a label."""

from collections import defaultdict
from collections.abc import Collection, Hashable, Iterator, Sequence

import numpy as np
from scipy.sparse import issparse

from retrieval.base.arrays import Array, DocIds, Mask, Matrix
from retrieval.base.progress import Progress, Step, silent
from retrieval.errors import InvalidInput
from retrieval.evaluation.rank_measures import Ranking
from retrieval.evaluation.results import Curve, Result, curve_depths
from retrieval.evaluation.similarity import LAST, TIED, similarities

Labels = Sequence[Collection[Hashable]]
CURVE_QUERIES = 10_000


def same_topic(
    codes: Matrix,
    labels: Labels,
    database: tuple[Matrix, Labels] | None = None,
    *,
    depths: Sequence[int] = (10, 100),
    curve_queries: int = CURVE_QUERIES,
    seed: int = 0,
    progress: Progress = silent,
    stage: str = "Scoring",
) -> Result:
    """Rank the other rows of `codes`, or the rows of `database`, for each row of `codes`.

    Codes are dense or sparse rows, compared by cosine, or uint8 packed bits, compared by Hamming distance.
    Precision at each of `depths` (`P@10`) is measured for every query; `MAP` and the curve, which need the
    whole ranking, for a seeded sample of `curve_queries`. A query with no relevant document is not scored.
    """
    codes = _checked(codes, labels)
    documents, document_labels = (_checked(*database), database[1]) if database else (codes, labels)
    leave_out = database is None
    relevance = _Relevance(labels, document_labels, leave_out)
    rows = relevance.answerable
    if not len(rows):
        raise InvalidInput("No query shares a label with another document, so nothing is relevant.")
    in_full = np.zeros(len(labels), dtype=bool)
    in_full[np.random.default_rng(seed).permutation(rows)[: max(curve_queries, 1)]] = True
    tally = _Tally(len(labels), len(document_labels) - leave_out, depths)
    ranked = zip(rows, similarities(codes, documents, rows), relevance.masks(), strict=True)
    for done, (row, scores, relevant) in enumerate(ranked):
        if done % 256 == 0:
            progress(Step(stage, done, len(rows)))
        if leave_out:
            scores[row] = LAST - 1
        (tally.add_whole if in_full[row] else tally.add_top)(row, scores, relevant)
    progress(Step(stage, len(rows), len(rows)))
    return tally.result()


def _checked(codes: Matrix, labels: Labels) -> Matrix:
    codes = codes.tocsr() if issparse(codes) else np.asarray(codes)
    if codes.ndim != 2 or codes.shape[0] != len(labels):
        raise InvalidInput(f"Expected a code for each of {len(labels)} documents, not shape {codes.shape}.")
    if any(isinstance(own, str) or not isinstance(own, Collection) for own in labels):
        raise InvalidInput("Give each document's labels as a list, even when it has only one.")
    return codes


class _Relevance:
    def __init__(self, queries: Labels, documents: Labels, leave_out: bool) -> None:
        holders = defaultdict(list)
        for row, labels in enumerate(documents):
            for label in set(labels):
                holders[label].append(row)
        self._holders = {label: np.array(rows) for label, rows in holders.items() if len(rows) > leave_out}
        # Queries with the same labels run together, so that they share one mask.
        self._alike = defaultdict(list)
        for row, labels in enumerate(queries):
            if shared := frozenset(label for label in labels if label in self._holders):
                self._alike[shared].append(row)
        self._size, self._leave_out = len(documents), leave_out
        self.answerable: DocIds = np.array([row for rows in self._alike.values() for row in rows], np.int64)

    def masks(self) -> Iterator[Mask]:
        """The relevant documents of each answerable query. A mask is valid until the next is taken."""
        for labels, rows in self._alike.items():
            mask = np.zeros(self._size, dtype=bool)
            for label in labels:
                mask[self._holders[label]] = True
            for row in rows:
                if self._leave_out:
                    mask[row] = False
                yield mask
                if self._leave_out:
                    mask[row] = True


class _Tally:
    def __init__(self, queries: int, candidates: int, depths: Sequence[int]) -> None:
        if not depths or min(depths) < 1:
            raise InvalidInput("Precision needs depths of 1 or more.")
        self._names = [f"P@{depth}" for depth in depths]
        self._depths = np.minimum(depths, candidates)
        self._curve_depths = curve_depths(candidates)
        self._all_depths = np.concatenate([self._depths, self._curve_depths])
        self._hits = np.full((queries, len(depths)), np.nan)
        self._average_precision = np.full(queries, np.nan)
        self._curve_hits = np.zeros(len(self._curve_depths))
        self._curve_recall = np.zeros(len(self._curve_depths))

    def add_whole(self, row: int, scores: Array, relevant: Mask) -> None:
        ranking = Ranking.of(scores, relevant, TIED)
        all_relevant = int(ranking.relevant.sum())
        hits = ranking.hits(self._all_depths)
        self._hits[row], curve_hits = hits[: len(self._depths)], hits[len(self._depths) :]
        self._average_precision[row] = ranking.average_precision(all_relevant)
        self._curve_hits += curve_hits
        self._curve_recall += curve_hits / all_relevant

    def add_top(self, row: int, scores: Array, relevant: Mask) -> None:
        top = _top(scores, int(self._depths.max()))
        self._hits[row] = Ranking.of(scores[top], relevant[top], TIED).hits(self._depths)

    def result(self) -> Result:
        values = dict(zip(self._names, (self._hits / self._depths).T, strict=True))
        sampled = np.count_nonzero(~np.isnan(self._average_precision))
        precision = self._curve_hits / sampled / self._curve_depths
        curve = Curve(self._curve_depths, self._curve_recall / sampled, precision)
        return Result(values | {"MAP": self._average_precision}, curve)


def _top(scores: Array, depth: int) -> DocIds:
    """The best `depth` documents with all their ties, and a few more, without sorting the rest."""
    # Any part's `depth`-th best score is a floor for the whole's. This stride balances the two passes.
    part = scores[:: max(1, int(np.sqrt(len(scores) / depth) / 2))]
    floor = np.partition(part, -depth)[-depth]
    return np.flatnonzero(scores >= floor - 100 * TIED)
