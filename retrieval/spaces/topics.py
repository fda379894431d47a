"""Clusters of the `topic` space, found without labels, and the smaller ones that large ones open into."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

import numpy as np

from retrieval.base.arrays import Array, Floats, Ints

NAMING_PHRASES = 3


def named(phrases: list[str]) -> str:
    return ", ".join(phrases[:NAMING_PHRASES]) or "other"


class Subtopics(NamedTuple):
    parents: list[int]
    centres: Floats
    """A unit `detail` code for each."""
    phrases: list[list[str]]

    def assign(self, topics: Ints, details: Floats) -> Ints:
        """Return each document's nearest subtopic of its own topic, or -1 where that has none."""
        is_own = topics[:, None] == np.array(self.parents, dtype=np.int64)
        if not self.parents:
            return np.full(len(topics), -1)
        return np.where(is_own.any(axis=1), np.where(is_own, details @ self.centres.T, -2).argmax(axis=1), -1)


_NONE = Subtopics([], np.empty((0, 0), dtype=np.float32), [])


@dataclass(frozen=True, eq=False)
class Topics:
    centres: Floats
    """A unit row a topic, the largest topic first."""
    words: list[list[str]]
    """Each topic's most telling words, best first."""
    phrases: list[list[str]] = field(default_factory=list)
    """The same with phrases, and without boilerplate. The first release's models have none."""
    subtopics: Subtopics = _NONE

    def naming(self, topic: int) -> list[str]:
        return (self.phrases and self.phrases[topic]) or self.words[topic]

    def assign(self, codes: Floats) -> Ints:
        return np.asarray(np.argmax(codes @ self.centres.T, axis=1), dtype=np.int64)

    def to_stored(self) -> tuple[dict[str, Any], dict[str, Array]]:
        parents, centres, phrases = self.subtopics
        header = {"topics": self.words, "phrases": self.phrases, "subtopics": [parents, phrases]}
        return header, {"topics": self.centres, "subtopics": centres}

    @classmethod
    def from_stored(cls, header: Mapping[str, Any], arrays: Mapping[str, Array]) -> Self:
        parents, phrases = header.get("subtopics", ([], []))
        subtopics = Subtopics(parents, arrays["subtopics"], phrases) if parents else _NONE
        return cls(arrays["topics"], header["topics"], header.get("phrases", []), subtopics)
