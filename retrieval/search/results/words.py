"""What a model can say in words: the topic that two texts share, and the words related to one."""

from collections.abc import Iterable
from functools import partial
from itertools import islice

import numpy as np

from retrieval.base.arrays import unit
from retrieval.documents import Json
from retrieval.engine.tree import TEXT_FIELDS, InFields, phrase_in_each
from retrieval.search.ranker.intent import Intent
from retrieval.search.view import View
from retrieval.spaces.model import Model

_TOPIC_WORDS = 8


def shared_topic_words(view: View, model: Model, intent: Intent, text: str) -> list[str]:
    """The words that the decoder finds likely from both the text's code and the query's."""
    encoder = model.encoders["topic"]
    wanted = encoder(model.counts(wanted for wanted, weight in intent.texts if weight > 0))
    code = encoder(model.counts([text]))
    if not wanted.any() or not code.any():
        return []
    likely = model.decoder(wanted[wanted.any(axis=1)]).mean(axis=0)
    # Squared idf keeps out the words that every topic makes likely.
    shared = np.minimum(model.decoder(code)[0], likely) * encoder.idf**2
    best = encoder.columns[np.argsort(-shared, kind="stable")[: 5 * _TOPIC_WORDS]]
    words = (model.vocabulary.words[column] for column in best if _is_held(view, model, column))
    return [word for word in words if len(word) > 1 and word[0].isalpha()][:_TOPIC_WORDS]


def related_words(view: View, text: str, limit: int) -> list[Json]:
    """The words whose own `detail` codes are nearest to the text's."""
    model = view.trained("Finding related words")
    encoder, counts = model.encoders["detail"], model.counts([text])
    query = unit(encoder(counts))[0]
    if not query.any():
        return []
    cosines = model.word_codes() @ query
    cosines[counts.indices] = 0
    # A word seen in two documents lies right on top of them, and says less than a commoner one nearly as close.
    merit = cosines * (1 - 0.5 * (model.vocabulary.idf / model.vocabulary.idf.max()) ** 4)
    order = np.argsort(-merit, kind="stable")
    held = (c for c in order[cosines[order] > 0].tolist() if _is_held(view, model, c))
    best = sorted(islice(held, limit), key=lambda column: -cosines[column])
    return [{"word": model.vocabulary.words[c], "score": round(float(cosines[c]), 4)} for c in best]


def still_said(view: View, phrases: Iterable[str]) -> list[str]:
    """Return those of a model's words and phrases that some living document has."""

    def is_said(phrase: str) -> bool:
        node = phrase_in_each(view.analyzers, phrase, stemmed=True)
        return node is not None and view.searcher.count(InFields(TEXT_FIELDS, node)) > 0

    if view.size == view.doc_limit:  # Nothing was ever deleted.
        return list(phrases)
    return [phrase for phrase in phrases if view.remembered(("said", phrase), partial(is_said, phrase))]


def _is_held(view: View, model: Model, column: int) -> bool:
    """A model still knows the words of documents that were deleted since."""
    vocabulary = model.vocabulary
    terms = (
        [vocabulary.terms[column]]
        if model.analyzer == view.analyzer
        else view.analyzer.terms(vocabulary.words[column])
    )
    return any(map(view.lexicon.frequency, terms))
