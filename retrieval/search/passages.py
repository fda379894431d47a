"""The passages of a whole collection that best answer a question."""

from typing import Any

from pydantic import Field

from retrieval.base.budget import Budget
from retrieval.base.requests import Request
from retrieval.documents import Json
from retrieval.errors import InvalidInput
from retrieval.search.answer import Answer, with_lag
from retrieval.search.ranker.features import words_of
from retrieval.search.ranker.modes import Hybrid
from retrieval.search.requests import Search, Syntax
from retrieval.search.results import reranker
from retrieval.search.results.passages import best_passages
from retrieval.search.view import Index
from retrieval.settings import limits

_FEWEST_DOCUMENTS = 20


class PassagesRequest(Request):
    q: str
    limit: int = Field(5, ge=0, le=100)
    filter: dict[str, Any] | None = None
    characters: int = Field(1000, ge=20, le=100_000)
    """The most in a passage. Only a block of code can be longer, since it is never cut."""
    syntax: Syntax = None
    rerank: bool = False
    """Order the first passages by a cross-encoder."""


def passages(index: Index, request: PassagesRequest) -> Json:
    """They come from the best documents, whose ranking already weighs the best stretch of each."""
    if not request.q.strip():
        raise InvalidInput("Give a question as `q`.", "invalid_parameter")
    model, (view, behind) = reranker.load() if request.rerank else None, index.recent()
    with Budget(limits().query_seconds):
        answer = Answer(
            view, Search.checked({"q": request.q, "filter": request.filter, "syntax": request.syntax})
        )
        hits = answer.results(max(_FEWEST_DOCUMENTS, 2 * request.limit)).hits
        senses = answer.ranker.fusion.senses if isinstance(answer.ranker, Hybrid) else {}
        count = max(request.limit, reranker.DEPTH if model else 1)
        documents, words = list(view.fetch_latest(hits.docs).values()), words_of(answer.intent, view.lexicon)
        # A passage with no word of the question is an answer only by its meaning.
        found = [
            one
            for one in best_passages(view, documents, words, senses, count, request.characters)
            if one.score
        ]
        if model:
            order, scores = reranker.reranked(model, request.q, found, [one.score for one in found])
            found = [found[row]._replace(score=score) for row, score in zip(order, scores, strict=True)]
        shown = [
            {"id": one.document.id, "title": one.document.title, **one.to_json()}
            for one in found[: request.limit]
        ]
        reply = {"passages": shown, "confidence": answer.confidence() or 0.0, "warnings": answer.warnings}
    return with_lag(reply, behind)
