"""From a request to its reply."""

import threading
import time
from collections.abc import Mapping
from contextvars import ContextVar
from dataclasses import dataclass, field
from operator import attrgetter, eq
from typing import Any

import numpy as np

from retrieval.base import budget
from retrieval.base.budget import Budget
from retrieval.documents import Json, Stored
from retrieval.documents.vectors import PRETRAINED
from retrieval.engine.protocol import DECIMALS, Hits, Query, Results
from retrieval.engine.tree import all_of
from retrieval.errors import InvalidInput
from retrieval.search.parser.plain import PROSE_CHARACTERS
from retrieval.search.ranker import spelling
from retrieval.search.ranker.features import MATCHES, Weights, confidence, evidence, words_of
from retrieval.search.ranker.modes import Hybrid, given_vectors, keywords_of, ranker_for
from retrieval.search.ranker.syntaxes import intent_of
from retrieval.search.requests import Search, Similar
from retrieval.search.results import duplicates, reranker
from retrieval.search.results.facets import page_query, shown_facets
from retrieval.search.results.hits import Presenter
from retrieval.search.results.passages import Found, best_passages
from retrieval.search.results.words import shared_topic_words
from retrieval.search.view import Index, View
from retrieval.settings import limits
from retrieval.text.analyzer import Token
from retrieval.text.forms import Kind
from retrieval.text.passages import Passage

# A search that has waited this long for its turn is behind a slow one, and goes ahead.
_PATIENCE_SECONDS = 0.05
_turn = threading.Lock()
_has_waited = ContextVar("has_waited", default=False)
_SHOWN_TOGETHER = 20
_DOC_ID = attrgetter("doc_id")


class Turn:
    """Searches in one process take turns. Side by side they only pass the GIL around, which slows them all.

    A server takes the turn for a whole request, and the search inside it then has it already.
    """

    def __enter__(self) -> None:
        self._is_held = not _has_waited.get() and _turn.acquire(timeout=_PATIENCE_SECONDS)
        self._token = _has_waited.set(True)

    def __exit__(self, *exception: object) -> None:
        _has_waited.reset(self._token)
        if self._is_held:
            _turn.release()


def answer(index: Index, request: Search | Similar) -> Json:
    started = time.perf_counter()
    request.check_window()
    if request.is_reranked:
        reranker.load()
    for _ in range(2):
        view, behind = index.recent()
        with Turn(), Budget(limits().query_seconds):
            reply, is_stale = Answer(view, request).reply()
        if behind or not is_stale:
            break
    return with_lag(reply, behind) | {"took_ms": round(1000 * (time.perf_counter() - started), 2)}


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
    view: View
    request: Search | Similar
    warnings: list[str] = field(default_factory=list)
    weights: Weights | None = None
    """In place of the collection's, to try them."""

    def __post_init__(self) -> None:
        request = self.request
        if request.mode == "map":
            raise InvalidInput("The map's points cannot rank a search. Use topic.", "invalid_parameter")
        has_vectors = self.view.model or request.vectors or PRETRAINED in self.view.stored
        self.mode = "keyword" if request.mode == "hybrid" and not has_vectors else request.mode
        self.intent = intent_of(self.view, request, self.warnings)
        if request.vectors:
            self.intent.vectors = given_vectors(self.view, request)
        is_shaped = request.filter or request.facets or request.sort or request.group_by is not None
        self._query = page_query(self.view, request, None, self.warnings) if is_shaped else Query()
        self._query.min_score, self.match = request.min_score, self._query.match
        self.ranker = ranker_for(self.view, self.intent, self.mode, self.warnings, self.weights)

    def results(self, count: int | None) -> Results:
        """Rank so many matches, or all of them."""
        self._query.count = count
        return self.ranker.results(self._query)

    def evidence(self) -> list[float] | None:
        """Return what `confidence` goes by. It is the same in every mode, and None if no word matches."""
        view, ranker, scope = self.view, self.ranker, all_of(self.intent.scope, self.match)
        if isinstance(ranker, Hybrid):
            words, features = ranker.words, ranker.leading_features(self.match, MATCHES)
        else:
            words, best = (
                words_of(self.intent, view.lexicon),
                Query(scope, keywords_of(view, self.intent), MATCHES),
            )
            docs = np.sort(view.searcher.search(best).hits.docs)
            features = words.features(view.searcher.occurrences(words.terms, docs), view.searcher.mean_length)
        return evidence(words, features, view.lexicon.idf(0)) if len(features) and words.terms else None

    def confidence(self) -> float | None:
        """Only a question has one. Examples and vectors ask for something else, and a Boolean match is certain."""
        if self.intent.by_example or not self.request.q.strip():
            return None
        if self.intent.parsed is not None:
            return float(self.view.searcher.count(all_of(self.intent.scope, self.match)) > 0)
        return confidence(self.evidence())

    def _reranked(self, hits: Hits) -> Hits:
        """The cross-encoder reads each document's best passage."""
        words, found = (
            words_of(self.intent, self.view.lexicon),
            self.view.fetch_latest(hits.docs[: reranker.DEPTH]),
        )
        first = [
            next(
                iter(best_passages(self.view, [one], words, {}, 1, reranker.PASSAGE_LENGTH)),
                Found(one, Passage(0, 0, ())),
            )
            for one in found.values()
        ]
        hits = hits[np.isin(hits.docs, list(found)) | (np.arange(len(hits)) >= reranker.DEPTH)]
        order, scores = reranker.reranked(reranker.load(), self.request.q, first, hits.scores.tolist())
        return Hits(hits.docs[order], np.array(scores))

    def reply(self) -> tuple[Json, bool]:
        """Return the reply, and whether a hit changed while it was read."""
        request, end = self.request, self.request.offset + self.request.limit
        results = self.results(None if request.collapse else max(end, reranker.DEPTH * request.is_reranked))
        ranked, total, is_exact = results.hits, results.total, True
        counted = shown_facets(results.facets, total, self.warnings) if request.facets else {}
        extras: dict[str, Mapping[int, Any]] = {}
        if results.groups is not None:
            total, extras["group_size"] = len(results.groups), results.groups
        if request.is_reranked:
            ranked = self._reranked(ranked)
        if request.collapse:
            ranked, extras["duplicates"], read = duplicates.collapse(self.view, ranked, end)
            total, is_exact = total - read + len(ranked), read == total
        hits, is_stale = self._hits(ranked[request.offset : end], extras)
        reply = {
            "hits": hits,
            "total": total,
            "total_exact": is_exact,
            "mode": self.mode,
            "model": self.view.version,
            "confidence": self.confidence(),
            **self._how_it_was_read(),
            **self._unknown(),
            **counted,
            "warnings": self.warnings,
        }
        return reply, is_stale

    def _hits(self, page: Hits, extras: Mapping[str, Mapping[int, Any]]) -> tuple[list[Json], bool]:
        docs, scores = page.docs.tolist(), page.scores.round(DECIMALS).tolist()
        if self.request.wants_only_ids and not extras and (ids := self.view.ids_if_unchanged(docs)):
            return [{"id": id, "score": score} for id, score in zip(ids, scores, strict=True)], False
        presenter, by_doc = (
            Presenter(self.view, self.intent, self.request),
            dict(zip(docs, scores, strict=True)),
        )
        hits, unchanged = [], 0
        for start in range(0, len(docs), _SHOWN_TOGETHER):
            budget.check()
            found = self.view.fetch_latest(page.docs[start : start + _SHOWN_TOGETHER])
            shown = presenter.hits(list(found.values()), list(map(by_doc.__getitem__, found)))
            unchanged += sum(map(eq, found, map(_DOC_ID, found.values())))
            for (doc, document), hit in (
                zip(found.items(), shown, strict=True) if extras or self.request.explain else ()
            ):
                hit |= {name: values[doc] for name, values in extras.items()}
                if self.request.explain:
                    is_reranked = self.request.is_reranked
                    signals = (
                        {"rerank": hit["score"]} if is_reranked else self.ranker.signals(doc, hit["score"])
                    )
                    hit["explain"] = self._explanation(presenter, document, signals)
            hits += shown
        return hits, unchanged < len(docs)

    def _explanation(self, presenter: Presenter, document: Stored, signals: dict[str, float]) -> Json:
        model = self.view.model
        return {
            "signals": {name: round(part, DECIMALS) for name, part in signals.items()},
            "matched_terms": presenter.matched_words(document),
            "topic_words": shared_topic_words(self.view, model, self.intent, document.full_text)
            if model
            else [],
        }

    def _how_it_was_read(self) -> Json:
        request, intent = self.request, self.intent
        shown: Json = {} if intent.parsed is None else {"parsed": intent.parsed}
        shown |= {"excluded": intent.excluded} if intent.excluded else {}
        is_forgiving = isinstance(request, Search) and (request.typos or request.prefix)
        return shown | ({"corrections": intent.corrections} if is_forgiving else {})

    def _unknown(self) -> Json:
        """Return the query's words that played no part, and a spelling that would."""
        query = self.request.q if isinstance(self.request, Search) else ""
        unknown = self.intent.missing
        if self.mode in self.view.stored:
            unknown = []
        elif self.mode not in ("hybrid", "keyword"):
            unknown = self._unknown_to_encoder()
            if unknown and len(unknown) == len(self.intent.tokens):
                self.warnings.append(f"The {self.mode} space reads none of these words. Try hybrid mode.")
        shown: Json = {
            "unknown_terms": self.intent.unmatched
            or list(dict.fromkeys(query[token.start : token.end] for token in unknown))
        }
        words = [token for token in self.intent.missing if token.kind is Kind.WORD]
        if (
            words
            and len(query) <= PROSE_CHARACTERS
            and (better := spelling.suggestion(self.view, query, words))
        ):
            shown["did_you_mean"] = better
        return shown

    def _unknown_to_encoder(self) -> list[Token]:
        model, tokens = self.view.trained(self.mode), self.intent.tokens
        inputs = model.encoder(self.mode).inputs(model.vocabulary.counts([token.term] for token in tokens))
        return [token for token, known in zip(tokens, inputs.getnnz(axis=1), strict=True) if not known]
