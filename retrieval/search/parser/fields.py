"""The fields that a Boolean query can name, and what a value means in each by its type."""

import difflib
import re
from collections.abc import Callable
from functools import cached_property

from retrieval.engine.fields import METADATA, OWN_FIELDS, TOPIC_FIELDS, number_in, span_asked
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
from retrieval.search.parser.words import unquoted
from retrieval.search.view import View

_OWN = (*TEXT_FIELDS, *OWN_FIELDS, *TOPIC_FIELDS)
# These hold unless the user's metadata has a key of that name.
_ALIASES = {
    "subject": "title",
    "body": "text",
    "label": "labels",
    **{own[1:]: own for own in _OWN if own[0] == "_"},
}
_ADDRESS = re.compile(r"<?([\w.+'-]+@[\w-]+(?:\.[\w-]+)+)>?")
_ADVICE = {
    "number": "holds numbers. Give one, or a range such as [10 TO 20]",
    "date": "holds dates. Write one as 2000-12-13, 2000-12 or 2000, or a range such as [2000-01 TO 2000-06]",
    "boolean": "holds true or false",
}


def field_names(view: View, name: str) -> list[str]:
    """Return the fields that a name stands for in any letter case, which is none if no document has one."""
    wanted = name.casefold()
    if wanted in _OWN:
        return [wanted]
    found = _metadata_fields(view).get(wanted.removeprefix(METADATA), [])
    held = [field for field in found if view.searcher.types(field)]
    return held or ([_ALIASES[wanted]] if wanted in _ALIASES else [])


def _metadata_fields(view: View) -> dict[str, list[str]]:
    def by_folded_name() -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for field in view.searcher.field_names():
            found.setdefault(field.removeprefix(METADATA).casefold(), []).append(field)
        return found

    return view.remembered("metadata fields", by_folded_name)


class Field:
    def __init__(self, view: View, name: str, position: int) -> None:
        self._view, self.name, self.names = view, name, tuple(field_names(view, name))
        if not self.names:
            known = [
                *TEXT_FIELDS,
                "id",
                "labels",
                *(one for one in _metadata_fields(view) if one != name.casefold()),
            ]
            likely = difflib.get_close_matches(name.casefold(), known, 3) or known[:12]
            raise BadQuery(
                f"No document has the field {name!r}. Try {', '.join(likely)}; "
                "or put the text in quotes, if its colon is no operator.",
                position,
            )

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
            return InFields(self.names, words())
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
            found.append(InFields(self.names, words()))
        if not found:
            raise self._wrong_type(leaf)
        return Or(tuple(found))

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


def _is_backwards(low: str, high: str) -> bool:
    first, last = span_asked(low), span_asked(high)
    if first and last:
        return first.start >= last.end
    least, most = number_in(low), number_in(high)
    return least is not None and most is not None and least > most
