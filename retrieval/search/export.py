"""Every match, with no cap, streamed."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from pydantic import AliasChoices, Field

from retrieval.base.arrays import mask_of
from retrieval.base.requests import Request
from retrieval.documents import Json
from retrieval.engine.protocol import DECIMALS, Query
from retrieval.engine.tree import all_of
from retrieval.errors import InvalidInput
from retrieval.search.answer import Answer
from retrieval.search.parser.filters import parse_filter
from retrieval.search.parser.names import refuse_slips
from retrieval.search.requests import Example, Mode, Names, Search, Similar, Syntax
from retrieval.search.results.facets import checked_sort
from retrieval.search.view import Index, View
from retrieval.store import documents, vectors


class ExportRequest(Request):
    q: str | None = Field(None, validation_alias=AliasChoices("q", "query"))
    """Also as `query`, which is the command's name for it."""
    positive: list[Example] = Field(default_factory=list, max_length=1000)
    negative: list[Example] = Field(default_factory=list, max_length=1000)
    mode: Mode = "keyword"
    vectors: dict[str, Any] = Field(default_factory=dict)
    filter: dict[str, Any] | None = None
    min_score: float | None = None
    syntax: Syntax = None
    typos: bool = False
    prefix: bool = False
    sort: Names = Field(default_factory=list)
    distinct: bool = False
    """Take one document of each group of copies: the fullest that matches."""
    families: bool = True
    """In a zip, add each document's message and attachments."""
    withhold: list[str] = Field(default_factory=list)
    """Labels whose documents become slip sheets. Only a zip takes them."""

    def ranking(self) -> Search | Similar | None:
        shared = {
            name: getattr(self, name)
            for name in ("q", "syntax", "mode", "vectors", "filter", "min_score", "sort")
        }
        if self.positive or self.negative:
            return Similar.checked({"positive": self.positive, "negative": self.negative, **shared})
        is_ranked = bool(self.q and self.q.strip()) or bool(self.vectors)
        if not is_ranked and self.min_score is not None:
            raise InvalidInput("min_score needs a query or examples to score by.")
        return Search.checked(shared | {"typos": self.typos, "prefix": self.prefix}) if is_ranked else None


class Export:
    """Which documents is settled when this is made. Each is read as it stands when its turn comes."""

    def __init__(self, index: Index, request: ExportRequest, view: View | None = None) -> None:
        # It does not keep the view, which a slow reader would hold open.
        view = view or index.view()
        self.index, self.request, self._database, self.state = index, request, view.database, view.state
        self.warnings: list[str] = []
        if ranking := request.ranking():
            answer = Answer(view, ranking, self.warnings)
            self.match = all_of(parse_filter(view, request.filter, []), answer.intent.scope)
            ranked = answer.results(None).hits
        else:
            self.match = parse_filter(view, request.filter, self.warnings)
            sort = checked_sort(view, request.sort, self.warnings)
            ranked = view.searcher.search(Query(self.match, sort=sort)).hits
        refuse_slips(view, self.warnings)
        if request.distinct:
            copies = view.searcher.copies().certain
            ranked = ranked[copies.one_of_each(mask_of(ranked.docs, view.doc_limit))[ranked.docs]]
        scores = ranked.scores.round(DECIMALS).tolist() if ranking else [None] * len(ranked)
        # By id, because a document that is rewritten meanwhile gets a new doc id.
        self._scores = dict(zip(view.ids(ranked.docs), scores, strict=True))
        names = Counter[str]()
        extras = {"_score": ranking is not None, "_review": False, "_suggested": False}
        for entry in view.entries("id", list(self._scores)):
            names.update(entry.metadata.keys())
            extras["_review"] |= bool(entry.verdicts)
            extras["_suggested"] |= bool(entry.standing_suggestions)
        extras["_vectors"] = bool(view.state.supplied_spaces)
        self.metadata_keys: list[str] = list(names)
        self.metadata_counts = names
        self.extra_fields = [name for name, used in extras.items() if used]

    def __len__(self) -> int:
        return len(self._scores)

    @property
    def ids(self) -> list[str]:
        return list(self._scores)

    def __iter__(self) -> Iterator[Json]:
        if self.request.withhold:
            raise InvalidInput(
                "Only a zip has slip sheets. In other formats, leave labels out with the filter."
            )
        return self._documents()

    def _documents(self) -> Iterator[Json]:
        for ids in documents.chunks(list(self._scores), 200):
            with self._database.reading() as connection:
                found = documents.stored(connection, self.state.key, "id", ids)
                supplied = vectors.supplied(connection, self.state, [one.doc_id for one in found])
            for document in found:
                score = self._scores[document.id]
                yield (
                    document.to_json()
                    | supplied.get(document.doc_id, {})
                    | ({} if score is None else {"_score": score})
                )
