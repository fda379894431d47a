"""From a collection to its next classifier: sample, fit, store, activate."""

from typing import Any

from indexer.training.classifier.examples import (
    MOST_WITH_UNJUDGED,
    Examples,
    read_examples,
    sample_keys,
    tabulate,
)
from indexer.training.classifier.fit import NETWORKS, fit_classifier
from indexer.training.classifier.networks import fit_autoencoder
from indexer.training.classifier.options import ClassifierOptions
from retrieval.base.progress import Progress, Step, silent
from retrieval.base.tensor_file import pack
from retrieval.classify.features import join
from retrieval.classify.stored import autoencoder, model_of
from retrieval.collection import Collection
from retrieval.documents import Json
from retrieval.errors import Conflict
from retrieval.search.samples import shuffled
from retrieval.search.view import View
from retrieval.store import collections, fits


def train_classifier(
    collection: Collection,
    method: str = "auto",
    *,
    suggest: bool = False,
    progress: Progress = silent,
    **options: Any,
) -> Json:
    """Takes `multilabel` and `seed`. Stored suggestions are renewed; `suggest` starts storing them."""
    chosen = ClassifierOptions.checked({"method": method, **options})
    state = collection.index.state()
    info, data = _fit(collection, state.model, chosen, progress)
    with collection.database.writing() as connection:
        suggest |= collections.get(connection, collection.name, lock=True).suggesting
        version = fits.save(connection, state.key, "classifier", state.model, info, data)
        collections.update(connection, state.key, classifier=version)
        # They knew fewer labels, so no rollback should bring them back.
        fits.drop_before(connection, state.key, "classifier", version)
    if suggest:
        collection.suggest(progress)
    return collection.classifier()


def refit(collection: Collection, model: int, progress: Progress) -> None:
    """Stores the active classifier's like for a new model, to be activated with it."""
    if collection.index.state().classifier is None:
        return
    before = collection.classifier()
    try:
        info, data = _fit(collection, model, ClassifierOptions.checked(before["options"]), progress)
    except Conflict as error:
        if error.code == "task_canceled":
            raise
        return  # The labels no longer allow it. The old classifier goes on serving, with the model it pins.
    with collection.database.writing() as connection:
        state = collections.get(connection, collection.name, lock=True)
        if state.classifier == before["version"]:
            fits.save(connection, state.key, "classifier", model, info, data)


def _fit(
    collection: Collection, model: int | None, options: ClassifierOptions, progress: Progress
) -> tuple[Json, bytes]:
    examples = gather(collection.index.view(progress), model, options, progress)
    classifier, info = fit_classifier(examples, options, progress)
    return {"method": options.method, **info, "options": options.model_dump()}, classifier.to_bytes()


def gather(view: View, version: int | None, options: ClassifierOptions, progress: Progress) -> Examples:
    """What there is to learn from, with the codes of the model of that `version`."""
    if version is None and options.method in NETWORKS:
        view.trained(f"The {options.method} method")
    progress(Step("Reading the examples", 0, 0))
    model, docs = model_of(view, version), sample_keys(view, options.seed)
    analyzer = model.analyzer if model else view.analyzer
    return tabulate(
        read_examples(view.stream(docs), len(docs), analyzer),
        analyzer,
        model,
        options.multilabel,
        view,
    )


def train_tangents(collection: Collection, progress: Progress = silent) -> Json:
    """Trains the CAE+H that gives the active model's tangents, unless that is done. It needs no labels."""
    view = collection.index.view(progress)
    view.trained("Finding tangents")
    if autoencoder(view, view.version) is None:
        docs = shuffled(view, seed=0).docs[:MOST_WITH_UNJUDGED]
        codes = join(lambda space: view.vectors(space, docs))
        codes = codes[codes.any(axis=1)]
        if len(codes) < 2:
            raise Conflict("The model knows too few of these documents. Train a new one.", "too_little_text")
        data = pack(*fit_autoencoder(codes, progress))
        with collection.database.writing() as connection:
            collections.get(connection, collection.name, lock=True)
            fits.save(connection, view.state.key, "tangents", view.version, {"sample": len(codes)}, data)
    return {"model": view.version}
