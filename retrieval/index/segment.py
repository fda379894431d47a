"""The codes of one range of keys: an immutable folder, published by rename."""

import json
import mmap
import os
import shutil
import zlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from retrieval.arrays import Array
from retrieval.index.encoding import PASSAGES
from retrieval.index.table import Table, build_shortlist, load_shortlist
from retrieval.index.watch import Files


@dataclass(frozen=True, eq=False)
class Segment:
    start: int
    end: int
    tables: Mapping[str, Table]
    files: Files | None = None
    """None for codes that are only in memory."""

    def is_intact(self) -> bool:
        return self.files is None or self.files.are_intact()

    @property
    def name(self) -> str:
        return f"{self.start}-{self.end}"


def write_segment(folder: Path, blocks: Iterable[Mapping[str, Table]]) -> None:
    """Streams the blocks to disk, so memory does not grow with the segment. The caller holds the lock."""
    draft = folder.with_name("draft")
    shutil.rmtree(draft, ignore_errors=True)
    draft.mkdir()
    try:
        _write_tables(draft, blocks)
        draft.rename(folder)
    finally:
        # On a full disk, half a segment would hold the space that is needed.
        shutil.rmtree(draft, ignore_errors=True)


def _write_tables(draft: Path, blocks: Iterable[Mapping[str, Table]]) -> None:
    shapes: dict[str, tuple[str, int]] = {}
    checksums: dict[str, int] = {}

    def append(file: str, array: Array) -> None:
        data = array.tobytes()
        checksums[file] = zlib.crc32(data, checksums.get(file, 0))
        with (draft / file).open("ab") as stream:
            stream.write(data)

    for tables in blocks:
        for name, table in tables.items():
            shapes[name] = (table.codes.dtype.str, table.codes.shape[1])
            append(f"{name}.keys", table.keys)
            append(f"{name}.codes", table.codes)
    for name in shapes.keys() & {"detail", PASSAGES}:
        dtype, width = shapes[name]
        shortlist = build_shortlist(_mapped(draft / f"{name}.codes", dtype).reshape(-1, width))
        if shortlist is not None:
            append(f"{name}.faiss", shortlist)
    # No fsync: after a power cut the checksums fail and the segment is built again.
    (draft / "manifest.json").write_text(json.dumps({"shapes": shapes, "checksums": checksums}))


def read_segment(folder: Path) -> Segment | None:
    """None if it is damaged, or was merged away a moment ago."""
    try:
        files = Files(folder)
        manifest = json.loads((folder / "manifest.json").read_bytes())
        if any(_checksum(folder / file) != expected for file, expected in manifest["checksums"].items()):
            return None
        start, end = map(int, folder.name.split("-"))
        return Segment(
            start, end, {name: _table(folder, name, manifest) for name in manifest["shapes"]}, files
        )
    except (OSError, ValueError, KeyError, TypeError):
        return None


def _table(folder: Path, name: str, manifest: dict[str, Any]) -> Table:
    dtype, width = manifest["shapes"][name]
    has_shortlist = f"{name}.faiss" in manifest["checksums"]
    return Table(
        keys=_mapped(folder / f"{name}.keys", "int64"),
        codes=_mapped(folder / f"{name}.codes", dtype).reshape(-1, width),
        shortlist=load_shortlist(_mapped(folder / f"{name}.faiss", "uint8")) if has_shortlist else None,
    )


def _mapped(path: Path, dtype: str) -> Array:
    with path.open("rb") as stream:
        if not os.fstat(stream.fileno()).st_size:
            return np.empty(0, dtype)
        return np.frombuffer(mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ), dtype)


def _checksum(path: Path) -> int:
    checksum = 0
    with path.open("rb") as stream:
        while block := stream.read(1 << 20):
            checksum = zlib.crc32(block, checksum)
    return checksum
