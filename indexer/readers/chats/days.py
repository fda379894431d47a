"""A conversation as a document for each day, with the people, date and thread that mail has."""

import hashlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import NamedTuple

from indexer.readers.documents.items import Extracted
from indexer.readers.entry import Entry, fit_id, join
from indexer.readers.mail.headers import addresses_in
from indexer.readers.streams import tidy
from retrieval.documents.records import Record


class Post(NamedTuple):
    time: datetime
    """As the export shows it. It has no zone if the export names none."""
    sender: str
    text: str


@dataclass
class Conversation:
    key: str
    """The same in every file and export that holds a part of it."""
    name: str
    posts: list[Post]
    members: list[str] = field(default_factory=list)
    """Those who could read it, where the export says."""
    about: str = ""
    day: str = ""
    """Set where the export has already cut the conversation into days."""


def records(entry: Entry, kind: str, conversations: list[Conversation]) -> Iterator[Record]:
    for conversation in conversations:
        own_name = _digest(conversation.key) if len(conversations) > 1 or kind == "telegram" else ""
        for day, found in _days(conversation, kind):
            id = (
                entry.id
                if conversation.day and entry.id
                else join(entry.id or _digest(conversation.key), own_name, day)
            )
            fields = {"title": found.title, "text": found.text, "metadata": found.metadata}
            yield Record({"id": fit_id(id), **fields}, entry.origin)


def as_one(conversations: Iterable[Conversation], kind: str) -> Extracted:
    """Return an attached export as one text."""
    days = (found for conversation in conversations for _, found in _days(conversation, kind))
    return Extracted("\n\n".join(f"{found.title}\n{found.text}" for found in days))


def _days(conversation: Conversation, kind: str) -> Iterator[tuple[str, Extracted]]:
    days: dict[str, list[Post]] = {}
    for post in conversation.posts:
        days.setdefault(conversation.day or post.time.date().isoformat(), []).append(post)
    everyone = conversation.members or [post.sender for post in conversation.posts]
    thread = f"{_digest(f'{kind} {conversation.key}')}@chat"
    for day, posts in days.items():
        senders = list(dict.fromkeys(_clean(post.sender) for post in posts if post.sender))
        people = list(dict.fromkeys(filter(None, [*senders, *map(_clean, everyone)])))
        first = posts[0].time
        metadata = {
            "conversation": _clean(conversation.name),
            "about": _clean(conversation.about),
            "date": (first.astimezone(UTC) if first.tzinfo else first).isoformat(timespec="seconds"),
            "from": ", ".join(senders),
            "to": ", ".join(people),
            "participants": people,
            "recipients": addresses_in(", ".join(person for person in people if person.endswith(">"))),
            "references": f"<{thread}>",
            "file_type": kind,
        }
        text = _clean("\n".join(map(_line, posts)))
        kept = {key: value for key, value in metadata.items() if value}
        yield day, Extracted(text, _clean(f"{conversation.name}, {day}"), kept)


def _line(post: Post) -> str:
    name = post.sender.partition(" <")[0]
    return f"[{post.time:%H:%M}] {name}: {post.text}" if name else f"[{post.time:%H:%M}] {post.text}"


def _clean(text: str) -> str:
    return tidy(text).encode(errors="replace").decode().strip()


def _digest(key: str) -> str:
    return hashlib.sha256(key.encode(errors="replace")).hexdigest()[:16]
