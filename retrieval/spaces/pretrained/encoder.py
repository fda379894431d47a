"""Texts to a pretrained model's vectors, a passage at a time and without torch."""

from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from pathlib import Path

import numpy as np

from retrieval.base.arrays import Array, Floats, unit
from retrieval.documents import Json
from retrieval.errors import Conflict, InvalidInput
from retrieval.spaces.pretrained.bert import Bert
from retrieval.spaces.pretrained.files import bad_model, checksum, running
from retrieval.spaces.pretrained.onnx import OWN_POOLING, Session
from retrieval.spaces.pretrained.recipe import RULES, Choices, Recipe

_POOLINGS: dict[str, Callable[[Floats], Floats]] = {
    "first": lambda states: states[0],
    "last": lambda states: states[-1],
    "mean": lambda states: states.mean(axis=0),
    "max": lambda states: states.max(axis=0),
}
_MOST_QUERY_PASSAGES = 4


class PretrainedEncoder:
    """Each passage runs alone. So nothing is padded, and an int8 model's vector does not depend on its batch."""

    def __init__(self, recipe: Recipe, folder: Path) -> None:
        from tokenizers import Tokenizer

        self._recipe, weights = recipe, folder / recipe.source.files[0]
        self._tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        self._tokenizer.no_padding()
        self._tokenizer.no_truncation()
        self._vector = _pooled(weights, recipe.pooling)
        self.dimensions = self._passages("a", "").shape[1]

    def query(self, text: str) -> Floats:
        """Return one vector, which is zero for a text without tokens."""
        return unit(self._passages(text, self._recipe.query_prefix, _MOST_QUERY_PASSAGES).sum(axis=0))

    def document(self, text: str) -> Floats:
        """Return the text's vector, followed by those of its passages if it has several. A blank text gives none."""
        passages = self._passages(text, self._recipe.passage_prefix)
        return passages if len(passages) < 2 else np.vstack([unit(passages.sum(axis=0)), passages])

    def _passages(self, text: str, prefix: str, most: int | None = None) -> Floats:
        ids = self._tokenizer.encode(text.encode(errors="replace").decode(), add_special_tokens=False).ids
        if not ids:
            return np.empty((0, self.dimensions), dtype=np.float32)
        before, after = self._frame(prefix)
        room = self._recipe.tokens - len(before) - len(after)
        pieces = np.array_split(np.array(ids), -(-len(ids) // room))[:most]
        framed = (np.array([*before, *piece, *after], dtype=np.int64) for piece in pieces)
        return unit(np.array([self._vector(one) for one in framed]))

    def _frame(self, prefix: str) -> tuple[list[int], list[int]]:
        """Return the tokens that go before and after a passage's own."""
        sample = self._tokenizer.encode("a")
        first, end = (
            sample.special_tokens_mask.index(0),
            len(sample) - sample.special_tokens_mask[::-1].index(0),
        )
        own = self._tokenizer.encode(prefix.strip(), add_special_tokens=False).ids
        return sample.ids[:first] + own, sample.ids[end:]


def _pooled(weights: Path, pooling: str) -> Callable[[Array], Floats]:
    if pooling == OWN_POOLING:
        return partial(Session(weights).run, OWN_POOLING)
    states = Session(weights).first if weights.suffix == ".onnx" else Bert(weights.parent)

    def vector(ids: Array) -> Floats:
        if (found := states(ids)).ndim != 2:
            raise bad_model(f"{weights} gives no state for each token, so it is no text encoder.")
        return _POOLINGS[pooling](found)

    return vector


def load(recipe: Recipe, download: bool = False) -> PretrainedEncoder:
    if download:
        recipe.source.folder(download=True)
    return _loaded(recipe)


def load_stored(definition: Json) -> PretrainedEncoder:
    """Vectors that earlier rules made are used only if today's give the same recipe."""
    recipe = Recipe.from_json(definition)
    if definition.get("rules") != RULES and not _still_holds(recipe):
        raise Conflict(
            f"The vectors of {recipe.source.model} were made with a pooling or prefixes that its files do not confirm. "
            "Run `nearfold spaces NAME --encode`, which encodes them again if they are wrong.",
            "pretrained_missing",
        )
    return _loaded(recipe)


@lru_cache(maxsize=8)
def _still_holds(recipe: Recipe) -> bool:
    try:
        return Recipe.read(recipe.source, Choices(), download=False) == recipe
    except InvalidInput:
        return False


@lru_cache(maxsize=2)
def _loaded(recipe: Recipe) -> PretrainedEncoder:
    folder = recipe.source.folder(download=False)
    if checksum(folder / recipe.source.files[0]) != recipe.checksum:
        raise Conflict(
            f"The weights in {folder} are not those that encoded this collection. "
            "Put those back, or give --pretrained again to encode it anew.",
            "pretrained_missing",
        )
    with running(folder):
        return PretrainedEncoder(recipe, folder)


def encode_documents(recipe: Recipe, download: bool, texts: Sequence[tuple[int, str]]) -> dict[int, Floats]:
    """Return each key's vectors. Other processes and machines run this."""
    try:
        encoder = load(recipe)
    except Conflict:
        encoder = load(recipe, download)
    return {key: encoder.document(text) for key, text in texts}
