"""From a collection to its next model: sample, fit, store, encode, activate."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from indexer.cluster.local import on_all_cores
from indexer.training.classifier.collection import refit
from indexer.training.fit import fit_model
from indexer.training.options import TrainOptions
from indexer.training.passages import SAMPLE_SIZE
from indexer.training.pretrained import add_pretrained
from retrieval.base.progress import Progress, Step, silent
from retrieval.collection import Collection
from retrieval.documents import Json
from retrieval.errors import Conflict
from retrieval.search.samples import shuffled
from retrieval.store import collections, models
from retrieval.store.collections import noticing_drop
from retrieval.writes import pretrained


def train(
    collection: Collection, *, activate: bool = True, progress: Progress = silent, **options: Any
) -> Json:
    """Takes the fields of `TrainOptions`. Describes the model."""
    chosen = TrainOptions.checked(options)
    with noticing_drop(collection.database, collection.name):
        return _train(collection, chosen, activate, progress)


def _train(collection: Collection, chosen: TrainOptions, activate: bool, progress: Progress) -> Json:
    if chosen.pretrained is None:
        return _finish(collection, _fit(collection, chosen, progress), activate, progress)
    # A wrong name is found first, and the slow encoding comes last, when the new codes already serve.
    pretrained.choose(collection.database, collection.name, chosen.pretrained)
    try:
        model = _finish(collection, _fit(collection, chosen, progress), activate, progress)
    except Conflict as error:
        if error.code != "too_little_text":
            raise
        add_pretrained(collection, None, progress)
        raise Conflict(f"The pretrained space is ready. {error.message}", error.code) from None
    add_pretrained(collection, None, progress)
    return model


def _fit(collection: Collection, chosen: TrainOptions, progress: Progress) -> int:
    """Return the version of the stored model."""
    view = collection.index.view(progress)
    docs, digests = shuffled(view, chosen.seed)
    # Copies of a held-out text are held out with it.
    held = np.isin(digests, digests[: round(chosen.holdout * len(docs))])
    _, firsts = np.unique(digests[~held], return_index=True)
    offered = docs[~held] if len(docs) <= SAMPLE_SIZE else docs[~held][np.sort(firsts)]
    seen: list[int] = []

    def texts() -> Iterator[str]:
        for document in view.stream(offered[:SAMPLE_SIZE]):
            seen.append(document.digest)
            yield document.full_text

    model = fit_model(texts(), view.analyzer, chosen, progress)
    model.info.update(documents=len(docs), held_out=int(held.sum()), spaces=list(model.encoders))
    sample = models.Sample(view.state.next_key, np.array(seen, dtype=np.int64), digests[held])
    data = model.to_bytes()
    progress(Step("Storing the model", 0, 0))
    with collection.database.writing() as connection:
        collections.get(connection, collection.name, lock=True)
        return models.save(connection, view.state.key, model.info, sample, data)


def _finish(collection: Collection, version: int, activate: bool, progress: Progress) -> Json:
    with on_all_cores():
        refit(collection, version, progress)
        if activate:
            return collection.activate(version, progress)
    return next(described for described in collection.models() if described["version"] == version)
