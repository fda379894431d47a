"""Seconds that the in-process peers take. Texts are in memory before their clocks start."""

import time
from collections.abc import Callable
from pathlib import Path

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
