"""Whether one text is plainly an edit of another."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import pairwise

Features = Counter[str]
EDIT = 2 / 3
"""An edit shares at least this much with the text that it was made from."""

_WORD = re.compile(r"[\u0e00-\u0eff\u3040-\u9fff]|\w+")
_CHARACTERS = 100_000


def features(text: str, ignored: str = "") -> Features:
    """Count a text's words and pairs of neighbouring words, leaving out the words of `ignored`."""
    left_out = set(_WORD.findall(ignored.casefold()))
    words = [word for word in _WORD.findall(text[:_CHARACTERS].casefold()) if word not in left_out]
    return Counter([*words, *map(" ".join, pairwise(words))])


class Scale:
    """Compares the texts of one table. What many of its rows say is a form, and shows little."""

    def __init__(self, rows: Iterable[Features] = ()) -> None:
        self._rows_with = Counter(feature for row in rows for feature in row)

    def _weight(self, counts: Features) -> float:
        return sum(count * 2 / max(self._rows_with[feature], 2) for feature, count in counts.items())

    def likeness(self, old: Features, new: Features) -> float:
        """Return the share of the longer text that both have. A text that was only added to counts as an edit."""
        shared, before, after = map(self._weight, (old & new, old, new))
        share = shared / max(before, after) if shared else 0.0
        return max(share, EDIT) if old.total() > 1 and shared >= 0.9 * before else share


def is_edit(old: str, new: str) -> bool:
    return old == new or Scale().likeness(features(old), features(new)) >= EDIT


def only_adds(old: str, new: str) -> bool:
    return old == new or (bool(words := features(old)) and words.total() > 1 and words <= features(new))


def edition_share(pairs: Sequence[tuple[str, str, str]]) -> float:
    """Of an id, an old text and a new one each: how far the new are an edition of the old, or zero if they are not.

    Half of the rows must be edits of those with their ids, beyond the likeness of any row to any other.
    """
    if all(old == new for _, old, new in pairs):
        return 1.0
    if len(pairs) == 1:
        share = Scale().likeness(features(pairs[0][1]), features(pairs[0][2]))
        return share if share >= EDIT else 0.0
    olds, news = ([(pair[side], features(pair[side][:5000], pair[0])) for pair in pairs] for side in (1, 2))
    scale = Scale(counts for _, counts in olds + news)

    def count_edits(others: list[tuple[str, Features]]) -> int:
        both = zip(olds, others, strict=True)
        return sum(old[0] == new[0] or scale.likeness(old[1], new[1]) >= EDIT for old, new in both)

    matched, by_chance = count_edits(news), count_edits(news[1:] + news[:1])
    is_edition = matched > by_chance and 2 * (matched - by_chance) >= len(pairs) - by_chance
    return matched / len(pairs) if is_edition else 0.0
