"""A model that reads a question and a passage together, and says how likely the passage is to answer it."""

import math
from functools import lru_cache
from pathlib import Path

import numpy as np

from retrieval.spaces.pretrained.bert import Bert
from retrieval.spaces.pretrained.files import bad_model, locate, running, settings
from retrieval.spaces.pretrained.onnx import Session

_MOST_TOKENS = 320


class CrossEncoder:
    def __init__(self, folder: Path, weights: str) -> None:
        from tokenizers import Tokenizer

        config = settings(folder / "config.json")
        if not any(name.endswith("ForSequenceClassification") for name in config.get("architectures", ())):
            raise bad_model(f"The model in {folder} is no cross-encoder. Name one in NEARFOLD_RERANKER.")
        self._tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        self._tokenizer.no_padding()
        self._tokenizer.enable_truncation(min(_MOST_TOKENS, config.get("max_position_embeddings", 512) - 2))
        self._logits = Session(folder / weights).first if weights.endswith(".onnx") else Bert(folder).logits
        if len(self._logits(np.array(self._tokenizer.encode("a").ids))) != 1:
            raise bad_model(f"The model in {folder} gives several scores for a pair, so it is no reranker.")

    def relevance(self, query: str, passage: str) -> float:
        pair = self._tokenizer.encode(*(text.encode(errors="replace").decode() for text in (query, passage)))
        [logit] = self._logits(np.array(pair.ids), np.array(pair.type_ids))
        return 0.5 + math.tanh(logit / 2) / 2


@lru_cache(maxsize=1)
def loaded(model: str) -> CrossEncoder:
    """A model that is in the cache is taken from there, so that only the first use asks the network."""
    source = locate(model, prefer_cache=True)
    folder = source.folder(download=True)
    with running(folder):
        return CrossEncoder(folder, source.files[0])
