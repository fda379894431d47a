"""Calendars and address books, a document to an event or a contact."""

import hashlib
import re
from collections import Counter
from collections.abc import Callable, Iterator
from datetime import UTC, date, datetime
from typing import Any

from indexer.processes import isolated
from indexer.readers.documents import html
from indexer.readers.documents.items import Extracted, attached, document_items
from indexer.readers.entry import Entry, Found, Unreadable, fit_id
from indexer.readers.streams import decode, tidy
from retrieval.documents.records import Notice, Record, Skip

Cards = tuple[list[tuple[str, Extracted]], list[str], list[str]]
"""Each card with what names it, then notes, and then a reason for each card that was not read."""

# Properties that only programs read. Every other one joins the text.
_PLUMBING = re.compile(
    r"UID|DT\w+|DUE|CREATED|COMPLETED|LAST-MODIFIED|SEQUENCE|CLASS|TRANSP|PRIORITY|DURATION|R(?:RULE|DATE)|EX(?:RULE|DATE)"
    r"|RECURRENCE-ID|STATUS|SUMMARY|ATTENDEE|ORGANIZER|VERSION|PRODID|REV|PHOTO|LOGO|SOUND|KEY|FN"
    r"|X-(?:MICROSOFT-CDO|MS-OL|MOZ|APPLE|ABUID|IMAGE).*"
)
_CARD = re.compile(r"^BEGIN:VCARD\s.*?(?:^END:VCARD|\Z)", re.IGNORECASE | re.MULTILINE | re.DOTALL)
_FOLD = re.compile(rb"\r?\n[ \t]")


def read(entry: Entry, kind: str) -> Iterator[Found]:
    data = entry.whole()
    cards, notes, gaps = isolated(_PARSERS[kind], data, entry.options.encoding)
    if len(cards) == 1:
        yield from document_items(entry, kind, data, cards[0][1])
        yield from attached(entry, cards[0][1])
    copies: Counter[str] = Counter()
    for key, card in cards if len(cards) > 1 else ():
        copies[name := hashlib.sha256(key.encode()).hexdigest()[:16]] += 1
        own = entry.member(name if copies[name] == 1 else f"{name}-{copies[name]}", entry.stream)
        fields = {"title": card.title, "text": card.text, "metadata": card.metadata | {"file_type": kind}}
        yield Record({"id": fit_id(own.id), **fields}, entry.origin)
        yield from attached(own, card)
    yield from (Notice(entry.origin, note) for note in notes)
    yield from (Skip(entry.origin, gap) for gap in gaps)


def extract(data: bytes, encoding: str | None, kind: str) -> Extracted:
    """Read all the cards of an attached file as one text."""
    cards, notes, gaps = _PARSERS[kind](data, encoding)
    whole = cards[0][1] if len(cards) == 1 else Extracted()
    if len(cards) > 1:
        texts = ([card.title, *map(str, card.metadata.values()), card.text] for _, card in cards)
        whole.text = "\n\n".join("\n".join(filter(None, lines)) for lines in texts)
        whole.attachments = [file for _, card in cards for file in card.attachments]
    whole.notes, whole.gaps = notes, gaps
    return whole


def _trimmed(text: str) -> str:
    """An editor may leave spaces at the ends of lines. Those before a fold are a part of the value."""
    return re.sub(r" +(?=\n(?![ \t])|\Z)", "", tidy(text)).lstrip("\ufeff \n")


def _events(data: bytes, encoding: str | None) -> Cards:
    import icalendar

    # A line may be folded in the middle of a character.
    text, notes = decode(data if b"\0" in data[:4] else _FOLD.sub(b"", data), encoding)
    calendars = icalendar.Calendar.from_ical(_trimmed(text).encode(), multiple=True)
    events = [
        one for whole in calendars for one in whole.walk() if one.name in ("VEVENT", "VTODO", "VJOURNAL")
    ]
    if not events:
        raise Unreadable("The calendar has no events, or is cut short.")
    gaps = [
        f"A line of {one.get('SUMMARY', 'an event')} is not valid: {why}"
        for one in events
        for _, why in one.errors
    ]
    names = (f"{one.get('UID') or one.get('SUMMARY')}\0{_moment(one.get('RECURRENCE-ID'))}" for one in events)
    return list(zip(names, map(_event, events), strict=True)), notes, gaps


def _event(event: Any) -> Extracted:
    def every(name: str) -> list[Any]:
        values = event.get(name, [])
        return values if isinstance(values, list) else [values]

    found, lines = Extracted(title=" ".join(map(str, every("SUMMARY")))), []
    for name in (name for name in event if not _PLUMBING.fullmatch(name)):
        for value in every(name):
            if isinstance(content := getattr(value, "bytes", None), bytes):
                found.attachments.append(
                    (value.params.get("X-FILENAME") or value.params.get("FILENAME", ""), content)
                )
                continue
            text = str(value) if isinstance(value, str) else value.to_ical().decode(errors="replace")
            lines.append(
                html.extract(text.encode(), "utf-8").text if re.search(r"</\w+>|<br", text) else text
            )
    found.text = tidy("\n".join(dict.fromkeys(lines))).strip()
    organizers, attendees = every("ORGANIZER"), every("ATTENDEE")
    metadata = {
        "date": _moment(event.get("DTSTART") or event.get("DUE")),
        "end": _moment(event.get("DTEND")),
        "location": " ".join(map(str, every("LOCATION"))),
        "repeats": " ".join(rule.to_ical().decode() for rule in every("RRULE")),
        "status": str(event.get("STATUS", "")).lower(),
        "from": ", ".join(map(_person, organizers)),
        "to": ", ".join(map(_person, attendees)),
        "from_address": next(map(_address, organizers), ""),
        "recipients": list(map(_address, attendees)),
    }
    found.metadata = {key: value for key, value in metadata.items() if value}
    return found


def _moment(value: Any) -> str:
    try:
        moment = value.dt
    except (AttributeError, ValueError):
        return ""
    if isinstance(moment, datetime) and moment.tzinfo:
        moment = moment.astimezone(UTC)
    return moment.isoformat() if isinstance(moment, date) else ""


def _address(person: Any) -> str:
    return str(person).lower().removeprefix("mailto:")


def _person(person: Any) -> str:
    name = person.params.get("CN")
    return f"{name} <{_address(person)}>" if name and name != _address(person) else _address(person)


def _contacts(data: bytes, encoding: str | None) -> Cards:
    import vobject

    text, notes = decode(data, encoding)
    cards, gaps = [], []
    for number, source in enumerate(_CARD.findall(_trimmed(text)), 1):
        try:
            # Pictures are cut out first, since phones write them in ways that the parser refuses.
            source = re.sub(r"(?im)^(?:PHOTO|LOGO|SOUND)[;:].*\n(?:[^:\n]*\n)*", "", source)
            cards.append(_contact(vobject.readOne(source, allowQP=True)))
        except Exception as error:
            gaps.append(f"Contact {number} is not valid: {str(error)[:200]}")
    return cards, notes, gaps


def _contact(card: Any) -> tuple[str, Extracted]:
    values = [(line.name, _words(line.value)) for line in card.getChildren()]

    def every(name: str) -> list[str]:
        return [value for own, value in values if own == name and value]

    title = next(iter(every("FN") + every("N") + every("ORG") + every("EMAIL")), "")
    text = "\n".join(
        dict.fromkeys(value for name, value in values if value and not _PLUMBING.fullmatch(name))
    )
    metadata = {"email": every("EMAIL"), "phone": every("TEL"), "organization": every("ORG")}
    return " ".join(every("UID")) or title, Extracted(
        text, title, {key: own for key, own in metadata.items() if own}
    )


def _words(value: Any) -> str:
    if isinstance(value, list):
        return " ".join(filter(None, map(_words, value)))
    return " ".join(tidy(decode(value)[0] if isinstance(value, bytes) else str(value)).split())


_PARSERS: dict[str, Callable[[bytes, str | None], Cards]] = {"ics": _events, "vcf": _contacts}
