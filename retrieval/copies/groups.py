"""Groups of copies: the same DOI, the same title and year, or the same or nearly the same words.

A wrong group can hide a document, and a missed one only costs a second reading. So doubt keeps documents apart.
"""

import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from retrieval.base.arrays import Array, Keys, Mask, splitmix
from retrieval.copies.sketches import (
    TELLING_TITLE,
    Sketches,
    are_near,
    joined,
    near_pairs,
    resemblance,
)
from retrieval.copies.traits import Column, Traits, author_names, columns_by_trait, traits

_TELLING_WITHOUT_YEAR = 6
_MOST_SPELLINGS = 4
"""A DOI with more titles than this is that of a book, or of a supplement of conference abstracts."""


@dataclass(frozen=True, eq=False)
class Groups:
    """The documents that have copies. A group's members are together, the fullest first."""

    keys: Keys
    firsts: Keys
    """For each of `keys`, the earliest key of its group. They ascend."""

    @property
    def fullest(self) -> Keys:
        """For each of `keys`, the fullest document of its group."""
        return self.keys[self.firsts.searchsorted(self.firsts)]

    def others(self, key: int) -> Keys:
        """Return one document's copies."""
        return np.asarray(self.keys[np.isin(self.firsts, self.firsts[self.keys == key]) & (self.keys != key)])

    def spread(self, mask: Mask) -> Mask:
        """Return some documents with all their copies."""
        found = mask.copy()
        found[self.keys[np.isin(self.firsts, self.firsts[mask[self.keys]])]] = True
        return found

    def one_of_each(self, among: Mask, *preferred: Mask) -> Mask:
        """Keep one document of each group: that in the earliest of the `preferred` masks, or else the fullest."""
        held = among[self.keys]
        keys, firsts, found = self.keys[held], self.firsts[held], among.copy()
        order = np.lexsort([*(~mask[keys] for mask in reversed(preferred)), firsts])
        found[keys] = False
        found[keys[order[np.unique(firsts[order], return_index=True)[1]]]] = True
        return found


class CopyFinder:
    """It outlasts a searcher, since a judgement makes a new one and changes no group."""

    def __init__(self) -> None:
        self._known: tuple[object, Groups] | None = None
        self._lock = threading.Lock()

    def groups(
        self,
        sketches: Callable[[], Sequence[Sketches]],
        alive: Mask,
        fields: Sequence[str],
        column: Callable[[str], Column],
        parts: Array,
    ) -> Groups:
        """`fields` are the metadata's. `parts` says by key which documents a user has split off."""
        columns = columns_by_trait(fields, column)
        own = traits(columns, len(alive))
        authors = [
            int(splitmix((one.keys << 32 | one.numbers).astype(np.uint64)).sum())
            for one in columns["authors"]
        ]
        inputs = [hash(array.tobytes()) for array in (alive, parts, *own)], authors
        with self._lock:
            if self._known is None or self._known[0] != inputs:
                keys = firsts = np.empty(0, dtype=np.int64)
                if alive.any():
                    every = joined(sketches())
                    living = every.rows(np.flatnonzero(alive[every.keys]))
                    keys, firsts = _Linking(living, own, parts, columns["authors"]).groups()
                self._known = inputs, Groups(keys, firsts)
            return self._known[1]


def _always(*_: int) -> bool:
    return True


class _Linking:
    """Union-find over rows of sketches, from the surest evidence to the least. No group gets two DOIs."""

    def __init__(self, sketches: Sketches, own: Traits, parts: Array, authors: list[Column]) -> None:
        keys = sketches.keys
        self._sketches, self._authors = sketches, authors
        self._year, self._dois = own.year[keys], own.doi[keys]
        self._classes = splitmix(own.message[keys] + splitmix(parts[keys].astype(np.uint64)))
        self._parents = list(range(len(keys)))
        self._names: dict[int, set[str]] = {}
        self._group_dois: list[int] = self._dois.tolist()

    def groups(self) -> tuple[Keys, Keys]:
        sketches = self._sketches
        has_text = sketches.words > sketches.title_words
        # Pictures and scans without text are titled by their files' names, which says little.
        is_telling = has_text | ((sketches.words >= _TELLING_WITHOUT_YEAR) & (self._year == 0))
        for rows in self._sharing(self._dois, self._dois > 0):
            is_own = len(set(sketches.title[rows].tolist())) <= _MOST_SPELLINGS
            self._link(rows, _always if is_own else self._has_same_title)
        for rows in self._sharing(sketches.wording, is_telling):
            self._link(rows, _always)
        titled = list(
            self._sharing(sketches.title + self._year, (self._year > 0) & (sketches.title_words > 0))
        )
        self._names = author_names(self._authors, sketches.keys[[row for rows in titled for row in rows]])
        for rows in titled:
            self._link(rows, self._is_same_paper)
        for left, right in near_pairs(sketches, np.flatnonzero(is_telling), self._classes).tolist():
            self._link_near(left, right)
        roots = np.array(list(map(self._root, range(len(sketches.keys)))), dtype=np.int64)
        copies = np.flatnonzero(np.bincount(roots)[roots] > 1)
        copies = copies[np.lexsort([copies, -sketches.words[copies], roots[copies]])]
        return sketches.keys[copies], sketches.keys[roots[copies]]

    def _sharing(self, values: Array, among: Mask) -> Iterator[list[int]]:
        """Yield each set of rows that have the same value and class."""
        rows = np.flatnonzero(among)
        mixed = splitmix(values[rows]) + self._classes[rows]
        order = mixed.argsort(kind="stable")
        _, starts, sizes = np.unique(mixed[order], return_index=True, return_counts=True)
        for start, size in zip(starts[sizes > 1].tolist(), sizes[sizes > 1].tolist(), strict=True):
            yield rows[order[start : start + size]].tolist()

    def _link(self, rows: list[int], is_same: Callable[[int, int], bool]) -> None:
        """Each row joins the first that it can of the few before it that joined none."""
        leaders: list[int] = []
        for row in rows:
            if not any(is_same(leader, row) and self._unite(leader, row) for leader in leaders[-20:]):
                leaders.append(row)

    def _has_same_title(self, one: int, other: int) -> bool:
        return bool(self._sketches.title[one] == self._sketches.title[other])

    def _is_same_paper(self, one: int, other: int) -> bool:
        names = [self._names.get(int(self._sketches.keys[row])) for row in (one, other)]
        if resemblance(self._sketches, np.array(one), np.array(other)) >= 0.5 and self._has_text(one):
            return True
        if names[0] and names[1]:
            return bool(names[0] & names[1])
        return bool(self._sketches.title_words[[one, other]].max() >= TELLING_TITLE)

    def _has_text(self, row: int) -> bool:
        return bool(self._sketches.words[row] > self._sketches.title_words[row])

    def _link_near(self, left: int, right: int) -> None:
        """The groups' first members must be near too, or a chain of drafts would join two unlike texts."""
        one, other = self._root(left), self._root(right)
        if one == other:
            return
        is_direct = (one, other) == (left, right) or not (self._has_text(one) and self._has_text(other))
        if is_direct or are_near(self._sketches, np.array(one), np.array(other)):
            self._unite(one, other)

    def _unite(self, left: int, right: int) -> bool:
        first, second = sorted((self._root(left), self._root(right)))
        dois = {self._group_dois[first], self._group_dois[second]} - {0}
        if len(dois) > 1:
            return False
        self._parents[second], self._group_dois[first] = first, max(dois, default=0)
        return True

    def _root(self, row: int) -> int:
        parents = self._parents
        while parents[row] != row:
            parents[row] = row = parents[parents[row]]
        return row
