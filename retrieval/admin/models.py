"""A collection's trained models: listing, activating and deleting them."""

from retrieval.base.progress import Progress
from retrieval.classify import suggestions
from retrieval.classify.stored import ClassifierCache, classifier_for
from retrieval.documents import Json
from retrieval.errors import Conflict
from retrieval.search.view import Index
from retrieval.store import collections, fits, models
from retrieval.store.sql.database import Database


def described(database: Database, name: str) -> list[Json]:
    with database.reading() as connection:
        state = collections.get(connection, name)
        return [
            one | {"active": one["version"] == state.model} for one in models.described(connection, state.key)
        ]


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
