"""Checking tantivy's files against the checksums that it writes, but does not read."""

import json
import struct
import zlib
from pathlib import Path

_PARTS = ("term", "idx", "pos", "store", "fast", "fieldnorm")
_TRAILER = struct.Struct("<II")
"""The length of the JSON footer before it, and a magic number."""


def damaged_file(folder: Path) -> str | None:
    """The first one among those that the last commit needs. The caller holds the lock."""
    try:
        segments = json.loads((folder / "meta.json").read_bytes())["segments"]
    except (OSError, ValueError, KeyError):
        return "meta.json"
    for segment in segments:
        deletions = [f"{segment['deletes']['opstamp']}.del"] if segment["deletes"] else []
        for part in (*_PARTS, *deletions):
            name = f"{segment['segment_id'].replace('-', '')}.{part}"
            if not _is_whole(folder / name):
                return name
    return None


def _is_whole(path: Path) -> bool:
    try:
        with path.open("rb") as stream:
            end = stream.seek(-_TRAILER.size, 2)
            length, _ = _TRAILER.unpack(stream.read())
            left = stream.seek(end - length)
            expected, checksum = json.loads(stream.read(length))["crc"], 0
            stream.seek(0)
            while block := stream.read(min(left, 1 << 20)):
                checksum, left = zlib.crc32(block, checksum), left - len(block)
            return bool(checksum == expected)
    except (OSError, ValueError, KeyError, TypeError):
        return False
