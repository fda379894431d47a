"""Giving a collection a pretrained model, and its documents their vectors."""

import json
from collections.abc import Iterator
from functools import partial

from retrieval.base.executor import spread
from retrieval.base.progress import Progress, Step
from retrieval.documents.vectors import PRETRAINED
from retrieval.errors import Conflict, InvalidInput
from retrieval.spaces.pretrained.encoder import encode_documents, load
from retrieval.spaces.pretrained.recipe import RULES, Choices, Recipe
from retrieval.store import collections, documents, vectors
from retrieval.store.changes import changing
from retrieval.store.sql.database import Database
from retrieval.writes import spaces

STAGE = "Encoding with the pretrained model"
_BATCH_DOCUMENTS = 32
_BATCH_CHARACTERS = 50_000


def choose(database: Database, name: str, model: str, choices: Choices | None = None) -> None:
    """Make a model the collection's. The stored vectors stay if it is the one that made them."""
    with database.reading() as connection:
        collections.get(connection, name)
    _define(database, name, Recipe.of(model, choices))


def _renew(database: Database, name: str, download: bool) -> bool:
    """Read the model's files again if earlier rules made its recipe. Return whether that took the vectors away."""
    with database.reading() as connection:
        stored = collections.get(connection, name).stored_spaces.get(PRETRAINED)
    if stored is None or stored.get("rules") == RULES:
        return False
    old = Recipe.from_json(stored)
    try:
        recipe = Recipe.read(old.source, Choices(), download)
    except InvalidInput as error:
        raise Conflict(
            f"The stored pretrained vectors may be wrong. {error.message}", "pretrained_missing"
        ) from None
    _define(database, name, recipe)
    return not recipe.gives_the_same_vectors(old)


def _define(database: Database, name: str, recipe: Recipe) -> None:
    definition = recipe.to_json() | {"dimensions": load(recipe).dimensions}
    with changing(database, name) as change:
        defined = change.state.stored_spaces
        if PRETRAINED in defined and recipe.gives_the_same_vectors(Recipe.from_json(defined[PRETRAINED])):
            moved = defined | {PRETRAINED: defined[PRETRAINED] | definition}
            collections.update(change.connection, change.state.key, spaces=json.dumps(moved))
        else:
            spaces.define(change, PRETRAINED, definition)


def encode_missing(database: Database, name: str, progress: Progress, download: bool, start: int = 0) -> None:
    """Encode the documents from doc id `start` on that have no vector. Each batch is committed by itself."""
    start = 0 if _renew(database, name, download) else start
    with database.reading() as connection:
        state = collections.get(connection, name)
        docs = vectors.lacking(connection, state.key, PRETRAINED, start)
    if (definition := state.stored_spaces.get(PRETRAINED)) is None:
        raise Conflict(f"{name} has no pretrained model. Name one with --pretrained.", "space_not_trained")
    recipe, done = Recipe.from_json(definition), 0
    recipe.source.folder(download)
    for encoded in spread(partial(encode_documents, recipe, download), _batches(database, state.key, docs)):
        with changing(database, name) as change:
            if change.state.stored_spaces.get(PRETRAINED, {}).get("token") != definition["token"]:
                raise Conflict("The pretrained space was replaced or deleted meanwhile.", "space_not_trained")
            living = documents.entries(change.connection, change.state.key, "key", list(encoded))
            change.put_vectors(
                {
                    one.doc_id: {PRETRAINED: encoded[one.doc_id].astype(vectors.NUMBER).tobytes()}
                    for one in living
                }
            )
        done += len(encoded)
        progress(Step(STAGE, done, len(docs)))


def _batches(database: Database, collection: int, docs: list[int]) -> Iterator[list[tuple[int, str]]]:
    for chunk in documents.chunks(docs, _BATCH_DOCUMENTS):
        with database.reading() as connection:
            found = documents.stored(connection, collection, "key", chunk)
        batch, characters = [], 0
        for document in found:
            batch.append((document.doc_id, document.full_text))
            characters += len(document.text)
            if characters >= _BATCH_CHARACTERS or document is found[-1]:
                yield batch
                batch, characters = [], 0
