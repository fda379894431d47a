"""Subtitles and transcripts (SRT, WebVTT, SubStation), as the words that are spoken."""

import html
import re

from indexer.readers.documents import plain
from indexer.readers.documents.items import Extracted

_TIMING = re.compile(r"^[ \d:.,]+-->[ \d:.,]+.*\n?", re.MULTILINE)
_DIALOGUE = re.compile(r"^Dialogue:(?:[^,\n]*,){4}([^,\n]*),(?:[^,\n]*,){4}(.*)", re.MULTILINE)
_VOICE = re.compile(r"<v(?:\.[\w.]+)? ([^<>]*)>")
_STYLING = re.compile(
    r"</?(?:[ibucv]|font|lang|ruby|rt|\d[\d:.]+)(?:[ .][^<>]*)?>|\{\\[^{}]*\}", re.IGNORECASE
)
_SETTINGS = re.compile(r"WEBVTT\s*$|(?:STYLE|REGION)\n|\d+$")


def extract(data: bytes, encoding: str | None) -> Extracted:
    """A sentence runs on from one cue to the next, so a speaker is named only where the speaker changes."""
    found = plain.extract(data, encoding)
    lines, speaker = [], ""
    for voice, said in _DIALOGUE.findall(found.text) or map(_cue, re.split(r"\n\s*\n", found.text)):
        said = html.unescape(_STYLING.sub("", said)).replace("\\N", " ")
        lines.append(" ".join([*[f"{voice}:"] * (voice not in ("", speaker)), *said.split()]))
        speaker = voice or speaker
    found.text = "\n".join(filter(None, lines))
    return found


def _cue(block: str) -> tuple[str, str]:
    """Return the speaker and the words, without the cue's number and times."""
    first, *rest = _TIMING.split(block.strip())
    said = re.sub(r"\n\d+\n$", "\n", "".join(rest)) if rest else "" if _SETTINGS.match(first) else first
    voice = _VOICE.match(said)
    return (voice[1] if voice else ""), _VOICE.sub(r"\1: ", said[voice.end() if voice else 0 :])
