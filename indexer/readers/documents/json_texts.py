"""Jupyter notebooks, and other JSON that is one document because it is attached, as the text in them."""

import base64
import json
from collections.abc import Iterator
from typing import Any

from indexer.readers.documents import html, markdown, plain
from indexer.readers.documents.items import Extracted
from indexer.readers.streams import decode, tidy


def extract(data: bytes, encoding: str | None) -> Extracted:
    text, notes = decode(data, encoding)
    notebook = json.loads(text.removeprefix("\ufeff"), strict=False)
    # Before version 4, cells were kept in worksheets.
    cells = [cell for sheet in notebook.get("worksheets", [notebook]) for cell in sheet["cells"]]
    prose = "\n".join(_joined(cell.get("source")) for cell in cells if cell.get("cell_type") == "markdown")
    found = Extracted(title=markdown.extract(prose.encode(errors="replace"), "utf-8").title, notes=notes)
    found.text = _clean("\n\n".join(filter(str.strip, (part for cell in cells for part in _parts(cell)))))
    # What was pasted into a cell may be a screenshot, while an output's picture is a plot of what the code says.
    for files in (cell.get("attachments") or {} for cell in cells):
        found.attachments += [
            (name, base64.b64decode(_joined(*kinds.values()))) for name, kinds in files.items()
        ]
    return found


def extract_json(data: bytes, encoding: str | None) -> Extracted:
    """Give each value on a line after its key. What is not valid JSON is kept as it was written."""
    found = plain.extract(data, encoding)
    for pieces in ([found.text], filter(str.strip, found.text.split("\n"))):
        try:
            values = [json.loads(piece, strict=False, parse_int=str, parse_float=str) for piece in pieces]
            found.text = _clean("\n".join(_lines("", values)))
        except (ValueError, RecursionError):
            continue
        break
    return found


def _parts(cell: dict[str, Any]) -> Iterator[str]:
    yield _joined(cell.get("source") or cell.get("input"))
    for output in cell.get("outputs", ()):
        shown = output.get("data", {})
        yield _joined(output.get("text"))
        yield "\n".join(output.get("traceback", ()))
        if "text/html" in shown:
            yield html.extract(_joined(shown["text/html"]).encode(errors="replace"), "utf-8").text
        else:
            yield _joined(shown.get("text/markdown") or shown.get("text/plain"))


def _joined(lines: str | list[str] | None, *_: object) -> str:
    return "".join(lines or ())


def _lines(key: str, value: Any) -> Iterator[str]:
    if isinstance(value, dict):
        yield from filter(None, [key])
        yield from (line for name, inner in value.items() for line in _lines(name, inner))
    elif isinstance(value, list):
        yield from filter(None, [key])
        yield from (line for inner in value for line in _lines("", inner))
    else:
        yield ": ".join(filter(None, [key, value if isinstance(value, str) else json.dumps(value)]))


def _clean(text: str) -> str:
    return tidy(text).encode(errors="replace").decode()
