"""Finding a collection's classifier and tangent autoencoder in the store, and keeping them loaded."""

from typing import NamedTuple

import sqlalchemy as sa

from retrieval.base.network import Network
from retrieval.base.tensor_file import unpack
from retrieval.classify.classifier import Classifier
from retrieval.documents import Json
from retrieval.errors import Conflict
from retrieval.search.view import View
from retrieval.spaces.model import Model
from retrieval.store import collections, fits, models
from retrieval.store.collections import State
from retrieval.store.sql.database import Database


class Active(NamedTuple):
    epoch: str
    version: int
    classifier: Classifier


def no_classifier(name: str) -> Conflict:
    advice = f"Label some documents, then run `nearfold classifier train {name}`."
    return Conflict(f"This collection has no classifier. {advice}", "no_classifier")


def describe(database: Database, name: str) -> Json:
    with database.snapshot() as connection:
        return _described(connection, name)


def _described(connection: sa.Connection, name: str) -> Json:
    state = collections.get(connection, name)
    if state.classifier is None:
        raise no_classifier(name)
    described = fits.described(connection, state.key, "classifier")
    return described[state.classifier] | {"suggesting": state.suggesting}


class ClassifierCache:
    """What a process keeps of a collection's classifier between calls."""

    def __init__(self) -> None:
        self._active: Active | None = None
        self.suggested_until: dict[str, int] = {}
        """For an epoch, the doc id below which every document has been given its suggestions."""

    def active(self, view: View) -> Active:
        state, active = view.state, self._active
        if active and (active.epoch, active.version) == (state.epoch, state.classifier):
            return active
        # Both are read at one moment, since training a classifier removes those before it.
        with view.database.snapshot() as connection:
            found = _described(connection, state.name)
            data = fits.data(connection, state.key, "classifier", found["version"])
        classifier = Classifier.from_bytes(data, model_of(view, found["model"]))
        active = self._active = Active(state.epoch, found["version"], classifier)
        return active

    def close(self) -> None:
        self._active = None


def model_of(view: View, version: int | None) -> Model | None:
    if version is None:
        return None
    if view.model and view.version == version:
        return view.model
    with view.database.reading() as connection:
        return Model.from_bytes(models.data(connection, view.state.key, version))


def classifier_for(connection: sa.Connection, state: State, model: int) -> int | None:
    """The one to serve with a model: the active classifier's refit for it, or else the active one itself."""
    described = fits.described(connection, state.key, "classifier")
    return max(
        (version for version, one in described.items() if one["model"] == model), default=state.classifier
    )


def autoencoder(view: View, model: int | None) -> Network | None:
    """The CAE+H over a model's codes, once it is trained."""
    with view.database.reading() as connection:
        for version, one in fits.described(connection, view.state.key, "tangents").items():
            if one["model"] == model:
                header, arrays = unpack(fits.data(connection, view.state.key, "tangents", version))
                return Network.from_arrays(arrays, "encoder", header["activations"])
    return None
