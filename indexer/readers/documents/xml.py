"""Any XML file, as the text that it holds."""

import re
from html.entities import entitydefs
from xml.etree.ElementTree import Element, ParseError, XMLParser, fromstring

from indexer.readers.documents import html
from indexer.readers.documents.items import Extracted
from indexer.readers.streams import decode, tidy

_DECLARATION = re.compile(r"\A[\s\ufeff]*(?:<\?xml\s[^>]*>)?")
_ENCODING = re.compile(rb"""<\?xml[^>]{0,60}encoding\s*=\s*["']([\w-]+)""")
_SCHEMA_ATTRIBUTES = ("{http://www.w3.org/2001/XMLSchema-instance}", "{http://www.w3.org/XML/1998/namespace}")
_CDATA = re.compile(r"<!\[CDATA\[|\]\]>")
_MARKUP = re.compile(r"</(?:p|div|a|b|i|span|li|td)>|<br ?/?>")


def parsed(data: bytes, encoding: str | None = None) -> Element:
    """Decode first, since the parser knows few encodings, and a file's own claim is often wrong."""
    parser = XMLParser()
    # An article's DTD, which is never fetched, defines these.
    parser.entity.update(entitydefs)
    return fromstring(_DECLARATION.sub("", _decoded(data, encoding)[0]), parser)


def extract(data: bytes, encoding: str | None) -> Extracted:
    try:
        root = parsed(data, encoding)
    except ParseError as error:
        text, notes = _decoded(data, encoding)
        found = html.extract(f"<body>{_CDATA.sub('', text).replace('><', '> <')}".encode(), "utf-8")
        found.notes = [*notes, f"It is not well-formed XML ({error}), so it was read as a browser would."]
        return found
    lines = (" ".join(line.split()) for line in tidy(_text(root)).split("\n"))
    # Registers and backups keep their data in attributes. A drawing's attributes are coordinates.
    holders = () if root.tag.endswith("}svg") else root.iter()
    values = (own for one in holders for key, own in one.items() if not key.startswith(_SCHEMA_ATTRIBUTES))
    text = "\n".join(filter(None, [*lines, *dict.fromkeys(map(str.strip, values))]))
    titles = (one for one in root.iter() if one.tag.rpartition("}")[2].lower() in ("title", "article-title"))
    return Extracted(text, next(("".join(one.itertext()) for one in titles), "")[:300])


def _decoded(data: bytes, encoding: str | None) -> tuple[str, list[str]]:
    declared = _ENCODING.search(data[:200])
    return decode(data, encoding, declared[1].decode() if declared else None)


def _text(root: Element) -> str:
    """An element among text is a part of its line, and any other has a line of its own."""
    parts = []
    stack: list[tuple[Element | str, bool]] = [(root, False)]
    while stack:
        node, is_inline = stack.pop()
        if isinstance(node, str):
            # Feeds hold HTML as text.
            parts.append(html.extract(node.encode(), "utf-8").text if _MARKUP.search(node) else node)
        elif not node.tag.endswith(("svg}style", "svg}script")):
            is_mixed = is_inline or any(map(str.strip, [node.text or "", *(one.tail or "" for one in node)]))
            gap = "\n" if not is_inline else "" if node.text or len(node) else " "
            inner = [part for child in node for part in (child, child.tail or "")]
            stack += [(part, is_mixed) for part in reversed([gap, node.text or "", *inner, gap])]
    return "".join(parts)
