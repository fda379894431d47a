"""Files that only wrap another: signed data (CMS), and the objects that Office embeds ([MS-OLEDS])."""

import io
import struct
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from indexer.processes import isolated
from indexer.readers.entry import Entry, Found, Unreadable
from indexer.readers.streams import decode

OLE = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1"
ENCRYPTED = "It is encrypted. Save a copy without its password."
_SIGNED_DATA = bytes.fromhex("06092a864886f70d010702")
_PAYLOADS = ("\x01Ole10Native", "Package", "package_stream", "CONTENTS")
_STREAMS = {
    "WordDocument": "doc", "Workbook": "xls", "Book": "xls", "PowerPoint Document": "ppt",
    "__properties_version1.0": "msg",
}  # fmt: skip


def read_signed(entry: Entry) -> Iterator[Found]:
    content = io.BytesIO(isolated(signed_content, entry.whole()))
    yield replace(
        entry, stream=content, name=entry.name.removesuffix(".p7m"), path=None, depth=entry.depth + 1
    )


def signed_content(data: bytes) -> bytes:
    """Return what was signed. The signature is not checked."""
    from asn1crypto.cms import ContentInfo

    if _SIGNED_DATA not in data[:20]:
        raise Unreadable("It is encrypted.")
    if content := ContentInfo.load(data)["content"]["encap_content_info"]["content"].native:
        return bytes(content)
    raise Unreadable("It is a signature alone, and holds no text.")


def compound_kind(data: bytes) -> str:
    """Tell the format of a compound file, which the older Office formats all are."""
    import olefile

    with olefile.OleFileIO(io.BytesIO(data)) as file:
        if file.exists("EncryptedPackage"):
            raise Unreadable(ENCRYPTED)
        for stream, kind in _STREAMS.items():
            if file.exists(stream):
                return kind
    raise Unreadable("This older Office format is not supported. Save it as .docx, .xlsx or PDF.")


def unwrapped(name: str, data: bytes) -> tuple[str, bytes]:
    """Return the name and bytes of the file in an embedded object, or the object if it is a file itself."""
    import olefile

    if not data.startswith(OLE):
        return name, data
    with olefile.OleFileIO(io.BytesIO(data)) as file:
        return _payload(file, [], name) or (name, data)


def embedded_objects(data: bytes) -> tuple[list[tuple[str, bytes]], list[str]]:
    """Return the files embedded in a DOC or XLS file, and a reason for each object that is no file."""
    import olefile

    with olefile.OleFileIO(io.BytesIO(data)) as file:
        storages = [
            path
            for path in file.listdir(streams=False, storages=True)
            if path[:-1] == ["ObjectPool"] or (len(path) == 1 and path[0].startswith("MBD"))
        ]
        found = {path[-1]: _payload(file, path, path[-1]) for path in storages}
    unread = [name for name, payload in found.items() if not payload]
    reason = "The embedded object {} was not read. Save the file as .docx or .xlsx, and add that."
    return [payload for payload in found.values() if payload], list(map(reason.format, unread))


def _payload(file: Any, storage: list[str], name: str) -> tuple[str, bytes] | None:
    stream = next((stream for stream in _PAYLOADS if file.exists([*storage, stream])), None)
    if stream is None:
        return None
    data = file.openstream([*storage, stream]).read()
    return packaged(name, data[4:]) if stream == _PAYLOADS[0] else (name, data)


def packaged(name: str, data: bytes) -> tuple[str, bytes]:
    """Open a Packager object: the file's name, two paths, and its bytes after their count."""
    if not data.startswith(b"\2\0"):
        return name, data
    label, _, rest = data[2:].split(b"\0", 2)
    start = 8 + struct.unpack_from("<I", rest, 4)[0]
    return decode(label)[0] or name, rest[start + 4 :][: struct.unpack_from("<I", rest, start)[0]]
