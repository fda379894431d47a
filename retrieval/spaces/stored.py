"""The spaces whose vectors are stored, not derived: a pretrained model's, and those that the user supplies."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from retrieval.base.arrays import Floats, unit
from retrieval.base.progress import Progress, Step, silent
from retrieval.documents import Json
from retrieval.documents.checks import Draft
from retrieval.documents.vectors import PRETRAINED, check_dimensions
from retrieval.spaces.space import Metric

if TYPE_CHECKING:
    from retrieval.spaces.pretrained.encoder import PretrainedEncoder


@dataclass(frozen=True)
class StoredSpace:
    """As a `Space`. A supplied one can read no text, and so gives zeros."""

    name: str
    definition: Json

    @property
    def metric(self) -> Metric:
        return Metric.COSINE

    @property
    def reads_text(self) -> bool:
        return self.name == PRETRAINED

    def _encoder(self) -> "PretrainedEncoder":
        from retrieval.spaces.pretrained.encoder import load_stored

        return load_stored(self.definition)

    def encode(self, texts: Iterable[str]) -> Floats:
        texts = list(texts)
        rows = np.zeros((len(texts), self.definition["dimensions"]), dtype=np.float32)
        for row, text in zip(rows, texts if self.reads_text else (), strict=False):
            row += self._encoder().document(text)[:1].sum(axis=0)
        return rows

    def of_drafts(self, drafts: Sequence[Draft], progress: Progress = silent) -> Floats:
        """Return a row for each document that is not stored: the vector that it carries, or that of its text."""
        rows = np.zeros((len(drafts), self.definition["dimensions"]), dtype=np.float32)
        for place, draft in enumerate(drafts):
            if self.reads_text:
                progress(Step("Encoding with the pretrained model", place, len(drafts)))
                rows[place] = self.encode([draft.full_text])
            elif len(given := np.frombuffer(draft.vectors.get(self.name, b""), "<f4")):
                check_dimensions(self.name, len(given), rows.shape[1])
                rows[place] = unit(given / np.abs(given).max())
        return rows

    def encode_query(self, text: str) -> Floats:
        return self._encoder().query(text)[None] if self.reads_text else self.encode([text])

    def coverage(self, term_weights: Mapping[str, float]) -> float:
        """A transformer blurs numbers and identifiers, which keywords match exactly."""
        if not self.reads_text:
            return 1.0
        return sum(weight for term, weight in term_weights.items() if term.isalpha()) / sum(
            term_weights.values()
        )
