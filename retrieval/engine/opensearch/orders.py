"""Keywords and nearness as queries that score as the local engine does. The statistics are the caller's."""

from collections.abc import Callable, Sequence
from itertools import pairwise

import numpy as np

from retrieval.base.arrays import Floats
from retrieval.documents import Json
from retrieval.engine.opensearch.queries import NOTHING, all_of, any_of
from retrieval.engine.opensearch.records import STEM, vector_field
from retrieval.engine.protocol import DECIMALS, K1, B, Keywords, Nearest
from retrieval.engine.tree import OTHER_FIELDS, InFields, Node, Phrase, Slot, Stem

MICROS: int = 10**DECIMALS
_MOST_TERMS, _MOST_CHOICES, _MOST_FIELD_TERMS, _MOST_IN_TITLE = 200, 20, 50, 8
"""OpenSearch limits a query's clauses. Past these, the lightest terms still match, and earn next to nothing."""
_LONG_SHARE = 0.6
_READ_SHARE = 0.125
_BM25 = """
double gain = _score / (_score + params.flat + params.slope * doc['length'].value);
return params.weight * (params.bonus > 0 && doc['is_long'].value ? gain + params.bonus : gain);
"""
# A score may not be negative, and is a float, which holds a whole number of millionths exactly.
_COSINE = """
def held = doc[params.field].value; byte[] bytes = held.bytes; List query = params.query; int width = query.size();
float[] wanted = new float[width]; for (int i = 0; i < width; i++) { wanted[i] = (float) (double) query.get(i); }
double best = -1; int end = held.offset + (params.passages ? held.length : 4 * width);
for (int at = held.offset; at < end;) {
  double sum = 0;
  for (int i = 0; i < width; i++) {
    int bits = (bytes[at] & 255) | (bytes[at + 1] & 255) << 8 | (bytes[at + 2] & 255) << 16 | bytes[at + 3] << 24;
    sum += Float.intBitsToFloat(bits) * wanted[i]; at += 4;
  }
  best = Math.max(best, sum);
}
return Math.rint(best * 1000000) + 1000001;
"""
_HAMMING = """
def held = doc[params.field].value; byte[] bytes = held.bytes; List query = params.query; int differing = 0;
for (int i = 0; i < query.size(); i++) {
  differing += Integer.bitCount((bytes[held.offset + i] & 255) ^ (int) query.get(i));
}
return Math.rint((1 - differing / (4.0 * query.size())) * 1000000) + 1000001;
"""


def cosine_of(score: float) -> float:
    return (score - MICROS - 1) / MICROS


def score_of(cosine: float) -> float:
    return cosine * MICROS + MICROS + 1


def _constant(query: Json, weight: float) -> Json:
    return {"constant_score": {"filter": query, "boost": weight}}


def by_nearness(order: Nearest, centres: Floats | None) -> Json:
    """With `centres`, only the documents in the cells that are nearest to the query are scored."""
    held = [{"terms": {"spaces": [order.space]}}]
    if centres is not None:
        held.append(
            {
                "terms": {
                    "cells": np.argsort(-centres @ order.vector)[
                        : int(_READ_SHARE * len(centres)) + 1
                    ].tolist()
                }
            }
        )
    given = {"field": vector_field(order.space), "query": order.vector.tolist(), "passages": order.passages}
    script = {"source": _HAMMING if order.vector.dtype == np.uint8 else _COSINE, "params": given}
    return {"script_score": {"query": all_of(*held), "script": script}}


def by_keywords(keywords: Keywords, mean_length: float, query: Callable[[Node], Json]) -> Json:
    def bm25(term: str, weight: float) -> Json:
        given = {"weight": (K1 + 1) * weight, "flat": K1 * (1 - B), "slope": K1 * B / mean_length}
        script = {"source": _BM25, "params": given | {"bonus": _LONG_SHARE / (K1 + 1) * keywords.favour_long}}
        return {"script_score": {"query": {"term": {"terms": term}}, "script": script}}

    def within(scored: Json, node: Node | None) -> Json:
        return {"bool": {"must": scored, "filter": query(node)}} if node else scored

    def in_fields(term: str) -> Json:
        return query(InFields(OTHER_FIELDS, Phrase((Slot(0, Stem(term)),), 1)))

    terms, choices = sorted(keywords.terms, key=lambda one: -one.weight), keywords.choices
    fields = sorted(keywords.field_terms.items(), key=lambda pair: -pair[1])
    scored = [within(bm25(term, weight), node) for term, weight, node in terms[:_MOST_TERMS]]
    scored += [
        {
            "dis_max": {
                "queries": [
                    _constant(query(node), weight) if node else bm25(term, weight)
                    for term, weight, node in group
                ]
            }
        }
        for group in choices[:_MOST_CHOICES]
    ]
    scored += [_constant(in_fields(term), weight) for term, weight in fields[:_MOST_FIELD_TERMS]]
    scored += [
        _constant(_in_title(own), weight) for own, weight in keywords.title_words[:_MOST_CHOICES] if own
    ]
    lighter: dict[Node | None, list[str]] = {}
    for term, _, node in terms[_MOST_TERMS:]:
        lighter.setdefault(node, []).append(term)
    rest = [within({"terms": {"terms": own}}, node) for node, own in lighter.items()]
    left = [one for group in choices[_MOST_CHOICES:] for one in group]
    rest += [query(one.holders) if one.holders else {"terms": {"terms": [one.term]}} for one in left]
    rest += [in_fields(term) for term, _ in fields[_MOST_FIELD_TERMS:]]
    matched = any_of(scored + [_constant(any_of(rest), 1 / MICROS)] * bool(rest))
    if matched is NOTHING or len(keywords.title_phrase) < 2:
        return matched
    return {
        "bool": {
            "must": matched,
            "should": _title_phrase(keywords.title_phrase, keywords.title_phrase_weight),
        }
    }


def _in_title(terms: Sequence[str]) -> Json:
    return {"terms": {"title": [STEM + term for term in terms]}}


def _title_phrase(words: Sequence[Sequence[str]], weight: float) -> Json:
    """A title earns by the fourth power of the share of the neighbouring pairs that it holds."""

    def one(terms: Sequence[str]) -> Json:
        return {
            "any_of": {
                "intervals": [
                    {"match": {"query": STEM + term, "analyzer": "keyword"}}
                    for term in terms[:_MOST_IN_TITLE]
                ]
            }
        }

    pairs = [
        {
            "intervals": {
                "title": {"all_of": {"mode": "ordered", "max_gaps": 0, "intervals": list(map(one, pair))}}
            }
        }
        for pair in pairwise(words[:12])
    ]
    script = {
        "source": "params.weight * Math.pow(_score / params.pairs, 4)",
        "params": {"weight": weight, "pairs": len(pairs)},
    }
    return {"script_score": {"query": any_of(_constant(pair, 1) for pair in pairs), "script": script}}
