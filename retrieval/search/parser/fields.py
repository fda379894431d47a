"""The fields that a Boolean query can name, and what a value means in each by its type."""

import re
from collections.abc import Callable
from functools import cache, cached_property

from retrieval.engine.fields import FILE_TYPE, METADATA, is_shown, number_in, span_asked
from retrieval.engine.tree import (
    TEXT_FIELDS,
    And,
    Compare,
    InFields,
    Like,
    Node,
    Not,
    OneOf,
    Or,
    Ordering,
    wildcard_expression,
)
from retrieval.errors import BadQuery
from retrieval.search.parser.grammar import RANGE, Syntax
from retrieval.search.parser.names import LABEL_FIELDS, field_names, labels_named, likely_fields
from retrieval.search.parser.words import unquoted
from retrieval.search.view import View
from retrieval.text.forms import is_unspaced, normalise, without_accents

_ADDRESS = re.compile(r"<?([\w.+'-]+@[\w-]+(?:\.[\w-]+)+)>?")
_ADVICE = {
    "number": "holds numbers. Give one, or a range such as [10 TO 20]",
    "date": "holds dates. Write one as 2000-12-13, 2000-12 or 2000, or a range such as [2000-01 TO 2000-06]",
    "boolean": "holds true or false",
}


class Field:
    def __init__(self, view: View, name: str, position: int, warnings: list[str]) -> None:
        self._view, self.name, self.names = view, name, tuple(field_names(view, name))
        self._warnings = warnings
        if not self.names:
            raise BadQuery(
                f"No document has the field {name!r}. Try {', '.join(likely_fields(view, name, TEXT_FIELDS))}; "
                "or put the text in quotes, if its colon is no operator.",
                position,
            )

    @cached_property
    def unindexed(self) -> list[tuple[str, Node]]:
        """Each field with the documents in which it is a folder, a path or an id, and so has no words in the index."""
        view = self._view
        found: list[tuple[str, Node]] = []
        for field in (field for field in self.names if field.startswith(METADATA)):
            kinds = view.remembered("file types", lambda: list(view.value_counts(FILE_TYPE)))
            key = field.removeprefix(METADATA).partition(".")[0]
            if hidden := tuple(kind for kind in (None, *kinds) if not is_shown(key, kind)):
                among = And((OneOf(FILE_TYPE, hidden), Not(OneOf(field, (None,)))))
                found += [(field, among)] if view.searcher.count(among) else []
        return found

    @property
    def has_words(self) -> bool:
        """Ids, labels and the like are matched whole."""
        return self.names[0] in TEXT_FIELDS or self.names[0].startswith(METADATA)

    @cached_property
    def _types(self) -> frozenset[str]:
        return frozenset().union(*(self._view.searcher.types(field) for field in self.names))

    def _any(self, node: Callable[[str], Node]) -> Node:
        return Or(tuple(map(node, self.names)))

    def value(self, leaf: Syntax, words: Callable[[], Node]) -> Node:
        """`words` gives the leaf as words, for fields that have them."""
        text, tilde = unquoted(leaf)
        if self.names[0] in TEXT_FIELDS or (tilde is not None and self.has_words):
            return self._holding(words(), leaf)
        if self.names[0] in LABEL_FIELDS and not re.search("[*?]", text):
            labels_named(self._view, text, self.names[0], self._warnings)
        if leaf.text == "*":
            return self._any(lambda field: Not(OneOf(field, (None,))))
        if address := self.has_words and _ADDRESS.fullmatch(text):
            # As words, kay@enron.com would also find john.kay@enron.com.
            alone = rf"(?<![\w.+-])(?<!\w'){re.escape(address[1])}(?![\w-]|\.\w)"
            return self._any(lambda field: Like(field, alone))
        typed = self._typed_values(text)
        found = [self._any(lambda field: OneOf(field, typed))] if typed else []
        if not self.has_words or (re.search("[*?]", text) and "date" in self._types):
            whole = rf"\A{wildcard_expression(leaf.text if leaf.kind == 'word' else text).pattern}\Z"
            found.append(self._any(lambda field: Like(field, whole)))
        if self.has_words and self._types & {"string", "other"}:
            found.append(self._holding(words(), leaf))
        if not found:
            raise self._wrong_type(leaf)
        return Or(tuple(found))

    def _holding(self, words: Node, leaf: Syntax) -> Node:
        if not self.unindexed:
            return InFields(self.names, words)
        if unquoted(leaf)[1] is not None:
            self.check_has_positions(leaf)
        expression = _expression(unquoted(leaf)[0])
        return Or(
            (
                InFields(self.names, words),
                *(And((own, Like(name, expression))) for name, own in self.unindexed),
            )
        )

    def check_has_positions(self, operator: Syntax) -> None:
        if not self.has_words:
            raise BadQuery(f"{self.name} is matched whole, so it has no proximity.", operator.position)
        if self.unindexed:
            raise BadQuery(
                f"{self.name} takes words, phrases and wildcards, but no proximity and no ~.",
                operator.position,
            )

    def _typed_values(self, text: str) -> tuple[object, ...]:
        values: list[object] = []
        if "number" in self._types and (number := number_in(text)) is not None:
            values.append(number)
        if "boolean" in self._types and text.lower() in ("true", "false"):
            values.append(text.lower() == "true")
        if "date" in self._types and span_asked(text):
            values.append(text)
        return tuple(values)

    def compared(self, ordering: Ordering, text: str, leaf: Syntax) -> Node:
        if self.names[0] in TEXT_FIELDS:
            raise BadQuery(
                f"{self.name} has no order. Search it for words, as in {self.name}:gas.", leaf.position
            )
        is_text = "string" in self._types and not self._types & {"number", "date"}
        if not is_text and not self._typed_values(text):
            raise self._wrong_type(leaf)
        return self._any(lambda field: Compare(field, ordering, text, by_type=True))

    def range(self, leaf: Syntax) -> Node:
        """Square brackets include their end and curly ones leave it out. A star leaves it open."""
        opening, low, high, closing = RANGE.findall(leaf.text)[0]
        low, high = low.strip('"'), high.strip('"')
        ends: list[tuple[Ordering, str]] = [
            (">=" if opening == "[" else ">", low),
            ("<=" if closing == "]" else "<", high),
        ]
        if _is_backwards(low, high):
            raise BadQuery(f"This range ends before it starts. Write [{high} TO {low}].", leaf.position)
        tests = [self.compared(ordering, text, leaf) for ordering, text in ends if text != "*"]
        return And(tuple(tests)) if tests else self._any(lambda field: Not(OneOf(field, (None,))))

    def _wrong_type(self, leaf: Syntax) -> BadQuery:
        advice = next((_ADVICE[kind] for kind in _ADVICE if kind in self._types), "has no values to compare")
        return BadQuery(f"The field {self.name!r} {advice}.", leaf.position)


def _expression(text: str) -> str:
    """Return a regular expression that finds the words of a text in a row, as the index would."""
    words = re.findall(r"(?:[^\W_]|[*?])+", without_accents(normalise(text)))
    signs = {"*": r"[^\W_]*?", "?": r"[^\W_]"}
    parts = (
        "".join(signs.get(one) or _any_accent(one) for one in re.sub(r"\*+", "*", word)) for word in words
    )
    row = r"[\W_]+".join(parts)
    return row if any(map(is_unspaced, words)) else rf"(?<![^\W_]){row}(?![^\W_])"


@cache
def _any_accent(letter: str) -> str:
    accented = "".join(one for one in map(chr, range(0xC0, 0x500)) if without_accents(one) == letter)
    return f"[{letter}{accented}]"


def _is_backwards(low: str, high: str) -> bool:
    first, last = span_asked(low), span_asked(high)
    if first and last:
        return first.start >= last.end
    least, most = number_in(low), number_in(high)
    return least is not None and most is not None and least > most
