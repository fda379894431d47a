"""From texts to a trained model. This process reads the text; a child process does the learning."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from indexer.training.child import Packet, start_child
from indexer.training.options import TrainOptions
from indexer.training.passages import Sample, sample_passages
from indexer.training.term_counts import Counted, count_terms
from indexer.training.topic_names import NAMED_CHARACTERS
from indexer.training.topics import NAMED_PASSAGES, named_topics
from retrieval.base.arrays import Ints
from retrieval.base.network import Network
from retrieval.base.progress import Progress, Step, silent
from retrieval.base.tensor_file import sparse_to_arrays
from retrieval.errors import Conflict
from retrieval.spaces.encoder import Encoder
from retrieval.spaces.model import Model
from retrieval.spaces.topics import Topics
from retrieval.text.analyzer import Analyzer
from retrieval.text.vocabulary import is_stem

WORDS = 2000
DIMENSIONS = 10
WIDE_VOCABULARY = 30_000
FEWEST_PASSAGES = 20
FEWEST_TERMS = 10


def fit_model(
    texts: Iterable[str],
    analyzer: Analyzer,
    options: TrainOptions,
    progress: Progress = silent,
) -> Model:
    """Learn from the first SAMPLE_SIZE texts, which should be in random order."""
    with start_child("indexer.training.spaces:train_spaces", progress) as call:
        progress(Step("Reading the sample", 0, 1))
        sample = sample_passages(texts, options.seed)
        counted = count_terms(sample.passages, analyzer, max(WIDE_VOCABULARY, options.vocabulary or 0))
        _check_enough(sample, counted)
        named = [passage.own[: 4 * NAMED_CHARACTERS] for passage in sample.passages[:NAMED_PASSAGES]]
        sample.passages.clear()
        progress(Step("Reading the sample", 1, 1))
        header, arrays = call(*_request(counted, options))
    info = {
        "preset": options.preset,
        "seed": options.seed,
        "sample": sample.documents,
        "duplicates": sample.duplicates,
        "passages": counted.own.shape[0],
        "known_share": round(counted.known_share, 4),
        "bits": options.bits,
    }
    model = _assemble((header, arrays), analyzer, counted, info)
    progress(Step("Naming the topics", 0, 0))
    return replace(model, topics=named_topics(model, named, options.seed))


def _check_enough(sample: Sample, counted: Counted) -> None:
    passages, terms = counted.own.shape
    if passages >= FEWEST_PASSAGES and terms >= FEWEST_TERMS:
        return
    if passages < FEWEST_PASSAGES:
        need = f"{FEWEST_PASSAGES} documents with different words, and this collection has {passages}"
    else:
        need = f"{FEWEST_TERMS} different words, and this collection has {terms}"
    if passages < min(sample.documents, FEWEST_PASSAGES):
        need += f" among its {sample.documents:,}; the others are repeats or have no words to learn from"
    raise Conflict(
        f"There is too little text to train on: it takes at least {need}. "
        "Keyword search works already. Add more documents, then train.",
        "too_little_text",
    )


def _request(counted: Counted, options: TrainOptions) -> Packet:
    vocabulary = counted.vocabulary
    header = {
        "options": options.model_dump(),
        "words": min(options.vocabulary or WORDS, len(vocabulary)),
        "dimensions": options.dimensions or DIMENSIONS,
    }
    stems = _stems_first(vocabulary.terms)
    # Numbers and single letters tell topics apart, but tell a reader nothing.
    nameable = np.array([len(word) > 1 and word[0].isalpha() for word in vocabulary.words])
    counts = sparse_to_arrays(counted.whole, "whole") | sparse_to_arrays(counted.own, "own")
    columns = {"nameable": nameable, "stems": stems, "lsa.columns": np.sort(stems[:WORDS])}
    return header, {"idf": vocabulary.idf, **columns, **counts}


def _stems_first(terms: list[str]) -> Ints:
    return np.argsort([not is_stem(term) for term in terms], kind="stable")


def _assemble(reply: Packet, analyzer: Analyzer, counted: Counted, info: dict[str, Any]) -> Model:
    header, arrays = reply
    vocabulary = counted.vocabulary
    networks = {
        name: Network.from_arrays(arrays, name, kinds) for name, kinds in header["activations"].items()
    }
    topic, above = networks["topic"], networks["map"].layers
    reads = (header["weighting"], arrays["topic.columns"])

    def encoder(network: Network, weighting: str, chosen: Ints | None = None) -> Encoder:
        columns = np.arange(network.sizes[0]) if chosen is None else chosen
        return Encoder(columns, vocabulary.idf[columns], weighting, network)

    encoders = {
        "topic": encoder(topic, *reads),
        "map": encoder(Network(topic.layers[: -len(above)] + above), *reads),
        "detail": encoder(networks["detail"], "tfidf"),
        "lsa": encoder(networks["lsa"], "log", arrays["lsa.columns"]),
    }
    if "hash" in networks:
        encoders["hash"] = encoder(networks["hash"], "tfidf")
    names = [[vocabulary.words[column] for column in columns] for columns in header["naming"]]
    info = info | {"layers": topic.sizes, **{name: header[name] for name in ("device", "skill", "losses")}}
    return Model(analyzer, vocabulary, encoders, networks["decoder"], Topics(arrays["centres"], names), info)
