"""Seconds that the in-process peers take. Texts are in memory before their clocks start."""

import time
from collections.abc import Callable
from pathlib import Path
from statistics import median

import bm25s
import Stemmer
import tantivy

_MINILM = "sentence-transformers/all-MiniLM-L6-v2"
_MINILM_SAMPLE = 256


def timed(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def tantivy_alone(texts: list[str], folder: Path) -> float:
    """English stems with positions, on every core, storing no text."""
    builder = tantivy.SchemaBuilder()
    builder.add_text_field("text", tokenizer_name="en_stem")
    folder.mkdir()

    def build() -> None:
        writer = tantivy.Index(builder.build(), str(folder)).writer()
        for text in texts:
            writer.add_document(tantivy.Document(text=text))
        writer.commit()
        writer.wait_merging_threads()

    return timed(build)


def bm25s_alone(texts: list[str]) -> float:
    options = {"stopwords": "en", "stemmer": Stemmer.Stemmer("english"), "show_progress": False}
    return timed(lambda: bm25s.BM25().index(bm25s.tokenize(texts, **options), show_progress=False))


def minilm(texts: list[str]) -> float:
    """Scaled up from an even sample, batched by length and cut at 256 tokens as its makers do."""
    import torch
    from transformers import AutoModel, AutoTokenizer

    tokenizer, model = AutoTokenizer.from_pretrained(_MINILM), AutoModel.from_pretrained(_MINILM)
    sample = sorted(texts[:: len(texts) // _MINILM_SAMPLE], key=len)

    def embed(some: list[str]) -> None:
        for start in range(0, len(some), 32):
            batch = tokenizer(
                some[start : start + 32], padding=True, truncation=True, max_length=256, return_tensors="pt"
            )
            with torch.inference_mode():
                model(**batch)

    embed(sample[:8])
    return timed(lambda: embed(sample)) * len(texts) / len(sample)


def rbm_epochs(texts: list[str]) -> dict[str, float]:
    """2,000 words to 500 units in batches of 100, from one sparse matrix. The median of three fits of two epochs."""
    from sklearn.feature_extraction.text import CountVectorizer
    from sklearn.neural_network import BernoulliRBM

    from retrieval.networks import RBM

    counts = CountVectorizer(max_features=2000, stop_words="english").fit_transform(texts).astype("float32")
    present = counts.sign()
    fits: dict[str, Callable[[], object]] = {
        "BernoulliRBM": lambda: BernoulliRBM(500, batch_size=100, n_iter=2, random_state=0).fit(present),
        "word-count RBM": lambda: RBM(500, visible="counts", epochs=2, device="cpu").fit(counts),
    }
    return {name: median(timed(fit) for _ in range(3)) / 2 for name, fit in fits.items()}
