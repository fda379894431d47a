"""A message's headers as metadata: their text, the addresses in them, and the date."""

import re
from datetime import UTC
from email.errors import HeaderParseError
from email.header import decode_header
from email.message import Message
from email.utils import parsedate_to_datetime
from typing import Any

from indexer.readers.streams import decode, tidy

# How a message travelled and was encoded, and flags that change when it is merely opened.
_PLUMBING = re.compile(
    r"received|arc-|dkim-|domainkey-|authentication-|content-|mime-|return-path|status$|lines$|path$|xref$"
    r"|thread-index|list-unsubscribe|autocrypt|x-(?!gmail-labels|folder|from$|to$|b?cc$)"
)
_ENCODED_WORDS = re.compile(r"=\?[^?\s]+\?[bq]\?[^?]*\?=(?:\s*=\?[^?\s]+\?[bq]\?[^?]*\?=)*", re.IGNORECASE)
# `getaddresses` refuses Outlook's semicolons in newer Pythons.
_MAILBOX = re.compile(r'(?:"(?:[^"\\]|\\.)*"|\([^()]*\)|<[^<>]*>|[^,;])+')
# Quoted names and comments match with an empty group.
_ADDRESS = re.compile(r'((?:"[^"]*"|[^\s<>(),;:"]{1,200})@[^\s<>(),;:"]+)|"(?:[^"\\]|\\.)*"|\([^()]*\)')
_ANGLED = re.compile(r'<([^<>]*)>|"(?:[^"\\]|\\.)*"|\([^()]*\)')
_ZONE = re.compile(
    r"(?<=\d:\d\d) *(?:(?:GMT|UTC?)?([-+])(\d\d?):?(\d\d)?|([A-Za-z]+(?: DST)?))\s*(?:\(.*\))?$"
)
# RFC 5322 knows only the American zones. A name that two zones share, such as IST, is left out.
_OFFSETS = {
    "+0000": "Z UT UTC GMT WET", "+0100": "BST CET MET MEZ WEST WAT", "+0200": "CEST MEST MESZ EET SAST CAT MET_DST",
    "+0300": "EEST MSK EAT IDT", "+0400": "MSD", "+0500": "PKT", "+0700": "ICT WIB", "+0800": "HKT SGT AWST PHT MYT",
    "+0900": "JST KST", "+0930": "ACST", "+1000": "AEST", "+1030": "ACDT", "+1100": "AEDT", "+1200": "NZST",
    "+1300": "NZDT", "-0230": "NDT", "-0300": "BRT ART ADT", "-0330": "NST", "-0400": "EDT AST", "-0500": "EST CDT",
    "-0600": "CST MDT", "-0700": "MST PDT", "-0800": "PST AKDT", "-0900": "AKST", "-1000": "HST",
}  # fmt: skip
_ZONES = {name.replace("_", " "): offset for offset, names in _OFFSETS.items() for name in names.split()}


def headers_of(message: Message) -> dict[str, str]:
    headers: dict[str, str] = {}
    for name, raw in message.raw_items():
        name = name.lower()
        if not _PLUMBING.match(name) and (value := header_text(raw)):
            repeats = name in ("to", "cc", "bcc") and name in headers
            headers[name] = f"{headers[name]}, {value}" if repeats else headers.get(name, value)
    return headers


def header_text(raw: str) -> str:
    return " ".join(tidy(_ENCODED_WORDS.sub(_decoded_words, _characters(raw))).split())


def _characters(raw: str) -> str:
    return raw if raw.isascii() and "\x1b" not in raw else decode(raw.encode("utf-8", "surrogateescape"))[0]


def _decoded_words(match: re.Match[str]) -> str:
    try:
        parts = decode_header(match[0])
    except HeaderParseError:
        return match[0]
    return "".join(p if isinstance(p, str) else decode(p, declared=charset)[0] for p, charset in parts)


def described(message: Message, headers: dict[str, str]) -> tuple[dict[str, Any], list[str]]:
    """Return the metadata, and what to tell the user."""
    metadata: dict[str, Any] = {name.replace("-", "_"): value for name, value in headers.items()}
    notes: list[str] = []
    if "date" in headers:
        metadata["date"] = _date(headers["date"], notes)
    if senders := _addresses(message, "from"):
        metadata["from_address"] = senders[0]
    if recipients := _addresses(message, "to", "cc", "bcc"):
        metadata["recipients"] = recipients
    return metadata, notes


def _date(text: str, notes: list[str]) -> str:
    """Return the time in UTC, or with no offset if it names no zone. A date that cannot be read stays as typed."""
    zone, offset = _ZONE.search(text), ""
    if zone and (zone[4] or "").upper() not in ("AM", "PM"):
        offset = f"{zone[1]}{zone[2]:0>2}{zone[3] or '00'}" if zone[1] else _ZONES.get(zone[4].upper(), "")
        if not offset:
            notes.append(
                f"The zone {zone[4]} is unknown or ambiguous, so the collection's time zone stands for it."
            )
    try:
        sent = parsedate_to_datetime(f"{text[: zone.start()]} {offset}" if zone and offset else text)
        # Python takes -0000, which is UTC from a sender whose own zone is unknown, for no zone.
        sent = sent.replace(tzinfo=UTC) if offset and not sent.tzinfo else sent
        return (sent.astimezone(UTC) if sent.tzinfo else sent).isoformat()
    except (ValueError, OverflowError):
        return text


def _addresses(message: Message, *names: str) -> list[str]:
    """Names are decoded only if there is no address without that, since a decoded name may look like an address."""
    raws = [_characters(raw) for name in names for raw in message.get_all(name, ())]
    found = (address for raw in raws for address in addresses_in(raw) or addresses_in(header_text(raw)))
    return list(dict.fromkeys(found))


def addresses_in(header: str) -> list[str]:
    """Where a mailbox has an address in angle brackets, all else in it is a name."""
    found: list[str] = []
    for mailbox in mailboxes(_ENCODED_WORDS.sub("name", tidy(header))):
        for part in list(filter(None, _ANGLED.findall(mailbox))) or [mailbox]:
            found += filter(None, _ADDRESS.findall(part))
    return [address.lower().strip("'") for address in found]


def mailboxes(header: str) -> list[str]:
    return list(filter(None, map(str.strip, _MAILBOX.findall(header))))
