"""A trained classifier, run with NumPy and SciPy, and its stored form."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from retrieval.base.arrays import Array, Floats
from retrieval.base.network import ACTIVATIONS
from retrieval.base.tensor_file import pack, unpack
from retrieval.classify.evidence import as_written, telling_terms
from retrieval.classify.features import Features, Rows
from retrieval.classify.parts import Part, part_from_arrays, part_scores, part_to_arrays
from retrieval.classify.svm import Linear
from retrieval.documents import Json
from retrieval.errors import Conflict
from retrieval.spaces.model import Model
from retrieval.spaces.stored import StoredSpace
from retrieval.text.analyzer import Analyzer
from retrieval.text.vocabulary import Vocabulary

FORMAT = 3


@dataclass(frozen=True, eq=False)
class Blend:
    """From the scores of one or more parts to probabilities, and from those to suggestions."""

    weights: dict[str, float]
    bias: float
    exclusive: bool
    """Every document has exactly one label."""
    threshold: float
    always: bool
    """Every document has at least one label, so the best is suggested however low it scores."""

    def probabilities(self, scores: dict[str, Floats]) -> Array:
        logits = self.bias + np.sum([weight * scores[name] for name, weight in self.weights.items()], axis=0)
        return ACTIVATIONS["softmax" if self.exclusive else "sigmoid"](logits)

    def decide(self, probabilities: Array) -> Array:
        chosen = (probabilities >= self.threshold) & (not self.exclusive)
        chosen[np.arange(len(chosen)), probabilities.argmax(axis=1)] |= self.always
        return np.asarray(chosen & (probabilities > 0))


@dataclass(frozen=True, eq=False)
class Classifier:
    features: Features
    labels: list[str]
    linear: Linear
    """It names the words behind a suggestion. Where it has no weight in the blend, it imitates the others."""
    parts: dict[str, Part]
    """The other methods in the blend."""
    blend: Blend

    def probabilities(self, rows: Rows) -> Array:
        """Rows × labels. All zero where it abstains."""
        scores = part_scores(self.parts, rows) | {"linear": self.linear(rows)}
        return np.asarray(self.blend.probabilities(scores) * rows.known[:, None])

    def classify(self, rows: Rows, top: int | None = None, texts: Sequence[str] = ()) -> list[list[Json]]:
        """For each row its suggested labels, or the `top` ones, best first. With `texts`, each has its words."""
        probabilities = self.probabilities(rows)
        results = []
        for number, (own, chosen) in enumerate(
            zip(probabilities, self.blend.decide(probabilities), strict=True)
        ):
            best = np.argsort(-own, kind="stable")[: chosen.sum() if top is None else top * own.any()]
            found: list[Json] = [{"label": self.labels[at], "score": round(float(own[at]), 4)} for at in best]
            if texts:
                for one, at in zip(found, best, strict=True):
                    one.update(suggested=bool(chosen[at]), words=self._words(texts[number], rows, number, at))
            results.append(found)
        return results

    def _words(self, text: str, rows: Rows, number: int, label: int) -> list[str]:
        terms = telling_terms(rows.words[number], self.linear.words[:, label], self.features.vocabulary.terms)
        return as_written(self.features.analyzer, text, terms)

    def to_bytes(self) -> bytes:
        vocabulary = self.features.vocabulary
        arrays = {"idf": vocabulary.idf}
        arrays |= {f"linear.{name}": array for name, array in vars(self.linear).items()}
        specs = {}
        for name, part in self.parts.items():
            specs[name], own = part_to_arrays(part, name)
            arrays |= own
        header = {
            "format": FORMAT,
            "analyzer": self.features.analyzer.to_json(),
            "terms": vocabulary.terms,
            "labels": self.labels,
            "parts": specs,
            "blend": vars(self.blend),
            "stored": {space.name: space.definition for space in self.features.stored},
        }
        return pack(header, arrays)

    @classmethod
    def from_bytes(cls, data: bytes, model: Model | None) -> Self:
        """`model` is the one that it was fitted on."""
        header, arrays = unpack(data)
        if header["format"] > FORMAT:
            raise Conflict(
                "This classifier was trained by a newer nearfold. Upgrade nearfold.", "newer_version"
            )
        vocabulary = Vocabulary.stored(header["terms"], header["terms"], arrays["idf"], header["analyzer"])
        parts = {name: part_from_arrays(spec, arrays, name) for name, spec in header["parts"].items()}
        stored = [StoredSpace(*space) for space in header.get("stored", {}).items()]
        features = Features(Analyzer(**header["analyzer"]), vocabulary, model, stored)
        linear = Linear(*(arrays[f"linear.{name}"] for name in ("words", "codes", "bias")))
        return cls(features, header["labels"], linear, parts, Blend(**header["blend"]))
