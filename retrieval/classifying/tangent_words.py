"""A document's tangents, told as the words that a step along each would add and remove."""

import numpy as np
from scipy.sparse import identity

from retrieval.arrays import Array
from retrieval.classifying.features import joined_codes
from retrieval.classifying.parts import GAIN
from retrieval.codes.model import Model
from retrieval.codes.network import Network
from retrieval.codes.tangents import build_atlas
from retrieval.documents import Json

WORDS = 8
CANDIDATES = 300
"""The words nearest to the document, which are the ones that a similar document might use."""


def tangent_words(model: Model, autoencoder: Network, text: str, count: int) -> list[Json]:
    """Strongest first. A text with no known term has none."""
    counts = model.counts([text])
    codes = joined_codes(model, counts)
    if not codes.any():
        return []
    encoder = model.encoders["detail"]
    # Rare words lie on top of their few documents, so each word counts by how common it is.
    vectors = encoder(identity(len(model.vocabulary), dtype=np.float32, format="csr"))
    vectors *= (1 - model.vocabulary.idf / (1 + model.vocabulary.idf.max()))[:, None]
    nameable = np.array(
        [word[0].isalpha() and (len(word) > 1 or not word.isascii()) for word in model.vocabulary.words]
    )
    width, own = vectors.shape[1], counts.indices
    nearness = np.where(nameable, vectors @ codes[0, :width], -np.inf)
    nearness[own] = -np.inf
    absent = np.argsort(-nearness, kind="stable")[: min(CANDIDATES, np.isfinite(nearness).sum())]
    own = own[nameable[own]] if nameable[own].any() else own
    atlas = build_atlas(autoencoder, GAIN * codes, count, iterations=8)

    def best(columns: Array, direction: Array) -> list[str]:
        along = vectors[columns] @ direction
        chosen = np.argsort(-along, kind="stable")[:WORDS]
        return [model.vocabulary.words[columns[at]] for at in chosen if along[at] > 0]

    return [
        {
            "strength": round(float(strength), 4),
            "added": best(absent, tangent),
            "removed": best(own, -tangent),
        }
        for tangent, strength in zip(atlas.tangents[0, :, :width], atlas.singular_values[0], strict=True)
        if strength > 0
    ]
