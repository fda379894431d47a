"""A table's header: where it stands, and which of its names are usual for an id, a title, a text or labels."""

import re
import unicodedata
from collections import Counter
from functools import lru_cache
from typing import Any

from indexer.readers.entry import NoTable, ReadOptions, Unreadable

Row = tuple[int, list[Any]]
"""A line number and the cells. An empty cell is None or ""."""

_TOTAL = re.compile(r"\s*((grand |sub-?)?totale?s?|sum|summe|gesamt|somme|合计):?\s*", re.IGNORECASE)
_VALUE = re.compile(r"[-+$€]?\d[\d.,:/ T-]*%?")


def _names(names: str) -> frozenset[str]:
    return frozenset(name.replace("_", " ") for name in names.split())


# For each role, the groups of names from the surest down. Within a group, two matches are ambiguous.
USUAL = {
    "id": (
        _names("id"),
        _names("doc_id docid document_id docno uid uuid guid identifier record_id"),
    ),
    "title": (
        _names("title"),
        _names("subject headline heading titel titre titulo titolo betreff sujet objet asunto 标题"),
        _names("article_title title_primary primary_title document_title"),
        _names("short_description summary"),
    ),
    "text": (
        _names("text"),
        _names(
            "body content contents full_text fulltext page_content description abstract message document "
            "narrative article review texte texto testo tekst inhalt beschreibung nachricht contenu "
            "contenido descripcion descrizione 正文 内容 文本"
        ),
        _names("comment comments note notes details sentence passage tweet kommentar commentaire"),
    ),
    "labels": (
        _names("labels"),
        _names("label"),
        _names("category categories class kategorie categorie categoria etiqueta etiquette 类别 标签"),
        _names("tags tag topics"),
    ),
}
VAGUE = USUAL["text"][-1] | {"article", "document", "review"}
_SURELY_TEXT = _names("text body content contents full_text fulltext page_content")
FLAGS = {"id": "--id-column", "title": "--title-column", "text": "--text-column", "labels": "--label-column"}
OPTIONS = {"id": "id_column", "title": "title_column", "text": "text_columns", "labels": "label_column"}
# As Zotero, PubMed, Google Scholar, CINAHL, RefWorks, Embase, Scopus and Web of Science name them, the best first.
_CITATION = {
    field: [name.replace("_", " ") for name in names.split()]
    for field, names in {
        "title": "title article_title title_primary primary_title document_title ti",
        "text": "abstract abstract_note ab description summary",
        "authors": "authors author authors_primary author_names author_s au",
        "year": "year publication_year pub_year published_year py publication_date",
        "journal": "journal journal_title publication_title source_title journal_book periodical_full publication so",
        "doi": "doi di",
        "keywords": "keywords author_keywords manual_tags de automatic_tags index_keywords subjects",
    }.items()
}
_ROLES = {name: role for role, groups in USUAL.items() for group in groups for name in group}
_TEXT_ENDING = re.compile(r".* (text|body|content|description|narrative|message)")


@lru_cache(maxsize=4096)
def fold(name: str) -> str:
    """`Doc_ID`, `docId` and ` doc id ` are one name."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)
    letters = "".join(c for c in unicodedata.normalize("NFKD", spaced) if not unicodedata.combining(c))
    return " ".join(re.findall(r"[^\W_]+", letters.casefold()))


def role_of(name: str) -> str | None:
    return _ROLES.get(fold(name)) if len(name) < 60 else None


def usual_matches(role: str, names: list[str]) -> list[str]:
    """The names in the surest group that has any."""
    for group in USUAL[role]:
        if matches := [name for name in names if fold(name) in group]:
            return matches
        if (
            role == "text"
            and "body" in group
            and (matches := [n for n in names if _TEXT_ENDING.fullmatch(fold(n))])
        ):
            return matches
    return []


def citation_columns(names: list[str]) -> dict[str, str]:
    """Map a citation's fields to their columns, if the table is a bibliographic export; else return nothing."""
    folded = {fold(name): name for name in reversed(names) if len(name) < 60}
    found = {
        field: column
        for field, usual in _CITATION.items()
        if (column := next((folded[name] for name in usual if name in folded), None))
    }
    is_citation = {"title", "authors"} <= found.keys() and len(found.keys() & {"year", "journal", "doi"}) >= 2
    return found if is_citation and _SURELY_TEXT.isdisjoint(folded) else {}


def text_guess(columns: list[str], chosen: tuple[str, ...]) -> str:
    """The text's one column, unless the user chose it or its name leaves no doubt."""
    guessed = len(columns) == 1 and not any(find_name(name, columns) for name in chosen)
    return columns[0] if guessed and fold(columns[0]) not in _SURELY_TEXT else ""


def find_name(wanted: str, names: list[str]) -> str | None:
    if wanted in names:
        return wanted
    return next((name for name in names if fold(wanted) and fold(name) == fold(wanted)), None)


def made_unique(names: list[str], pattern: str) -> list[str]:
    """Repeats are numbered from 2, by a `pattern` over `name` and `copy`."""
    copies: Counter[str] = Counter()
    unique: dict[str, None] = {}
    for name in names:
        candidate = name
        while candidate in unique:
            copies[name] += 1
            candidate = pattern.format(name=name, copy=copies[name] + 1)
        unique[candidate] = None
    return list(unique)


def listed(names: list[str]) -> str:
    """For a message, which is stored and so may hold no NUL or lone surrogate."""
    shown = ", ".join(f'"{name[:60]}"' for name in names[:30])
    shown = shown.replace("\0", "").encode(errors="backslashreplace").decode()
    return shown if len(names) <= 30 else f"{shown} and {len(names) - 30} more"


def filled(cells: list[Any]) -> list[str]:
    return [text for cell in cells if cell is not None and (text := str(cell).strip(" \t\r\n\xa0\x1a\ufeff"))]


def find_header(rows: list[Row], options: ReadOptions) -> int:
    """The header's place among the first rows that are not empty."""
    if options.header_row:
        lines = [line for line, _ in rows]
        if options.header_row not in lines:
            raise Unreadable(f"Line {options.header_row}, which --header-row names, is empty or missing.")
        return lines.index(options.header_row)
    wanted = {fold(name) for names in options.columns().values() for name in names}
    texts = [filled(cells) for _, cells in rows]
    known = [
        len({role_of(c) or fold(c) for c in row if role_of(c) or (len(c) < 200 and fold(c) in wanted)})
        for row in texts
    ]
    widths = Counter(map(len, texts))
    usual = max(widths, key=lambda width: (widths[width] * width, width))
    full_above = False
    for place, row in enumerate(texts[:30]):
        if citation_columns(row):
            return place
        if _looks_like_data(row, known[place]):
            continue
        full = len(row) >= usual > 2 and not row[0].endswith(":")
        # Under a row that could be the header, one usual name is just a value, as "review" is under "Type".
        if known[place] >= 2 or (known[place] and full and not full_above):
            return place
        full_above |= full
    for place, row in enumerate(texts):
        below = max(map(len, texts[place + 1 : place + 3]), default=0)
        # pandas leaves its index column unnamed.
        width = len(row) + (not rows[place][1][0])
        if known[place] and width * 2 > min(below, usual) and not row[0].endswith(":"):
            return place
        if len(row) >= usual > 1 and not row[0].endswith(":"):
            return _checked(place, rows)
    return _checked(0, rows)


def _looks_like_data(row: list[str], known: int = 0) -> bool:
    values = sum(bool(_VALUE.fullmatch(cell)) or len(cell.split()) > 4 for cell in row)
    return values > known * 2 and values * 3 >= len(row)


def _checked(place: int, rows: list[Row]) -> int:
    line, cells = rows[place]
    if _looks_like_data(filled(cells)):
        raise NoTable(
            f"No header was found: {listed(filled(cells))} looks like data. Pass --header-row with the "
            "header's line, or --header-row 0 if there is none; columns are then named 1, 2, 3.",
            line,
        )
    return place


def is_total(cells: list[Any], width: int) -> bool:
    first = next((cell for cell in cells if cell), "")
    if not isinstance(first, str) or not _TOTAL.fullmatch(first):
        return False
    sums = filled(cells)[1:]
    return 0 < len(sums) < width - 1 and all(map(_VALUE.fullmatch, sums))


def column_names(cells: list[Any], width: int) -> list[str]:
    """Every column gets a name of its own, so that none is lost."""
    texts = (" ".join("".join(filled(cells[place : place + 1])).split()) for place in range(width))
    return made_unique([text or f"column {place}" for place, text in enumerate(texts, 1)], "{name} ({copy})")
