"""What the codes of Word's fields hold for a reader: the targets of links, and words with a reading above them."""

import re

_LINK = re.compile(r'\s*HYPERLINK\s+(?:["“]([^"”]*)|([^\s\\]+))')
_RUBY = re.compile(r"\s*EQ\b.*\\o\s*(?:\\a\w)?\s*\(\\s\s*\\(?:up|do)\s*\d+\((.*)\)[,;](.*)\)\s*", re.DOTALL)


def field_parts(code: str) -> tuple[str, str]:
    """Return the text that the code itself shows in its place, and the text that belongs beside the document."""
    if link := _LINK.match(code):
        return "", link[1] or link[2] or ""
    if ruby := _RUBY.fullmatch(code):
        return ruby[2], ruby[1]
    return "", ""
