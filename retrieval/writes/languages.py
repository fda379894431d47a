"""Decides the language of a collection and of each of its documents."""

from collections import Counter
from collections.abc import Iterator, Sequence

from retrieval.documents import Stored, full_text
from retrieval.store import collections, documents
from retrieval.store.changes import Change
from retrieval.text.languages import AUTO, NAMES, detect, language_of

_SAMPLE = 300
_BATCH = 500


def settle(change: Change, new: Sequence[Stored]) -> Iterator[str]:
    """Guess the collection's language until there is enough text. Yield a notice if it will not suit the new texts."""
    state, language = change.state, change.state.language
    spread = [document.full_text for document in new[:: len(new) // _SAMPLE + 1]]
    if new and not state.language_settled:
        earlier = documents.texts_between(change.connection, state.key, 0, state.next_key)[:_SAMPLE]
        language, sure = detect([full_text(title, text) for _, title, text, _ in earlier] + spread)
        settled = sure or state.size + len(new) >= _SAMPLE
        collections.update(change.connection, state.key, language=language, language_settled=settled)
    if state.languages is None and language != "none":
        others = Counter(filter(None, map(language_of, spread)))
        del others[language]
        for other in (other for other, count in others.items() if count >= len(spread) / 10):
            yield (
                f"Some documents are in {NAMES[other].title()}, but this collection is analysed as "
                f"{NAMES[language].title()}. --language auto gives each document its own language."
            )


def assign(change: Change, new: Sequence[Stored]) -> None:
    """Give each new text its language, unless the collection has one for all."""
    if change.state.languages is None:
        return
    for document in new:
        document.language = language_of(document.full_text)
    known = set(change.state.languages.split())
    if found := {document.language for document in new if document.language} - known:
        change.state = change.state._replace(languages=" ".join(sorted(known | found)))
        collections.update(change.connection, change.state.key, languages=change.state.languages)


def choose(change: Change, language: str) -> bool:
    """Set one language for all documents, or `AUTO` for each its own. Return whether the indexes are void."""
    connection, before = change.connection, change.state
    if language != AUTO:
        collections.update(connection, before.key, language=language, language_settled=True)
    if (language == AUTO) == (before.languages is not None):
        return False
    change.state = before._replace(languages="" if language == AUTO else None)
    collections.update(connection, before.key, languages=change.state.languages)
    for start in range(0, before.next_key, _BATCH):
        batch = documents.stored(connection, before.key, "key", range(start, start + _BATCH))
        for document in batch:
            document.language = None
        assign(change, batch)
        change.update(batch)
    if before.next_key:
        # The indexes hold each doc id's terms for ever, so they must start anew.
        collections.update(connection, before.key, epoch=collections.new_epoch())
    return bool(before.next_key)
