"""Judged queries and their qrels, from BEIR and TREC files and from tables."""

import codecs
import csv
import gzip
import html
import io
import json
import re
import zlib
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from retrieval.errors import InvalidInput, NotFound

# Each field's names, best first, without case or punctuation.
_QUERY_FIELDS = (
    ("id", "queryid", "qid", "topicid", "topic", "number", "num"),
    ("text", "query", "querytext", "question", "title"),
)
_QREL_FIELDS = (
    ("queryid", "qid", "query", "topicid", "topic"),
    ("corpusid", "docid", "documentid", "docno", "document", "doc", "pid", "id"),
    ("score", "relevance", "rel", "grade", "label"),
)
_QUERY_FORMS = 'Expected {"_id": ..., "text": ...}, an id and a text separated by a tab, or TREC topics.'
_QREL_FORMS = "Expected `query-id corpus-id score` (BEIR) or `query 0 document grade` (TREC)."
_SEPARATORS = "\t,;|"
_TOPIC = re.compile(r"<(top|topic)\b([^>]*)>(.*?)(?=</\1>|<\1\b|\Z)", re.DOTALL | re.IGNORECASE)

_Rows = Iterator[tuple[int, Sequence[Any]]]


class _BadLine(Exception):
    def __init__(self, line: int, fault: str) -> None:
        super().__init__(f"line {line}: {fault}")


def read_queries(path: str | Path) -> dict[str, str]:
    """Each query's text by its id."""
    queries: dict[str, str] = {}
    try:
        content = _content(path)
        is_topics = content.lstrip().startswith("<")
        for line, fields in _topics(content) if is_topics else _rows(content, _QUERY_FIELDS):
            if len(fields) != 2 or not isinstance(fields[1], str):
                raise _BadLine(line, f"This is not an id and a text. {_QUERY_FORMS}")
            query, text = _id(fields[0], line, _QUERY_FORMS), fields[1].strip()
            if queries.setdefault(query, text) != text:
                raise _BadLine(line, f"Query {query!r} was given another text earlier. Keep one.")
    except _BadLine as error:
        raise InvalidInput(f"{path}, {error}") from None
    if not queries:
        raise InvalidInput(f"{path} holds no queries. {_QUERY_FORMS}")
    return queries


def read_qrels(path: str | Path) -> dict[str, dict[str, int]]:
    """Each query's grades by document. A bad line refuses the file: skipping it would bias the figures."""
    qrels: dict[str, dict[str, int]] = {}
    try:
        for line, fields in _rows(_content(path), _QREL_FIELDS):
            if len(fields) not in (3, 4):
                raise _BadLine(line, f"This is not a query, a document and a grade. {_QREL_FORMS}")
            query, document = (_id(field, line, _QREL_FORMS) for field in (fields[0], fields[-2]))
            grade = _grade(fields[-1], line)
            if qrels.setdefault(query, {}).setdefault(document, grade) != grade:
                raise _BadLine(line, f"{document!r} was given another grade for {query!r} earlier. Keep one.")
    except _BadLine as error:
        raise InvalidInput(f"{path}, {error}") from None
    if not qrels:
        raise InvalidInput(f"{path} holds no judgements. {_QREL_FORMS}")
    return qrels


def _content(path: str | Path) -> str:
    try:
        data = Path(path).expanduser().read_bytes()
        data = gzip.decompress(data) if data.startswith(b"\x1f\x8b") else data
    except FileNotFoundError:
        raise NotFound(f"There is no file {path}.", "path_not_found") from None
    except (OSError, EOFError, zlib.error) as error:
        raise InvalidInput(f"{path} could not be read: {error}.") from None
    is_utf16 = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        content = data.decode("utf-16" if is_utf16 else "utf-8")
    except UnicodeDecodeError as error:
        raise _BadLine(
            data.count(b"\n", 0, error.start) + 1, "This is not UTF-8. Save it as UTF-8."
        ) from None
    if "\0" in content:
        raise _BadLine(content.count("\n", 0, content.index("\0")) + 1, "This is not text. Save it as UTF-8.")
    # Joined files have byte order marks in the middle, and DOS ends a file with Ctrl-Z.
    return re.sub(r"\r+\n|\r", "\n", content.replace("\ufeff", "").rstrip("\x1a"))


def _rows(content: str, names: Sequence[Sequence[str]]) -> _Rows:
    """Records with named fields give the wanted ones, in the order of `names`. Others give all they have."""
    if content.lstrip().startswith(("{", "[")):
        return _json_rows(content, names)
    lines = content.split("\n")
    for start, line in enumerate(lines):
        for separator in (*_SEPARATORS, " "):
            header = [_plain(name) for name in line.split(None if separator == " " else separator)]
            if columns := _columns(header, names):
                return _named_rows(lines, start, separator, columns)
        # Titles and comments may stand above a header, but a line of data means that there is none.
        if start == 10 or (len(line.split("\t")) >= len(names) and line.split("\t")[1].strip()):
            break
    return _bare_rows(lines, len(names))


def _plain(name: str) -> str:
    return re.sub(r"[\W_]", "", name).lower()


def _columns(header: Sequence[str], names: Sequence[Sequence[str]]) -> list[int] | None:
    found = [next((header.index(name) for name in own if name in header), -1) for own in names]
    return None if -1 in found else found


def _json_rows(content: str, names: Sequence[Sequence[str]]) -> _Rows:
    """Objects a line, or in arrays."""
    decoder, position, line = json.JSONDecoder(), 0, 1
    between = re.compile(r"[\s,\[\]]*")
    while (gap := between.match(content, position)) and gap.end() < len(content):
        line += gap[0].count("\n")
        try:
            record, position = decoder.raw_decode(content, gap.end())
        except (ValueError, RecursionError) as error:
            raise _BadLine(line, f"This is not valid JSON: {getattr(error, 'msg', error)}.") from None
        columns = _columns([_plain(key) for key in record], names) if isinstance(record, Mapping) else None
        values = list(record.values()) if columns else []
        yield line, [values[column] for column in columns or ()]
        line += content.count("\n", gap.end(), position)


def _named_rows(lines: Sequence[str], start: int, separator: str, columns: Sequence[int]) -> _Rows:
    (_, header), *rows = _table(lines, start, separator)
    for line, cells in rows:
        if cells != header:
            fits = max(columns) < len(cells) <= len(header)
            yield line, [cells[column] for column in columns] if fits else []


def _bare_rows(lines: Sequence[str], width: int) -> _Rows:
    first = next((line for line in lines if line.strip() and not line.startswith("#")), "")
    separator = _separator(first, width)
    rows = list(_table(lines, 0, separator))
    for line, cells in rows:
        if width == 2 and separator == " ":
            cells = lines[line - 1].split(None, 1) if any(map(str.isdigit, cells[0])) else []
        # Among TREC's four columns, a line of three has lost one and would be read as BEIR's.
        yield line, cells if width == 2 or len(cells) == len(rows[0][1]) else []


def _separator(line: str, width: int) -> str:
    # TREC's qrels may mix tabs with spaces, and BEIR's may have spaces in ids.
    if width == 3 and re.fullmatch(r"\s*\S+\s+Q?0\s+\S+\s+\S+\s*", line):
        return " "
    if line.count("\t") >= width - 1:
        return "\t"
    after_id = re.match(r'\s*(?:"[^"]*"|[^\s,;|]+) *([,;|])', line)
    return after_id[1] if after_id else " "


def _table(lines: Sequence[str], start: int, separator: str) -> Iterator[tuple[int, list[str]]]:
    for line, cells in _cells(lines[start:], separator):
        cells = [cell.strip() for cell in cells]
        while cells and not cells[-1]:
            cells.pop()
        if cells and not cells[0].startswith("# ") and cells[0] != "#":
            yield start + line, cells


def _cells(lines: Sequence[str], separator: str) -> Iterator[tuple[int, list[str]]]:
    if separator == " ":
        yield from enumerate(map(str.split, lines), 1)
    elif separator == "\t":
        # Most TSV is written without quoting, and a query may open with a quotation mark.
        for number, line in enumerate(lines, 1):
            yield number, [_unquoted(cell) for cell in line.split("\t")]
    else:
        reader = csv.reader(
            io.StringIO("\n".join(lines)), delimiter=separator, skipinitialspace=True, strict=True
        )
        try:
            yield from ((reader.line_num, cells) for cells in reader)
        except csv.Error as error:
            raise _BadLine(reader.line_num, f"This is not valid CSV: {error}.") from None


def _unquoted(cell: str) -> str:
    quoted = re.fullmatch(r'"((?:[^"]|"")*)"', cell)
    return quoted[1].replace('""', '"') if quoted else cell


def _topics(content: str) -> _Rows:
    """The short form of each topic, which is what TREC's automatic runs search for."""
    for topic in _TOPIC.finditer(content):
        attribute = re.search(r"""(?:number|id)\s*=\s*["']?([^"'\s]+)""", topic[2])
        number = attribute[1] if attribute else _element(topic[3], "num")
        text = _element(topic[3], "query") or _element(topic[3], "title") or _element(topic[3], "desc")
        yield content.count("\n", 0, topic.start()) + 1, [number, text]


def _element(topic: str, tag: str) -> str | None:
    found = re.search(
        rf"<{tag}>\s*(?:(?:Number|Topic|Description):)?(.*?)(?=</?\w+[^<>]*>|\Z)", topic, re.I | re.S
    )
    return " ".join(html.unescape(found[1]).split()) if found else None


def _id(value: object, line: int, forms: str) -> str:
    if isinstance(value, bool) or not isinstance(value, str | int) or value == "":
        raise _BadLine(line, f"An id is missing, or is not text or a whole number. {forms}")
    return str(value)


def _grade(value: object, line: int) -> int:
    if whole := re.fullmatch(r"([-+]?\d{1,9})(?:[.,]0{1,2})?(?:[eE]\+?0+)?", str(value)):
        return int(whole[1])
    raise _BadLine(line, f"The grade {value!r} is not a whole number. {_QREL_FORMS}")
