"""How one ranked document is shown."""

from collections.abc import Sequence

from retrieval.documents import Json, Stored
from retrieval.records import PAGE_END
from retrieval.text.analyzer import Analyzer, Match
from retrieval.text.snippets import joined, snippet

USUAL_FIELDS = ("title", "snippet", "highlights", "labels", "metadata")


class Presenter:
    def __init__(
        self, analyzer: Analyzer, importance: dict[str, float], fields: Sequence[str] | None
    ) -> None:
        self._analyzer, self._importance = analyzer, importance
        self._terms = frozenset(importance)
        self._fields = USUAL_FIELDS if fields is None else fields

    def hit(self, document: Stored, score: float) -> Json:
        hit: Json = {"id": document.id, "score": score}
        for field in self._fields:
            if field in ("snippet", "highlights"):
                hit |= {} if "snippet" in hit else self._passage(document)
            elif field not in hit:
                hit[field] = (document.suggested or []) if field == "suggested" else getattr(document, field)
        return hit

    def _passage(self, document: Stored) -> Json:
        text, title = document.text, document.title
        # One pass over both costs little more than one over either.
        in_title, in_text, shift = [], [], len(title) + 1
        for start, end, term in self._matches(f"{title}\n{text}"):
            if start < shift:
                in_title.append((start, end, term))
            else:
                in_text.append((start - shift, end - shift, term))
        if not text or text.isspace():  # A text that is only a title is its own snippet.
            text, in_text = title, in_title
        best = snippet(text, in_text, self._importance)
        shown: Json = {"snippet": best.text, "highlights": best.highlights}
        if in_title:
            shown["title_highlights"] = joined([(start, end) for start, end, _ in in_title])
        if text.endswith(PAGE_END):
            shown["page"] = text.count(PAGE_END, 0, best.anchor) + 1
        return shown

    def _matches(self, text: str) -> list[Match]:
        return self._analyzer.find(text, self._terms) if self._terms else []

    def matched_words(self, document: Stored) -> list[str]:
        """As the document writes them, the most telling first."""
        text = document.full_text
        words = {term: text[start:end].lower() for start, end, term in reversed(self._matches(text))}
        return [words[term] for term in sorted(words, key=lambda term: -self._importance[term])]
