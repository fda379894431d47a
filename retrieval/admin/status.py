"""Where a collection stands, and whether its model has fallen behind."""

import json

import numpy as np

from retrieval.documents import Json
from retrieval.engine.tree import Not, OneOf
from retrieval.search.view import View
from retrieval.spaces.model import Model
from retrieval.spaces.space import MAPS
from retrieval.store import collections, imports, models
from retrieval.store.revisions import revision_of
from retrieval.store.sql.database import Database

_DRIFT_SAMPLE = 200
_RETRAIN_AT_NEW_SHARE = 0.2
_RETRAIN_AT_UNKNOWN_RISE = 0.15
_FEWEST_NEW = 20


def describe(view: View, behind: int) -> Json:
    state = view.state
    with view.database.reading() as connection:
        skipped = imports.count_skips(connection, state.key)
        sample = models.sample(connection, state.key, view.version) if view.version else None
    drift = _drift(view, view.model, sample.next_key) if view.model and sample else None
    return describe_part(view, behind) | {
        "skipped": skipped,
        "sequence": state.sequence,
        "synonyms": json.loads(state.synonyms),
        "synonyms_revision": revision_of(json.loads(state.synonyms)),
        "drift": drift,
        "advice": _advice(state.name, state.size, drift),
    }


def describe_part(view: View, behind: int) -> Json:
    """This much depends only on the view's own documents."""
    return view.state.to_json() | {
        "spaces": view.space_names,
        "modes": _modes(view),
        "labels": view.value_counts("labels"),
        "labelled": view.searcher.count(Not(OneOf("labels", (None,)))),
        "time_zone": view.state.time_zone,
        "behind": behind,
    }


def _modes(view: View) -> list[str]:
    """A supplied space is left out, since no text can be encoded in it."""
    unranked = {*MAPS.values(), *view.state.supplied_spaces}
    spaces = [name for name in view.space_names if name not in unranked]
    return ["hybrid", "keyword", *spaces] if spaces else ["keyword"]


def _drift(view: View, model: Model, first_new_key: int) -> Json:
    new = first_new_key + np.flatnonzero(view.alive[first_new_key:])
    sample = view.stream(new[:: len(new) // _DRIFT_SAMPLE + 1])
    terms = [model.analyzer.terms(document.full_text[:20_000]) for document in sample]
    occurrences = sum(map(len, terms))
    unknown = 1 - float(model.vocabulary.counts(terms).sum()) / occurrences if occurrences else 0.0
    usual, share = 1 - model.info["known_share"], len(new) / max(view.state.size, 1)
    new_words = len(new) >= _FEWEST_NEW and unknown - usual >= _RETRAIN_AT_UNKNOWN_RISE
    return {
        "new_documents": len(new),
        "new_share": round(share, 4),
        "unknown_share": round(unknown, 4),
        "unknown_share_in_training": round(usual, 4),
        "retrain": share >= _RETRAIN_AT_NEW_SHARE or new_words or model.analyzer != view.analyzer,
    }


def _advice(name: str, size: int, drift: Json | None) -> str | None:
    if drift is None:
        return (
            f"Search goes by keywords alone until you run `nearfold train {name}`."
            if size
            else "Add documents."
        )
    changed = (
        f"{drift['new_documents']:,} of the {size:,} documents are newer than the model, "
        f"which does not know {drift['unknown_share']:.0%} of their words."
    )
    if drift["retrain"]:
        why = changed if drift["new_documents"] else "The language has changed since the model was trained."
        return f"{why} Retrain with `nearfold train {name}`."
    if drift["new_documents"]:
        return f"{changed} Keywords find them. Retrain when a fifth are new, or many of them bring new words."
    return None


def skipped(database: Database, name: str) -> list[Json]:
    with database.reading() as connection:
        return imports.every_skip(connection, collections.get(connection, name).key)
