"""From what is wanted to the orders that an engine knows: by keywords, and by nearness in a space."""

import numpy as np

from retrieval.base.arrays import Floats, unit
from retrieval.documents.vectors import check_dimensions, checked_vector
from retrieval.engine.protocol import Keywords, Nearest, Term, TitleWord
from retrieval.errors import InvalidInput
from retrieval.search.ranker.intent import Intent
from retrieval.search.requests import Ranking
from retrieval.search.view import View
from retrieval.spaces.space import Space
from retrieval.spaces.stored import StoredSpace

# Whoever searches as they type is mostly after a title that they know.
_TYPED_TITLE = 0.7
_MOST_TYPED = 30


def keywords_of(view: View, intent: Intent) -> Keywords:
    terms = [*map(Term, intent.term_weights, intent.term_weights.values()), *intent.by_language]
    keywords = Keywords(
        terms, list(intent.choices.values()), intent.field_terms, favour_long=not intent.by_example
    )
    if intent.typed:
        keywords.title_words = _title_words(intent)
        keywords.title_phrase = intent.typed[:_MOST_TYPED]
        keywords.title_phrase_weight = view.lexicon.idf(1) * len(keywords.title_phrase)
    return keywords


def _title_words(intent: Intent) -> list[TitleWord]:
    words = [TitleWord([term], _TYPED_TITLE * weight) for term, weight in intent.plain_weights().items()]
    for group in intent.choices.values():
        weight = max(one.weight for one in group)
        likely = [one.term for one in group if one.holders is None and one.weight > weight / 2]
        words.append(TitleWord(likely, _TYPED_TITLE * weight))
    return words


def given_vectors(view: View, request: Ranking) -> dict[str, Floats]:
    """Return the request's own vectors at unit length."""
    found = {}
    for name, numbers in request.vectors.items():
        if name not in view.stored:
            held = ", ".join(view.stored) or "none"
            raise InvalidInput(
                f"No document has vectors named {name!r}. The stored spaces are: {held}.", "invalid_vector"
            )
        if request.mode not in ("hybrid", name):
            raise InvalidInput(
                f"The {request.mode} mode has no use for the vector {name!r}.", "invalid_vector"
            )
        vector = checked_vector(numbers, name)
        check_dimensions(name, len(vector), view.state.stored_spaces[name]["dimensions"])
        found[name] = unit(vector / np.abs(vector).max())
    return found


def nearest_in(view: View, space: Space, intent: Intent) -> Nearest | None:
    """Return None if the space can read nothing of what is wanted."""
    if not intent.by_example:
        given = intent.vectors.get(space.name)
        vector = wanted = space.encode_query(intent.texts[0][0])[0] if given is None else given
    else:
        vectors = unit(
            np.concatenate([_of_example(view, space, intent, at) for at in range(len(intent.texts))])
        )
        weights = np.array([weight for _, weight in intent.texts], dtype=np.float32)
        if space.name in intent.vectors:
            vectors, weights = (
                np.vstack([vectors, intent.vectors[space.name]]),
                np.append(weights, weights.max()),
            )
        vector, wanted = weights @ vectors, vectors[weights > 0]
    # A query may match any passage. An example is compared with whole documents.
    return Nearest(space.name, space.metric.prepare(vector), not intent.by_example) if wanted.any() else None


def _of_example(view: View, space: Space, intent: Intent, place: int) -> Floats:
    text, doc = intent.texts[place][0], intent.example_docs[place]
    if not isinstance(space, StoredSpace):
        return space.encode_query(text)
    # The example may have been written since the view was made.
    is_indexed = doc is not None and doc < view.doc_limit
    held = view.vectors(space.name, np.array([doc] * is_indexed, dtype=np.int64))
    return held if held.any() else space.encode([text])
