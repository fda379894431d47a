"""The vector that a query or some examples have in a space."""

import numpy as np

from retrieval.base.arrays import Floats
from retrieval.base.norms import unit
from retrieval.documents.vectors import check_dimensions, checked_vector
from retrieval.errors import InvalidInput
from retrieval.index.plan import VectorQuery
from retrieval.index.snapshot import Snapshot
from retrieval.search.ranker.intent import Intent
from retrieval.search.requests import Ranking
from retrieval.spaces.space import Space
from retrieval.spaces.stored import StoredSpace


def given_vectors(snapshot: Snapshot, request: Ranking) -> dict[str, Floats]:
    """Return the request's own vectors at unit length."""
    found = {}
    for name, numbers in request.vectors.items():
        if name not in snapshot.stored:
            held = ", ".join(snapshot.stored) or "none"
            raise InvalidInput(
                f"No document has vectors named {name!r}. The stored spaces are: {held}.", "invalid_vector"
            )
        if request.mode not in ("hybrid", name):
            raise InvalidInput(
                f"The {request.mode} mode has no use for the vector {name!r}.", "invalid_vector"
            )
        vector = checked_vector(numbers, name)
        check_dimensions(name, len(vector), snapshot.state.stored_spaces[name]["dimensions"])
        found[name] = unit(vector / np.abs(vector).max())
    return found


def query_in(snapshot: Snapshot, space: Space, intent: Intent, share: float) -> VectorQuery | None:
    """Return None if the space can read nothing of what is wanted."""
    reader = snapshot.reader(space.name)
    if not intent.by_example:
        given = intent.vectors.get(space.name)
        vector = wanted = space.encode_query(intent.texts[0][0])[0] if given is None else given
    else:
        vectors = unit(
            np.concatenate([_of_example(snapshot, space, intent, at) for at in range(len(intent.texts))])
        )
        weights = np.array([weight for _, weight in intent.texts], dtype=np.float32)
        if space.name in intent.vectors:
            vectors, weights = (
                np.vstack([vectors, intent.vectors[space.name]]),
                np.append(weights, weights.max()),
            )
        vector, wanted = weights @ vectors, vectors[weights > 0]
    if not wanted.any():
        return None
    # A query may match any passage. An example is compared with whole documents.
    tables = space.tables[:1] if intent.by_example else space.tables
    return VectorQuery(space.name, reader, tables, space.metric.prepare(vector), share)


def _of_example(snapshot: Snapshot, space: Space, intent: Intent, place: int) -> Floats:
    text, key = intent.texts[place][0], intent.example_keys[place]
    if not isinstance(space, StoredSpace):
        return space.encode_query(text)
    # The example may have been written since the snapshot was taken.
    is_indexed = key is not None and key < len(snapshot.alive)
    held = snapshot.reader(space.name).lookup(space.tables[0], np.array([key] * is_indexed, dtype=np.int64))
    return held if held.any() else space.encode([text])
