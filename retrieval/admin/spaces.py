"""A collection's spaces: listing them, encoding texts, and looking after the stored ones."""

from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from itertools import islice
from typing import Any

import numpy as np

from retrieval.base.arrays import Array
from retrieval.base.executor import spread
from retrieval.base.progress import Progress, silent
from retrieval.documents import Json
from retrieval.documents.checks import drafts_of
from retrieval.documents.vectors import PRETRAINED
from retrieval.errors import Conflict, InvalidInput, NotFound
from retrieval.search.view import Index, View
from retrieval.store import collections, tasks
from retrieval.store.changes import changing
from retrieval.store.collections import State
from retrieval.store.sql.database import Database
from retrieval.writes import spaces


def encode(view: View, texts: Any, space: str) -> Array:
    if space in view.state.supplied_spaces:
        raise InvalidInput(f"The space {space!r} holds your own vectors, and can read no text.")
    encode = (
        view.space(space).encode
        if space == PRETRAINED
        else partial(view.trained("Encoding").encode, space=space)
    )
    remaining = (draft.full_text for draft in drafts_of(texts))
    return np.concatenate([encode([]), *spread(encode, iter(lambda: list(islice(remaining, 1000)), []))])


def encode_pretrained(
    database: Database,
    name: str,
    index: Index,
    model: str | None,
    choices: Mapping[str, Any],
    progress: Progress,
) -> Json:
    from retrieval.spaces.pretrained.recipe import Choices
    from retrieval.writes import pretrained

    said = Choices.checked(dict(choices))
    if model is not None:
        pretrained.choose(database, name, str(model), said)
    elif said != Choices():
        raise InvalidInput("A pooling or a prefix belongs to a model. Name the model too.")
    pretrained.encode_missing(database, name, progress, download=True)
    return next(one for one in described(index.view(progress)) if one["name"] == PRETRAINED)


def delete(database: Database, name: str, index: Index, space: str) -> Json:
    with changing(database, name) as change:
        spaces.remove(change, space)
    index.engine.tidy()
    database.forget_deleted()
    return {"deleted_space": space}


def encode_new(database: Database, index: Index, before: State, progress: Progress = silent) -> list[str]:
    """Encode the texts that were stored since a state, or in a server leave them to a task. Return notices."""
    state = index.state()
    if PRETRAINED not in state.stored_spaces or state.next_key == before.next_key:
        return []
    if index.is_serving():
        _enqueue_encoding(database, state.name)
        return []
    from retrieval.writes import pretrained

    try:
        pretrained.encode_missing(database, state.name, progress, download=False, start=before.next_key)
    except Conflict as error:
        return [f"The documents are stored, but have no pretrained vectors yet. {error.message}"]
    return []


def renew_pretrained(database: Database, state: State) -> None:
    """Have a task check vectors that an earlier release made, and encode them again if its recipe was wrong."""
    if "rules" not in state.stored_spaces.get(PRETRAINED, {"rules": None}):
        with suppress(NotFound):
            _enqueue_encoding(database, state.name)


def _enqueue_encoding(database: Database, name: str) -> None:
    """A task that is already running has made its list, so only one that still waits will do."""
    with database.writing() as connection:
        key = collections.get(connection, name, lock=True).key
        waiting = (
            tasks.get(connection, id)["status"] for id in tasks.unfinished(connection, key, "encode", {})
        )
        if "enqueued" not in waiting:
            tasks.enqueue(connection, key, "encode", {})


def described(view: View) -> list[Json]:
    found = []
    for name in view.space_names:
        own: Json = {"name": name, "documents": view.count_in(name)}
        if (definition := view.state.stored_spaces.get(name)) is None:
            own |= {
                "kind": "learned",
                "dimensions": view.trained(name).encoders[name].network.sizes[-1],
            }
        elif name == PRETRAINED:
            shown = ("dimensions", "model", "revision", "pooling", "query_prefix", "passage_prefix")
            own |= {"kind": PRETRAINED} | {part: definition[part] for part in shown}
        else:
            own |= {"kind": "supplied", "dimensions": definition["dimensions"]}
        found.append(own)
    return found
