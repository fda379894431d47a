"""From a JSON filter to a query's tree."""

import math
from collections.abc import Mapping
from itertools import chain
from typing import Any

from retrieval.base import budget
from retrieval.base.arrays import Mask
from retrieval.engine.fields import METADATA, OWN_FIELDS, TOPIC_FIELDS, typed
from retrieval.engine.tree import (
    EVERYTHING,
    TEXT_FIELDS,
    And,
    Compare,
    InFields,
    Node,
    Not,
    OneOf,
    Or,
    Ordering,
    phrase_in_each,
)
from retrieval.errors import InvalidInput
from retrieval.search.parser.boolean import parse_boolean
from retrieval.search.parser.names import (
    LABEL_FIELDS,
    check_case,
    labels_named,
    metadata_names,
    unknown_field,
)
from retrieval.search.requests import check_length
from retrieval.search.view import View
from retrieval.settings import limits

_ORDERINGS: dict[str, Ordering] = {"$gt": ">", "$gte": ">=", "$lt": "<", "$lte": "<="}
_OPERATORS = ("$eq", "$ne", "$in", "$nin", *_ORDERINGS, "$exists", "$not")
_OWN = (*OWN_FIELDS, *TOPIC_FIELDS)
_CHECKED_VALUES = 20


def parse_filter(view: View, filter: Mapping[str, Any] | None, warnings: list[str]) -> Node:
    return _Parser(view, warnings).filter(filter, limits().depth) if filter else EVERYTHING


def parse_key_filter(view: View, filter: Mapping[str, Any], warnings: list[str]) -> Node:
    """`Ann` and `ann` may be two owners, so a document must also pass with its labels' letter case as it is."""
    usual = parse_filter(view, filter, warnings)
    exact = _Parser(view, [], folds_labels=False).filter(filter, limits().depth)
    return usual if exact == usual else And((usual, exact))


def passing(view: View, filter: Mapping[str, Any] | None, warnings: list[str]) -> Mask:
    """Return for each doc id whether it passes a filter."""
    return view.mask(parse_filter(view, filter, warnings))


def warn_if_missing(view: View, field: str, warnings: list[str]) -> None:
    if field not in _OWN and not view.searcher.types(field):
        warning = unknown_field(view, field)
        warnings += [] if warning in warnings else [warning]


def _refuse(message: str) -> InvalidInput:
    return InvalidInput(f"Bad filter: {message}", "invalid_filter")


class _Parser:
    def __init__(self, view: View, warnings: list[str], folds_labels: bool = True) -> None:
        self._view, self._warnings, self._folds_labels = view, warnings, folds_labels

    def filter(self, filter: Any, depth: int) -> Node:
        if not isinstance(filter, Mapping):
            raise _refuse('expected an object such as {"labels": "crude"}.')
        return And(
            tuple(self._clause(str(name), operand, _deeper(depth)) for name, operand in filter.items())
        )

    def _clause(self, name: str, operand: Any, depth: int) -> Node:
        budget.check()
        if name in ("$and", "$or"):
            if not isinstance(operand, list):
                raise _refuse(f"{name} takes a list of filters.")
            return (And if name == "$and" else Or)(tuple(self.filter(one, depth) for one in operand))
        if name == "$not":
            return Not(self.filter(operand, depth))
        if name == "$text":
            return self._text(operand)
        if name == "$query":
            return self._query(operand)
        if name.startswith("$"):
            raise _refuse(f"{name} cannot stand here. Use a field's name, $and, $or, $not, $text or $query.")
        return self._condition(self._fields(name), operand, depth)

    def _fields(self, name: str) -> list[str]:
        """As in a Boolean query, a name stands for its field in any letter case."""
        if name in _OWN:
            return [name]
        found = metadata_names(self._view, name) or [own for own in _OWN if own == name.casefold()]
        if not found:
            warn_if_missing(self._view, name, self._warnings)
        return found or [name]

    def _condition(self, fields: list[str], condition: Any, depth: int) -> Node:
        tests = condition if isinstance(condition, Mapping) else {"$eq": condition}
        if not tests:
            raise _refuse(
                f"{fields[0].removeprefix(METADATA)!r} has no condition. Use one of: {' '.join(_OPERATORS)}."
            )
        return And(
            tuple(
                Not(self._condition(fields, operand, _deeper(depth)))
                if test == "$not"
                else self._test(fields, test, operand)
                for test, operand in tests.items()
            )
        )

    def _test(self, fields: list[str], test: str, operand: Any) -> Node:
        if test == "$exists":
            if not isinstance(operand, bool):
                raise _refuse("$exists takes true or false.")
            test, operand = "$ne" if operand else "$eq", None
        if test in ("$eq", "$ne", "$in", "$nin"):
            values = _values(test, operand)
            node = self._equal(fields, values)
            return Not(node) if test in ("$ne", "$nin") else node
        if test not in _ORDERINGS:
            raise _refuse(f"unknown operator {test!r}. Use one of: {' '.join(_OPERATORS)}.")
        if typed(operand)[0] not in ("number", "string") or (
            isinstance(operand, float) and math.isnan(operand)
        ):
            raise _refuse(f"{test} takes a number or a string.")
        return _any_of([Compare(field, _ORDERINGS[test], operand) for field in fields])

    def _equal(self, fields: list[str], values: tuple[Any, ...]) -> Node:
        view, field = self._view, "_suggested" if fields[0] == "suggested" else fields[0]
        if field in LABEL_FIELDS and self._folds_labels:
            named = (
                labels_named(view, one, field, self._warnings) if isinstance(one, str) else [one]
                for one in values
            )
            values = tuple(chain.from_iterable(named))
        elif field.startswith(METADATA) and len(fields) == 1:
            for value in values[:_CHECKED_VALUES]:
                check_case(view, field, value, self._warnings)
        if len(fields) == 1 or None not in values:
            return _any_of([OneOf(own, values) for own in fields])
        # A value is missing only if it is so under every spelling of the name.
        lacking = And(tuple(OneOf(own, (None,)) for own in fields))
        return Or((lacking, self._equal(fields, tuple(value for value in values if value is not None))))

    def _query(self, text: Any) -> Node:
        if not isinstance(text, str):
            raise _refuse("$query takes a Boolean query, as a string.")
        query = parse_boolean(self._view, text)
        self._warnings += query.warnings
        return query.node

    def _text(self, text: Any) -> Node:
        if isinstance(text, str):
            check_length(text)
            if phrase := phrase_in_each(self._view.analyzers, text, stemmed=True):
                return InFields(TEXT_FIELDS, phrase)
        raise _refuse("$text takes a phrase of at least one word.")


def _values(test: str, operand: Any) -> tuple[Any, ...]:
    if test in ("$in", "$nin") and not isinstance(operand, list | tuple | set):
        raise _refuse(f"{test} takes a list.")
    values = tuple(operand) if test in ("$in", "$nin") else (operand,)
    if any(value is not None and typed(value)[0] == "other" for value in values):
        raise _refuse("compare with a string, a number, true, false or null. For any of several, use $in.")
    return values


def _any_of(nodes: list[Node]) -> Node:
    return nodes[0] if len(nodes) == 1 else Or(tuple(nodes))


def _deeper(depth: int) -> int:
    if depth == 0:
        raise _refuse(f"it is nested more than {limits().depth} deep.")
    return depth - 1
