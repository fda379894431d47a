"""How ranked documents are shown."""

import re
from collections.abc import Sequence
from itertools import chain
from operator import attrgetter

from retrieval.documents import Json, Stored
from retrieval.documents.records import PAGE_END
from retrieval.engine.marks import positional_parts, true_matches
from retrieval.engine.tree import Near
from retrieval.search.ranker.features import words_of
from retrieval.search.ranker.intent import Intent
from retrieval.search.requests import Ranking
from retrieval.search.results.passages import best_passages
from retrieval.search.results.places import matched_fields
from retrieval.search.view import View
from retrieval.text.analyzer import Match
from retrieval.text.forms import STOP, as_typed, normalise
from retrieval.text.passages import page_at
from retrieval.text.snippets import highlights, page_snippets, snippet

USUAL_FIELDS = ("title", "snippet", "highlights", "labels", "metadata")
_SNIPPET_FIELDS = frozenset({"snippet", "highlights"})
_STORED_FIELDS = frozenset({"title", "text", "labels", "metadata"})
_PLAIN_FIELDS = _STORED_FIELDS | _SNIPPET_FIELDS | {"id", "score"}
_IS_BLANK = re.compile(r"\s*").fullmatch
_LANGUAGE, _TEXT, _TEXTS = attrgetter("language"), attrgetter("text"), attrgetter("title", "text")


class Presenter:
    def __init__(self, view: View, intent: Intent, request: Ranking) -> None:
        self._view, self._analyzer, self._request, self._as_typed = (
            view,
            view.analyzer,
            request,
            intent.as_typed,
        )
        self._intent, self._may_match_fields = intent, bool(intent.patterns or intent.field_terms)
        self._term_weights = intent.every_weight()
        self._shown_weights = {term: weight for term, weight in self._term_weights.items() if term[0] != STOP}
        self._terms = frozenset(self._shown_weights)
        self._fields = USUAL_FIELDS if request.fields is None else request.fields
        self._shows_matches = not {*_SNIPPET_FIELDS, "matches"}.isdisjoint(self._fields)
        parts = [part for condition in intent.conditions for part in positional_parts(condition)]
        self._parts = parts if any(isinstance(one, Near) or one.length > 1 for one in parts) else []
        is_special = self._as_typed is not None or self._parts or request.passages
        self._is_usual = self._shows_matches and not is_special and _PLAIN_FIELDS.issuperset(self._fields)

    def hits(self, documents: Sequence[Stored], scores: Sequence[float]) -> list[Json]:
        languages = {*map(_LANGUAGE, documents)} - {None, self._analyzer.language}
        if documents and not languages and self._is_usual and not any(map(_IS_BLANK, map(_TEXT, documents))):
            hits = self._usual_hits(documents, scores)
        else:
            hits = self._hits(documents, scores, bool(languages))
        for document, hit in zip(documents, hits, strict=True) if self._may_match_fields else ():
            is_bare = hit.get("highlights") == [] and "title_highlights" not in hit
            if is_bare and (found := matched_fields(self._analyzer, self._intent, document)):
                hit["matched_fields"] = found
        return hits

    def _hits(self, documents: Sequence[Stored], scores: Sequence[float], are_foreign: bool) -> list[Json]:
        if are_foreign:
            return [
                self._hit(one, score, *self._find([one], one.language))
                for one, score in zip(documents, scores, strict=True)
            ]
        found = self._find(documents, None)
        return [
            self._hit(one, score, in_title, in_text)
            for one, score, in_title, in_text in zip(documents, scores, found[::2], found[1::2], strict=True)
        ]

    def _usual_hits(self, documents: Sequence[Stored], scores: Sequence[float]) -> list[Json]:
        """Return the hits as `_hit` would, with all their snippets cut in one step."""
        texts = list(chain.from_iterable(map(_TEXTS, documents)))
        hits, stored = [], [field for field in self._fields if field in _STORED_FIELDS]
        for one, score, (in_title, start, end, anchor, shown) in zip(
            documents, scores, page_snippets(self._analyzer, texts, self._shown_weights), strict=True
        ):
            hit: Json = {"id": one.id, "score": score}
            for field in stored:
                hit[field] = getattr(one, field)
            hit["snippet"], hit["highlights"] = one.text[start:end].rstrip(), shown
            if in_title:
                hit["title_highlights"] = in_title
            hits.append(hit | page_at(one.text, anchor) if one.text[-1] == PAGE_END else hit)
        return hits

    def _find(self, documents: Sequence[Stored], language: str | None) -> list[list[Match]]:
        """Return the matches in each title and text."""
        texts = [text for one in documents for text in (one.title, one.text)]
        wanted = self._terms if self._shows_matches else frozenset()
        found = self._analyzer.for_language(language).find_in_each(texts, wanted)
        return found if self._as_typed is None else list(map(self._typed, texts, found))

    def _typed(self, text: str, matches: list[Match]) -> list[Match]:
        words = self._as_typed
        return [
            one for one in matches if words is None or as_typed(normalise(text[one[0] : one[1]])) in words
        ]

    def _hit(self, document: Stored, score: float, in_title: list[Match], in_text: list[Match]) -> Json:
        hit: Json = {"id": document.id, "score": score}
        places = in_text
        if self._parts and in_text:
            found = true_matches(
                self._analyzer.for_language(document.language), document.text, in_text, self._parts
            )
            in_text = [word for own in found for word in own]
            places = [(own[0][0], max(word[1] for word in own), "") for own in found]
        for field in self._fields:
            if field in hit:
                continue
            if field in _SNIPPET_FIELDS:
                hit |= self._snippet(document, in_title, in_text)
            elif field == "matches":
                hit[field] = highlights(places, 0, len(document.text))
            elif field == "review":
                hit[field] = document.verdicts
            elif field.startswith("_"):
                hit[field] = document.derived(self._analyzer.language)[field]
            else:
                hit[field] = (
                    document.standing_suggestions if field == "suggested" else getattr(document, field)
                )
        if self._request.passages:
            hit["passages"] = self._passages(document)
        return hit

    def _passages(self, document: Stored) -> list[Json]:
        words, request = words_of(self._intent, self._view.lexicon), self._request
        found = best_passages(self._view, [document], words, {}, request.passages, request.passage_length)
        # Without a match, they are the first ones.
        return [one.to_json() for one in found if one.score or not found[0].score]

    def _snippet(self, document: Stored, in_title: list[Match], in_text: list[Match]) -> Json:
        text, title = document.text, document.title
        if not text or text.isspace():  # A text that is only a title is its own snippet.
            text, in_text = title, in_title
        best = snippet(text, in_text, self._term_weights)
        shown: Json = {"snippet": best.text, "highlights": best.highlights}
        if in_title:
            shown["title_highlights"] = highlights(in_title, 0, len(title))
        return shown | page_at(text, best.anchor)

    def matched_words(self, document: Stored) -> list[str]:
        """As the document writes them, the most telling first."""
        text = document.full_text
        matches = self._typed(text, self._analyzer.for_language(document.language).find(text, self._terms))
        words = {term: text[start:end].lower() for start, end, term in reversed(matches)}
        return [words[term] for term in sorted(words, key=lambda term: -self._term_weights[term])]
