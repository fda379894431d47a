"""A term report as CSV."""

from indexer.export.formats import csv_line
from retrieval.documents import Json

_COUNTS = ("documents", "with_families", "unique")


def term_report_csv(report: Json) -> bytes:
    rows = [["query", *_COUNTS, "expansions"]]
    for term in report["terms"]:
        expansions = "; ".join(
            f"{pattern}: {', '.join(words)}" for pattern, words in term["expansions"].items()
        )
        rows.append([term["query"], *(str(term[name]) for name in _COUNTS), expansions])
    return "\ufeff".encode() + b"".join(map(csv_line, rows))
