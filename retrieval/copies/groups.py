"""Groups of copies. Within a group, the *certain* copies say the same thing, and the others nearly so.

Certain copies have the same text, or are records of one publication. Only they share a judgement. A wrong group can
hide a document, and a missed one only costs a second reading, so doubt keeps documents apart.
"""

import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from retrieval.base.arrays import Array, DocIds, Mask, splitmix
from retrieval.copies.comparison import Comparer, Comparison, Fetch
from retrieval.copies.sketches import RESEMBLANCE, TELLING_TITLE, Sketches, joined, may_be_near, near_pairs
from retrieval.copies.traits import Column, Traits, author_names, columns_by_trait, traits

_TELLING_WITHOUT_YEAR = 6
_SAME_ABSTRACT = 0.5
"""Databases add headings and notices to an abstract, or cut it short. This share of the shorter one is still there."""
_MOST_COMPARED = 8
"""Of a large group, so many members are compared with a newcomer."""
_BLOCK = 1000
_MOST_SPELLINGS = 4
"""A DOI with more titles than this is that of a book, or of a supplement of conference abstracts."""


@dataclass(frozen=True, eq=False)
class Groups:
    """The documents that have copies. A group's members are together, the fullest first."""

    docs: DocIds
    firsts: DocIds
    """For each of `docs`, the earliest doc id of its group. They ascend."""
    _certain: "Groups | None" = None

    @property
    def certain(self) -> "Groups":
        """The same without near copies."""
        return self if self._certain is None else self._certain

    @property
    def fullest(self) -> DocIds:
        """For each of `docs`, the fullest document of its group."""
        return self.docs[self.firsts.searchsorted(self.firsts)]

    def others(self, doc: int) -> DocIds:
        """Return one document's copies."""
        return np.asarray(self.docs[np.isin(self.firsts, self.firsts[self.docs == doc]) & (self.docs != doc)])

    def spread(self, mask: Mask) -> Mask:
        """Return some documents with all their copies."""
        found = mask.copy()
        found[self.docs[np.isin(self.firsts, self.firsts[mask[self.docs]])]] = True
        return found

    def one_of_each(self, among: Mask, *preferred: Mask) -> Mask:
        """Keep one document of each group: that in the earliest of the `preferred` masks, or else the fullest."""
        held = among[self.docs]
        docs, firsts, found = self.docs[held], self.firsts[held], among.copy()
        order = np.lexsort([*(~mask[docs] for mask in reversed(preferred)), firsts])
        found[docs] = False
        found[docs[order[np.unique(firsts[order], return_index=True)[1]]]] = True
        return found


class CopyFinder:
    """It outlasts a searcher, since a judgement makes a new one and changes no group."""

    def __init__(self) -> None:
        self._known: tuple[object, Groups] | None = None
        self._lock = threading.Lock()
        self._comparer = Comparer()

    def groups(
        self,
        sketches: Callable[[], Sequence[Sketches]],
        alive: Mask,
        fields: Sequence[str],
        column: Callable[[str], Column],
        parts: Array,
        fetch: Fetch,
    ) -> Groups:
        """`fields` are the metadata's. `parts` says by doc id which documents a user has split off."""
        columns = columns_by_trait(fields, column)
        own = traits(columns, len(alive))
        authors = [
            int(splitmix((one.docs << 32 | one.numbers).astype(np.uint64)).sum())
            for one in columns["authors"]
        ]
        inputs = [hash(array.tobytes()) for array in (alive, parts, *own)], authors
        with self._lock:
            if self._known is None or self._known[0] != inputs:
                found = Groups(*np.empty((2, 0), dtype=np.int64))
                if alive.any():
                    every = joined(sketches())
                    living = every.rows(np.flatnonzero(alive[every.docs]))
                    self._comparer.begin(fetch)
                    found = _Linking(living, own, parts, columns["authors"], self._comparer).groups()
                    self._comparer.end()
                self._known = inputs, found
            return self._known[1]


class _Linking:
    """Union-find over rows of sketches, from the surest evidence to the least. No group gets two DOIs."""

    def __init__(
        self, sketches: Sketches, own: Traits, parts: Array, authors: list[Column], comparer: Comparer
    ) -> None:
        docs = sketches.docs
        self._sketches, self._authors, self._comparer = sketches, authors, comparer
        self._keys: list[int] = docs.tolist()
        self._has_text = sketches.words > sketches.title_words
        self._year, self._dois = own.year[docs], own.doi[docs]
        self._classes = splitmix(own.message[docs] + splitmix(parts[docs].astype(np.uint64)))
        self._parents = list(range(len(docs)))
        self._names: dict[int, set[str]] = {}
        self._group_dois: list[int] = self._dois.tolist()
        self._wordings: dict[int, list[int]] = {}
        """By its root, the rows of a group that stand for its different texts."""

    def groups(self) -> Groups:
        sketches = self._sketches
        # Pictures and scans without text are titled by their files' names, which says little.
        is_telling = self._has_text | ((sketches.words >= _TELLING_WITHOUT_YEAR) & (self._year == 0))
        for rows in self._sharing(self._dois, self._dois > 0):
            is_own = len(set(sketches.title[rows].tolist())) <= _MOST_SPELLINGS
            self._link([rows], (lambda *_: True) if is_own else self._has_same_title, compares=False)
        worded = list(self._sharing(sketches.wording, is_telling))
        self._link(worded, self._is_same)
        titled = list(
            self._sharing(sketches.title + self._year, (self._year > 0) & (sketches.title_words > 0))
        )
        self._names = author_names(self._authors, sketches.docs[[row for rows in titled for row in rows]])
        self._link(titled, self._is_same_publication)
        near = near_pairs(sketches, np.flatnonzero(is_telling), self._classes).tolist()
        # The same file under two names has two titles.
        self._link(near, self._is_same)
        certain = self._groups()
        self._link(worded + near, self._is_near)
        return replace(self._groups(), _certain=certain)

    def _groups(self) -> Groups:
        docs, roots = (
            self._sketches.docs,
            np.array(list(map(self._root, range(len(self._keys)))), dtype=np.int64),
        )
        copies = np.flatnonzero(np.bincount(roots)[roots] > 1)
        copies = copies[np.lexsort([copies, -self._sketches.words[copies], roots[copies]])]
        return Groups(docs[copies], docs[roots[copies]])

    def _sharing(self, values: Array, among: Mask) -> Iterator[list[int]]:
        """Yield each set of rows that have the same value and class."""
        rows = np.flatnonzero(among)
        mixed = splitmix(values[rows]) + self._classes[rows]
        order = mixed.argsort(kind="stable")
        _, starts, sizes = np.unique(mixed[order], return_index=True, return_counts=True)
        for start, size in zip(starts[sizes > 1].tolist(), sizes[sizes > 1].tolist(), strict=True):
            yield rows[order[start : start + size]].tolist()

    def _link(
        self, sets: list[list[int]], is_alike: Callable[[int, int], bool], compares: bool = True
    ) -> None:
        """In each set, a row joins the first that it can of the few before it that joined none."""
        pairs = [(rows, at) for rows in sets for at in range(1, len(rows))]
        leaders: list[int] = []
        for start in range(0, len(pairs), _BLOCK):
            block = pairs[start : start + _BLOCK]
            if compares:
                apart = [
                    (rows[0], rows[at]) for rows, at in block if self._root(rows[0]) != self._root(rows[at])
                ]
                self._comparer.prepare([(self._keys[one], self._keys[other]) for one, other in apart])
            for rows, at in block:
                leaders, row = [rows[0]] if at == 1 else leaders, rows[at]
                if not any(self._join(leader, row, is_alike) for leader in leaders[-20:]):
                    leaders.append(row)

    def _join(self, one: int, other: int, is_alike: Callable[[int, int], bool]) -> bool:
        first, second = sorted((self._root(one), self._root(other)))
        if first == second:
            return True
        dois = {self._group_dois[first], self._group_dois[second]} - {0}
        if len(dois) > 1 or not is_alike(one, other):
            return False
        texts = self._texts_of(first) + self._texts_of(second)
        self._wordings[first] = list({int(self._sketches.wording[row]): row for row in texts}.values())[
            :_MOST_COMPARED
        ]
        self._parents[second], self._group_dois[first] = first, max(dois, default=0)
        return True

    def _texts_of(self, root: int) -> list[int]:
        return self._wordings.get(root, [root] if self._has_text[root] else [])

    def _across(self, one: int, other: int) -> Iterator[tuple[int, int]]:
        """Pair each text of one row's group with each of the other's, so that no chain can join two unlike texts."""
        return product(self._texts_of(self._root(one)), self._texts_of(self._root(other)))

    def _compare(self, one: int, other: int) -> Comparison:
        return self._comparer(self._keys[one], self._keys[other])

    def _has_same_title(self, one: int, other: int) -> bool:
        return bool(self._sketches.title[one] == self._sketches.title[other])

    def _is_same(self, one: int, other: int) -> bool:
        return self._compare(one, other).is_same

    def _is_same_publication(self, one: int, other: int) -> bool:
        """Of two records with the same title and year. Two texts also need an author in common."""
        names = [self._names.get(self._keys[row]) for row in (one, other)]
        shares_author = bool(names[0] and names[1] and names[0] & names[1])
        if texts := [self._compare(*pair) for pair in self._across(one, other)]:
            return all(own.is_same or (shares_author and own.text_overlap >= _SAME_ABSTRACT) for own in texts)
        if names[0] and names[1]:
            return shares_author
        return bool(self._sketches.title_words[[one, other]].max() >= TELLING_TITLE)

    def _is_near(self, one: int, other: int) -> bool:
        if self._compare(one, other).resemblance < RESEMBLANCE:
            return False
        return all(
            self._compare(left, right).resemblance >= RESEMBLANCE
            and may_be_near(self._sketches, np.array(left), np.array(right))
            for left, right in self._across(one, other)
            if {left, right} != {one, other}
        )

    def _root(self, row: int) -> int:
        parents = self._parents
        while parents[row] != row:
            parents[row] = row = parents[parents[row]]
        return row
