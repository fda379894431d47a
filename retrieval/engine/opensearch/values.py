"""The values of fields as tokens.

OpenSearch limits the number of fields in an index and gives each one type, while users' metadata has any keys and
mixes types. So every value becomes tokens in one of a fixed set of keyword fields: a hash of its field's name, a
letter for the kind of token, and a text that sorts as the value does.
"""

import struct
from collections.abc import Iterable, Iterator
from datetime import tzinfo
from functools import lru_cache
from typing import Any, NamedTuple

import xxhash

from retrieval.documents import Json
from retrieval.engine.fields import ADDRESS, OWN_FIELDS, Value, number_in, span_asked, span_of, typed
from retrieval.engine.tree import Compare
from retrieval.errors import InvalidInput
from retrieval.text.forms import without_accents

BUCKETS = 64
LONGEST = 1000
"""Characters. A term may have 32,766 bytes. A longer string is cut and gets its hash, so that it stays itself."""
# A value has one token that is its place in a sort, and one from which it can be read back.
BY_NUMBER, BY_DATE, BY_TEXT, BY_TRUTH, BY_NOTHING = "01234"
BOOLEAN, DATE, NUMBER, OTHER, STRING = "BCDEF"
AMOUNT, AT, FIRST = "mnp"
"""A string that spells a number; an address without its letter case; the first item of a list."""
KINDS = BOOLEAN + STRING
"""The first and the last of the kinds that every value has one of."""
TYPES = {BOOLEAN: "boolean", DATE: "date", NUMBER: "number", OTHER: "other", STRING: "string"}
_SIDES = {">": "gt", ">=": "gte", "<": "lt", "<=": "lte"}
_LARGEST = 2**1023


class Field(NamedTuple):
    name: str
    bucket: str
    prefix: str

    def starting(self, kinds: str) -> Json:
        """Return the query for tokens of the kinds from the first to the last of these."""
        return {
            "range": {
                self.bucket: {"gte": self.prefix + kinds[0], "lt": self.prefix + chr(ord(kinds[-1]) + 1)}
            }
        }

    def between(self, kind: str, **bounds: str) -> Json:
        ends = {"gte": self.prefix + kind} if not {"gt", "gte"} & set(bounds) else {}
        ends |= {"lt": self.prefix + chr(ord(kind) + 1)} if not {"lt", "lte"} & set(bounds) else {}
        return {
            "range": {self.bucket: ends | {side: self.prefix + kind + own for side, own in bounds.items()}}
        }

    def among(self, tokens: Iterable[str]) -> Json:
        return {"terms": {self.bucket: [self.prefix + token for token in tokens]}}


@lru_cache(maxsize=4096)
def field_of(name: str) -> Field:
    hashed = xxhash.xxh3_64_intdigest(name.encode(errors="replace"))
    return Field(name, f"values{hashed % BUCKETS}", f"{hashed:016x}")


def sortable(number: float) -> str:
    """A float's bits, and then what a whole number has beyond them."""
    near = float(max(min(number, _LARGEST), -_LARGEST)) + 0.0
    [bits] = struct.unpack(">Q", struct.pack(">d", near))
    rest = max(min(number - int(near), 2**62), -(2**62)) if isinstance(number, int) else 0
    return f"{bits ^ (2**64 - 1 if bits >> 63 else 2**63):016x}{rest + 2**63:016x}"


def _instant(microseconds: int) -> str:
    return f"{microseconds + 2**63:016x}"


def _cut(text: str) -> str:
    whole = text.encode(errors="replace")
    return (
        whole.decode()
        if len(text) <= LONGEST
        else whole.decode()[:LONGEST] + xxhash.xxh3_128_hexdigest(whole)
    )


def token_of(value: Value) -> str:
    kind, own = value
    if kind == "string":
        return (DATE if span_of(own) else STRING) + _cut(own)
    if kind == "number":
        return NUMBER + str(int(own) if isinstance(own, float) and own.is_integer() else own)
    return BOOLEAN + "1" * own if kind == "boolean" else OTHER


def is_cut(token: str) -> bool:
    return len(token) > 1 + LONGEST and token[0] == STRING


def value_of(token: str) -> Any:
    kind, text = token[0], token[1:]
    if kind == NUMBER:
        return int(text) if text.lstrip("-").isdecimal() else float(text)
    return bool(text) if kind == BOOLEAN else None if kind == OTHER else text


def order_of(value: Value, zone: tzinfo) -> str:
    kind, own = value
    if kind == "string":
        span = span_of(own, zone)
        return BY_DATE + _instant(span.start) if span else BY_TEXT + _cut(without_accents(own.casefold()))
    return (
        BY_NUMBER + sortable(own)
        if kind == "number"
        else BY_TRUTH + "1" * own
        if kind == "boolean"
        else BY_NOTHING
    )


def tokens_of(items: Iterable[Any], zone: tzinfo) -> Iterator[str]:
    values = list(dict.fromkeys(map(typed, items)))
    for value in values:
        yield from (token_of(value), order_of(value, zone))
        if value[0] == "string" and (number := number_in(value[1])) is not None:
            yield AMOUNT + sortable(number)
        if value[0] == "string" and ADDRESS.fullmatch(value[1]):
            yield AT + _cut(value[1].casefold())
    if len(plain := [value for value in values if value[0] != "other"]) > 1:
        yield FIRST + token_of(plain[0])


def equal_to(field: Field, operands: Iterable[Any], zone: tzinfo) -> list[Json]:
    """Return queries of which a document must match one. An id or a label is only ever equal to itself."""
    tokens, spans = [], []
    for operand in operands:
        tokens.append(token_of(typed(operand)))
        if field.name not in OWN_FIELDS:
            spans += [span] if (span := span_asked(operand, zone)) else []
            tokens += (
                [AT + _cut(operand.casefold())]
                if isinstance(operand, str) and ADDRESS.fullmatch(operand)
                else []
            )
    return [
        field.among(tokens),
        *(field.between(BY_DATE, gte=_instant(start), lt=_instant(end)) for start, end in spans),
    ]


def finds_others(field: Field, value: Any) -> bool:
    """Whether a filter for a value can find another value too."""
    return field.name not in OWN_FIELDS and bool(
        span_asked(value) or (isinstance(value, str) and ADDRESS.fullmatch(value))
    )


def inside(field: Field, first: Any, past: Any, zone: tzinfo) -> Json:
    """Return the query for a histogram's bucket of numbers or of days."""
    if not isinstance(first, str):
        return field.between(BY_NUMBER, gte=sortable(first), lt=sortable(past))
    spans = {"gte": span_of(first, zone), "lt": span_of(past, zone)}
    return field.between(BY_DATE, **{side: _instant(span.start) for side, span in spans.items() if span})


def compared(field: Field, node: Compare, zone: tzinfo) -> list[Json]:
    """Return queries of which a document must match one."""
    value, side, span = node.value, _SIDES[node.ordering], span_asked(node.value, zone)
    if isinstance(value, str) and len(value) > LONGEST:
        raise InvalidInput(
            f"On OpenSearch, a text that is compared may have {LONGEST:,} characters.", "not_on_opensearch"
        )
    if node.by_type and (number := number_in(str(value))) is not None:
        bounds = dict.fromkeys((BY_NUMBER, AMOUNT), sortable(number))
    elif node.by_type and span:
        bounds = {}
    elif isinstance(value, str):
        bounds = dict.fromkeys(STRING if span else STRING + DATE, _cut(value))
    else:
        bounds = {BY_NUMBER: sortable(value)}
    if span:
        bounds[BY_DATE] = _instant(span.start if node.ordering in (">=", "<") else span.end - 1)
    return [field.between(kind, **{side: bound}) for kind, bound in bounds.items()]
