"""Opening a model's large topics into smaller ones, and naming them all."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from indexer.training.topic_names import Namer, runs_of
from retrieval.base.arrays import Floats, Ints, unit
from retrieval.spaces.model import Model
from retrieval.spaces.topics import Subtopics, Topics

NAMED_PASSAGES = 3000
_SMALLEST_OPENED = 50
_MOST_SUBTOPICS = 6
_ROUNDS = 15


def named_topics(model: Model, texts: Sequence[str], seed: int) -> Topics:
    """`texts` are passages without their repeated lines."""
    counts = model.counts(texts)
    codes, details = model.encoders["topic"](counts), unit(model.encoders["detail"](counts))
    assigned = np.where(codes.any(axis=1), model.topics.assign(codes), -1)
    groups = [np.flatnonzero(assigned == topic) for topic in range(len(model.topics.centres))]
    namer = Namer([runs_of(text, model.analyzer) for text in texts], model.analyzer)
    parents, centres, phrases = [], [details[:0]], []
    for topic, group in enumerate(groups):
        if len(group) >= _SMALLEST_OPENED:
            own, parts = _split(details[group], np.random.default_rng(seed))
            parents += [topic] * len(own)
            centres.append(own)
            phrases += namer.names([group[parts == part].tolist() for part in range(len(own))])
    subtopics = Subtopics(parents, np.concatenate(centres), phrases)
    return replace(
        model.topics, phrases=namer.names([group.tolist() for group in groups]), subtopics=subtopics
    )


def _split(details: Floats, rng: np.random.Generator) -> tuple[Floats, Ints]:
    """Return the unit centres of k-means by cosine, the largest first, and each row's.

    Ten numbers say little inside one topic, so this reads `detail` codes. scikit-learn's k-means would load a second
    OpenMP runtime beside FAISS's.
    """
    count = min(max(round(len(details) ** 0.5 / 4), 2), _MOST_SUBTOPICS)
    centres = details[rng.choice(len(details), count, replace=False)]
    for _ in range(_ROUNDS):
        parts = (details @ centres.T).argmax(axis=1)
        sizes = np.bincount(parts)
        order = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]
        centres = unit((parts == order[:, None]).astype(np.float32) @ details)
    return centres, (details @ centres.T).argmax(axis=1)
