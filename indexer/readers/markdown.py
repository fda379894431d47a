"""Markdown is kept as written. Its front matter becomes metadata, and its first heading the title."""

import re
from typing import Any

from indexer.readers import plain
from indexer.readers.cells import json_value
from indexer.readers.extracted import Extracted

_FRONT_MATTER = re.compile(r"\s*---[ \t]*\n(.*?)\n(?:---|\.\.\.)[ \t]*(?:\n+|\Z)", re.DOTALL)
_PAIR = re.compile(r"([\w-]+):(?:\s+(.*))?")
_LIST_ITEM = re.compile(r"""\s*("[^"]*"|'[^']*'|[^,]+)""")
_CODE = re.compile(r"^```.*?(?:^```|\Z)", re.DOTALL | re.MULTILINE)
_HEADING = re.compile(r"^ {0,3}#{1,6}[ \t]+(.+)$|^(\S.*)\n={3,}[ \t]*$", re.MULTILINE)


def extract(data: bytes, encoding: str | None) -> Extracted:
    found = plain.extract(data, encoding)
    if (block := _FRONT_MATTER.match(found.text)) and (pairs := _simple_pairs(block[1])):
        found.text = found.text[block.end() :]
        found.title = str(pairs.pop("title", "") or "")
        found.metadata = pairs
    if not found.title and (heading := _HEADING.search(_CODE.sub("", found.text[:5000]))):
        found.title = (heading[1] or heading[2]).strip().removesuffix(" #")
    return found


def _simple_pairs(block: str) -> dict[str, Any] | None:
    """Flat keys and lists. Richer YAML gives None, and so stays in the text."""
    pairs: dict[str, Any] = {}
    key = ""
    for line in filter(str.strip, block.split("\n")):
        if pair := _PAIR.fullmatch(line.rstrip()):
            key = pair[1]
            pairs[key] = _value(pair[2]) if pair[2] else []
        elif line.lstrip().startswith("- ") and isinstance(pairs.get(key), list):
            pairs[key].append(_value(line.strip()[2:]))
        elif not line.startswith("#"):
            return None
    return pairs


def _value(text: str) -> Any:
    text = text.strip()
    if text[:1] == "[" and text[-1:] == "]":
        return [_value(part.strip("[] ")) for part in _LIST_ITEM.findall(text[1:-1]) if part.strip()]
    if len(text) > 1 and text[0] == text[-1] and text[0] in "\"'":
        return text[1:-1]
    return json_value(text)
