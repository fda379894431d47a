"""The tokens by which messages find each other. Those that share one may belong to the same thread."""

from collections.abc import Iterable, Mapping
from itertools import product

import sqlalchemy as sa

from retrieval.documents.threads import Message
from retrieval.store.documents import chunks
from retrieval.store.schema import links, texts

_TIES = 20
_HOLDERS = sa.select(links.c.key, links.c.date).where(
    *(links.c[name] == sa.bindparam(name) for name in ("collection", "token", "is_loose"))
)
_EARLIEST = _HOLDERS.order_by(links.c.date).limit(1)
_LATEST = _HOLDERS.order_by(links.c.date.desc()).limit(_TIES)
UNDATED = "~~"
"""The date of the links from before they had one."""


def replace(connection: sa.Connection, collection: int, messages: Mapping[int, Message]) -> None:
    """Set the tokens of each doc id. A message is loose if no header names its ancestors."""
    for chunk in chunks(list(messages)):
        connection.execute(links.delete().where(links.c.collection == collection, links.c.key.in_(chunk)))
    if rows := [
        {"key": doc, "token": token, "is_loose": not one.ancestors, "date": one.date[:40]}
        for doc, one in messages.items()
        for token in {*one.id_tokens(), *one.topic_tokens()}
    ]:
        connection.execute(links.insert().values(collection=collection), rows)


def neighbours(connection: sa.Connection, collection: int, message: Message) -> dict[int, str] | None:
    """Return the doc id and date of the earliest messages with each of its ids, and the latest on each of its topics.

    Return None if too many are of one date to tell which is the latest, and that could matter.
    """
    found: dict[int, str] = {}
    for query, tokens in ((_EARLIEST, message.id_tokens()), (_LATEST, message.topic_tokens())):
        for token, is_loose in product(set(tokens), (True, False)):
            rows = connection.execute(
                query, {"collection": collection, "token": token, "is_loose": is_loose}
            ).all()
            is_unsure = len(rows) == _TIES and (
                rows[-1].date == rows[0].date or rows[-1].date >= message.date
            )
            if is_unsure and (is_loose or not message.ancestors):
                return None
            found.update((doc, date) for doc, date in rows if date == rows[0].date or date >= message.date)
    return found


def connected(connection: sa.Connection, collection: int, docs: Iterable[int]) -> set[int]:
    """Return the doc ids with all that a chain of shared tokens leads to."""

    def across(given: sa.Column[int], wanted: sa.Column[int], values: set[int]) -> set[int]:
        query = sa.select(wanted).where(links.c.collection == collection)
        return {
            one for chunk in chunks(list(values)) for one in connection.scalars(query.where(given.in_(chunk)))
        }

    found, tokens = set(docs), set[int]()
    newest = set(found)
    while newest:
        new_tokens = across(links.c.key, links.c.token, newest) - tokens
        newest = across(links.c.token, links.c.key, new_tokens) - found
        tokens |= new_tokens
        found |= newest
    return found


def subjects(connection: sa.Connection, collection: int, docs: list[int]) -> dict[int, str]:
    query = sa.select(texts.c.key, texts.c.title).where(texts.c.collection == collection)
    rows = (connection.execute(query.where(texts.c.key.in_(chunk))) for chunk in chunks(docs))
    return {doc: title for some in rows for doc, title in some}
