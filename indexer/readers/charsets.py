"""Guesses the encoding of bytes that declare none."""

import codecs
import re

_MARKS = (
    (codecs.BOM_UTF8, "utf-8-sig"),
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
# The first wins a tie: Windows, then what Excel saves in Turkey, Central Europe, on a Mac and for DOS.
_LATIN = ("cp1252", "cp1254", "cp1250", "mac_roman", "cp850")
_OTHER = [
    "cp1251", "gb18030", "cp932", "cp949", "big5", "euc_jp", "koi8_r", "cp1253", "cp1255", "cp1256", "cp874",
]  # fmt: skip
_WORD = re.compile(rb"[A-Za-z\x80-\xff]+")
_HIGH = bytes(range(128, 256))
_IN_WIDE_CHARACTERS = bytes(range(ord("0"), 256))
_ODD = re.compile(
    r"""\ufffd
    | [a-z][À-ÖØ-ÞŠŽŸŒĂĄĆČĎĐĘĚĹĽŁŃŇŐŔŘŚŞŢŤŮŰŹŻ]  # a capital inside a word
    | (?<=[^\W\d])[‚„ƒ†‡ˆ‰˜¡¢£¤¥¦§¨¬¯±¶¸¿×÷ˇ˘˛˝˙˚\u2200-\u25ff]  # a symbol after a letter
    | [^\W\d][¹³¼½¾“”‹›•™©®°«»][a-z]                # or between two
    | [a-z]{2}[¹³]
    | [þðý].{0,80}[üç] | [üç].{0,80}[þðý]           # Turkish, read as Western
    | [šž].{0,80}[øìù] | [øìù].{0,80}[šž]           # Czech, read as Western
    """,
    re.VERBOSE,
)


def marked_encoding(head: bytes) -> str | None:
    """By its byte-order mark, or by the zero bytes that UTF-16 gives every other place in Latin text."""
    for mark, name in _MARKS:
        if head.startswith(mark):
            return name
    if b"\0" not in head[:2000]:
        return None
    even, odd = head[0:2000:2], head[1:2000:2]
    for zeros, others, name in ((odd, even, "utf-16-le"), (even, odd, "utf-16-be")):
        if zeros.count(0) > 0.5 * len(zeros) and others.count(0) <= 0.02 * len(others):
            return name
    return None


def guess_encoding(data: bytes) -> str:
    """Statistical detectors are poor on short Western text, so they are asked about other scripts only."""
    as_utf8 = codecs.getincrementaldecoder("utf-8")("replace").decode(data)
    broken = as_utf8.count("\ufffd") - data.count("\ufffd".encode())
    if not broken and len(as_utf8.encode()) == len(data):
        return "utf-8"
    sound = len(as_utf8) - len(as_utf8.encode("ascii", "ignore")) - broken
    if sound >= max(broken, 1):
        return "utf-8"
    sample = b"\n".join(line for line in data.splitlines() if not line.isascii())[:50_000]
    if _is_other_script(sample):
        from charset_normalizer import from_bytes

        # A long sample may be cut within a character, which would rule its encoding out.
        trimmed = sample.rstrip(_IN_WIDE_CHARACTERS)
        if best := from_bytes(trimmed if len(trimmed) > 5000 else sample, cp_isolation=_OTHER).best():
            return best.encoding
    return min(_LATIN, key=lambda name: _oddness(sample, name))


def _oddness(sample: bytes, encoding: str) -> float:
    odd = len(_ODD.findall(sample.decode(encoding, "replace")))
    # A stray symbol in a long text is no reason to leave the commonest encoding.
    high = len(sample) - len(sample.translate(None, _HIGH))
    return odd if encoding == _LATIN[0] else odd + 0.1 * high


def _is_other_script(sample: bytes) -> bool:
    """Accents stand among ASCII letters; Cyrillic, Greek and Chinese words have hardly any."""
    words = b"".join(word for word in _WORD.findall(sample) if len(set(word)) > 2 and not word.isascii())
    return len(words.translate(None, _HIGH)) < 0.4 * len(words)
