"""A model's `topic` network and its decoder, as a fitted scikit-learn transformer of texts."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin

from retrieval.base.arrays import Array, Floats, Sparse
from retrieval.base.network import Network
from retrieval.base.tangents import Atlas, build_atlas
from retrieval.errors import InvalidInput

if TYPE_CHECKING:
    from retrieval.spaces.model import Model


class TextAutoencoder(TransformerMixin, BaseEstimator):
    """It stays as it was trained, so that a pipeline or a cross-validation fits only the steps after it."""

    def __init__(self, model: "Model") -> None:
        self.model = model

    def __sklearn_is_fitted__(self) -> bool:
        return True

    def __sklearn_clone__(self) -> Self:
        return self

    def __repr__(self, N_CHAR_MAX: int = 0) -> str:
        return f"TextAutoencoder({'-'.join(map(str, self.encoder_.sizes))})"

    @property
    def encoder_(self) -> Network:
        return self.model.encoders["topic"].network

    @property
    def decoder_(self) -> Network:
        return self.model.decoder

    @property
    def words_(self) -> list[str]:
        """The word of each input of the encoder, output of the decoder and number of a tangent."""
        return [self.model.vocabulary.words[column] for column in self.model.encoders["topic"].columns]

    def fit(self, X: Any = None, y: Any = None) -> Self:
        return self

    def transform(self, X: Iterable[str]) -> Floats:
        """Return a code for each text, which is zero if the network reads none of its words."""
        return self.model.encoders["topic"](self._counts(X))

    encode = transform

    def inverse_transform(self, X: Array) -> Floats:
        """Return for each code the probability of each of `words_`."""
        codes, width = np.atleast_2d(np.asarray(X, dtype=np.float32)), self.decoder_.sizes[0]
        if codes.shape[1:] != (width,) or not np.isfinite(codes).all():
            raise InvalidInput(f"A code is a row of {width} finite numbers, as `encode` gives.")
        return np.asarray(self.decoder_(codes) * codes.any(axis=1, keepdims=True))

    def decode(self, codes: Array, count: int = 10) -> list[list[str]]:
        """Return each code's likeliest words, the best first. A zero code has none."""
        words = self.words_
        return [
            [words[at] for at in np.argsort(-own, kind="stable")[:count] if own[at]]
            for own in self.inverse_transform(codes)
        ]

    def tangents(self, texts: Iterable[str], count: int = 5) -> Atlas:
        """Return the directions over `words_` in which each text's code moves most, and their singular values."""
        return build_atlas(self.encoder_, self.model.encoders["topic"].inputs(self._counts(texts)), count)

    def _counts(self, texts: Iterable[str]) -> Sparse:
        listed = [texts] if isinstance(texts, str) else list(texts)
        if not all(isinstance(text, str) for text in listed):
            raise InvalidInput(
                "This autoencoder reads texts. For a matrix, use retrieval.networks.DeepAutoencoder."
            )
        return self.model.counts(listed)
