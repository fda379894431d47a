"""Outlook's messages, which are sets of properties, rewritten as MIME so that one reader serves all mail.

They come in a `.msg` file ([MS-OXMSG]), a PST or OST file, or `winmail.dat` (TNEF). All this runs in a child process.
"""

import email
import io
import re
import struct
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from email.message import Message
from email.mime.application import MIMEApplication
from email.mime.message import MIMEMessage
from email.mime.multipart import MIMEMultipart
from email.mime.text import MIMEText
from email.policy import Compat32
from email.utils import format_datetime
from importlib import import_module
from pathlib import Path
from typing import Any

from indexer.readers.entry import Missing, Unreadable, join, reason_for
from indexer.readers.mail.headers import addresses_in, header_text, mailboxes
from indexer.readers.streams import decode


class _Utf8Headers(Compat32):
    def fold(self, name: str, value: str) -> str:
        return f"{name}: {value}\n"


# Property ids and types, from [MS-OXPROPS].
SUBJECT, BODY, RTF, HTML, MESSAGE_CLASS = 0x0037, 0x1000, 0x1009, 0x1013, 0x001A
MESSAGE_ID, IN_REPLY_TO, REFERENCES = 0x1035, 0x1042, 0x1039
SENT, DELIVERED, TRANSPORT_HEADERS, CODE_PAGE, HTML_CODE_PAGE = 0x0039, 0x0E06, 0x007D, 0x3FFD, 0x3FDE
SENDER_NAME, SENDER_SMTP, SENDER_ADDRESS = 0x0C1A, 0x5D01, 0x0C1F
AUTHOR_NAME, AUTHOR_SMTP, AUTHOR_ADDRESS = 0x0042, 0x5D02, 0x0065
"""Of the person on whose behalf the message was sent."""
START, END = 0x0060, 0x0061
NAME, SMTP, ADDRESS, RECIPIENT_TYPE = 0x3001, 0x39FE, 0x3003, 0x0C15
ATTACHED, LONG_FILE_NAME, FILE_NAME, CONTENT_ID, MIME_TYPE = 0x3701, 0x3707, 0x3704, 0x3712, 0x370E
DISPLAYED = {"To": 0x0E04, "Cc": 0x0E03, "Bcc": 0x0E02}
INTEGER, TIME, NARROW, WIDE, BINARY, BINARIES = 0x0003, 0x0040, 0x001E, 0x001F, 0x0102, 0x1102
# Headers are written in UTF-8, since encoding a whole list of people would make one name of it.
_UNFOLDED = _Utf8Headers()
IDENTIFYING = "X-Identifying-"
"""Starts the names of the headers from which the id of an item in a PST file is made."""
# The named properties that hold an appointment's start and end, and the set that they belong to.
_APPOINTMENT_TIMES = {0x820D: START, 0x820E: END}
_APPOINTMENT_SET = bytes.fromhex("0220060000000000c000000000000046")
_ATTACHED_IN_TNEF = re.compile(rb"[\x02\x0d][\x01\x00]\x01\x37\x01\0\0\0(.{4})", re.DOTALL)
_TNEF_NEXT_ATTACHMENT, _TNEF_PROPERTIES, _INTERFACE_BYTES = 0x9002, 0x9005, 16
_MEMBER = re.compile(rb"(?:[ -~]\0)+@\0(?:[!-~]\0)+")
Converted = tuple[bytes, list[str]]
"""A MIME message, and a reason for each part that it lacks."""


@dataclass
class Item:
    """A message, a recipient or an attachment."""

    values: dict[tuple[int, int], bytes]
    """By property id and type."""
    recipients: list["Item"] = field(default_factory=list)
    attachments: list["Item"] = field(default_factory=list)
    embedded: "Item | None" = None
    code_page: int = 0

    def share_code_page(self) -> None:
        for part in (*self.recipients, *self.attachments):
            part.code_page = self.number(CODE_PAGE)

    def time(self, *tags: int) -> str:
        ticks = next(filter(None, (self.number(tag, TIME) for tag in tags)), 0)
        moment = datetime(1601, 1, 1, tzinfo=UTC) + timedelta(microseconds=ticks // 10)
        return format_datetime(moment) if ticks else ""

    def recipients_in(self, kind: int) -> list[tuple[str, str]]:
        """Return the names and addresses in To, Cc or Bcc, which are 1, 2 and 3."""
        chosen = (one for one in self.recipients if (one.number(RECIPIENT_TYPE) or 1) & 3 == kind)
        return [(one.text(NAME), one.text(SMTP, ADDRESS)) for one in chosen]

    def number(self, tag: int, kind: int = INTEGER) -> int:
        return int.from_bytes(self.values.get((tag, kind), b"")[: 8 if kind == TIME else 4], "little")

    def text(self, *tags: int) -> str:
        for tag in tags:
            if wide := self.values.get((tag, WIDE)):
                return wide.decode("utf-16-le", "replace").rstrip("\0")
            if narrow := self.values.get((tag, NARROW), b"").rstrip(b"\0"):
                return decode(narrow, declared=f"cp{self.number(CODE_PAGE) or self.code_page}")[0]
        return ""


def from_msg(data: bytes) -> Converted:
    import olefile

    with olefile.OleFileIO(io.BytesIO(data)) as file:
        if not file.exists("__properties_version1.0"):
            raise Unreadable("It is not an Outlook message.")
        names = [f"__nameid_version1.0/__substg1.0_000{number}0102" for number in (2, 3)]
        times = _appointment_times(
            *(file.openstream(name).read() if file.exists(name) else b"" for name in names)
        )
        return _converted(_timed(_stored(file, file.root, [], 32), times))


def _appointment_times(sets: bytes, entries: bytes) -> dict[int, int]:
    """Map the ids that one file gives to an appointment's start and end to the usual ids."""
    return {
        0x8000 + place: _APPOINTMENT_TIMES[name]
        for name, kind, place in struct.iter_unpack("<IHH", entries[: len(entries) // 8 * 8])
        # The first three numbers stand for sets that are not listed.
        if name in _APPOINTMENT_TIMES and sets[16 * (kind // 2 - 3) :].startswith(_APPOINTMENT_SET)
    }


def _timed(item: Item, times: dict[int, int]) -> Item:
    item.values |= {
        (usual, TIME): own for tag, usual in times.items() if (own := item.values.get((tag, TIME)))
    }
    return item


def _stored(file: Any, storage: Any, path: list[str], offset: int) -> Item:
    """Read a storage of a `.msg` file. Its fixed-size properties follow a header of `offset` bytes."""
    item = Item({})
    for child in sorted(storage.kids, key=lambda child: child.name):
        name, inner = child.name, [*path, child.name]
        if name.startswith(("__recip", "__attach")):
            (item.recipients if name[2] == "r" else item.attachments).append(_stored(file, child, inner, 8))
        elif file.exists([*inner, "__properties_version1.0"]):
            item.embedded = _stored(file, child, inner, 24)
        elif child.kids and file.exists([*inner, "CONTENTS"]):
            item.values[ATTACHED, BINARY] = file.openstream([*inner, "CONTENTS"]).read()
        elif name == "__properties_version1.0":
            table = file.openstream(inner).read()[offset:]
            rows = struct.iter_unpack("<HH4x8s", table[: len(table) // 16 * 16])
            item.values |= {(tag, kind): value for kind, tag, value in rows if kind in (INTEGER, TIME)}
        elif (found := re.fullmatch(r"__substg1\.0_(\w{4})(\w{4})", name)) and child.size and not child.kids:
            item.values[int(found[1], 16), int(found[2], 16)] = file.openstream(inner).read()
    return item


def from_pst(path: Path) -> Iterator[tuple[str, Converted]]:
    """Yield each item with its folder. What cannot be read has no bytes, only a reason."""
    file = _extra("pypff", "PST and OST files").file()
    file.open(str(path))
    seen: set[int] = set()
    named = _record(file.name_to_id_map.record_sets[0]).values if file.name_to_id_map else {}
    times = _appointment_times(named.get((2, BINARY), b""), named.get((3, BINARY), b""))

    def each(folder: str, count: int, get: Callable[[int], Any]) -> Iterator[tuple[str, Converted]]:
        for number in range(count):
            try:
                one = get(number)
                if one.identifier in seen:
                    continue
                seen.add(one.identifier)
                if hasattr(one, "sub_folders"):
                    inner = join(folder, (one.name or "").replace("/", " ") if len(seen) > 1 else "")
                    yield from each(inner, one.number_of_sub_messages, one.get_sub_message)
                    yield from each(inner, one.number_of_sub_folders, one.get_sub_folder)
                elif ".ScheduleData" not in (item := _filed(one)).text(MESSAGE_CLASS):
                    yield folder, _converted(_timed(item, times), folder, is_filed=True)
            except Exception as error:
                yield folder, (b"", [f"Item {number + 1} of this folder was not read. {reason_for(error)}"])

    try:
        yield from each("", 1, lambda _: file.root_folder)
        yield from each("Orphans", file.number_of_orphan_items, file.get_orphan_item)
    finally:
        file.close()


def _filed(one: Any) -> Item:
    """Read an item of a PST file."""
    item = _record(one.record_sets[0])
    if recipients := getattr(one, "recipients", None):
        item.recipients = list(map(_record, recipients.record_sets))
    item.attachments = [_record(attachment.record_sets[0]) for attachment in getattr(one, "attachments", ())]
    return item


def _record(record: Any) -> Item:
    return Item({(entry.entry_type, entry.value_type): entry.data or b"" for entry in record.entries})


def from_tnef(data: bytes) -> Converted:
    return _converted(_transported(_extra("tnefparse", "winmail.dat").TNEF(data, do_checksum=False)))


def _transported(message: Any) -> Item:
    """Read a TNEF message. Its parser gives a text as a string where it knows the code page, else as bytes."""

    def texts(values: dict[int, Any]) -> dict[tuple[int, int], bytes]:
        wide = {
            (tag, WIDE): text.encode("utf-16-le") for tag, text in values.items() if isinstance(text, str)
        }
        return wide | {(tag, NARROW): text for tag, text in values.items() if isinstance(text, bytes)}

    stated = {one.name: one.data for one in message.mapiprops}
    item = Item(texts(stated | {BODY: message.body, HTML: message.htmlbody}))
    item.values[RTF, BINARY] = message._rtfbody or b""
    properties: list[bytes] = []
    for part in message.objects:
        if part.name == _TNEF_NEXT_ATTACHMENT:
            properties.append(b"")
        elif part.name == _TNEF_PROPERTIES and properties:
            properties[-1] = part.data
    for one, own in zip(message.attachments, properties, strict=True):
        named = texts({FILE_NAME: one._name} | {part.name: part.data for part in one.mapi_attrs})
        is_message = hasattr(one, "embed")
        data = _uncut(one.data, own, _INTERFACE_BYTES * is_message)
        inner = _transported(type(message)(data, do_checksum=False)) if is_message else None
        item.attachments.append(Item(named | {(ATTACHED, BINARY): data}, embedded=inner))
    return item


def _uncut(data: bytes, properties: bytes, skipped: int) -> bytes:
    """The parser strips the zeros at the end of a property, and pads its raw form, so its size is looked up."""
    for found in _ATTACHED_IN_TNEF.finditer(properties):
        whole = properties[found.end() : found.end() + int.from_bytes(found[1], "little")][skipped:]
        if whole.rstrip(b"\0") == data:
            return whole
    return data


def _extra(module: str, purpose: str) -> Any:
    try:
        return import_module(module)
    except ImportError:
        raise Missing(f'Reading {purpose} needs an extra: pip install ".[outlook]"') from None


def _converted(item: Item, folder: str = "", is_filed: bool = False) -> Converted:
    gaps: list[str] = []
    more = {"Folder": folder}
    if is_filed:
        more |= {f"{IDENTIFYING}{name}": value for name, value in _identifying(item).items()}
    return _message(item, gaps, 0, more).as_string(policy=_UNFOLDED).encode(), gaps


def _message(item: Item, gaps: list[str], depth: int, more: dict[str, str]) -> Message:
    item.share_code_page()
    # A fixed boundary for each level keeps the bytes, and so the checksums, the same on every run.
    message = MIMEMultipart(boundary=f"=_part{depth}_=")
    for name, value in (_headers(item) | more).items():
        if (value := " ".join(value.split())) or name.startswith(IDENTIFYING):
            message[name] = value
    message.attach(MIMEMultipart("alternative", f"=_body{depth}_=", list(_bodies(item, gaps))))
    for attachment in item.attachments:
        if attached := _attachment(attachment, gaps, depth):
            message.attach(attached)
    return message


def _bodies(item: Item, gaps: list[str]) -> Iterator[Message]:
    from compressed_rtf import decompress

    is_mail = item.text(MESSAGE_CLASS).upper().startswith(("IPM.NOTE", "REPORT")) or not item.text(
        MESSAGE_CLASS
    )
    plain = item.text(BODY).strip()
    yield MIMEText(plain if is_mail else "\n".join(dict.fromkeys([plain, *_details(item)])), "plain", "utf-8")
    charset = f"cp{item.number(HTML_CODE_PAGE) or 65001}"
    if markup := item.text(HTML) or decode(item.values.get((HTML, BINARY), b""), declared=charset)[0]:
        yield MIMEText(markup, "html", "utf-8")
    elif not plain and (packed := item.values.get((RTF, BINARY))):
        try:
            part = MIMEApplication(decompress(packed))
        except Exception as error:
            gaps.append(f"The body, which is stored as RTF, was not read. {reason_for(error)}")
        else:
            part.set_type("text/rtf")
            yield part


def _details(item: Item) -> Iterable[str]:
    """A contact, an appointment or a list keeps its words in properties: names, places, numbers and members."""
    for (tag, kind), value in item.values.items():
        if kind in (WIDE, NARROW) and (0x3A00 <= tag < 0x3B00 or tag >= 0x8000):
            yield item.text(tag).strip()
        elif kind == BINARIES:
            yield from (member.decode("utf-16-le") for member in _MEMBER.findall(value))


def _headers(item: Item) -> dict[str, str]:
    transport = _transport(item)
    sender = item.text(SENDER_NAME), item.text(SENDER_SMTP, SENDER_ADDRESS)
    author = item.text(AUTHOR_NAME), item.text(AUTHOR_SMTP, AUTHOR_ADDRESS)
    is_on_behalf = (
        any(author) and any(sender) and not any(a and a == b for a, b in zip(author, sender, strict=True))
    )
    if not is_on_behalf:
        author = author[0] or sender[0], max(author[1], sender[1], key=_is_smtp)
    headers = {
        # In a PST file, two characters before the subject give the length of its "Re: ".
        "Subject": re.sub(r"(?s)\A\x01.", "", item.text(SUBJECT)),
        "From": _people([author], transport.get("From", "")),
        "Sender": _people([sender], transport.get("Sender", "")) if is_on_behalf else "",
        "Reply-To": "",
        "Message-ID": item.text(MESSAGE_ID),
        "In-Reply-To": item.text(IN_REPLY_TO),
        "References": item.text(REFERENCES),
        "Date": item.time(SENT, DELIVERED),
    }
    if item.text(MESSAGE_CLASS).upper().startswith(("IPM.APPOINTMENT", "IPM.OLE.CLASS")):
        headers["Date"] = item.time(START, SENT, DELIVERED)
    for kind, (name, displayed) in enumerate(DISPLAYED.items(), 1):
        headers[name] = _people(item.recipients_in(kind), transport.get(name, "")) or item.text(displayed)
    return {name: value or transport.get(name, "") for name, value in headers.items()}


def _transport(item: Item) -> Message:
    """Exchange puts a line of its own above the headers."""
    return email.message_from_string(re.sub(r"\A\s*Microsoft Mail.*\n", "", item.text(TRANSPORT_HEADERS)))


def _is_smtp(address: str) -> bool:
    return "@" in address and not address.startswith("/")


def _people(people: list[tuple[str, str]], transported: str) -> str:
    """Within a company Exchange has addresses of its own kind. The transport headers then give the usual ones."""
    people = [person for person in people if any(person)]
    if people and all(_is_smtp(address) for _, address in people):
        transported = ""
    known = {address.lower() for _, address in people}
    added = [box for box in mailboxes(str(transported)) if not known.intersection(addresses_in(box))]
    named = header_text(", ".join(added)).casefold()
    kept = [(name, address) for name, address in people if _is_smtp(address) or name.casefold() not in named]
    return ", ".join([*(_mailbox(*person) for person in kept), *added]) or ", ".join(map("".join, people))


def _mailbox(name: str, address: str) -> str:
    if name.strip("'") == address or not name:
        return address
    if address and name.endswith(f"<{address}>") and addresses_in(name) == [address.lower()]:
        return name
    if not address and re.fullmatch(r"'?[\w.+-]+@[\w-]+(\.[\w-]+)+'?", name):
        return name
    name = '"{}"'.format(re.sub(r'["\\]', "", name)) if re.search(r'[,;@<>"()]', name) else name
    return f"{name} <{address}>" if _is_smtp(address) else name


def _identifying(item: Item) -> dict[str, str]:
    """Return the sender, recipients and time as they are stored. Ids are made from these, so they may never change."""

    def stored(name: str, address: str) -> str:
        name = f'"{name}"' if "," in name else name
        return f"{name} <{address}>" if "@" in address and name != address else name or address

    item.share_code_page()
    transport = email.message_from_string(item.text(TRANSPORT_HEADERS))
    recipients = ", ".join(stored(*person) for person in item.recipients_in(1))
    found = {
        "Message-ID": item.text(MESSAGE_ID),
        "Subject": re.sub(r"(?s)\A\x01.", "", item.text(SUBJECT)),
        "From": stored(item.text(SENDER_NAME), item.text(SENDER_SMTP, SENDER_ADDRESS)),
        "To": recipients or str(transport.get("To", "")) or item.text(DISPLAYED["To"]),
        "Date": item.time(SENT, DELIVERED),
    }
    return {name: value or str(transport.get(name, "")) for name, value in found.items()}


def _attachment(item: Item, gaps: list[str], depth: int) -> Message | None:
    name = item.text(LONG_FILE_NAME, FILE_NAME, NAME) or "attachment"
    part: Message
    if item.embedded:
        item.embedded.code_page = item.code_page
        part = MIMEMessage(_message(item.embedded, gaps, depth + 1, {}))
        name = name.replace("/", " ").removesuffix(".eml") + ".eml"
    elif data := item.values.get((ATTACHED, BINARY)):
        part = MIMEApplication(data)
    else:
        gaps.append(
            f"The attachment {name} is a link or an embedded item, and was not read. "
            "Save it from Outlook, or convert a PST file with `readpst -r -o OUT FILE`."
        )
        return None
    inline = bool(item.text(CONTENT_ID)) and item.text(MIME_TYPE).startswith("image/")
    if inline:
        part.set_type("image/unknown")
        part["Content-ID"] = "<inline>"
    part.add_header("Content-Disposition", "inline" if inline else "attachment", filename=("utf-8", "", name))
    return part
