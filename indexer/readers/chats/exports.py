"""The exports of Slack, Telegram, Messenger and WhatsApp, as conversations."""

import html
import json
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import UTC, datetime, timedelta, timezone
from functools import lru_cache
from typing import Any

from indexer.readers.chats.days import Conversation, Post, as_one, records
from indexer.readers.documents.items import document_items
from indexer.readers.entry import Entry, Read, Unreadable, folder_of
from indexer.readers.formats import SLACK_LISTS, WHATSAPP_LINE
from indexer.readers.streams import decode, tidy
from indexer.readers.tables.cells import parse_date
from retrieval.documents.records import Notice

_SLACK_MARKUP = re.compile(r"<([@#!]?)([^<>|]*)(?:\|([^<>]*))?>")
_WHATSAPP_NAME = re.compile(r"(?i)^whatsapp[ -]+(?:chat)?\s*(?:with|mit|-)?\s*|\.txt$|\.zip$")
# Keys whose values are for programs. Every other text in a message is kept, so that no new kind of message is lost.
_PLUMBING = re.compile(
    r"(?:.*_)?(?:id|ids|ts|type|subtype|team|color|icon|icons|emoji|mimetype|filetype|mode|unixtime|entities|access)"
    r"|user|users|user_profile|from|date|edited|sender_?[nN]ame|thumb.*|permalink.*|url_private.*|reactions|replies"
    r"|reply_users|bot_profile|inviter|actor|ip|style|fallback"
)


def read(entry: Entry, kind: str) -> Iterator[Read]:
    data = entry.whole()
    text, notes = decode(data, entry.options.encoding)
    conversations = _PARSERS[kind](entry, text.removeprefix("\ufeff"), notes)
    if entry.parent:
        yield from document_items(entry, kind, data, as_one(conversations, kind))
    elif any(conversation.posts for conversation in conversations):
        yield from records(entry, kind, conversations)
    else:
        notes.append("The export holds no messages.")
    yield from (Notice(entry.origin, note) for note in notes)


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, list):
        yield from (text for inner in value for text in _texts(inner))
    elif isinstance(value, dict):
        yield from (
            text for key, inner in value.items() if not _PLUMBING.fullmatch(key) for text in _texts(inner)
        )


def _said(text: str, message: dict[str, Any], shown: Callable[[str], str] = str) -> str:
    """Return a message's text, and then its files' names, links and whatever else it holds."""
    for more in map(shown, _texts(message)):
        text += f"\n{more}" * (more.strip() not in text)
    return text.strip()


def _slack(entry: Entry, text: str, notes: list[str]) -> list[Conversation]:
    """A file holds one day of one channel. The names of people and channels are in files beside its folder."""
    messages, folder = json.loads(text, strict=False), folder_of(entry.origin.file) or "Slack"
    people = _slack_people(entry.beside("../users.json"))
    if not people:
        notes.append(
            "Slack's users.json was not found, so some people go by their ids. Add the whole export."
        )
        profiles = {
            one["user"]: one["user_profile"] for one in messages if "user_profile" in one and "user" in one
        }
        people = {id: _slack_person(profile) for id, profile in profiles.items()}
    channels = (_slack_channels(entry.beside(f"../{name}")) for name in SLACK_LISTS)
    channel: dict[str, Any] = next((listed[folder] for listed in channels if folder in listed), {})

    def person(id: str) -> str:
        return people.get(id, (id, id))[0]

    def mention(found: re.Match[str]) -> str:
        sign, target, label = found.groups("")
        if sign == "@":
            return "@" + people.get(target, ("", label or target))[1]
        return (
            sign.replace("!", "@") + (label or target)
            if sign
            else " ".join(dict.fromkeys([label, target])).strip()
        )

    def shown(text: str) -> str:
        return html.unescape(_SLACK_MARKUP.sub(mention, text))

    posts = []
    for one in messages:
        # The blocks of a typed message repeat its text in pieces.
        blocks = [
            block
            for block in one.get("blocks") or ()
            if block.get("type") != "rich_text" or not one.get("text")
        ]
        sender = person(one["user"]) if one.get("user") else one.get("username") or one.get("bot_id", "")
        said = _said(shown(one.get("text") or ""), one | {"blocks": blocks}, shown)
        posts.append(Post(datetime.fromtimestamp(float(one["ts"]), UTC), sender, said))
    members = list(map(person, channel.get("members", ())))
    name = (
        f"#{folder}"
        if channel.get("name") or not members
        else ", ".join(one.partition(" <")[0] for one in members)
    )
    about = " ".join(_texts([channel.get(key, {}).get("value") for key in ("topic", "purpose")]))
    day = entry.name.removesuffix(".json")
    return [
        Conversation(
            channel.get("id", folder), name, posts, members, about, day * bool(parse_date(day, "ymd"))
        )
    ]


@lru_cache(maxsize=2)
def _slack_people(data: bytes) -> dict[str, tuple[str, str]]:
    return {one["id"]: _slack_person(one | one.get("profile", {})) for one in json.loads(data or b"[]")}


def _slack_person(profile: dict[str, Any]) -> tuple[str, str]:
    """Return a person as a sender, with the address, and as a mention, with the handle."""
    handle, address = profile.get("name") or profile.get("display_name", ""), profile.get("email")
    name = profile.get("real_name") or handle
    both = f"{name} ({handle})" if handle not in ("", name) else name
    return f"{both} <{address}>" if address else both, both


@lru_cache(maxsize=8)
def _slack_channels(data: bytes) -> dict[str, dict[str, Any]]:
    return {one.get("name") or one["id"]: one for one in json.loads(data or b"[]")}


def _telegram(entry: Entry, text: str, notes: list[str]) -> list[Conversation]:
    whole = json.loads(text, strict=False)
    chats = [chat for key in ("chats", "left_chats") for chat in whole.get(key, {}).get("list", ())]
    if others := sorted(whole.keys() - {"about", "chats", "left_chats"}) * ("messages" not in whole):
        notes.append(f"Left out, as they are no conversations: {', '.join(others)}.")
    return [
        Conversation(str(chat.get("id", name)), name, list(map(_telegram_post, chat["messages"])))
        for chat in ([whole] if "messages" in whole else chats)
        if (name := chat.get("name") or str(chat.get("type", "Telegram")).replace("_", " "))
    ]


def _telegram_post(message: dict[str, Any]) -> Post:
    """Its date is the local time of whoever exported it, and newer exports give the instant too."""
    time = datetime.fromisoformat(message["date"])
    if instant := message.get("date_unixtime"):
        offset = timedelta(seconds=time.replace(tzinfo=UTC).timestamp() - int(instant))
        time = time.replace(tzinfo=timezone(offset)) if abs(offset) < timedelta(days=1) else time
    parts = message.get("text") or ""
    text = "".join(part if isinstance(part, str) else part.get("text") or "" for part in parts)
    sender = message.get("from") or message.get("actor") or message.get("from_id") or ""
    return Post(time, str(sender), _said(text, message))


def _messenger(entry: Entry, text: str, notes: list[str]) -> list[Conversation]:
    chat = json.loads(text, strict=False)
    posts = [
        Post(
            datetime.fromtimestamp((one.get("timestamp_ms") or one["timestamp"]) / 1000, UTC),
            _mended(one.get("sender_name") or one.get("senderName") or ""),
            _said(_mended(one.get("content") or one.get("text") or ""), one, _mended),
        )
        for one in reversed(chat["messages"])
    ]
    members = [
        _mended(one if isinstance(one, str) else one.get("name") or "")
        for one in chat.get("participants", ())
    ]
    name = _mended(chat.get("title") or chat.get("threadName") or "") or ", ".join(members)
    return [
        Conversation(chat.get("thread_path", name), name, sorted(posts, key=lambda post: post.time), members)
    ]


def _mended(text: str) -> str:
    """Facebook writes each byte of UTF-8 as if it were a character."""
    with suppress(UnicodeError):
        return text.encode("latin-1").decode()
    return text


def _whatsapp(entry: Entry, text: str, notes: list[str]) -> list[Conversation]:
    starts = list(WHATSAPP_LINE.finditer(text := tidy(text)))
    if not starts:
        raise Unreadable("It is not a WhatsApp chat: no line starts with a date and a time.")
    days, posts = _days_of(starts, entry.options.date_order, notes), []
    for start, end in zip(starts, [*(one.start() for one in starts[1:]), len(text)], strict=True):
        line = text[start.end() : end].replace("\u200e", "").strip()
        named = re.match(r"([^:\n]{1,80}): ?", line)
        hour = int(start["hour"]) % 12 + 12 * (start["half"] in "Pp") if start["half"] else int(start["hour"])
        time = days[start["date"]] + timedelta(
            hours=hour, minutes=int(start["minute"]), seconds=int(start["second"] or 0)
        )
        posts.append(Post(time, named[1] if named else "", line[named.end() if named else 0 :]))
    if above := text[: starts[0].start()].strip():
        posts.insert(0, Post(posts[0].time, "", above))
    holder = folder_of(entry.origin.file) if entry.name == "_chat.txt" else entry.name
    return [Conversation(entry.id, _WHATSAPP_NAME.sub("", holder) or "WhatsApp", posts)]


def _days_of(starts: list[re.Match[str]], asked: str | None, notes: list[str]) -> dict[str, datetime]:
    """Dates are written as the phone shows them. The right order reads them all, and keeps them in sequence."""
    written = list(dict.fromkeys(start["date"] for start in starts))
    likeliest = ("mdy", "dmy") if starts[0]["half"] and not written[0].startswith("0") else ("dmy", "mdy")
    readings = {
        order: [datetime.fromisoformat(day) for day in days if day]
        for order in dict.fromkeys(filter(None, [asked, *likeliest, "ymd"]))
        if all(days := [parse_date(re.sub(r"\. ?", "/", one), order) for one in written])
    }
    if not readings:
        raise Unreadable(
            "Its dates fit no one order of day and month. To read it as text, pass --format text."
        )
    in_sequence = [order for order, days in readings.items() if days == sorted(days)] or list(readings)
    order = asked if asked in readings else in_sequence[0]
    if order != asked and any(readings[other] != readings[order] for other in in_sequence if other != "ymd"):
        notes.append(f"Read {written[0]} as {readings[order][0]:%Y-%m-%d}. --date-order changes this.")
    return dict(zip(written, readings[order], strict=True))


_PARSERS: dict[str, Callable[[Entry, str, list[str]], list[Conversation]]] = {
    "slack": _slack,
    "telegram": _telegram,
    "messenger": _messenger,
    "whatsapp": _whatsapp,
}
