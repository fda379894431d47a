"""A collection's trained models: listing, importing, activating and deleting them."""

from dataclasses import replace

import numpy as np
from pydantic import BaseModel, ConfigDict, ValidationError

from retrieval.base.progress import Progress
from retrieval.classify import suggestions
from retrieval.classify.stored import ClassifierCache, classifier_for
from retrieval.documents import Json
from retrieval.errors import Conflict, InvalidInput
from retrieval.search.samples import shuffled
from retrieval.search.view import Index
from retrieval.spaces.model import Model
from retrieval.store import collections, fits, models
from retrieval.store.sql.database import Database

_TRIED = 200
"""Documents on which an imported model is tried."""


def described(database: Database, name: str) -> list[Json]:
    with database.reading() as connection:
        state = collections.get(connection, name)
        return [
            one | {"active": one["version"] == state.model} for one in models.described(connection, state.key)
        ]


class TrainingRecord(BaseModel):
    """How a model was trained."""

    model_config = ConfigDict(use_attribute_docstrings=True, defer_build=True)

    preset: str
    seed: int
    sample: int
    duplicates: int
    passages: int
    known_share: float
    skill: float | None = None
    """From 0 to 1, how well its codes matched parts of held-out passages. It weighs `detail` in a ranking."""
    bits: int | None
    layers: list[int]
    device: str
    losses: dict[str, list[list[float]]]
    """For each stage, pairs of a step and its loss."""
    documents: int
    held_out: int
    spaces: list[str]
    topic_names: dict[str, str] | None = None


def load(database: Database, name: str, version: int) -> Model:
    """Return a model with all that another collection needs to know of it."""
    with database.snapshot() as connection:
        key = collections.get(connection, name).key
        model, sample = (
            Model.from_bytes(models.data(connection, key, version)),
            models.sample(connection, key, version),
        )
        info = next(one for one in models.described(connection, key) if one["version"] == version)
    del info["version"], info["created_at"]
    return replace(model, info=info, digests={"seen": sample.seen, "held_out": sample.held_out})


def add(database: Database, name: str, index: Index, model: Model) -> Json:
    try:
        TrainingRecord.model_validate(model.info, strict=True)
        seen, held_out = model.digests["seen"], model.digests["held_out"]
    except (ValidationError, KeyError):
        advice = "Get it from `nearfold export-model`, or from a collection's `model()`."
        raise InvalidInput(f"This model lacks the record of its training. {advice}", "bad_model") from None
    view = index.view()
    keys, digests = shuffled(view, seed=0)
    counts = model.counts(document.full_text[:20_000] for document in view.stream(keys[:_TRIED]))
    if (unread := int((counts.getnnz(axis=1) == 0).sum())) > counts.shape[0] / 2:
        raise Conflict(
            f"This model knows no word of {unread} in {counts.shape[0]} of these documents, so it could not find them. "
            f"Train one with `nearfold train {name}`.",
            "foreign_model",
        )
    info = model.info | {"imported": {"shared": int(np.isin(seen, digests).sum())}}
    data = replace(model, info=info, digests={}).to_bytes()
    with database.writing() as connection:
        state = collections.get(connection, name, lock=True)
        version = models.save(
            connection, state.key, info, models.Sample(state.next_key, seen, held_out), data
        )
    return next(one for one in described(database, name) if one["version"] == version)


def activate(
    database: Database, name: str, index: Index, cache: ClassifierCache, version: int, progress: Progress
) -> Json:
    before = index.engine.prepare(version, progress)
    with database.writing() as connection:
        state = collections.get(connection, name, lock=True)
        models.sample(connection, state.key, version)  # It may have been deleted meanwhile.
        classifier = classifier_for(connection, state, version)
        collections.update(connection, before.key, model=version, classifier=classifier)
    if state.suggesting and classifier != state.classifier:
        suggestions.suggest_for_all(index, cache, progress)
    index.engine.tidy([before.model, version])
    return next(model for model in described(database, name) if model["version"] == version)


def delete(database: Database, name: str, index: Index, version: int) -> Json:
    with database.writing() as connection:
        state = collections.get(connection, name, lock=True)
        classifier = fits.described(connection, state.key, "classifier").get(state.classifier or 0, {})
        if version == state.model:
            raise Conflict(f"Model {version} is active. Activate or train another first.", "model_in_use")
        if version == classifier.get("model"):
            raise Conflict(
                f"The classifier uses model {version}. Train the classifier again first.", "model_in_use"
            )
        models.drop(connection, state.key, version)
        fits.drop_for_model(connection, state.key, version)
    index.engine.tidy()
    database.forget_deleted()
    return {"deleted_model": version}
