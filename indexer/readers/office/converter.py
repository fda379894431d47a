"""The body of a DOC, PPT, RTF or EPUB file, through anydoc."""

from collections.abc import Iterator
from typing import Any

from indexer.readers.containers.wrappers import ENCRYPTED, unwrapped
from indexer.readers.documents.items import Extracted
from indexer.readers.documents.pictures import add_pictures
from indexer.readers.entry import Unreadable
from indexer.readers.office.leftovers import with_leftovers
from indexer.readers.office.numbers import numeral
from indexer.readers.streams import tidy

_MARKERS = {"decimal": "1", "lower_alpha": "a", "upper_alpha": "A", "lower_roman": "i", "upper_roman": "I"}


def extract_epub(data: bytes, encoding: str | None) -> Extracted:
    return converted(data, "epub")


def converted(data: bytes, kind: Any) -> Extracted:
    import anydoc

    try:
        document = anydoc.to_document(data, kind)
    except anydoc.EncryptedError:
        raise Unreadable(ENCRYPTED) from None
    links: list[str] = []
    lines = tidy("".join(_text([*document.blocks, *document.notes], links))).split("\n")
    found = Extracted(with_leftovers("\n".join(filter(None, map(str.strip, lines))), links))
    found.title = "".join(_text([block for block in document.blocks[:1] if block.kind == "heading"], []))
    add_pictures(found, (asset.data for asset in document.assets if asset.media_type.startswith("image/")))
    if kind == "ppt":
        objects = [asset for asset in document.assets if not asset.media_type.startswith("image/")]
        found.attachments = [unwrapped("object", asset.data) for asset in objects]
    return found


def _text(nodes: list[Any], links: list[str]) -> Iterator[str]:
    """Walk anydoc's blocks, inlines, lists and tables, which each hold their children under one of a few names."""
    for node in nodes:
        yield getattr(node, "text", None) or getattr(node, "alt", None) or ""
        yield from _text(getattr(node, "content", None) or getattr(node, "blocks", None) or [], links)
        if (target := getattr(node, "target", None)) and target.kind == "external":
            links.append(target.value)
        if items := getattr(node, "list", None):
            for number, item in enumerate(items.items, items.start):
                marker = _MARKERS.get(items.marker)
                label = item.marker_label or (f"{numeral(number, marker)}." if marker else "")
                yield f"{label} " if any(map(str.isalnum, label)) else ""
                yield from _text([item], links)
        if table := getattr(node, "table", None):
            yield from _text([slot.cell for row in table.grid for slot in row if slot.cell], links)
        if type(node).__name__ != "Inline" or node.kind == "line_break":
            yield "\n"
