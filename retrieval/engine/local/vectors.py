"""Vectors in FAISS: an index for each segment and table, searched together as they stood at one moment.

Every table has a flat index. A large one that proposes candidates also has inverted lists of 4-bit codes. The flat
one is read in place from the segment's mapped file, so that the processes of a server share one copy.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import cache, cached_property, partial
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from retrieval import kernel
from retrieval.base import budget
from retrieval.base.arrays import Array, DocIds, Floats, Mask
from retrieval.engine.codes import Encoded, Table
from retrieval.engine.local.chain import Segment, index_of, let_go
from retrieval.engine.protocol import DECIMALS, NO_HITS, Hits, Nearest
from retrieval.spaces.space import PASSAGES, WHOLE

_LISTED_TABLES = ("detail", WHOLE, PASSAGES)
_LISTED_FROM = 4000
"""Rows. A flat search of fewer takes no longer than choosing lists would."""
_FEWEST_LISTED_NUMBERS = 32
"""Shorter vectors lie too close together for 4-bit codes to order, and are quick to compare in full."""
_ROWS_A_LIST = 256
_MOST_LISTS = 1024
_TRAINING_ROWS_A_LIST = 32
_MARGIN = 0.33
"""An approximate search reads each list whose centre is within this cosine of the nearest centre's. So it reads little
where the codes form tight groups, and much where they do not."""
_READ_ROWS = 10_000
"""It also reads at least so many of the rows that are allowed."""
_NARROW_FILTER = 2000
_NOISE = 2 * 10.0**-DECIMALS
_ALIGNMENT = 64


def _faiss() -> Any:
    """It loads at first use, since it must never meet torch, which a program that only trains may have loaded."""
    import faiss

    # The setting is the calling thread's own. Searches run side by side, so one thread each is quickest.
    faiss.omp_set_num_threads(1)
    return faiss


@cache
def _probing(lists: int) -> Any:
    return _faiss().SearchParametersIVF(nprobe=lists)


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
    index = faiss.index_factory(
        codes.shape[1], f"IVF{lists},PQ{codes.shape[1]}x4fsr", faiss.METRIC_INNER_PRODUCT
    )
    index.cp.niter, index.cp.min_points_per_centroid = 6, 1
    index.pq.cp.niter, index.pq.cp.max_points_per_centroid, index.pq.cp.min_points_per_centroid = 8, 64, 1
    index.train(codes[np.linspace(0, len(codes) - 1, lists * _TRAINING_ROWS_A_LIST, dtype=np.int64)])
    index.add(codes)
    return np.asarray(faiss.serialize_index(index))


class Lists(NamedTuple):
    """Those of a table's inverted lists that are read, the nearest first."""

    numbers: Array
    cosines: Floats


class Found(NamedTuple):
    docs: DocIds
    rough: Floats | None
    """Their cosines by the lists' codes, if they came from those."""
    floor: float
    """A cosine that no other row passes."""


class CodeIndex:
    """One table of one segment."""

    def __init__(self, name: str, arrays: Mapping[str, Array], let_go: Callable[[], None]) -> None:
        self._let_go = let_go
        self.docs: DocIds = arrays.get(f"{name}.docs", arrays["docs"])
        self._flat_data, self._lists_data = arrays[f"{name}.flat"], arrays.get(f"{name}.lists")
        self._no_codes = arrays[f"{name}.none"]
        self._is_binary = self._no_codes.dtype == np.uint8

    def __len__(self) -> int:
        return len(self.docs)

    @cached_property
    def where(self) -> slice | DocIds:
        return index_of(self.docs)

    def _read(self, data: Array) -> Any:
        faiss = _faiss()
        reader = faiss.ZeroCopyIOReader(faiss.swig_ptr(data), len(data))
        return (faiss.read_index_binary if self._is_binary else faiss.read_index)(reader)

    @cached_property
    def flat(self) -> Any:
        return self._read(self._flat_data[self._flat_data[0] :])

    @cached_property
    def lists(self) -> Any:
        if self._lists_data is None:
            return None
        lists = self._read(self._lists_data)
        self._let_go()  # FAISS has copied their codes.
        return lists

    @cached_property
    def centres(self) -> Floats | None:
        """Of its lists."""
        return None if self.lists is None else self.lists.quantizer.reconstruct_n(0, self.lists.nlist)

    @cached_property
    def codes(self) -> Array:
        """A flat index ends with its codes, row by row."""
        size = len(self) * self._no_codes.shape[1] * self._no_codes.itemsize
        data = self._flat_data[len(self._flat_data) - size :]
        return data.view(self._no_codes.dtype).reshape(len(self), self._no_codes.shape[1])

    def nearest(self, vector: Array, depth: int, allowed: Mask | None, lists: Lists | None) -> Found:
        """Return the nearest `depth` rows, or with `lists` rows that are likely to be. `allowed` is by row."""
        available = len(self) if allowed is None else int(np.count_nonzero(allowed))
        if available <= (depth if allowed is None else max(depth, _NARROW_FILTER)):
            return Found(self.docs if allowed is None else self.docs[allowed], None, -np.inf)
        if lists is not None and not len(lists.numbers):
            return Found(lists.numbers, None, 1)
        faiss = _faiss()
        bitmap = None if allowed is None else np.packbits(allowed, bitorder="little")
        chosen = {} if bitmap is None else {"sel": faiss.IDSelectorBitmap(bitmap)}
        if lists is None:
            options = faiss.SearchParameters(**chosen) if chosen else None
            [found], [rows] = self.flat.search(vector[None], depth, params=options)
        else:
            count, found, rows = len(lists.numbers), np.empty(depth, np.float32), np.empty(depth, np.int64)
            options = faiss.SearchParametersIVF(nprobe=count, **chosen) if chosen else _probing(count)
            arrays = map(faiss.swig_ptr, (lists.numbers, lists.cosines, found, rows))
            self.lists.search_preassigned_c(1, faiss.swig_ptr(vector), depth, *arrays, False, options)
        rough = None if lists is None else found
        if rows[-1] >= 0:
            return Found(
                self.docs.take(rows),
                rough,
                1 - found[-1] / (4 * len(vector)) if self._is_binary else found[-1],
            )
        # The lists that were not read hold more.
        floor = -np.inf if lists is None or len(lists.numbers) == self.lists.nlist else 1
        return Found(self.docs.take(rows[rows >= 0]), None if rough is None else rough[rows >= 0], floor)


_Allowed = list[tuple[CodeIndex, Mask | None]]
"""Tables, each with the rows that may be found. None stands for all."""


class VectorSegment(Segment):
    MOST_WEIGHT = 300_000

    @cached_property
    def tables(self) -> dict[str, CodeIndex]:
        names = [name.removesuffix(".flat") for name in self.arrays if name.endswith(".flat")]
        return {name: CodeIndex(name, self.arrays, partial(let_go, self.mapped)) for name in names}

    @staticmethod
    def build(blocks: Sequence[Encoded]) -> dict[str, Array]:
        arrays, every = dict[str, Array](), np.concatenate([block.docs for block in blocks])
        for name in blocks[0].tables:
            docs, codes = map(np.concatenate, zip(*(block.tables[name] for block in blocks), strict=True))
            if (docs[1:] < docs[:-1]).any():
                order = docs.argsort(kind="stable")
                docs, codes = docs[order], codes[order]
            # Most tables have a row for each of the segment's documents, and so need no list of them.
            arrays |= {} if np.array_equal(docs, every) else {f"{name}.docs": docs}
            arrays |= {
                f"{name}.flat": _flat_bytes(codes),
                f"{name}.none": codes[:0].copy(),
            }
            if (
                name in _LISTED_TABLES
                and len(codes) >= _LISTED_FROM
                and codes.shape[1] >= _FEWEST_LISTED_NUMBERS
            ):
                arrays[f"{name}.lists"] = _lists_bytes(codes)
        return arrays

    def block(self, kept: Mask) -> Encoded:
        rows = {name: np.flatnonzero(kept[table.docs]) for name, table in self.tables.items()}
        tables = {
            name: Table(own.docs[rows[name]], own.codes[rows[name]]) for name, own in self.tables.items()
        }
        return Encoded(self.docs[kept[self.docs]], tables)


class Part(NamedTuple):
    table: CodeIndex
    live: Mask
    """By doc id, the documents that the table speaks for."""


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
        """Each segment comes with the doc ids that it speaks for. `whole` and `passages` name its tables."""

        def parts(name: str | None) -> list[Part]:
            return [Part(one.tables[name], live) for one, live in segments if name and len(one.tables[name])]

        self._no_codes, self._size = no_codes, size
        self.whole, self.passages = parts(whole), parts(passages)
        self._living_rows: dict[CodeIndex, Mask | None] = {}

    def _parts(self, order: Nearest) -> list[Part]:
        return self.whole + self.passages if order.passages else self.whole

    @cached_property
    def held(self) -> Mask:
        """By doc id, the living documents that have a vector."""
        held = np.zeros(self._size, dtype=bool)
        for table, live in self.whole:
            held[table.where] |= live[table.where]
        return held

    @cached_property
    def count(self) -> int:
        return int(np.count_nonzero(self.held))

    def _allowed_rows(self, part: Part, allowed: Mask | None) -> Mask | None:
        """None stands for all."""
        table, live = part
        if allowed is not None:
            return (allowed & live)[table.where]
        if table not in self._living_rows:
            rows = live[table.where]
            self._living_rows[table] = None if rows.all() else rows
        return self._living_rows[table]

    def top(self, order: Nearest, count: int, allowed: Mask | None) -> Hits:
        """FAISS cuts ties differently for each depth, so an exact search reads on until it is past the last tie."""
        tables = [(part.table, self._allowed_rows(part, allowed)) for part in self._parts(order)]
        if not tables or not count:
            return NO_HITS
        vector = np.ascontiguousarray(order.vector, self._no_codes.dtype)
        # The codes of the lists are coarse, so more are taken from them than are wanted.
        depth = count + 8 + count // 16 if order.is_exact else count + 70
        anchor = 1.0
        while True:
            lists = {} if order.is_exact else _lists_to_read(vector, tables, depth, anchor)
            docs, floor = _read(vector, tables, lists, depth)
            hits = Hits.ranked(docs, self.scores(order, docs))
            is_enough = len(hits) >= count and (not order.is_exact or hits.scores[count - 1] > floor + _NOISE)
            if floor == -np.inf or (is_enough and not (lists and allowed is not None and anchor == 1)):
                return hits[:count]
            # A filter may leave nothing in the nearest lists, so the margin is then taken from what it does leave.
            anchor, depth = (
                (min(hits.scores[:10][-1], 1 - _NOISE), depth) if is_enough else (anchor, 4 * depth)
            )

    @cached_property
    def _tables(self) -> tuple[kernel.Record, kernel.Record]:
        """For the kernel: those of whole documents, and those with the passages' too."""
        sets = {id(live): kernel.set_of(live) for live in {id(live): live for _, live in self.whole}.values()}
        whole, passages = (
            [
                (
                    table.codes,
                    table.docs,
                    sets[id(live)] if id(live) in sets else kernel.set_of(live),
                    own is self.passages,
                )
                for table, live in own
            ]
            for own in (self.whole, self.passages)
        )
        return kernel.tables(whole), kernel.tables(whole + passages)

    def scores(self, order: Nearest, docs: DocIds) -> Array:
        return kernel.best_cosines(self._tables[order.passages], order.vector, docs)

    def lookup(self, docs: DocIds) -> Array:
        return kernel.codes(self._tables[False], self._no_codes, docs)


def _read(
    vector: Array, tables: _Allowed, lists: Mapping[CodeIndex, Lists], depth: int
) -> tuple[DocIds, float]:
    """Return the documents of each table's nearest rows, and a cosine that no row which was left out passes."""
    every, docs = [], set[int]()
    for table, allowed in tables:
        budget.check()
        every.append(table.nearest(vector, depth, allowed, lists.get(table)))
    # Reading a row's whole code misses the cache, so only the best of all the lists are kept for that.
    rough = sorted(chain.from_iterable([one.rough.tolist() for one in every if one.rough is not None]))
    least = rough[-depth] if len(rough) > depth else -np.inf
    for one in every:
        docs.update((one.docs if one.rough is None else one.docs[one.rough >= least]).tolist())
    return np.fromiter(docs, np.int64, len(docs)), max(least, *[one.floor for one in every])


def _lists_to_read(vector: Floats, tables: _Allowed, depth: int, anchor: float) -> dict[CodeIndex, Lists]:
    """Return them for the tables that have lists. The margin is from the nearest centre, or an `anchor` below it."""
    cosines, available = {}, 0
    for table, allowed in tables:
        if table.centres is not None:
            cosines[table] = table.centres.dot(vector)
            available += len(table) if allowed is None else int(np.count_nonzero(allowed))
    if not available:
        return {}
    (every := np.concatenate([*cosines.values()])).sort()
    least = min(len(every) * max(_READ_ROWS, 16 * depth) // available + 1, len(every))
    limit, found = min(min(every[-1], anchor) - _MARGIN, every[-least]), {}
    for table, own in cosines.items():
        numbers = (own >= limit).nonzero()[0]
        numbers = numbers.take((-own.take(numbers)).argsort())
        found[table] = Lists(numbers, own.take(numbers))
    return found
