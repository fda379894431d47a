"""What a plain body can hide from a search: lines broken inside words, and files written out as letters."""

import binascii
import re

_QUOTES = re.compile(r">* ?")
_UUENCODED = re.compile(r"^begin [0-7]{3,4} ([^\n]+)\n((?:[ -`]*\n)+?)end *$", re.MULTILINE)
_BASE64 = re.compile(r"^begin-base64 [0-7]{3,4} ([^\n]+)\n((?:[\w+/=]*\n)+?)==== *$", re.MULTILINE)


def unflowed(text: str) -> str:
    """Join the lines of a body with `delsp=yes`, in which a space at a line's end only marks a break (RFC 3676)."""
    lines: list[str] = []
    depth = None
    for line in text.split("\n"):
        rest = _QUOTES.sub("", line, count=1)
        own = len(line) - len(line.lstrip(">"))
        lines.append(lines.pop()[:-1] + rest if own == depth else f"{'>' * own} {rest}" if own else rest)
        depth = own if rest.endswith(" ") and rest != "-- " else None
    return "\n".join(lines)


def without_files(text: str) -> tuple[str, list[tuple[str, bytes]]]:
    """Return the text and the files that were uuencoded in it. One that does not decode stays in the text."""
    files = []

    def take(found: re.Match[str]) -> str:
        try:
            is_base64 = found.re is _BASE64
            data = binascii.a2b_base64(found[2]) if is_base64 else b"".join(map(_line, found[2].splitlines()))
        except ValueError:
            return found[0]
        files.append((found[1].strip(), data))
        return ""

    return (_BASE64.sub(take, _UUENCODED.sub(take, text)) if "begin" in text else text), files


def _line(line: str) -> bytes:
    """Some encoders pad a line past the size that its first character gives."""
    return binascii.a2b_uu(line[: (((ord(line[0]) - 32) & 63) * 4 + 5) // 3]) if line else b""
