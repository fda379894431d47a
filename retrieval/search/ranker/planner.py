"""From what is wanted, and a mode, to the plan that a snapshot carries out."""

from typing import NamedTuple

import numpy as np

from retrieval.documents.vectors import PRETRAINED
from retrieval.errors import Conflict, InvalidInput
from retrieval.index.plan import Plan, TitleWord, VectorQuery
from retrieval.index.snapshot import Snapshot
from retrieval.search.parser.matching import matching
from retrieval.search.parser.tree import And
from retrieval.search.ranker.intent import Intent
from retrieval.search.ranker.vectors import query_in
from retrieval.spaces.space import Metric
from retrieval.spaces.stored import StoredSpace


class Blend(NamedTuple):
    spaces: dict[str, float]
    """Each learned space's share of the score. Keywords have the rest, and the first proposes candidates."""
    pool: int
    feedback_hits: int
    title: float
    """What a word earns for standing in the title, as a share of its weight."""
    standout: float
    smoothing: float
    stored: float
    """The share of the pretrained and supplied spaces, where there are any. The others share the rest."""


QUESTION = Blend({"detail": 0.65}, 100, 3, title=0.4, standout=0.3, smoothing=0.5, stored=0.5)
PROSE = Blend({"detail": 0.45, "topic": 0.15}, 100, 3, title=0.4, standout=0.5, smoothing=0.3, stored=0.4)
EXAMPLES = Blend({"detail": 0.45, "topic": 0.25}, 200, 5, title=0.6, standout=2, smoothing=0, stored=0.3)
_STORED_FEEDBACK = 0.25
# From about a paragraph on, a text has enough words for a `topic` code to mean something.
_PROSE_TERMS = 40
_RERANKED = 500
# Whoever searches as they type is mostly after a title that they know.
_TYPED_TITLE = 0.7
_MOST_TYPED = 30


def plan_for(snapshot: Snapshot, intent: Intent, mode: str, warnings: list[str]) -> Plan:
    plan = Plan(exhaustive=intent.exhaustive)
    if intent.conditions or intent.left_out:
        plan.allowed = matching(snapshot, And(tuple(intent.conditions)))
        plan.allowed[[key for key in intent.left_out if key < len(plan.allowed)]] = False
    if mode in ("hybrid", "keyword"):
        plan.terms, plan.field_terms = intent.term_weights, intent.field_terms
        plan.choices = list(intent.choices.values())
        plan.confined = intent.confined
        plan.favour_long = not intent.by_example
    if intent.typed and mode in ("hybrid", "keyword"):
        plan.title_words = _title_words(intent, _TYPED_TITLE)
        plan.title_phrase = intent.typed[:_MOST_TYPED]
        plan.title_phrase_weight = snapshot.terms.idf(1) * len(plan.title_phrase)
    if mode == "hybrid":
        _fuse(plan, snapshot, intent, warnings)
    elif mode != "keyword":
        _search_space(plan, snapshot, mode, intent, warnings)
    return plan


def _title_words(intent: Intent, share: float) -> list[TitleWord]:
    weights = {one.term: one.weight for one in sorted(intent.confined, key=lambda one: one.weight)}
    words = [TitleWord([term], share * weight) for term, weight in (weights | intent.term_weights).items()]
    for group in intent.choices.values():
        weight = max(one.weight for one in group)
        likely = [one.term for one in group if one.within is None and one.weight > weight / 2]
        words.append(TitleWord(likely, share * weight))
    return words


def _fuse(plan: Plan, snapshot: Snapshot, intent: Intent, warnings: list[str]) -> None:
    read = _as_the_model_reads(intent) if intent.confined else {}
    is_prose = len(read or intent.term_weights) >= _PROSE_TERMS
    blend = EXAMPLES if intent.by_example else PROSE if is_prose else QUESTION
    weights = intent.field_terms | intent.term_weights | read
    weights |= {group[0].term: group[0].weight for group in intent.choices.values()}

    def query(name: str, share: float) -> VectorQuery | None:
        space = snapshot.space(name)
        # Vectors say little of identifiers and new words, so they count only as far as they know the query.
        known = space.coverage(weights) if weights else 1.0
        # Any long text has some names and slips that no model knows.
        known = known if blend is QUESTION else min(1.0, 2 * known)
        return query_in(snapshot, space, intent, share * known) if known else None

    stored = []
    names = [name for name in snapshot.stored if name == PRETRAINED or name in intent.vectors]
    for name in names:
        try:
            found = query(name, (blend.stored if intent.texts[0][0].strip() else 1) / len(names))
        except Conflict as error:
            warnings.append(f"The pretrained space played no part. {error.message}")
        else:
            stored += [found._replace(is_relative=True, feedback=_STORED_FEEDBACK)] if found else []
    rest = 1 - sum(one.share for one in stored)
    learned = [query(name, rest * share) for name, share in blend.spaces.items() if snapshot.vectors]
    plan.vectors = [one._replace(proposes=one is learned[0]) for one in learned if one] + stored
    if plan.vectors and not intent.typed:
        plan.title_words = _title_words(intent, blend.title)
    plan.fuse, plan.pool, plan.feedback_hits = True, blend.pool, blend.feedback_hits
    plan.standout = blend.standout
    # The less the vectors know of the query, the less they can say of which hits are alike in what it asks.
    plan.smoothing = blend.smoothing * min(1.0, 2 * (1 - plan.keyword_share))


def _as_the_model_reads(intent: Intent) -> dict[str, float]:
    """Weigh the tokens that match. A model reads every text in the collection's language, and knows no other stems."""
    weights, missing = {one.term: one.weight for one in intent.confined}, set(intent.missing)
    mean = sum(weights.values()) / len(weights)
    return {token.term: weights.get(token.term, mean) for token in intent.tokens if token not in missing}


def _search_space(plan: Plan, snapshot: Snapshot, name: str, intent: Intent, warnings: list[str]) -> None:
    """Bits are too coarse to order the nearest, so `detail` re-ranks them."""
    space = snapshot.space(name)
    spaces = [space, snapshot.space("detail")] if space.metric is Metric.HAMMING else [space]
    queries = [query_in(snapshot, one, intent, 1 / len(spaces)) for one in spaces]
    plan.vectors, plan.pool = list(filter(None, queries)) if queries[0] else [], _RERANKED
    if isinstance(space, StoredSpace):
        if not (space.reads_text or queries[0]):
            cure = "Give a query's as `vectors`, or examples that have one."
            raise InvalidInput(
                f"The space {name!r} holds your own vectors, and can read no text. {cure}", "invalid_vector"
            )
        if lacking := snapshot.terms.size - int(
            np.count_nonzero(snapshot.reader(name).holding(space.tables[0], None))
        ):
            warnings.append(
                f"{lacking:,} of the documents have no vector in {name!r}, and so cannot be found in this mode."
            )
