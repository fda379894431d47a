"""From a request to its reply."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from retrieval.documents import Json, Stored
from retrieval.documents.vectors import PRETRAINED
from retrieval.errors import InvalidInput
from retrieval.index.plan import Top
from retrieval.index.ranked import Ranked
from retrieval.index.snapshot import Snapshot
from retrieval.search.parser.filters import parse_filter
from retrieval.search.parser.plain import PROSE_CHARACTERS
from retrieval.search.ranker import spelling
from retrieval.search.ranker.planner import plan_for
from retrieval.search.ranker.reading import intent_of
from retrieval.search.ranker.vectors import given_vectors
from retrieval.search.requests import Search, Similar
from retrieval.search.results import duplicates
from retrieval.search.results.facets import facets
from retrieval.search.results.hits import Presenter
from retrieval.search.results.order import grouped_by, sorted_by
from retrieval.search.results.words import shared_topic_words
from retrieval.text.analyzer import Token
from retrieval.text.words import Kind

_SHOWN_TOGETHER = 20


def with_lag(reply: Json, behind: int) -> Json:
    """Add to a reply how many changes it does not reflect."""
    if behind:
        reply["warnings"].append(
            f"The index is still catching up, so this answer lacks the latest {behind:,} "
            f"change{'s' * (behind > 1)}. Ask again in a while."
        )
    return reply | {"behind": behind}


@dataclass
class Answer:
    snapshot: Snapshot
    request: Search | Similar
    warnings: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        request = self.request
        if request.mode == "map":
            raise InvalidInput("The map's points cannot rank a search. Use topic.", "invalid_parameter")
        has_vectors = self.snapshot.vectors or request.vectors or PRETRAINED in self.snapshot.stored
        self.mode = "keyword" if request.mode == "hybrid" and not has_vectors else request.mode
        self.intent = intent_of(self.snapshot, request, self.warnings)
        if request.vectors:
            self.intent.vectors = given_vectors(self.snapshot, request)
        if request.filter:
            self.intent.conditions.append(parse_filter(self.snapshot, request.filter, self.warnings))
        self._plan = plan_for(self.snapshot, self.intent, self.mode, self.warnings)

    def top(self, count: int | None) -> Top:
        """Rank so many matches, or all of them."""
        plan, request = self._plan, self.request
        plan.count, plan.min_score, plan.wants_matches = count, request.min_score, bool(request.facets)
        return self.snapshot.top(plan)

    def reply(self) -> tuple[Json, bool]:
        """Return the reply, and whether a hit changed while it was read."""
        request = self.request
        end = request.offset + request.limit
        is_reordered = request.collapse or request.sort or request.group_by is not None
        top = self.top(None if is_reordered else end)
        counted = (
            facets(self.snapshot, request.facets, top.matches(), self.warnings) if request.facets else {}
        )
        ranked, total, is_exact = (
            sorted_by(self.snapshot, top.ranked, request.sort, self.warnings),
            top.total,
            True,
        )
        extras: dict[str, Mapping[int, Any]] = {}
        if request.group_by is not None:
            ranked, extras["group_size"] = grouped_by(self.snapshot, ranked, request.group_by, self.warnings)
            total = len(ranked)
        if request.collapse:
            ranked, extras["duplicates"], read = duplicates.collapse(self.snapshot, ranked, end)
            total, is_exact = total - read + len(ranked), read == total
        hits, is_stale = self._hits(top, ranked[request.offset : end], extras)
        reply = {
            "hits": hits,
            "total": total,
            "total_exact": is_exact,
            "mode": self.mode,
            "model": self.snapshot.model,
            **self._how_it_was_read(),
            **self._unknown(),
            **counted,
            "warnings": self.warnings,
        }
        return reply, is_stale

    def _hits(
        self, top: Top, page: Ranked, extras: Mapping[str, Mapping[int, Any]]
    ) -> tuple[list[Json], bool]:
        if (
            self.request.wants_only_ids
            and not extras
            and (ids := self.snapshot.ids_if_unchanged(page.keys.tolist()))
        ):
            return [
                {"id": id, "score": score} for id, score in zip(ids, page.scores.tolist(), strict=True)
            ], False
        presenter = Presenter(self.snapshot.analyzer, self.intent, self.request)
        scores = dict(zip(page.keys.tolist(), page.scores.tolist(), strict=True))
        hits, unchanged = [], 0
        for start in range(0, len(page), _SHOWN_TOGETHER):
            found = self.snapshot.fetch_latest(page.keys[start : start + _SHOWN_TOGETHER])
            shown = presenter.hits(list(found.values()), [scores[key] for key in found])
            for (key, document), hit in zip(found.items(), shown, strict=True):
                unchanged += key == document.key
                hit |= {name: values[key] for name, values in extras.items()}
                if self.request.explain:
                    hit["explain"] = self._explanation(presenter, document, top.signals(key, hit["score"]))
                hits.append(hit)
        return hits, unchanged < len(page)

    def _explanation(self, presenter: Presenter, document: Stored, signals: dict[str, float]) -> Json:
        vectors = self.snapshot.vectors
        return {
            "signals": {name: round(part, 6) for name, part in signals.items()},
            "matched_terms": presenter.matched_words(document),
            "topic_words": shared_topic_words(vectors.model, self.intent, document.full_text)
            if vectors
            else [],
        }

    def _how_it_was_read(self) -> Json:
        request, intent = self.request, self.intent
        shown: Json = {} if intent.parsed is None else {"parsed": intent.parsed}
        is_forgiving = isinstance(request, Search) and (request.typos or request.prefix)
        return shown | ({"corrections": intent.corrections} if is_forgiving else {})

    def _unknown(self) -> Json:
        """Return the query's words that played no part, and a spelling that would."""
        query = self.request.q if isinstance(self.request, Search) else ""
        unknown = self.intent.missing
        if self.mode in self.snapshot.stored:
            unknown = []
        elif self.mode not in ("hybrid", "keyword"):
            unknown = self._unknown_to_encoder()
            if unknown and len(unknown) == len(self.intent.tokens):
                self.warnings.append(f"The {self.mode} space reads none of these words. Try hybrid mode.")
        shown: Json = {
            "unknown_terms": list(dict.fromkeys(query[token.start : token.end] for token in unknown))
        }
        words = [token for token in self.intent.missing if token.kind is Kind.WORD]
        if len(query) <= PROSE_CHARACTERS and (better := spelling.suggestion(self.snapshot, query, words)):
            shown["did_you_mean"] = better
        return shown

    def _unknown_to_encoder(self) -> list[Token]:
        model, tokens = self.snapshot.trained(self.mode).model, self.intent.tokens
        inputs = model.encoder(self.mode).inputs(model.vocabulary.counts([token.term] for token in tokens))
        return [token for token, known in zip(tokens, inputs.getnnz(axis=1), strict=True) if not known]
