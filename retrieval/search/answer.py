"""From a request to its reply."""

from dataclasses import dataclass, field
from itertools import islice

from retrieval.documents import Json, Stored
from retrieval.index.ranked import Ranked
from retrieval.index.view import View
from retrieval.search import duplicates, filters, spelling
from retrieval.search.facets import facets
from retrieval.search.fusion import HybridRanker
from retrieval.search.hits import Presenter
from retrieval.search.intent import PROSE_CHARACTERS, Intent, from_examples, from_query
from retrieval.search.keyword_rankers import KeywordRanker
from retrieval.search.rankers import Best, CodeRanker, HashRanker, Ranker, everything
from retrieval.search.requests import Search, Similar
from retrieval.search.words import shared_topic_words
from retrieval.text.analyzer import Token
from retrieval.text.words import Kind

_SHOWN_TOGETHER = 10


@dataclass
class Answer:
    view: View
    request: Search | Similar
    warnings: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.mode = "keyword" if self.request.mode == "hybrid" and not self.view.codes else self.request.mode
        self.intent = self._intent()
        self.ranker = self._ranker()

    def _intent(self) -> Intent:
        view, request = self.view, self.request
        if isinstance(request, Search):
            intent = from_query(view, request.q, request.syntax)
        else:
            intent = from_examples(view, request)
        if (
            isinstance(request, Search)
            and not (intent.tokens or intent.weights)
            and view.analyzer.phrase(request.q)
        ):
            self.warnings.append(
                'No word is left to search for. Put very common words in quotes, as in "IT".'
                if view.analyzer.phrase(intent.texts[0][0])
                else "A -word only leaves documents out. Add a word to search for."
            )
        if request.filter:
            intent.narrow(filters.matching(view, request.filter, self.warnings), view.alive)
        return intent

    def _ranker(self) -> Ranker:
        if self.mode == "keyword":
            return KeywordRanker(self.view, self.intent)
        codes = self.view.trained(f"Searching in {self.mode} mode")
        if self.mode == "hybrid":
            return HybridRanker(self.view, codes, self.intent)
        return (
            HashRanker(codes, self.intent)
            if self.mode == "hash"
            else CodeRanker(codes, self.mode, self.intent)
        )

    def every_match(self) -> Ranked:
        return everything(self.ranker, self.view.alive, self.request.min_score)

    def reply(self) -> tuple[Json, bool]:
        """Also whether a hit was deleted or rewritten meanwhile, so that a fresh view would answer better."""
        request = self.request
        end = request.offset + request.limit
        best = self._best(end)
        counted = facets(self.view, request.facets, best.ranked.keys, self.warnings)
        folded = None
        if request.collapse:
            distinct, folded, read = duplicates.collapse(self.view, best.ranked, end)
            best = Best(distinct, best.total - read + len(distinct), read == best.total)
        page = best.ranked[request.offset : end]
        hits = self._hits(page, folded)
        reply = {
            "hits": hits,
            "total": best.total,
            "total_exact": best.exact,
            "mode": self.mode,
            "model": self.view.model,
            **self._unknown(),
            **counted,
            "warnings": self.warnings,
        }
        return reply, len(hits) < len(page)

    def _best(self, count: int) -> Best:
        request = self.request
        if request.facets or request.collapse or request.min_score is not None:
            ranked = self.every_match()
            return Best(ranked, len(ranked), True)
        return self.ranker.top(max(count, 1))

    def _hits(self, page: Ranked, folded: dict[int, list[str]] | None) -> list[Json]:
        presenter = Presenter(self.view.analyzer, self.intent.importance(), self.request.fields)
        scores = dict(zip(page.keys.tolist(), page.scores.tolist(), strict=True))
        hits, remaining = [], self.view.stream(page.keys)
        while documents := list(islice(remaining, _SHOWN_TOGETHER)):
            for document, hit in zip(documents, presenter.hits(documents, scores), strict=True):
                if folded is not None:
                    hit["duplicates"] = folded[document.key]
                if self.request.explain:
                    hit["explain"] = self._explanation(presenter, document, hit["score"])
                hits.append(hit)
        return hits

    def _explanation(self, presenter: Presenter, document: Stored, score: float) -> Json:
        codes = self.view.codes
        return {
            "signals": {
                name: round(part, 6) for name, part in self.ranker.signals(document.key, score).items()
            },
            "matched_terms": presenter.matched_words(document),
            "topic_words": shared_topic_words(codes.model, self.intent, document.full_text) if codes else [],
        }

    def _unknown(self) -> Json:
        """The query's words that played no part, and a spelling that would."""
        query = self.request.q if isinstance(self.request, Search) else ""
        unheld = [token for token in self.intent.tokens if token.term not in self.intent.weights]
        if self.mode in ("hybrid", "keyword"):
            unknown = unheld = [token for token in unheld if not self.view.keywords.compounds(token.term)]
        else:
            unknown = self._unknown_to_encoder()
            if unknown and len(unknown) == len(self.intent.tokens):
                self.warnings.append(f"The {self.mode} space reads none of these words. Try hybrid mode.")
        shown: Json = {
            "unknown_terms": list(dict.fromkeys(query[token.start : token.end] for token in unknown))
        }
        words = [token for token in unheld if token.kind is Kind.WORD]
        if len(query) <= PROSE_CHARACTERS and (better := spelling.corrected(self.view, query, words)):
            shown["did_you_mean"] = better
        return shown

    def _unknown_to_encoder(self) -> list[Token]:
        model = self.view.trained(self.mode).model
        inputs = model.encoder(self.mode).inputs(
            model.vocabulary.counts([t.term] for t in self.intent.tokens)
        )
        return [
            token for token, known in zip(self.intent.tokens, inputs.getnnz(axis=1), strict=True) if not known
        ]
