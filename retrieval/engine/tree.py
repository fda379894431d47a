"""A query as a tree. Searches, filters, exports, deletions and reviews all parse to it."""

import dataclasses
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from retrieval.base.arrays import DocIds
from retrieval.text import forms
from retrieval.text.analyzer import Analyzer

SHORTEST_PART = 4
"""Letters at the start of a compound. One fewer may end it."""
Ordering = Literal[">", ">=", "<", "<="]


@dataclass(frozen=True)
class Stem:
    term: str


@dataclass(frozen=True)
class Exact:
    word: str


@dataclass(frozen=True)
class Wildcard:
    text: str


@dataclass(frozen=True)
class Fuzzy:
    """Two neighbouring letters that are swapped count as one edit."""

    word: str
    edits: int
    same_start: bool = False


@dataclass(frozen=True)
class FuzzyPrefix:
    """The words that start within one edit of a text, and with its first letter."""

    text: str


@dataclass(frozen=True)
class Compound:
    """The words whose terms start or end with this one, for languages that join words."""

    term: str


Pattern = Stem | Exact | Wildcard | Fuzzy | FuzzyPrefix | Compound
"""What one position of a query can ask for."""


class Slot(NamedTuple):
    offset: int
    pattern: Pattern


@dataclass(frozen=True)
class Phrase:
    """Words in a row. One word is a phrase too."""

    slots: tuple[Slot, ...]
    length: int


@dataclass(frozen=True)
class Near:
    left: "Node"
    right: "Node"
    distance: int
    ordered: bool


@dataclass(frozen=True)
class AnyStem:
    """The document holds, in any field, the stem of some word that the pattern stands for."""

    pattern: Pattern


@dataclass(frozen=True)
class InFields:
    """Confines the words below it. A name stands for its nested fields too."""

    names: tuple[str, ...]
    child: "Node"


@dataclass(frozen=True)
class OneOf:
    """None is equal to a missing value, and a date to any moment in its span."""

    field: str
    values: tuple[Any, ...]
    types: tuple[type, ...] = dataclasses.field(init=False, repr=False)
    """Python takes true for 1, so without these two different nodes would be equal."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "types", tuple(map(type, self.values)))


@dataclass(frozen=True)
class Like:
    """The field has a string in which a regular expression finds a match."""

    field: str
    expression: str


@dataclass(frozen=True)
class Compare:
    field: str
    ordering: Ordering
    value: str | float
    by_type: bool = False
    """Whether a text that spells a number or a date is compared with numbers or dates alone."""
    is_float: bool = dataclasses.field(init=False, repr=False)
    """2020 may be a year and 2020.0 may not, though Python takes them for equal."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "is_float", isinstance(self.value, float))


@dataclass(frozen=True)
class HasVector:
    space: str


@dataclass(frozen=True, eq=False)
class Among:
    docs: DocIds


@dataclass(frozen=True)
class And:
    children: tuple["Node", ...]


@dataclass(frozen=True)
class Or:
    children: tuple["Node", ...]


@dataclass(frozen=True)
class Not:
    child: "Node"


Node = Phrase | Near | AnyStem | InFields | OneOf | Like | Compare | HasVector | Among | And | Or | Not
EVERYTHING = And(())
Fields = tuple[str, ...] | None
"""None stands for all that is searchable."""
TEXT_FIELDS = ("title", "text")
OTHER_FIELDS = ("_file", "metadata")


def all_of(*nodes: Node) -> Node:
    """Return `And`, without the parts that say nothing."""
    kept = [node for node in nodes if node is not EVERYTHING and node != EVERYTHING]
    return And(tuple(kept)) if len(kept) > 1 else kept[0] if kept else EVERYTHING


def patterns_in(node: Node) -> list[Pattern]:
    """Return what each position of a phrase, or of a proximity of phrases, asks for."""
    if isinstance(node, Near):
        return patterns_in(node.left) + patterns_in(node.right)
    return [slot.pattern for slot in node.slots] if isinstance(node, Phrase) else []


def phrase_of(analyzer: Analyzer, text: str, stemmed: bool) -> Phrase | None:
    """Return the phrase of a text's words, or None if it has none."""
    words: dict[int, Pattern] = {}
    pairs: dict[int, Pattern] = {}
    for form in analyzer.forms(text):
        if not form.endswith(forms.OVERLAY):
            words[len(words)] = Stem(forms.term(form)) if stemmed else Exact(forms.word(form))
        elif word := forms.word(form):
            pairs[len(words)] = Exact(word)
    # A pair stands for both its characters, and is far rarer than either.
    alone = {at: pattern for at, pattern in words.items() if at not in pairs and at + 1 not in pairs}
    slots = sorted((alone | pairs).items())
    return Phrase(tuple(map(Slot._make, slots)), len(words)) if words else None


def phrase_in_each(analyzers: Sequence[Analyzer], text: str, stemmed: bool) -> Node | None:
    """Return a phrase as the first analyzer reads it, or as another does in the documents of its language."""
    usual = phrase_of(analyzers[0], text, stemmed)
    others = [
        And((OneOf("_language", (analyzer.language,)), own))
        for analyzer in analyzers[1:]
        if (own := phrase_of(analyzer, text, stemmed)) and own != usual
    ]
    return Or((usual, *others)) if usual and others else usual


def wildcard_expression(text: str) -> re.Pattern[str]:
    """Each piece between two stars takes its first place for good, so no pattern makes the search backtrack."""
    first, *rest = (".".join(map(re.escape, piece.split("?"))) for piece in text.split("*"))
    middle = "".join(f"(?>.*?{piece})" for piece in rest[:-1])
    return re.compile(first + middle + (f".*{rest[-1]}" if rest else ""), re.DOTALL)
