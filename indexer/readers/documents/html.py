"""The text that a browser would show."""

import re
from typing import Any

from indexer.readers.documents.items import Extracted
from indexer.readers.streams import decode, tidy

_CHARSET = re.compile(
    rb"""<(?:meta[^>]{0,200}charset|\?xml[^>]{0,60}encoding)\s*=\s*["']?([\w-]+)""", re.IGNORECASE
)
_UNSEEN = frozenset({"script", "style", "template", "noscript", "svg", "iframe", "title", "-comment"})
_BLOCKS = frozenset({
    "address", "article", "aside", "blockquote", "br", "caption", "dd", "details", "div", "dl", "dt",
    "figcaption", "figure", "footer", "form", "h1", "h2", "h3", "h4", "h5", "h6", "header", "hr", "legend",
    "li", "main", "nav", "ol", "option", "p", "pre", "section", "summary", "table", "tr", "ul",
})  # fmt: skip
_SPACED = frozenset({"td", "th", "button", "label", "img"})
_SPACE = re.compile(r"\s+")


def extract(data: bytes, encoding: str | None) -> Extracted:
    from selectolax.lexbor import LexborHTMLParser

    declared = _CHARSET.search(data[:4096])
    markup, notes = decode(data, encoding, declared[1].decode() if declared else None)
    page = LexborHTMLParser(tidy(markup))
    titles = (node.text() for node in (page.css_first("head > title"), page.css_first("h1")) if node)
    metadata = {
        name: content
        for node in page.css("meta[name]")
        if (name := (node.attributes["name"] or "").lower()) in ("author", "description", "keywords")
        and (content := node.attributes.get("content"))
    }
    lines = (" ".join(line.split()) for line in _visible_text(page.body).split("\n"))
    return Extracted("\n".join(filter(None, lines)), next(filter(str.strip, titles), ""), metadata, notes)


def _visible_text(body: Any) -> str:
    """Walks with a stack, since pages can nest deeper than Python recurses."""
    parts = []
    stack = [(body, False)] if body else []
    while stack:
        node, preformatted = stack.pop()
        if isinstance(node, str):
            parts.append(node)
        elif node.tag == "-text":
            text = node.text_content or ""
            parts.append(text if preformatted else _SPACE.sub(" ", text))
        elif node.tag not in _UNSEEN:
            gap = "\n" if node.tag in _BLOCKS else " " if node.tag in _SPACED else ""
            parts.append(gap)
            inside = preformatted or node.tag == "pre"
            stack.append((gap, False))
            stack.extend((child, inside) for child in reversed(list(node.iter(include_text=True))))
    return "".join(parts)
