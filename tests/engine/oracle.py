"""BM25 and the ranker's word features, written out plainly over a collection's exported documents."""

import math
from collections import Counter

import numpy as np

from retrieval.text import forms


class Texts:
    def __init__(self, collection):
        view = collection.index.view()
        self.stored = {one.doc_id: one for one in view.fetch(view.docs())}
        self.analyzer = view.analyzer
        self.counts = {
            doc: Counter(view.analyzer.terms(f"{one.title}\n{one.text}")) for doc, one in self.stored.items()
        }
        self.mean_length = sum(own.total() for own in self.counts.values()) / len(self.counts)

    def gain(self, doc, term):
        count, length = self.counts[doc][term], self.counts[doc].total()
        return 2.2 * count / (count + 1.2 * (0.25 + 0.75 * length / self.mean_length))

    def bm25(self, weights, choices=()):
        scores = {
            doc: sum(weight * self.gain(doc, term) for term, weight in weights.items())
            + sum(max(one.weight * self.gain(doc, one.term) for one in group) for group in choices)
            for doc in self.stored
        }
        return {doc: score for doc, score in scores.items() if score > 0}

    def placed(self, text):
        """Each term with its position. A whole identifier shares that of its first part."""
        found, position = [], 0
        for form in self.analyzer.forms(text):
            found.append((position, forms.term(form)))
            position += not form.endswith(forms.OVERLAY)
        return found, position

    def occurrences(self, doc, terms):
        """Return the places of some terms as pairs of a position and a term, and the document's shape."""
        one = self.stored[doc]
        (in_title, width), (in_text, _) = self.placed(one.title), self.placed(one.text)
        start = (width // 16 + 1) * 16 if one.title else 0
        every = in_title + [(start + position, term) for position, term in in_text]
        norm = math.sqrt(sum((1 + math.log(count)) ** 2 for count in self.counts[doc].values()))
        places = sorted((position, terms.index(term)) for position, term in every if term in terms)
        return places, [self.counts[doc].total(), norm, width, start]


def unpacked(places, row):
    own = [int(one) for one in places if int(one) >> 40 == row]
    return [(one >> 12 & (2**28 - 1), one & 4095) for one in own]


def best_first(scores, count=None):
    """Scores that differ only by rounding are tied."""
    return sorted(scores, key=lambda doc: (-np.float32(scores[doc]).round(4), doc))[:count]
