"""Defining, filling and removing a collection's stored spaces."""

import json
import secrets
from collections.abc import Mapping

import sqlalchemy as sa

from retrieval.documents import Json
from retrieval.documents.vectors import MOST_SPACES, check_dimensions
from retrieval.errors import InvalidInput, NotFound
from retrieval.store import collections, vectors
from retrieval.store.changes import Change
from retrieval.store.collections import State
from retrieval.store.vectors import Vectors


class Lengths:
    """The length of each supplied space's vectors. The first vector of a space that holds none sets it."""

    def __init__(self, connection: sa.Connection, state: State | None) -> None:
        self.by_space: dict[str, int] = {
            name: state.stored_spaces[name]["dimensions"]
            for name in (state.supplied_spaces if state else ())
            if state and vectors.any_in(connection, state.key, name)
        }

    def check(self, given: Vectors) -> None:
        lengths = {name: len(data) // vectors.NUMBER.itemsize for name, data in given.items() if data}
        for name, length in lengths.items():
            check_dimensions(name, length, self.by_space.get(name, length))
        if len(self.by_space | lengths) > MOST_SPACES:
            raise InvalidInput(
                f"A collection may have {MOST_SPACES} spaces of your own vectors.", "invalid_vector"
            )
        self.by_space |= lengths


def supply(change: Change, rows: Mapping[int, Vectors]) -> None:
    """Store users' vectors by doc id, and define the spaces that are new."""
    lengths, defined = Lengths(change.connection, change.state), change.state.stored_spaces
    for own in rows.values():
        lengths.check(own)
    for name, length in lengths.by_space.items():
        if defined.get(name, {}).get("dimensions") != length:
            define(change, name, {"dimensions": length})
    change.put_vectors(rows)


def define(change: Change, name: str, definition: Json) -> None:
    """Start a space afresh. Its `token` names its index, so that none of an earlier definition is read."""
    _replace(change, name, {name: definition | {"token": secrets.token_hex(6)}})


def remove(change: Change, name: str) -> Json:
    """Return the definition that the space had."""
    if (definition := change.state.stored_spaces.get(name)) is None:
        held = ", ".join(change.state.stored_spaces) or "none"
        raise NotFound(
            f"There is no stored space named {name!r}. This collection has: {held}.", "space_not_found"
        )
    _replace(change, name, {})
    return definition


def _replace(change: Change, name: str, new: Json) -> None:
    vectors.drop(change.connection, change.state.key, name)
    others = {one: own for one, own in change.state.stored_spaces.items() if one != name}
    change.state = change.state._replace(spaces=json.dumps(others | new))
    collections.update(change.connection, change.state.key, spaces=change.state.spaces)
    change.advance()
