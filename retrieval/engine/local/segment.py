"""A segment is an immutable set of named arrays: one checksummed file, mapped so that processes share it.

Strings are kept in arrays too, and are read in place.
"""

import json
import mmap
import os
import re
import sys
from abc import ABC, abstractmethod
from bisect import bisect_left
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, BinaryIO, ClassVar, Protocol, Self

import numpy as np
import xxhash

from retrieval.base.arrays import Array, DocIds, Mask

# A map holds a file descriptor, so smaller files are read instead. A small collection then holds none.
MAPPED_BYTES = 2_000_000
_ALIGNMENT = 64
_SUM_BYTES = 8
_HEAD_BYTES = 8
_FORMATS: dict[tuple[str, int], Any] = {("i", 8): "q", ("u", 8): "Q", ("u", 4): "I"}


class Block(Protocol):
    """Documents on their way into a segment."""

    @property
    def keys(self) -> DocIds: ...

    @property
    def weight(self) -> int: ...


class DamagedSegment(Exception):
    pass


class Segment(ABC):
    """What one index holds for the changes from `start` up to `end`."""

    MOST_WEIGHT: ClassVar[int]
    """Merging stops here, which bounds its memory."""

    def __init__(
        self, start: int, end: int, arrays: Mapping[str, Array], mapped: mmap.mmap | None = None
    ) -> None:
        self.start, self.end, self.arrays, self.mapped = start, end, arrays, mapped
        self.keys: DocIds = arrays["keys"]
        self.weight = int(arrays["weight"][0])

    @classmethod
    def of(cls, start: int, end: int, blocks: Sequence[Any]) -> Self:
        keys = np.concatenate([block.keys for block in blocks])
        weight = np.array([sum(block.weight for block in blocks)])
        return cls(start, end, {"keys": keys, "weight": weight} | cls.build(blocks))

    @staticmethod
    @abstractmethod
    def build(blocks: Sequence[Any]) -> dict[str, Array]:
        """Return the arrays for these documents."""

    @abstractmethod
    def block(self, kept: Mask) -> Block:
        """Undo `build`, for the documents in a mask by key."""

    @cached_property
    def limit(self) -> int:
        """Its doc ids are below this."""
        return int(self.keys.max(initial=-1)) + 1

    @cached_property
    def where(self) -> slice | DocIds:
        return index_of(self.keys)

    @property
    def name(self) -> str:
        return f"{self.start}-{self.end}.{len(self.keys)}"

    def is_intact(self) -> bool:
        """Whether the file is as long as its map. Reading past a shorter one's end would kill the process."""
        return self.mapped is None or self.mapped.size() >= len(self.mapped)

    def write(self, path: Path) -> None:
        """There is no fsync: after a power cut the checksum fails, and the segment is built again."""
        layout = {name: (array.dtype.str, array.shape) for name, array in self.arrays.items()}
        header = json.dumps({"start": self.start, "end": self.end, "arrays": layout}).encode() + b"\n"
        checksum = xxhash.xxh3_64()
        with path.open("wb") as stream:
            pieces: list[Any] = [header, *(np.ravel(one).view(np.uint8).data for one in self.arrays.values())]
            for data in pieces:
                for part in (data, bytes(-len(data) % _ALIGNMENT)):
                    checksum.update(part)
                    stream.write(part)
            stream.write(checksum.digest())

    @classmethod
    def read(cls, path: Path) -> Self:
        """Only a wrong checksum is damage. An error of the system is raised as it is."""
        with path.open("rb") as stream:
            size = os.fstat(stream.fileno()).st_size
            if not _has_its_checksum(stream, size):
                raise DamagedSegment(path)
            stream.seek(0)
            mapped = mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) if size >= MAPPED_BYTES else None
            data = stream.read() if mapped is None else mapped
        offset = data.find(b"\n") + 1
        header, arrays = json.loads(data[:offset]), {}
        for name, (dtype, shape) in header["arrays"].items():
            offset += -offset % _ALIGNMENT
            arrays[name] = np.ndarray(shape, dtype, data, offset)
            offset += arrays[name].nbytes
        return cls(header["start"], header["end"], arrays, mapped)


def let_go(mapped: mmap.mmap | None) -> None:
    """Stop holding the pages that one pass has read. The system's cache keeps them for as long as it has room."""
    if mapped and sys.platform != "win32":
        mapped.madvise(mmap.MADV_DONTNEED)


def index_of(docs: DocIds) -> slice | DocIds:
    """Most segments' doc ids have no gap, and then a slice spares every write a pass over them."""
    first = int(docs[0]) if len(docs) else 0
    return (
        slice(first, first + len(docs)) if np.array_equal(docs, np.arange(first, first + len(docs))) else docs
    )


def _has_its_checksum(stream: BinaryIO, size: int) -> bool:
    checksum, left = xxhash.xxh3_64(), size - _SUM_BYTES
    while left > 0 and (part := stream.read(min(left, 1 << 18))):
        checksum.update(part)
        left -= len(part)
    return size > _SUM_BYTES and stream.read() == checksum.digest()


def pack_strings(name: str, strings: Sequence[str]) -> dict[str, Array]:
    """Return the arrays for `Strings`. None of the strings may hold a line break."""
    data = np.frombuffer("\n".join([*strings, ""]).encode(), np.uint8)
    return {f"{name}.data": data, f"{name}.starts": np.concatenate([[0], np.flatnonzero(data == 10) + 1])}


def pack_dictionary(name: str, ordered: Sequence[str]) -> dict[str, Array]:
    """Each string's first bytes are also kept as a number, which a binary search compares without Python."""
    heads = np.array(list(map(str.encode, ordered)), dtype=f"S{_HEAD_BYTES}").view(">u8").astype(np.uint64)
    return pack_strings(name, ordered) | {f"{name}.heads": heads}


class Strings:
    def __init__(self, name: str, arrays: Mapping[str, Array]) -> None:
        self._data, self._starts = arrays[f"{name}.data"].data, native(arrays[f"{name}.starts"])

    def __len__(self) -> int:
        return len(self._starts) - 1

    def __getitem__(self, number: int) -> str:
        return self._encoded(number).decode()

    def _encoded(self, number: int) -> bytes:
        return self._data[self._starts[number] : self._starts[number + 1] - 1].tobytes()

    def between(self, numbers: range) -> list[str]:
        return str(self._data[self._starts[numbers.start] : self._starts[numbers.stop]], "utf-8").split("\n")[
            :-1
        ]

    def containing(self, piece: str) -> Iterator[int]:
        """The piece may end in a line break, which stands for the string's end."""
        search = re.compile(re.escape(piece.encode(errors="replace"))).search
        after = 0
        while found := search(self._data, self._starts[after]):
            after = bisect_left(self._starts, found.start() + 1)
            yield after - 1

    def every(self) -> list[str]:
        return self.between(range(len(self)))


class Dictionary(Strings):
    """Sorted strings."""

    def __init__(self, name: str, arrays: Mapping[str, Array]) -> None:
        super().__init__(name, arrays)
        self._heads = native(arrays[f"{name}.heads"])

    def find(self, string: str) -> int | None:
        wanted = string.encode(errors="replace")
        number = self._first_from(wanted)
        return number if number < len(self._heads) and self._encoded(number) == wanted else None

    def starting(self, prefix: str) -> range:
        wanted = prefix.encode(errors="replace")
        # No UTF-8 text holds this byte, so it sorts after every continuation.
        return range(self._first_from(wanted), self._first_from(wanted + b"\xff"))

    def _first_from(self, wanted: bytes) -> int:
        head = int.from_bytes(wanted[:_HEAD_BYTES].ljust(_HEAD_BYTES, b"\0"))
        low = bisect_left(self._heads, head)
        if len(wanted) <= _HEAD_BYTES:
            return low
        high = bisect_left(self._heads, head + 1, low)
        return bisect_left(range(high), wanted, low, key=self._encoded)


def native(numbers: Array) -> memoryview:
    """A view that gives Python's own integers, several times faster than an array gives NumPy's."""
    return numbers.data.cast("B").cast(_FORMATS[numbers.dtype.kind, numbers.itemsize])
