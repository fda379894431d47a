"""A term report as CSV."""

import json

from indexer.export.formats import csv_line
from retrieval.documents import Json

_COUNTS = ("documents", "with_families", "unique")


def term_report_csv(report: Json, filter: Json | None) -> bytes:
    """Each row names the filter that its figures hold under, and the last row is of all the queries together."""
    rows = [["query", *_COUNTS, "expansions", "filter"]]
    for term in report["terms"]:
        expansions = "; ".join(
            f"{pattern}: {', '.join(words)}" for pattern, words in term["expansions"].items()
        )
        rows.append(
            [
                term["query"],
                *(str(term[name]) for name in _COUNTS),
                expansions,
                _shown(filter, term.get("filter")),
            ]
        )
    together = f"Any of them, in {report['searched']} documents"
    rows.append([together, str(report["total"]), str(report["with_families"]), "", "", _shown(filter)])
    return "\ufeff".encode() + b"".join(map(csv_line, rows))


def _shown(*filters: Json | None) -> str:
    given = list(filter(None, filters))
    return json.dumps({"$and": given} if len(given) > 1 else given[0], ensure_ascii=False) if given else ""
