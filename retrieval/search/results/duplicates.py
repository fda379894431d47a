"""Folding near-duplicates into the best-ranked of them."""

import numpy as np

from retrieval.base import budget
from retrieval.copies.sketches import BINS, resemblance_of, sketch
from retrieval.engine.protocol import Hits
from retrieval.search.view import View
from retrieval.text.analysis import Source, analyse

RESEMBLANCE = 0.7
"""The share of word pairs that two texts must have in common, as MinHash estimates it."""
_BLOCK = 200


def collapse(view: View, hits: Hits, count: int) -> tuple[Hits, dict[int, list[str]], int]:
    """Return at least `count` distinct hits if there are as many, the ids folded into each, and how many were read."""
    bins = np.empty((count + _BLOCK, BINS), dtype=np.uint16)
    folded: dict[int, list[str]] = {}
    kept: list[int] = []
    wordings: dict[int, int] = {}
    read = 0
    while read < len(hits) and len(kept) < count:
        found = view.fetch_latest(hits.docs[read : read + _BLOCK])
        sketches = sketch(
            analyse(Source(doc, view.analyzer, [("text", one.full_text)]) for doc, one in found.items()), 2
        )
        for (doc, document), own, wording in zip(
            found.items(), sketches.bins, sketches.wording.tolist(), strict=True
        ):
            budget.check()
            # A text of one word has no pair, and is known by its wording.
            alike = np.flatnonzero(resemblance_of(bins[: len(kept)], own) >= RESEMBLANCE)
            if (first := kept[alike[0]] if len(alike) else wordings.get(wording)) is not None:
                folded[first].append(document.id)
            else:
                bins[len(kept)], folded[doc], wordings[wording] = own, [], doc
                kept.append(doc)
        read = min(len(hits), read + _BLOCK)
    return hits[np.isin(hits.docs, kept)], folded, read
