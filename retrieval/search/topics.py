"""A collection's topics, and the names that users give them."""

import numpy as np
from pydantic import Field

from retrieval.base.arrays import Array
from retrieval.base.requests import Request
from retrieval.documents import Json
from retrieval.documents.checks import checked_string
from retrieval.errors import NotFound
from retrieval.search.results.words import still_said
from retrieval.search.view import View
from retrieval.spaces.topics import named
from retrieval.store import collections, models


class Renaming(Request):
    name: str = Field("", max_length=200)
    """Empty brings back the name that training gave."""
    subtopic: bool = False
    """Whether the number is a subtopic's."""


def topics(view: View) -> list[Json]:
    """Return them with their subtopics, the largest first. `topic` and `subtopic` are the numbers to filter on."""
    found = view.trained("Listing topics").topics
    with view.database.reading() as connection:
        names = models.topic_names(connection, view.state.key, view.version or 0)
    parents = found.subtopics.parents
    sizes, inner = _sizes(view, "_topic", len(found.words)), _sizes(view, "_subtopic", len(parents))

    def subtopics(topic: int) -> list[Json]:
        own = (number for number in np.argsort(-inner, kind="stable").tolist() if parents[number] == topic)
        return [
            {
                "subtopic": one,
                "name": names.get(f"subtopic {one}", named(still_said(view, found.subtopics.phrases[one]))),
                "documents": int(inner[one]),
            }
            for one in own
        ]

    return [
        {
            "topic": topic,
            "name": names.get(f"topic {topic}", named(still_said(view, found.naming(topic)))),
            "words": still_said(view, found.words[topic]),
            "documents": int(sizes[topic]),
            "subtopics": subtopics(topic),
        }
        for topic in np.argsort(-sizes, kind="stable").tolist()
    ]


def _sizes(view: View, field: str, count: int) -> Array:
    counts = view.value_counts(field)
    return np.array([counts.get(number, 0) for number in range(count)], dtype=np.int64)


def rename(view: View, number: int, request: Renaming) -> None:
    found = view.trained("Renaming a topic").topics
    kind, count = (
        ("subtopic", len(found.subtopics.parents)) if request.subtopic else ("topic", len(found.words))
    )
    if not 0 <= number < count:
        raise NotFound(
            f"There is no {kind} {number}. List the topics to see their numbers.", "topic_not_found"
        )
    with view.database.writing() as connection:
        state = collections.get(connection, view.state.name, lock=True)
        name = checked_string(request.name, "name").strip()
        models.name_topic(connection, state.key, view.version or 0, f"{kind} {number}", name)
