"""The forward pass of BERT and its kin in NumPy, for models that come without an ONNX file."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import safetensors.numpy

from retrieval.base.arrays import Array, Floats
from retrieval.base.network import ACTIVATIONS
from retrieval.spaces.pretrained.files import bad_model, settings

_KINDS = ("bert", "roberta", "xlm-roberta", "mpnet")
_MPNET_NAMES = {
    "attn.q.": "self.query.",
    "attn.k.": "self.key.",
    "attn.v.": "self.value.",
    "attn.o.": "output.dense.",
    "attention.LayerNorm": "attention.output.LayerNorm",
}
_OLD_NAMES = {".gamma": ".weight", ".beta": ".bias"}
_RELATIVE_BIAS = "encoder.relative_attention_bias.weight"


class Bert:
    def __init__(self, folder: Path) -> None:
        config = settings(folder / "config.json")
        kind, activation = config.get("model_type"), config.get("hidden_act", "gelu")
        if kind not in _KINDS or not activation.startswith("gelu"):
            raise bad_model(
                f"Without an ONNX file, nearfold runs only {', '.join(_KINDS)} models, and this is {kind}. "
                "Choose a copy that has onnx/model.onnx."
            )
        self._weights = _renamed(safetensors.numpy.load_file(folder / "model.safetensors"))
        self._layers, self._heads = config["num_hidden_layers"], config["num_attention_heads"]
        self._epsilon = np.float32(config.get("layer_norm_eps", 1e-12))
        # The others number their positions from past the padding token.
        self._first_position = 0 if kind == "bert" else config.get("pad_token_id", 1) + 1

    def __call__(self, ids: Array, types: Array | None = None) -> Floats:
        """Return the last layer's state of each token of one passage."""
        weights = self._weights
        states = weights["embeddings.word_embeddings.weight"][ids]
        states += weights["embeddings.position_embeddings.weight"][self._first_position :][: len(ids)]
        if (table := weights.get("embeddings.token_type_embeddings.weight")) is not None:
            states += table[0 if types is None else types.clip(0, len(table) - 1)]
        states = self._normalised(states, "embeddings")
        bias = _relative_bias(weights[_RELATIVE_BIAS], len(ids)) if _RELATIVE_BIAS in weights else 0
        for layer in (f"encoder.layer.{number}" for number in range(self._layers)):
            attended = self._attended(states, f"{layer}.attention.self", bias)
            states = self._added(states, attended, f"{layer}.attention.output")
            inner = ACTIVATIONS["gelu"](self._dense(states, f"{layer}.intermediate.dense"))
            states = self._added(states, inner, f"{layer}.output")
        return states

    def logits(self, ids: Array, types: Array | None = None) -> Floats:
        """Run the head of a sequence classifier too. BERT and RoBERTa have the same one under different names."""
        inner, outer = (
            ("pooler.dense", "classifier")
            if "classifier.weight" in self._weights
            else ("classifier.dense", "classifier.out_proj")
        )
        return self._dense(np.tanh(self._dense(self(ids, types)[0], inner)), outer)

    def _attended(self, states: Floats, name: str, bias: Floats | int) -> Floats:
        queries, keys, values = (
            self._dense(states, f"{name}.{part}").reshape(len(states), self._heads, -1).swapaxes(0, 1)
            for part in ("query", "key", "value")
        )
        scores = (queries * queries.shape[-1] ** -0.5) @ keys.mT + bias
        shares = np.exp(scores - scores.max(axis=-1, keepdims=True), out=scores)
        mixed = shares @ values / shares.sum(axis=-1, keepdims=True)
        return np.asarray(mixed.swapaxes(0, 1).reshape(states.shape))

    def _added(self, states: Floats, branch: Floats, name: str) -> Floats:
        return self._normalised(states + self._dense(branch, f"{name}.dense"), name)

    def _dense(self, states: Floats, name: str) -> Floats:
        return states @ self._weights[f"{name}.weight"].T + self._weights[f"{name}.bias"]

    def _normalised(self, states: Floats, name: str) -> Floats:
        centred = states - states.mean(axis=1, keepdims=True)
        centred /= np.sqrt((centred * centred).mean(axis=1, keepdims=True) + self._epsilon)
        return np.asarray(
            centred * self._weights[f"{name}.LayerNorm.weight"] + self._weights[f"{name}.LayerNorm.bias"]
        )


def _renamed(stored: Mapping[str, Array]) -> dict[str, Floats]:
    """Return the tensors under the names that a bare BERT gives them."""
    weights = {}
    for name, tensor in stored.items():
        for old, new in (_MPNET_NAMES | _OLD_NAMES).items():
            name = name.replace(old, new)
        first, _, rest = name.partition(".")
        weights[rest if first in _KINDS else name] = tensor.astype(np.float32, copy=False)
    return weights


def _relative_bias(table: Floats, length: int) -> Floats:
    """Return MPNet's bias by head, query and key. Distances from 8 to 128 share eight logarithmic buckets."""
    offsets = np.arange(length) - np.arange(length)[:, None]
    distances = np.abs(offsets)
    far = np.minimum(8 + (2 * np.log2(np.maximum(distances, 8) / 8)).astype(np.int64), 15)
    buckets = np.where(distances < 8, distances, far) + 16 * (offsets > 0)
    return np.asarray(table[buckets].transpose(2, 0, 1))
