"""The words and phrases of a collection that begin as a user has typed."""

from collections import Counter

from pydantic import Field

from retrieval.base.requests import Request
from retrieval.documents import Json
from retrieval.engine.tree import TEXT_FIELDS, Exact, InFields, Node, Phrase, Slot, Wildcard
from retrieval.search.view import View
from retrieval.text import forms
from retrieval.text.forms import is_unspaced

_SAMPLE = 40
_SAMPLED_CHARACTERS = 20_000
_CONTEXT = 4
Forms = tuple[str, ...]


class CompletionsRequest(Request):
    q: str = Field(max_length=200)
    limit: int = Field(10, ge=1, le=100)


def completions(view: View, request: CompletionsRequest) -> list[Json]:
    """Return them with the number of documents that hold each, the commonest first."""
    typed = list(map(forms.word, _words(view, request.q)))[-_CONTEXT:]
    if not typed:
        return []
    # After a space, or a character that is a word by itself, the next word has not been begun.
    is_open = not request.q[-1].isspace() and not is_unspaced(typed[-1])
    context, prefix = (typed[:-1], typed[-1]) if is_open else (typed, "")
    candidates = _phrases(view, context, prefix, 2 * request.limit)
    if not context:
        found = view.searcher.expand(Wildcard(f"{prefix}*"), TEXT_FIELDS)
        candidates += [(form,) for form, _ in found.most_common(3 * request.limit)]
    counts: dict[str, int] = {}
    for candidate in {tuple(map(forms.word, one)): one for one in reversed(candidates)}.values():
        count = view.searcher.count(_holding(list(map(forms.word, candidate))))
        if count > (len(candidate) > len(context) + 1):
            counts[("" if is_unspaced(typed[-1]) else " ").join(map(forms.spelling, candidate))] = count
    best = sorted(counts, key=lambda text: (-counts[text], text))[: request.limit]
    return [{"text": text, "documents": counts[text]} for text in best]


def _words(view: View, text: str) -> list[str]:
    return [form for form in view.analyzer.forms(text) if not form.endswith(forms.OVERLAY)]


def _holding(words: list[str], prefix: str = "") -> Node:
    slots = [Slot(at, Exact(word)) for at, word in enumerate(words)]
    slots += [Slot(len(words), Wildcard(f"{prefix}*"))] if prefix else []
    return InFields(TEXT_FIELDS, Phrase(tuple(slots), len(slots)))


def _phrases(view: View, context: list[str], prefix: str, count: int) -> list[Forms]:
    """The index cannot say which word comes next, so a sample of the matching documents proposes them."""
    docs, size = view.docs(_holding(context, prefix)), len(context)
    found: Counter[Forms] = Counter()
    for document in view.fetch(docs[:: len(docs) // _SAMPLE + 1]):
        for text in (document.title, document.text[:_SAMPLED_CHARACTERS]):
            own = _words(view, text)
            words = list(map(forms.word, own))
            for at in range(size, len(own)):
                if words[at].startswith(prefix) and words[at - size : at] == context:
                    ends = (end for end in (at + 1, at + 2) if end <= len(own))
                    found.update(
                        tuple(own[at - size : end])
                        for end in ends
                        if not _dangles(own[end - 1], end > at + 1 or not prefix)
                    )
    return [phrase for phrase, _ in found.most_common(count)]


def _dangles(last: str, is_unasked: bool) -> bool:
    """A phrase does not end in a stop word that the user has not begun."""
    return is_unasked and forms.term(last).startswith(forms.STOP)
