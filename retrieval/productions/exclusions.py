"""The documents that a production must not disclose: those that its filter rules out, and their exact copies."""

import hashlib
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from retrieval.documents import Stored
from retrieval.engine.tree import EVERYTHING, Among, And, InFields, Like, Node, Not, OneOf, Or
from retrieval.search.view import View

# Shorter texts, such as "Thanks", are the same by chance.
_TELLING_WORDS = 8


class Exclusions(NamedTuple):
    reasons: dict[int, str]
    """By doc id, why each document is withheld wherever it turns up."""
    wanted: list[int]
    """Those of them that the filter would otherwise have taken, which a privilege log lists."""


def exclusions(view: View, match: Node, withheld_labels: Sequence[str]) -> Exclusions:
    passes = view.mask(match)
    reasons: dict[int, str] = {}
    for negated in _negated(match):
        for doc in np.flatnonzero(view.mask(negated) & ~passes).tolist():
            reasons.setdefault(doc, "Ruled out by the filter")
        for label, node in _named_labels(view, negated):
            reasons |= dict.fromkeys(
                np.flatnonzero(view.mask(And((node, negated))) & ~passes).tolist(), f"Labelled {label}"
            )
    for label in withheld_labels:
        reasons |= dict.fromkeys(view.docs(OneOf("labels", (label,))).tolist(), f"Labelled {label}")
    asked = view.mask(_without_nots(match))
    return Exclusions(reasons, sorted(doc for doc in reasons if asked[doc]))


def asked_labels(view: View, match: Node) -> set[str]:
    return {label for label, _ in _named_labels(view, match)}


def _excluded_by(node: Node) -> Node | None:
    """Return what a node rules out, if it is a NOT in meaning.

    That a field exists is written as a NOT, and that it is missing is not. Examples and earlier volumes are left out
    of a selection for no secret reason.
    """
    match node:
        case OneOf(field, (None,)) if field != "_produced":
            return Not(node)
        case Not(child) if not _is_harmless(child):
            return child
    return None


def _is_harmless(node: Node) -> bool:
    match node:
        case And(children) | Or(children):
            return bool(children) and all(map(_is_harmless, children))
        case Not(OneOf(field)):
            return field == "_produced"
        case OneOf(field, values):
            return field == "_produced" or values == (None,)
        case Like(field):
            return field == "_produced"
    return isinstance(node, Among)


def _negated(node: Node) -> Iterator[Node]:
    if excluded := _excluded_by(node):
        yield excluded
    elif isinstance(node, And | Or):
        yield from (negated for child in node.children for negated in _negated(child))
    elif isinstance(node, InFields):
        yield from (InFields(node.names, negated) for negated in _negated(node.child))


def _without_nots(node: Node) -> Node:
    if _excluded_by(node):
        return EVERYTHING
    if isinstance(node, And | Or):
        return type(node)(tuple(map(_without_nots, node.children)))
    return replace(node, child=_without_nots(node.child)) if isinstance(node, InFields) else node


def _named_labels(view: View, node: Node) -> Iterator[tuple[str, Node]]:
    """Yield each label that a tree asks for outside any NOT, with a node for the documents that have it."""
    if isinstance(node, And | Or):
        yield from (pair for child in node.children for pair in _named_labels(view, child))
    elif isinstance(node, OneOf | Like) and node.field == "labels":
        for label in view.value_counts("labels", node):
            if (
                label in node.values
                if isinstance(node, OneOf)
                else re.search(node.expression, label, re.IGNORECASE)
            ):
                yield label, OneOf("labels", (label,))


def identities(document: Stored) -> Iterable[bytes]:
    """Return hashes of which an exact copy shares one: of its file, of the whole of it, and of a long text alone."""
    words, header = document.text.split(), document.metadata.get
    parts = [[document.checksum]] if document.checksum else []
    if words or (document.title and (header("from") or not document.checksum)):
        parts.append([document.title, str(header("from")), str(header("date")), *words])
    if len(words) >= _TELLING_WORDS or sum(map(len, words)) >= 10 * _TELLING_WORDS:
        parts.append(["", *words])
    return [hashlib.blake2b("\0".join(own).encode(), digest_size=16).digest() for own in parts]
