"""From a JSON filter to a query's tree."""

import math
from collections.abc import Mapping
from typing import Any

from retrieval.base import budget
from retrieval.base.arrays import Mask
from retrieval.engine.fields import OWN_FIELDS, TOPIC_FIELDS, typed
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
from retrieval.search.requests import check_length
from retrieval.search.view import View
from retrieval.settings import limits

_ORDERINGS: dict[str, Ordering] = {"$gt": ">", "$gte": ">=", "$lt": "<", "$lte": "<="}
_OPERATORS = ("$eq", "$ne", "$in", "$nin", *_ORDERINGS, "$exists", "$not")


def parse_filter(view: View, filter: Mapping[str, Any] | None, warnings: list[str]) -> Node:
    return _Parser(view, warnings).filter(filter, limits().depth) if filter else EVERYTHING


def passing(view: View, filter: Mapping[str, Any] | None, warnings: list[str]) -> Mask:
    """Return for each doc id whether it passes a filter."""
    return view.mask(parse_filter(view, filter, warnings))


def warn_if_missing(view: View, field: str, warnings: list[str]) -> None:
    if field not in (*OWN_FIELDS, *TOPIC_FIELDS) and not view.searcher.types(field):
        warning = f"No document has the key {field!r}."
        warnings += [] if warning in warnings else [warning]


def _refuse(message: str) -> InvalidInput:
    return InvalidInput(f"Bad filter: {message}", "invalid_filter")


class _Parser:
    def __init__(self, view: View, warnings: list[str]) -> None:
        self._view, self._warnings = view, warnings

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
        warn_if_missing(self._view, name, self._warnings)
        return _condition(name, operand, depth)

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


def _condition(field: str, condition: Any, depth: int) -> Node:
    tests = condition if isinstance(condition, Mapping) else {"$eq": condition}
    if not tests:
        raise _refuse(f"{field!r} has no condition. Use one of: {' '.join(_OPERATORS)}.")
    return And(
        tuple(
            Not(_condition(field, operand, _deeper(depth))) if test == "$not" else _test(field, test, operand)
            for test, operand in tests.items()
        )
    )


def _test(field: str, test: str, operand: Any) -> Node:
    if test in ("$eq", "$ne", "$in", "$nin"):
        if test in ("$in", "$nin") and not isinstance(operand, list | tuple | set):
            raise _refuse(f"{test} takes a list.")
        values = tuple(operand) if test in ("$in", "$nin") else (operand,)
        if any(value is not None and typed(value)[0] == "other" for value in values):
            raise _refuse(
                "compare with a string, a number, true, false or null. For any of several, use $in."
            )
        return Not(OneOf(field, values)) if test in ("$ne", "$nin") else OneOf(field, values)
    if test == "$exists":
        if not isinstance(operand, bool):
            raise _refuse("$exists takes true or false.")
        return Not(OneOf(field, (None,))) if operand else OneOf(field, (None,))
    if test not in _ORDERINGS:
        raise _refuse(f"unknown operator {test!r}. Use one of: {' '.join(_OPERATORS)}.")
    if typed(operand)[0] not in ("number", "string") or (isinstance(operand, float) and math.isnan(operand)):
        raise _refuse(f"{test} takes a number or a string.")
    return Compare(field, _ORDERINGS[test], operand)


def _deeper(depth: int) -> int:
    if depth == 0:
        raise _refuse(f"it is nested more than {limits().depth} deep.")
    return depth - 1
