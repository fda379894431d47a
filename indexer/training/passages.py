"""Choosing a bounded amount of text to learn from, without its repeats."""

import heapq
import random
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import islice
from typing import NamedTuple

SAMPLE_SIZE = 20_000
"""The most documents that training reads."""
MOST_BYTES = 40_000_000
"""Reading also stops once this much text is kept, which bounds time and memory on long documents."""
ENOUGH = 5_000
"""With fewer documents than this, the later passages of long ones make up the number."""
LONGEST = 6_000
"""Characters. A longer document is cut into passages."""
MOST_PER_DOCUMENT = 200
REPEATS = 4
"""A line counts in this many passages. A few repeats tie a thread together; many are boilerplate."""
SHORTEST_REPEAT = 20
"""Characters. Shorter lines, such as a product's name, recur because they mean something."""


class Passage(NamedTuple):
    own: str
    repeated: str
    """Its lines that earlier passages had, such as footers and quoted replies."""


@dataclass
class Sample:
    passages: list[Passage] = field(default_factory=list)
    documents: int = 0
    duplicates: int = 0


def sample_passages(texts: Iterable[str], seed: int) -> Sample:
    """The start of each distinct text, and later passages evenly from the long ones while there is room."""
    sample, rng = Sample(), random.Random(seed)
    seen: set[int] = set()
    starts: list[str] = []
    later: list[tuple[int, int, str]] = []  # A heap, with the next to give way on top.
    kept = 0
    for text in islice(texts, SAMPLE_SIZE):
        sample.documents += 1
        if hash(text) in seen:
            sample.duplicates += 1
            continue
        seen.add(hash(text))
        count = max(-(-len(text) // LONGEST), 1)
        starts.append(_passage(text, 0, count))
        room = max(ENOUGH - len(starts), 0)
        for turn, number in enumerate(rng.sample(range(1, count), min(count - 1, MOST_PER_DOCUMENT, room))):
            heapq.heappush(later, (-turn, -len(starts), _passage(text, number, count)))
        while len(later) > room:
            heapq.heappop(later)
        kept += len(starts[-1].encode(errors="replace"))
        if kept >= MOST_BYTES:
            break
    lines: dict[int, int] = {}
    sample.passages = [_split_repeats(text, lines) for text in starts + [entry[2] for entry in sorted(later)]]
    return sample


def _passage(text: str, number: int, count: int) -> str:
    """One of `count` near-equal parts."""
    return text[_cut(text, len(text) * number // count) : _cut(text, len(text) * (number + 1) // count)]


def _cut(text: str, place: int) -> int:
    """The next space, if one is near."""
    return max(text.find(" ", place, place + 40), place) if place else 0


def _split_repeats(text: str, seen: dict[int, int]) -> Passage:
    own: list[str] = []
    repeated: list[str] = []
    for line in text.splitlines():
        bare = line.strip(">| \t")
        times = 0
        if len(bare) >= SHORTEST_REPEAT:
            key = hash(bare)
            times = seen[key] = seen.get(key, 0) + 1
        (repeated if times > REPEATS else own).append(line)
    return Passage("\n".join(own), "\n".join(repeated))
