"""One index's segments, end to end: those published in a folder, then a tail of small ones in memory.

A segment is an immutable set of named arrays. Once published it is one checksummed file, which the processes that
share a cache all map. Each indexes the few newest documents for itself.
"""

import json
import logging
import mmap
import os
import re
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import Any, BinaryIO, ClassVar, Generic, NamedTuple, Protocol, Self, TypeVar

import numpy as np
import sqlalchemy as sa
import xxhash

from retrieval.base.arrays import Array, DocIds, Mask
from retrieval.base.progress import Progress
from retrieval.errors import Unavailable, is_disk_full
from retrieval.store.collections import State

# A map holds a file descriptor, so smaller files are read instead. A small collection then holds none.
MAPPED_BYTES = 2_000_000
_ALIGNMENT = 64
_SUM_BYTES = 8


class Block(Protocol):
    """Documents on their way into a segment."""

    @property
    def docs(self) -> DocIds: ...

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
        self.docs: DocIds = arrays["docs"]
        self.weight = int(arrays["weight"][0])

    @classmethod
    def of(cls, start: int, end: int, blocks: Sequence[Any]) -> Self:
        docs = np.concatenate([block.docs for block in blocks])
        weight = np.array([sum(block.weight for block in blocks)])
        return cls(start, end, {"docs": docs, "weight": weight} | cls.build(blocks))

    @staticmethod
    @abstractmethod
    def build(blocks: Sequence[Any]) -> dict[str, Array]:
        """Return the arrays for these documents."""

    @abstractmethod
    def block(self, kept: Mask) -> Block:
        """Undo `build`, for the documents in a mask by doc id."""

    @cached_property
    def limit(self) -> int:
        """Its doc ids are below this."""
        return int(self.docs.max(initial=-1)) + 1

    @cached_property
    def where(self) -> slice | DocIds:
        return index_of(self.docs)

    @property
    def name(self) -> str:
        return f"{self.start}-{self.end}.{len(self.docs)}"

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


PUBLISH_AT = 200
"""Documents. A tail is also published at this share of a full segment's weight:"""
_HEAVY_TAIL = 0.03
_LIGHT = 0.0001
"""A segment of the tail that is lighter than this share is always merged into the next."""
_LEAST_LIVE_SHARE = 0.7
_NAME = re.compile(r"(\d+)-(\d+)\.(\d+)")
logger = logging.getLogger("nearfold")
S = TypeVar("S", bound=Segment)


class Target(NamedTuple):
    """The point of the change sequence to catch up with, and how to read the store."""

    state: State
    alive: Mask
    connect: Callable[[], AbstractContextManager[sa.Connection]]
    progress: Progress


class Chain(ABC, Generic[S]):
    """Not thread-safe. The segments that it hands out are."""

    def __init__(self, folder: Path, kind: type[S]) -> None:
        self.folder, self._kind = folder, kind
        self.is_shut_out = False
        """Whether it is waiting for another writer's lock."""
        self._published: list[S] = []
        self._tail: list[S] = []

    @abstractmethod
    def read(self, start: int, target: Target) -> Iterator[tuple[int, Block]]:
        """Yield what the chain lacks from `start` on, each block with the point that it completes."""

    @abstractmethod
    def nothing(self) -> Block:
        """Return a block of no documents."""

    def position(self, state: State) -> int:
        """Return where a chain ends that holds all of a state."""
        return state.next_key

    def backlog(self, target: Target) -> int:
        """Count the documents that are not published."""
        return self.position(target.state) - self.end

    @property
    def segments(self) -> list[S]:
        return [*self._published, *self._tail]

    @property
    def end(self) -> int:
        return self._published[-1].end if self._published else 0

    @property
    def reach(self) -> int:
        return self._tail[-1].end if self._tail else self.end

    @property
    def in_tail(self) -> int:
        """How many documents the tail holds."""
        return sum(len(one.docs) for one in self._tail)

    def is_due(self, target: Target) -> bool:
        """Whether there is enough to publish."""
        is_heavy = sum(one.weight for one in self._tail) > _HEAVY_TAIL * self._kind.MOST_WEIGHT
        return is_heavy or self.backlog(target) >= PUBLISH_AT

    def refresh(self) -> None:
        """Open what others have published."""
        with _explained(self.folder, "read"):
            while True:
                # A merge can remove a file between the listing and the opening.
                with suppress(FileNotFoundError):
                    self._published = self._longest_chain()
                    break
        if self._tail and self._tail[0].start != self.end:
            self._tail = []

    def _longest_chain(self) -> list[S]:
        opened = {segment.name: segment for segment in self._published if segment.is_intact()}
        segments: list[S] = []
        for start, name in self._listed():
            if start == (segments[-1].end if segments else 0):
                try:
                    segments.append(opened.get(name) or self._kind.read(self.folder / name))
                except DamagedSegment as damaged:
                    logger.warning("%s fails its checksum, and is built again.", damaged)
                    with suppress(PermissionError):
                        (self.folder / name).unlink()
        return segments

    def _listed(self) -> list[tuple[int, str]]:
        """Of the files that start together, the one that reaches furthest comes first, then the most compact."""
        found = (
            _NAME.fullmatch(path.name) for path in (self.folder.iterdir() if self.folder.is_dir() else ())
        )
        order = sorted((int(one[1]), -int(one[2]), int(one[3]), one[0]) for one in found if one)
        return [(start, name) for start, _, _, name in order]

    def damaged_files(self) -> Iterator[str]:
        for _, name in self._listed():
            try:
                with _explained(self.folder, "read"), suppress(FileNotFoundError):
                    self._kind.read(self.folder / name)
            except DamagedSegment:
                yield name

    def extend(self, target: Target) -> None:
        """Bring the tail up to the target."""
        if self.reach < (position := self.position(target.state)):
            batches = list(self.read(self.reach, target))
            end = max([position, *(end for end, _ in batches)])
            blocks, kept = [block for _, block in batches], len(self._tail)
            weight = sum(block.weight for block in blocks)
            # A steady stream of writes then costs each little more than its own documents.
            while kept and self._tail[kept - 1].weight <= max(1.5 * weight, _LIGHT * self._kind.MOST_WEIGHT):
                kept -= 1
                weight += self._tail[kept].weight
            start = self._tail[kept - 1].end if kept else self.end
            self._tail[kept:] = [self._merged(start, end, self._tail[kept:], blocks, target.alive)]

    def publish(self, target: Target) -> None:
        """Write all up to the target. A kill can cost the work of one full segment, and no more."""
        with _explained(self.folder, "written"), self._locked():
            self.refresh()
            if not self.is_due(target):
                return
            if any(start > self.end for start, _ in self._listed()):
                logger.warning(
                    "%s lacks the segment from %d on, and is built again from there.", self.folder, self.end
                )
            elif not self.reach:
                logger.info("%s holds no segment, and is built from the start.", self.folder)
            blocks: list[Block] = []
            end = self.reach
            for end, block in self.read(self.reach, target):
                blocks.append(block)
                if end > self.end and sum(one.weight for one in blocks) >= self._kind.MOST_WEIGHT:
                    self._append(end, blocks, target.alive)
                    blocks = []
            end = max(end, self.position(target.state))
            if end > self.end:
                self._append(end, blocks, target.alive)

    def expunge(self, target: Target) -> None:
        """Rewrite each file that holds a document which was deleted, or has changed since."""
        if not self._published:
            return
        with _explained(self.folder, "written"), self._locked():
            self.refresh()
            # A row that only the tail replaces must stay on disk until that does too.
            if self._tail:
                self._append(self.reach, [], target.alive)
            self._keep_only([self._cleaned(one, own, 1) for one, own in self._with_live(target.alive)])

    def _with_live(self, alive: Mask) -> Iterator[tuple[S, Mask]]:
        return zip(self.segments, live_masks(self.segments, alive), strict=True)

    def _cleaned(self, segment: S, live: Mask, least_share: float) -> str:
        """Return the name of a file with a segment's living documents, and at most a few others."""
        if not len(segment.docs) or live[segment.where].mean() >= least_share:
            return segment.name
        return self._write(self._kind.of(segment.start, segment.end, [segment.block(live)]))

    def _keep_only(self, names: Sequence[str]) -> None:
        for _, name in self._listed():
            if name not in names:
                # Windows refuses while a process has the file mapped. A later merge tries again.
                with suppress(OSError):
                    (self.folder / name).unlink()
        self._tail = []
        self.refresh()

    @contextmanager
    def _locked(self) -> Iterator[None]:
        """One writer a folder. The system frees the lock of a process that dies."""
        from filelock import FileLock, Timeout

        self.folder.mkdir(parents=True, exist_ok=True)
        lock = FileLock(self.folder / "lock")
        try:
            lock.acquire(blocking=False)
        except Timeout:
            self.is_shut_out = True
            lock.acquire(poll_interval=0.005)
        finally:
            self.is_shut_out = False
        try:
            yield
        finally:
            lock.release()

    def _append(self, end: int, blocks: list[Block], alive: Mask) -> None:
        """Publish blocks with the tail, merged into as many of the last segments as the policy asks."""
        segments = self.segments
        live = live_masks([*segments, *blocks], alive)[: len(segments)]
        shares = [
            own[one.where].mean() if len(one.docs) else 0.0 for one, own in zip(segments, live, strict=True)
        ]
        weights = [one.weight * share for one, share in zip(segments, shares, strict=True)]
        kept = len(self._published)
        weight = sum(weights[kept:]) + sum(block.weight for block in blocks)
        # Each kept segment outweighs twice all after it, or is full. So there are few, and a token is copied seldom.
        while kept and weights[kept - 1] <= min(2 * weight, self._kind.MOST_WEIGHT - weight):
            kept -= 1
            weight += weights[kept]
        start = segments[kept - 1].end if kept else 0
        written = [self._write(self._merged(start, end, segments[kept:], blocks, alive))]
        written += [
            self._cleaned(one, own, _LEAST_LIVE_SHARE)
            for one, own in zip(segments[:kept], live, strict=False)
        ]
        self._keep_only(written)

    def _merged(self, start: int, end: int, run: list[S], blocks: list[Block], alive: Mask) -> S:
        live = live_masks([*run, *blocks], alive)
        earlier = [segment.block(own) for segment, own in zip(run, live, strict=False)]
        return self._kind.of(start, end, [*earlier, *blocks] or [self.nothing()])

    def _write(self, segment: S) -> str:
        draft = self.folder / "draft"
        try:
            segment.write(draft)
            draft.replace(self.folder / segment.name)
        except PermissionError:
            # Windows will not replace a mapped file. One of this name holds the same documents, and will do.
            if not (self.folder / segment.name).exists():
                raise
        finally:
            # On a full disk, half a segment would hold the space that is needed.
            draft.unlink(missing_ok=True)
        return segment.name


def live_masks(parts: Sequence[Segment | Block], alive: Mask) -> list[Mask]:
    """Return for each part the doc ids that it speaks for: those that are not deleted, nor in a later part."""
    limits = [
        part.limit if isinstance(part, Segment) else int(part.docs.max(initial=-1)) + 1 for part in parts
    ]
    live, masks = np.concatenate([alive, np.ones(max([len(alive), *limits]) - len(alive), dtype=bool)]), []
    for part in reversed(parts):
        masks.append(live.copy())
        live[part.where if isinstance(part, Segment) else part.docs] = False
    return masks[::-1]


@contextmanager
def _explained(folder: Path, verb: str) -> Iterator[None]:
    """It cannot tell whether the caller's own write came first, so it promises only what holds either way."""
    try:
        yield
    except OSError as error:
        full = is_disk_full(error)
        raise Unavailable(
            f"The index in {folder} could not be {verb} ({'the disk is full' if full else error}). "
            "Nothing in the database is lost, and the index catches up once this is put right. "
            "Then try again: repeating an import is harmless.",
            "disk_full" if full else "cache_unwritable" if verb == "written" else "cache_unreadable",
        ) from error
