"""Vectors in FAISS: an index for each segment and table, searched together as they stood at one moment.

Every table has a flat index. A large one that proposes candidates also has inverted lists of 8-bit codes. Both are
read in place from the segment's mapped file, so that the processes of a server share one copy.
"""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from retrieval.base import budget
from retrieval.base.arrays import Array, Keys, Mask, mask_of
from retrieval.engine.codes import Encoded, Table
from retrieval.engine.local.segment import Segment
from retrieval.engine.protocol import DECIMALS, NO_HITS, Hits, Nearest
from retrieval.spaces.space import PASSAGES, WHOLE

_LISTED_TABLES = ("detail", WHOLE, PASSAGES)
_LISTED_FROM = 4000
"""Rows. A flat search of fewer takes no longer than choosing lists would."""
_ROWS_A_LIST = 100
_MOST_LISTS = 2048
_TRAINING_ROWS_A_LIST = 24
_READ_ROWS, _READ_SHARE = 10_000, 0.1
"""An approximate search reads at least so many rows, and at least this share of them."""
_LEAST_READ = _NARROW_FILTER = 2000
_NOISE = 2 * 10.0**-DECIMALS
_ALIGNMENT = 64
_BLOCK = 20_000


def _faiss() -> Any:
    """It loads at first use, since it must never meet torch, which a program that only trains may have loaded."""
    import faiss

    # The setting is the calling thread's own. Searches run side by side, so one thread each is quickest.
    faiss.omp_set_num_threads(1)
    return faiss


def _flat_bytes(codes: Array) -> Array:
    """The first byte says how many come before the index, which puts its codes at the start of a cache line."""
    faiss, is_binary = _faiss(), codes.dtype == np.uint8
    index = faiss.IndexBinaryFlat(8 * codes.shape[1]) if is_binary else faiss.IndexFlatIP(codes.shape[1])
    index.add(codes)
    data = (faiss.serialize_index_binary if is_binary else faiss.serialize_index)(index)
    gap = _ALIGNMENT - (len(data) - codes.nbytes) % _ALIGNMENT
    return np.concatenate([np.full(gap, gap, dtype=np.uint8), data])


def _lists_bytes(codes: Array) -> Array:
    faiss, lists = _faiss(), min(len(codes) // _ROWS_A_LIST, _MOST_LISTS)
    index = faiss.index_factory(codes.shape[1], f"IVF{lists},SQ8", faiss.METRIC_INNER_PRODUCT)
    index.by_residual = False
    index.cp.niter, index.cp.min_points_per_centroid = 6, 1
    index.train(codes[np.linspace(0, len(codes) - 1, lists * _TRAINING_ROWS_A_LIST, dtype=np.int64)])
    index.add(codes)
    return np.asarray(faiss.serialize_index(index))


class CodeIndex:
    """One table of one segment."""

    def __init__(self, name: str, arrays: Mapping[str, Array]) -> None:
        self.keys: Keys = arrays[f"{name}.keys"]
        self._flat_data, self._lists_data = arrays[f"{name}.flat"], arrays.get(f"{name}.lists")
        self._no_codes = arrays[f"{name}.none"]
        self._is_binary = self._no_codes.dtype == np.uint8

    def __len__(self) -> int:
        return len(self.keys)

    def _read(self, data: Array) -> Any:
        faiss = _faiss()
        reader = faiss.ZeroCopyIOReader(faiss.swig_ptr(data), len(data))
        return (faiss.read_index_binary if self._is_binary else faiss.read_index)(reader)

    @cached_property
    def flat(self) -> Any:
        return self._read(self._flat_data[self._flat_data[0] :])

    @cached_property
    def lists(self) -> Any:
        return None if self._lists_data is None else self._read(self._lists_data)

    @cached_property
    def _codes(self) -> Array:
        """A flat index ends with its codes, row by row."""
        size = len(self) * self._no_codes.shape[1] * self._no_codes.itemsize
        data = self._flat_data[len(self._flat_data) - size :]
        return data.view(self._no_codes.dtype).reshape(len(self), self._no_codes.shape[1])

    def codes(self, rows: Array) -> Array:
        return self._codes.take(rows, axis=0)

    def cosines(self, vector: Array, rows: Array) -> Array:
        """Each is summed alone, so a row scores the same whatever it is scored with."""
        if len(rows) > _BLOCK:
            return np.concatenate([self.cosines(vector, own) for own in np.array_split(rows, 2)])
        if self._is_binary:
            return np.asarray(1 - np.bitwise_count(self.codes(rows) ^ vector).sum(axis=1) / (4 * len(vector)))
        return np.asarray(np.einsum("ij,j->i", self.codes(rows), vector), dtype=np.float64)

    def rows_of(self, keys: Keys) -> tuple[Array, Array]:
        """Return every row of these keys, and for each its place in `keys`."""
        above_first = keys - self.keys[0]
        first = self._first_rows.take(above_first, mode="clip")
        counts = self._first_rows.take(above_first + 1, mode="clip") - first
        places = counts.nonzero()[0]
        if len(places) == counts.sum():
            return first[places], places
        places = np.repeat(np.arange(len(keys)), counts)
        return first[places] + np.arange(len(places)) - (np.cumsum(counts) - counts)[places], places

    @cached_property
    def _first_rows(self) -> Array:
        """For each key from the first to one past the last. A binary search would miss the cache at every step."""
        return self.keys.searchsorted(np.arange(self.keys[0], self.keys[-1] + 2)).astype(np.int32)

    def nearest(self, vector: Array, depth: int, allowed: Mask | None, share: float) -> tuple[Array, bool]:
        """Return rows that include the nearest `depth` of those read, and whether there are no others.

        `allowed` is by row. About a `share` of the table's rows are compared.
        """
        available = len(self) if allowed is None else int(np.count_nonzero(allowed))
        if available <= (depth if allowed is None else max(depth, _NARROW_FILTER)):
            return (np.arange(len(self)) if allowed is None else np.flatnonzero(allowed)), True
        faiss = _faiss()
        bitmap = None if allowed is None else np.packbits(allowed, bitorder="little")
        chosen = {} if bitmap is None else {"sel": faiss.IDSelectorBitmap(bitmap)}
        # What passes a filter may lie far from the query, so as many allowed rows are read as without one.
        share *= len(self) / available
        if self.lists is not None and share < 1:
            index, options = (
                self.lists,
                faiss.SearchParametersIVF(nprobe=int(share * self.lists.nlist) + 1, **chosen),
            )
        else:
            index, options = self.flat, faiss.SearchParameters(**chosen) if chosen else None
        rows = index.search(vector[None], depth, params=options)[1][0]
        return rows[rows >= 0], False


class VectorSegment(Segment):
    MOST_WEIGHT = 300_000

    @cached_property
    def tables(self) -> dict[str, CodeIndex]:
        names = [name.removesuffix(".flat") for name in self.arrays if name.endswith(".flat")]
        return {name: CodeIndex(name, self.arrays) for name in names}

    @staticmethod
    def build(blocks: Sequence[Encoded]) -> dict[str, Array]:
        arrays: dict[str, Array] = {}
        for name in blocks[0].tables:
            keys, codes = map(np.concatenate, zip(*(block.tables[name] for block in blocks), strict=True))
            if (keys[1:] < keys[:-1]).any():
                order = keys.argsort(kind="stable")
                keys, codes = keys[order], codes[order]
            arrays |= {
                f"{name}.keys": keys,
                f"{name}.flat": _flat_bytes(codes),
                f"{name}.none": codes[:0].copy(),
            }
            if name in _LISTED_TABLES and len(codes) >= _LISTED_FROM:
                arrays[f"{name}.lists"] = _lists_bytes(codes)
        return arrays

    def block(self, kept: Mask) -> Encoded:
        rows = {name: np.flatnonzero(kept[table.keys]) for name, table in self.tables.items()}
        tables = {
            name: Table(own.keys[rows[name]], own.codes(rows[name])) for name, own in self.tables.items()
        }
        return Encoded(self.keys[kept[self.keys]], tables)


class Part(NamedTuple):
    table: CodeIndex
    live: Mask
    """By key, the documents that the table speaks for."""


class VectorReader:
    """One space. A document scores as its own row, or as the best of that and its passages'."""

    def __init__(
        self,
        no_codes: Array,
        segments: Sequence[tuple[VectorSegment, Mask]],
        whole: str,
        passages: str | None,
        size: int,
    ) -> None:
        """Each segment comes with the keys that it speaks for. `whole` and `passages` name its tables."""

        def parts(name: str | None) -> list[Part]:
            return [Part(one.tables[name], live) for one, live in segments if name and len(one.tables[name])]

        self._no_codes, self._size = no_codes, size
        self.whole, self.passages = parts(whole), parts(passages)
        self._living_rows: dict[CodeIndex, Mask | None] = {}

    def _parts(self, order: Nearest) -> list[Part]:
        return self.whole + self.passages if order.passages else self.whole

    @cached_property
    def held(self) -> Mask:
        """By key, the living documents that have a vector."""
        held = np.zeros(self._size, dtype=bool)
        for table, live in self.whole:
            held |= mask_of(table.keys, self._size) & live
        return held

    @cached_property
    def count(self) -> int:
        return int(np.count_nonzero(self.held))

    def _allowed_rows(self, part: Part, allowed: Mask | None) -> Mask | None:
        """None stands for all."""
        table, live = part
        if allowed is not None:
            return (allowed & live).take(table.keys)
        if table not in self._living_rows:
            rows = live.take(table.keys)
            self._living_rows[table] = None if rows.all() else rows
        return self._living_rows[table]

    def top(self, order: Nearest, count: int, allowed: Mask | None) -> Hits:
        """FAISS cuts ties differently for each depth, so an exact search reads on until it is past the last tie."""
        tables = [(part.table, self._allowed_rows(part, allowed)) for part in self._parts(order)]
        if not tables or not count:
            return NO_HITS
        depth = count + 8 + count // 16 if order.is_exact else count
        while True:
            hits, floor = self._read(order, tables, depth)
            is_enough = len(hits) >= count and (not order.is_exact or hits.scores[count - 1] > floor + _NOISE)
            if is_enough or floor == -np.inf:
                return hits[:count]
            depth *= 4

    def _read(
        self, order: Nearest, tables: list[tuple[CodeIndex, Mask | None]], depth: int
    ) -> tuple[Hits, float]:
        """Return the nearest of each table, and a score that no row which was left out passes."""
        rows = sum(len(table) for table, _ in tables)
        share = 1 if order.is_exact else max(_READ_ROWS / rows, _READ_SHARE, 16 * depth / rows)
        keys, scores, floor = [], [], -np.inf
        for table, allowed in tables:
            budget.check()
            # A small table may hold a whole subject that was imported last, and so gets more than its share.
            found, is_all = table.nearest(order.vector, depth, allowed, max(share, _LEAST_READ / len(table)))
            keys.append(table.keys[found])
            scores.append(table.cosines(order.vector, found))
            floor = floor if is_all or not len(found) else max(floor, scores[-1].min())
        hits = Hits.ranked(np.concatenate(keys), np.concatenate(scores))
        if order.passages and self.passages:
            places = {doc: place for place, doc in reversed(list(enumerate(hits.docs.tolist())))}
            hits = hits if len(places) == len(hits) else hits[np.array(sorted(places.values()))]
        return hits, floor

    def scores(self, order: Nearest, keys: Keys) -> Array:
        # No cosine is as low as this, and `maximum.at` has a fast path that `fmax.at` lacks.
        best = np.full(len(keys), -2.0)
        for part in self._parts(order):
            rows, places = _rows_of(part, keys)
            np.maximum.at(best, places, part.table.cosines(order.vector, rows))
        best[best == -2] = np.nan
        return best

    def lookup(self, keys: Keys) -> Array:
        found = np.zeros((len(keys), self._no_codes.shape[1]), dtype=self._no_codes.dtype)
        for part in self.whole:
            rows, places = _rows_of(part, keys)
            found[places] = part.table.codes(rows)
        return found


def _rows_of(part: Part, keys: Keys) -> tuple[Array, Array]:
    rows, places = part.table.rows_of(keys)
    is_live = part.live.take(keys[places], mode="clip")
    return rows[is_live], places[is_live]
