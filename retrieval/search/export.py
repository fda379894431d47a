"""Every match, with no cap, streamed."""

from collections import Counter
from collections.abc import Container, Iterator, Sequence
from typing import Any

from pydantic import AliasChoices, Field

from retrieval.base.arrays import mask_of
from retrieval.base.requests import Request
from retrieval.documents import Json, Stored
from retrieval.engine.protocol import DECIMALS, Query
from retrieval.errors import InvalidInput
from retrieval.search.answer import Answer
from retrieval.search.parser.filters import parse_filter
from retrieval.search.parser.names import refuse_slips
from retrieval.search.requests import Example, Mode, Names, Search, Similar, Syntax
from retrieval.search.results.facets import checked_sort
from retrieval.search.view import View
from retrieval.store import documents, originals, vectors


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

    def __init__(self, view: View, request: ExportRequest) -> None:
        # It does not keep the view, which a slow reader would hold open.
        self._database, self._state, self._with_families = view.database, view.state, request.families
        self.warnings: list[str] = []
        self._sharing: dict[str, bool] = {}
        if ranking := request.ranking():
            ranked = Answer(view, ranking, self.warnings).results(None).hits
        else:
            match = parse_filter(view, request.filter, self.warnings)
            ranked = view.searcher.search(
                Query(match, sort=checked_sort(view, request.sort, self.warnings))
            ).hits
        refuse_slips(view, self.warnings)
        if request.distinct:
            ranked = ranked[
                view.searcher.copies().one_of_each(mask_of(ranked.docs, view.doc_limit))[ranked.docs]
            ]
        scores = ranked.scores.round(DECIMALS).tolist() if ranking else [None] * len(ranked)
        # By id, because a document that is rewritten meanwhile gets a new key.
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

    def __contains__(self, id: object) -> bool:
        return id in self._scores

    def __iter__(self) -> Iterator[Json]:
        for ids in documents.chunks(list(self._scores), 200):
            with self._database.reading() as connection:
                found = documents.stored(connection, self._state.key, "id", ids)
                supplied = vectors.supplied(connection, self._state, [one.key for one in found])
            for document in found:
                score = self._scores[document.id]
                yield (
                    document.to_json()
                    | supplied.get(document.key, {})
                    | ({} if score is None else {"_score": score})
                )

    def stored(self, ids: Sequence[str]) -> Iterator[Stored]:
        for chunk in documents.chunks(ids, 200):
            with self._database.reading() as connection:
                found = documents.stored(connection, self._state.key, "id", chunk)
            yield from found

    def families(self) -> list[list[str]]:
        """Return the ids by family, each message before its attachments. A document without a family stands alone."""
        with self._database.reading() as connection:
            entries = documents.entries(connection, self._state.key, "id", list(self._scores))
            if self._with_families:
                names = list({entry.family for entry in entries if entry.family})
                entries += documents.entries(connection, self._state.key, "family", names)
        family_of = {entry.id: entry.family for entry in entries}
        members: dict[str, list[str]] = {}
        for id in dict.fromkeys([*self._scores, *family_of]):
            members.setdefault(family_of.get(id) or id, []).append(id)
        # An attachment's id starts with its parent's, and so comes later.
        return list(map(sorted, members.values()))

    def original(self, document: Stored) -> originals.Download:
        return originals.download(self._database, self._state.name, document)

    def shares_original(self, document: Stored, ids: Container[str]) -> bool:
        """Whether a document is a row of a file that also gave documents outside these ids."""
        if document.checksum or not document.original:
            return False
        if document.original not in self._sharing:
            with self._database.reading() as connection:
                rows = documents.entries(connection, self._state.key, "original", [document.original])
            self._sharing[document.original] = any(row.id not in ids for row in rows)
        return self._sharing[document.original]
