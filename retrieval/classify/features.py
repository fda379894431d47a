"""What a classifier reads of a text: its words as TF-IDF, and its codes where there is a model."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from retrieval.base.arrays import Array, Floats, Mask, Sparse, unit
from retrieval.documents import Stored
from retrieval.documents.checks import Draft, draft
from retrieval.search.view import View
from retrieval.spaces.encoder import weigh
from retrieval.spaces.model import Model
from retrieval.spaces.stored import StoredSpace
from retrieval.text.analyzer import Analyzer
from retrieval.text.vocabulary import Vocabulary

SPACES = {"detail": 1.0, "topic": 0.5}
"""The length that each space's code is given."""
_FILLED = 0.9


@dataclass(frozen=True, eq=False)
class Rows:
    words: Sparse
    codes: Floats
    """The codes of `SPACES` and the vectors of any stored spaces, side by side. It may have no columns."""

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, which: Array | slice) -> "Rows":
        return Rows(self.words[which], self.codes[which])

    @property
    def known(self) -> Mask:
        """A text with no known term must not be scored: the biases alone would give it a label."""
        return np.asarray((np.diff(self.words.indptr) > 0) | self.codes.any(axis=1))


def join(codes_in: Callable[[str], Floats]) -> Floats:
    return np.hstack([length * unit(codes_in(space)) for space, length in SPACES.items()])


def joined_codes(model: Model, counts: Sparse) -> Floats:
    return join(lambda space: model.encoders[space](counts))


@dataclass(frozen=True, eq=False)
class Features:
    analyzer: Analyzer
    vocabulary: Vocabulary
    """The classifier's own, so that it knows words that are newer than the model."""
    model: Model | None
    stored: Sequence[StoredSpace] = ()

    def __call__(self, texts: Iterable[str]) -> Rows:
        return self.of_drafts([draft({"text": text}) for text in texts])

    def of_drafts(self, drafts: Sequence[Draft]) -> Rows:
        terms = [self.analyzer.terms(one.full_text) for one in drafts]
        return self.of_terms(terms, [space.of_drafts(drafts) for space in self.stored])

    def of_documents(self, view: View, documents: Sequence[Stored]) -> Rows:
        terms = [self.analyzer.terms(one.full_text) for one in documents]
        return self.of_terms(terms, [_vectors_of(view, space, documents) for space in self.stored])

    def of_terms(self, terms: Sequence[Sequence[str]], vectors: Sequence[Floats] = ()) -> Rows:
        """`vectors` has the rows of each stored space."""
        words = weigh(self.vocabulary.counts(terms), "tfidf", self.vocabulary.idf)
        if self.model is None:
            return Rows(words, np.hstack([np.zeros((len(terms), 0), dtype=np.float32), *vectors]))
        return Rows(
            words, np.hstack([joined_codes(self.model, self.model.vocabulary.counts(terms)), *vectors])
        )


def _vectors_of(view: View, space: StoredSpace, documents: Sequence[Stored]) -> Floats:
    """What the index lacks is encoded now, by the model that the classifier was trained with."""
    rows = np.zeros((len(documents), space.definition["dimensions"]), dtype=np.float32)
    if view.state.stored_spaces.get(space.name, {}).get("token") == space.definition["token"]:
        rows = view.vectors(space.name, np.array([one.doc_id for one in documents], dtype=np.int64))
    lacking = np.flatnonzero(~rows.any(axis=1))
    rows[lacking] = space.encode(documents[place].full_text for place in lacking.tolist())
    return rows


def filled_spaces(view: View) -> list[StoredSpace]:
    """Return the stored spaces that hold nearly every document. From another, a model would learn who is in it."""
    return [space for name, space in view.stored.items() if view.count_in(name) >= _FILLED * view.size]
