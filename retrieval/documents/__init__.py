"""A document as it is stored."""

import hashlib
from dataclasses import dataclass
from typing import Any

Json = dict[str, Any]
CONFLICT, PENDING = "conflict", "pending"
"""A label is undecided while its reviewers disagree, or while it waits for another opinion."""
MAIL_TYPES = ("eml", "emlx", "mbox", "msg", "pst")
RENAMED = "renamed"
"""An imported label that has another name now, and that importing the same file must not bring back."""


def full_text(title: str, text: str) -> str:
    """What is analysed, indexed and encoded."""
    return f"{title}\n{text}" if title else text


def digest(title: str, text: str) -> int:
    """Tells texts apart without reading them. Stored, so it may never change."""
    hashed = hashlib.sha256(f"{title}\0{text}".encode()).digest()
    return int.from_bytes(hashed[:8], "big", signed=True)


@dataclass(slots=True)
class Entry:
    """All of a document but its text."""

    doc_id: int
    id: str
    digest: int
    labels: list[str]
    metadata: Json
    review: dict[str, str]
    """What a user said of each label: `added`, `removed` or `rejected`, or that it is undecided. Imports respect it."""
    suggested: list[Json] | None
    """None until a classifier has seen this text."""
    source: str
    file: str
    checksum: str
    language: str | None
    """None where the collection's language applies."""
    thread: str | None
    family: str | None
    original: str | None
    """The checksum of the stored file that it was read from."""
    row_digest: int | None
    text_column: str | None
    """These two are those of the `TableRow` that it came from."""
    produced: str | None
    """Its control numbers in productions, between spaces."""
    edited: bool
    """Whether its original holds something that the collection no longer does."""
    overrides: str | None
    """Which of its fields a user has edited, as `writes/overrides.py` records that."""

    @property
    def control_numbers(self) -> list[str]:
        return (self.produced or "").split()

    @property
    def verdicts(self) -> dict[str, str]:
        """`review` without the labels that are undecided or renamed."""
        return {
            label: said for label, said in self.review.items() if said not in (CONFLICT, PENDING, RENAMED)
        }

    @property
    def rejected(self) -> list[str]:
        return self.marked("rejected")

    def marked(self, wanted: str) -> list[str]:
        return [label for label, said in self.review.items() if said == wanted]

    @property
    def standing_suggestions(self) -> list[Json]:
        """Those that no user has turned down. The others stay stored, so that an undo brings them back."""
        return [one for one in self.suggested or () if self.review.get(one["label"], "added") == "added"]

    def derived(self, language: str | None) -> Json:
        """Return `_thread`, `_family` and `_language`. The `language` is the collection's."""
        return {"_thread": self.thread, "_family": self.family, "_language": self.language or language}


@dataclass(slots=True)
class Stored(Entry):
    title: str
    text: str

    @classmethod
    def blank(cls, id: str) -> "Stored":
        return cls(
            -1, id, 0, [], {}, {}, None, "", "", "", None, None, None, None, None, None, None, False, None, "", ""
        )  # fmt: skip

    @property
    def full_text(self) -> str:
        return full_text(self.title, self.text)

    def to_json(self) -> Json:
        """The form that `add` reads back whole. Our own additions start with `_`, and only when they exist."""
        shown: Json = {
            "id": self.id,
            "title": self.title,
            "text": self.text,
            "labels": self.labels,
            "metadata": self.metadata,
        }
        if self.review and (verdicts := self.verdicts):
            shown["_review"] = verdicts
        if suggested := self.standing_suggestions:
            shown["_suggested"] = suggested
        return shown

    def with_origin(self, language: str) -> Json:
        """Exports leave these additions out, so that the same documents export alike wherever they came from."""
        origin = {"source": self.source, "file": self.file, "checksum": self.checksum}
        # One word is in no language.
        has_words = any(len(text.split(None, 1)) > 1 for text in (self.title, self.text))
        derived = {
            name: value for name, value in self.derived(language if has_words else None).items() if value
        }
        derived |= {"_original": self.original} if self.original else {}
        derived |= {"_produced": self.control_numbers} if self.produced else {}
        return self.to_json() | derived | ({"_origin": origin} if self.checksum else {})
