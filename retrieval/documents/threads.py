"""Which messages form a thread. The result depends on the messages alone, and not on the order they came in."""

import re
from collections.abc import Iterable
from typing import Any, NamedTuple

from retrieval.documents import Entry, digest

_MAIL = ("eml", "emlx", "mbox", "msg", "pst", "slack", "telegram", "messenger", "whatsapp")
_PREFIXES = re.compile(
    r"\s*(?:(?:\[[^\]]{1,40}\]\s*)?(?:re|fwd?|aw|wg|sv|vs|tr|rv|res?|enc|r|odp|antw|ynt|ответ|回复|答复|转发)"
    r"\s*(?:\[\d+\])?\s*[:：]\s*)+",
    re.IGNORECASE,
)
_MOST_RECIPIENTS = 100


class Message(NamedTuple):
    """Messages sort by date, and an original before its replies."""

    date: str
    is_reply: bool
    id: str
    message_id: list[str]
    ancestors: list[str]
    sender: str
    topics: list[str]
    """The bare subject with each pair of the sender and a recipient."""

    def id_tokens(self) -> list[int]:
        return [digest("", text) for text in (*self.message_id, *self.ancestors)]

    def topic_tokens(self) -> list[int]:
        return [digest("", text) for text in self.topics]


def is_message(entry: Entry) -> bool:
    """A web archive is MIME too, but has no headers."""
    metadata = entry.metadata
    return metadata.get("file_type") in _MAIL and any(map(metadata.get, ("from", "to", "message_id", "date")))


def message_of(entry: Entry, subject: str) -> Message:
    header = entry.metadata.get
    prefix = _PREFIXES.match(subject)
    bare = " ".join(
        re.sub(r"^\s*\[[^\]]{1,40}\]", "", subject[prefix.end() if prefix else 0 :]).casefold().split()
    )
    sender = str(header("from_address") or header("from") or "").casefold()
    recipients = header("recipients")
    if not isinstance(recipients, list):
        recipients = str(header("to") or header("newsgroups") or "").casefold().split(";")
    pairs = (sorted([sender, str(one).strip()]) for one in recipients[:_MOST_RECIPIENTS])
    return Message(
        str(header("date") or ("~" if prefix else "")),
        bool(prefix),
        entry.id,
        _ids(header("message_id"))[:1],
        _ids(header("references")) + _ids(header("in_reply_to"))[:1],
        sender,
        ["\n".join([bare, *pair]) for pair in pairs] if bare else [],
    )


def _ids(header: Any) -> list[str]:
    text = str(header or "")
    return re.findall(r"<([^<>]+)>", text) or [word for word in text.split() if "@" in word or word == text]


def threads_of(messages: Iterable[Message]) -> dict[str, str]:
    """Name each message's thread, after the first message that the thread's earliest refers to."""
    ordered = sorted(messages)
    roots = list(range(len(ordered)))

    def root(number: int) -> int:
        while roots[number] != number:
            roots[number] = roots[roots[number]]
            number = roots[number]
        return number

    first_with: dict[str, int] = {}
    last_on: dict[str, int] = {}
    for number, message in enumerate(ordered):
        joined = [first_with.setdefault(id, number) for id in message.message_id + message.ancestors]
        previous = max((last_on[topic] for topic in message.topics if topic in last_on), default=None)
        if previous is not None and _follows(message, ordered[previous]):
            joined.append(previous)
        for other in joined:
            first, second = sorted((root(other), root(number)))
            roots[second] = first
        last_on |= dict.fromkeys(message.topics, number)
    return {message.id: _name(ordered[root(number)]) for number, message in enumerate(ordered)}


def threads_joined(message: Message, neighbours: list[Message]) -> list[Message] | None:
    """Return the neighbours whose threads a new message joins, or None if it could change any other's links.

    They are the earliest messages with each of its ids, and the latest on each of its topics.
    """
    on_topic = [other for other in neighbours if not set(other.topics).isdisjoint(message.topics)]
    if any(other > message and not (other.ancestors and message.ancestors) for other in on_topic):
        return None
    ids = {*message.message_id, *message.ancestors}
    joined = [other for other in neighbours if not ids.isdisjoint((*other.message_id, *other.ancestors))]
    if on_topic and _follows(message, max(on_topic)):
        joined.append(max(on_topic))
    # The earliest message names its thread.
    return joined if joined and min(joined) < message else None


def _follows(message: Message, previous: Message) -> bool:
    """Whether a message continues the last one with its subject and participants, though no header says so.

    A new message with an old subject, as a weekly report is, starts a thread of its own.
    """
    answers = message.sender != previous.sender and not previous.ancestors
    return not message.ancestors and (message.is_reply or not message.message_id or answers)


def _name(first: Message) -> str:
    return f"{digest('', [*first.ancestors, *first.message_id, first.id][0]) % 2**64:016x}"
