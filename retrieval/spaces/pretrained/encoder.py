"""Texts to a pretrained model's vectors, a passage at a time and without torch."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from pathlib import Path

import numpy as np

from retrieval.base.arrays import Array, Floats, unit
from retrieval.errors import Conflict, NearfoldError
from retrieval.spaces.pretrained.bert import Bert
from retrieval.spaces.pretrained.files import bad_model, checksum
from retrieval.spaces.pretrained.recipe import Recipe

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
        self._states = _onnx(weights) if weights.suffix == ".onnx" else Bert(folder)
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
        pool = _POOLINGS[self._recipe.pooling]
        framed = (np.array([*before, *piece, *after], dtype=np.int64) for piece in pieces)
        return unit(np.array([pool(self._states(one)) for one in framed]))

    def _frame(self, prefix: str) -> tuple[list[int], list[int]]:
        """Return the tokens that go before and after a passage's own."""
        sample = self._tokenizer.encode("a")
        first, end = (
            sample.special_tokens_mask.index(0),
            len(sample) - sample.special_tokens_mask[::-1].index(0),
        )
        own = self._tokenizer.encode(prefix.strip(), add_special_tokens=False).ids
        return sample.ids[:first] + own, sample.ids[end:]


def _onnx(path: Path) -> Callable[[Array], Floats]:
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    # Workers and batches already take a core each.
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    wanted = [one.name for one in session.get_inputs()]

    def states(ids: Array) -> Floats:
        offered = {
            "input_ids": ids,
            "attention_mask": np.ones_like(ids),
            "token_type_ids": np.zeros_like(ids),
            "position_ids": np.arange(len(ids)),
        }
        found: Floats = session.run(None, {name: offered[name][None] for name in wanted})[0][0]
        if found.ndim != 2:
            raise bad_model(f"{path} gives no state for each token, so it is no text encoder.")
        return found

    return states


def load(recipe: Recipe, download: bool = False) -> PretrainedEncoder:
    if download:
        recipe.source.folder(download=True)
    return _loaded(recipe)


@lru_cache(maxsize=2)
def _loaded(recipe: Recipe) -> PretrainedEncoder:
    folder = recipe.source.folder(download=False)
    if checksum(folder / recipe.source.files[0]) != recipe.checksum:
        raise Conflict(
            f"The weights in {folder} are not those that encoded this collection. "
            "Put those back, or give --pretrained again to encode it anew.",
            "pretrained_missing",
        )
    try:
        return PretrainedEncoder(recipe, folder)
    except NearfoldError:
        raise
    except Exception as error:  # The runtimes' errors have no narrower base class.
        raise bad_model(f"The model in {folder} cannot be run: {error!r:.300}") from error


def encode_documents(recipe: Recipe, download: bool, texts: Sequence[tuple[int, str]]) -> dict[int, Floats]:
    """Return each key's vectors. Other processes and machines run this."""
    try:
        encoder = load(recipe)
    except Conflict:
        encoder = load(recipe, download)
    return {key: encoder.document(text) for key, text in texts}
