"""A document's tangents, told as the words that a step along each would add and remove."""

import numpy as np

from retrieval.base.arrays import Array, DocIds, Floats
from retrieval.base.network import Network
from retrieval.base.tangents import ROUNDING, Jacobians
from retrieval.classify.features import joined_codes
from retrieval.classify.parts import GAIN
from retrieval.documents import Json
from retrieval.spaces.model import Model

WORDS = 6
NEAR_WORDS = 150
OWN_WORDS = 40


def tangent_words(model: Model, autoencoder: Network, text: str, count: int) -> list[Json]:
    """The singular vectors of the Jacobian from words, through the `detail` code, to the autoencoder's units.

    Only the document's own words and those nearest to it may move. Over the whole vocabulary, every
    document would get much the same tangents: the collection's main topics.
    """
    counts = model.counts([text])
    codes = joined_codes(model, counts)
    if not codes.any():
        return []
    vectors = model.word_codes()
    code = codes[0, : vectors.shape[1]]
    columns = _movable(model, vectors @ code, counts.indices)
    # The code has unit length, so a word moves it only sideways.
    moves = np.zeros((1, len(columns), codes.shape[1]), dtype=np.float32)
    moves[0, :, : len(code)] = vectors[columns] - np.outer(vectors[columns] @ code, code)
    tangents, strengths, _ = np.linalg.svd(
        Jacobians(autoencoder, GAIN * codes).push(moves)[0], full_matrices=False
    )
    words, held = (
        np.array([model.vocabulary.words[column] for column in columns]),
        np.isin(columns, counts.indices),
    )
    return [
        {"strength": round(float(strength), 4), **_changes(tangent, words, held)}
        for tangent, strength in zip(tangents.T[:count], strengths, strict=False)
        if strength > ROUNDING * strengths[0]
    ]


def _movable(model: Model, cosines: Floats, own: DocIds) -> DocIds:
    vocabulary = model.vocabulary
    # A rare word lies right on top of its few documents, and a number tells a reader nothing.
    merit = cosines * (1 - 0.9 * (vocabulary.idf / vocabulary.idf.max()) ** 3)
    merit -= [not word[0].isalpha() or (len(word) == 1 and word.isascii()) for word in vocabulary.words]
    best = np.argsort(-merit, kind="stable")
    held = np.isin(best, own)
    near = min(NEAR_WORDS, max(len(vocabulary) // 8, WORDS))
    return np.concatenate([best[held][:OWN_WORDS], best[~held][:near]])


def _changes(tangent: Array, words: Array, held: Array) -> Json:
    """A tangent runs both ways. It is told in the one where more is added and removed."""
    change = np.where(held, -tangent, tangent)
    ways = [np.maximum(way * change, 0) for way in (1, -1)]
    amounts = max(ways, key=lambda way: (way[held].max(initial=0) + 1e-3) * way[~held].max(initial=1e-3))
    best = np.argsort(-amounts, kind="stable")[: np.count_nonzero(amounts)]
    return {
        "added": words[best[~held[best]][:WORDS]].tolist(),
        "removed": words[best[held[best]][:WORDS]].tolist(),
    }
