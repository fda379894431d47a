"""One e-mail or news message: headers become metadata, and attachments become entries."""

import base64
import email
import hashlib
import mimetypes
import quopri
import re
from collections.abc import Iterator
from dataclasses import replace
from email.message import Message
from email.policy import Compat32

from indexer.processes import isolated
from indexer.readers.containers.wrappers import signed_content
from indexer.readers.documents import html
from indexer.readers.documents.items import Extracted, attached, document_items
from indexer.readers.entry import Entry, Found, Unreadable, join, may_pass, reason_for
from indexer.readers.mail import bodies, mapi
from indexer.readers.mail.headers import described, header_text, headers_of
from indexer.readers.office import rtf
from indexer.readers.streams import MARKS, decode, tidy
from retrieval.documents.records import Notice
from retrieval.errors import NearfoldError

# Indented lines at the top continue a header that was cut off.
_BEFORE_HEADERS = re.compile(rb"\A(?:\xef\xbb\xbf)?(?:\r?\n|[ \t].*\n)*")
# A larger picture may be a pasted scan, which is worth OCR.
_LOGO_BYTES = 100_000
_SEALED = ("application/pkcs7-mime", "application/x-pkcs7-mime")
_BASE64 = re.compile(rb"[\sA-Za-z0-9+/=]+")
_WORD = re.compile(r"\w+")


class _RawHeaders(Compat32):
    """The default policy replaces the bytes of a file name that is not ASCII."""

    def header_fetch_parse(self, name: str, value: str) -> str:
        return value


def read(entry: Entry) -> Iterator[Found]:
    return read_message(entry, entry.whole())


def read_emlx(entry: Entry) -> Iterator[Found]:
    """Apple Mail writes a message after a line with its size, and a list of flags after it."""
    data = entry.whole()
    # The size is not used, since it no longer holds once a program has changed the line ends.
    rest = re.sub(rb"\A\s*\d+\s+", b"", _as_sent(data))
    flags = rest.rfind(b"<?xml")
    end = flags if flags > 0 and b"<plist" in rest[flags : flags + 300] else len(rest)
    return read_message(entry, rest[:end], "emlx", data)


def read_message(
    entry: Entry, data: bytes, file_type: str = "eml", original: bytes | None = None
) -> Iterator[Found]:
    """Yield a message and its attachments. One in a mailbox has no name of its own, so it is named by a hash."""
    message = _parsed(data)
    headers = headers_of(message)
    if not headers and "content-type" not in message:
        raise Unreadable("It is not an e-mail: there are no headers. To read it as text, pass --format text.")
    own_name = (
        _fingerprint(message, headers, file_type) if file_type in ("mbox", "pst") or not entry.id else ""
    )
    # A web archive is MIME too, but has no subject and is named by its file.
    entry = replace(entry, id=join(entry.id, own_name), name=entry.name if not headers else "")
    subject = headers.pop("subject", "")
    parts = _Parts(Extracted("", subject, *described(message, headers)), entry.options.encoding)
    found = parts.found
    found.text = parts.text(message)
    if (message.epilogue or "").strip():
        found.notes.append("Left out: text after the message's last part, which mail programs do not show.")
    yield from document_items(entry, file_type, original or data, found)
    holder = replace(entry, origin=entry.origin_of(own_name))
    for name in parts.decorations:
        yield Notice(
            holder.origin_of(name), "Left out: a small inline picture, a style sheet or a signature."
        )
    yield from attached(holder, found)


def _parsed(data: bytes) -> Message:
    return email.message_from_bytes(_as_sent(data), policy=_RawHeaders())


def _as_sent(data: bytes) -> bytes:
    """Undo what saving from an editor does: a byte-order mark, UTF-16, or empty lines at the top."""
    if data.startswith(MARKS) or b"\0" in data[:4]:
        data = decode(data)[0].encode()
    return _BEFORE_HEADERS.sub(b"", data, count=1)


def _fingerprint(message: Message, headers: dict[str, str], file_type: str) -> str:
    """The result is a part of stored ids, so it may never change."""
    digest = hashlib.sha256()
    for name in ("message-id", "date", "from", "to", "subject"):
        own = message.get(f"{mapi.IDENTIFYING}{name}") if file_type == "pst" else None
        digest.update((headers.get(name, "") if own is None else header_text(own)).encode() + b"\0")
    if "message-id" not in headers:
        for part in message.walk():
            if not part.is_multipart():
                digest.update(b" ".join(_payload(part).split()))
    return digest.hexdigest()[:16]


class _Parts:
    """Sorts a message's parts into its text, its attachments and mere decoration."""

    def __init__(self, found: Extracted, encoding: str | None) -> None:
        self.found, self._encoding = found, encoding
        self.decorations: list[str] = []

    def text(self, part: Message) -> str:
        """Return the text of a part. One that cannot be read is a gap, and costs no other."""
        try:
            return self._text(part)
        except NearfoldError:
            raise
        except Exception as error:
            self.found.gaps.append(f"Its {part.get_content_type()} part was not read. {reason_for(error)}")
            self.found.retry |= may_pass(error)
            return ""

    def _text(self, part: Message) -> str:
        kind, name = part.get_content_type(), (part.get_filename() or "").lower()
        if kind == "multipart/encrypted":
            raise Unreadable("It is encrypted.")
        if kind.startswith("multipart/") and part.is_multipart():
            return self._joined(_children(part), kind == "multipart/alternative")
        if name == "smime.p7m" or (kind in _SEALED and not name):
            return self._unsealed(_payload(part))
        if kind.endswith("ms-tnef") or name == "winmail.dat":
            data, gaps = isolated(mapi.from_tnef, _payload(part))
            self.found.gaps += gaps
            return self.text(_parsed(data))
        is_body = kind in ("text/plain", "text/html", "text/rtf") or kind.startswith("multipart/")
        if is_body and not name and part.get_content_disposition() != "attachment":
            return self._body(part)
        if _is_decoration(part):
            self.decorations.append(_file_name(part))
        else:
            self.found.attachments.append((_file_name(part), _payload(part)))
        return ""

    def _joined(self, parts: list[Message], are_alternatives: bool) -> str:
        if not are_alternatives:
            return "\n\n".join(dict.fromkeys(filter(None, map(self.text, parts))))
        # The plain part may say no more than "view this in HTML", so the others add the lines that it lacks.
        text = ""
        for part in sorted(parts, key=lambda part: part.get_content_type() != "text/plain"):
            known, own = set(_WORD.findall(text.casefold())), self.text(part)
            new = (line for line in own.split("\n") if not known.issuperset(_WORD.findall(line.casefold())))
            text = "\n".join([text, "", *new]).strip() if text else own
        return text

    def _unsealed(self, data: bytes) -> str:
        """Outlook keeps a message with a detached signature under the same name, as plain MIME."""
        return self.text(_parsed(data if re.match(rb"[\w-]+:", data) else isolated(signed_content, data)))

    def _body(self, part: Message) -> str:
        if part.get_content_type() == "text/rtf":
            converted_body = isolated(rtf.extract, _payload(part), None)
            self.found.attachments += converted_body.attachments
            return converted_body.text
        charset = part.get_content_charset()
        text, notes = decode(_payload(part), None if charset else self._encoding, charset)
        self.found.notes += notes
        if part.get_content_type() == "text/html":
            return isolated(html.extract, text.encode(), "utf-8").text
        layout = (str(part.get_param("format")).lower(), str(part.get_param("delsp")).lower())
        text, files = bodies.without_files(tidy(text))
        self.found.attachments += files
        return (bodies.unflowed(text) if layout == ("flowed", "yes") else text).strip()


def _children(part: Message) -> list[Message]:
    return [child for child in part.get_payload() if isinstance(child, Message)]


def _payload(part: Message) -> bytes:
    if part.is_multipart():
        return _decoded(part, b"\n".join(child.as_bytes() for child in _children(part)))
    data = part.get_payload(decode=True)
    return data if isinstance(data, bytes) else b""


def _decoded(part: Message, data: bytes) -> bytes:
    """An attached message may not be encoded, so the parser leaves it as it is. Some programs encode it anyway."""
    encoding = str(part.get("content-transfer-encoding", "")).strip().lower()
    if encoding == "base64" and _BASE64.fullmatch(data):
        return base64.b64decode(data + b"==")
    return quopri.decodestring(data) if encoding == "quoted-printable" else data


def _file_name(part: Message) -> str:
    name = header_text(part.get_filename() or "")
    return (
        name
        if name.strip("./\\")
        else f"attachment{mimetypes.guess_extension(part.get_content_type()) or ''}"
    )


def _is_decoration(part: Message) -> bool:
    kind, in_page = part.get_content_type(), "content-location" in part
    inline = (in_page or "content-id" in part) and part.get_content_disposition() != "attachment"
    if inline and kind.startswith("image/"):
        return len(_payload(part)) < _LOGO_BYTES
    return kind.endswith("-signature") or (
        in_page and bool(re.search("css|script|xml|theme|x-mso|font", kind))
    )
