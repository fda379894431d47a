"""Comparing a searcher with the store: every doc id, and the whole content of a sample."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from retrieval.base.arrays import DocIds, mask_of
from retrieval.documents import Stored
from retrieval.engine.codes import Table, batches, encode
from retrieval.engine.fields import field_values
from retrieval.engine.local.chain import Chain
from retrieval.engine.local.fields import FieldSegment
from retrieval.engine.local.searcher import LocalSearcher
from retrieval.engine.local.vectors import Part
from retrieval.spaces.model import Model
from retrieval.spaces.space import PASSAGES
from retrieval.store import collections, documents
from retrieval.store import vectors as stored_vectors
from retrieval.store.collections import State
from retrieval.store.sql import json_text
from retrieval.text import forms
from retrieval.text.analysis import Analysed, analyse_texts, joined

if TYPE_CHECKING:
    from retrieval.engine.local.engine import IndexWriter

SAMPLE = 200
# Sums come out a little differently in batches of another size, which can also flip a bit that is near zero.
_TOLERANCE = 1e-3
_FLIPPED_BITS = 2


def file_faults(writer: "IndexWriter", state: State) -> Iterator[str]:
    chains: dict[str, Chain[Any]] = {"keyword index": writer.terms, "index of fields": writer.fields}
    if state.model is not None:
        chains[f"codes of model {state.model}"] = writer.open_vectors(state.model, list)
    writer.open_stored(state)
    chains |= {f"vectors of {name!r}": chain for name, chain in writer.stored.items()}
    for name, chain in chains.items():
        if broken := list(chain.damaged_files()):
            yield f"Files of the {name} were damaged: {', '.join(broken)}."


def faults(searcher: LocalSearcher) -> Iterator[str]:
    living = np.flatnonzero(searcher.alive)
    sample = living[:: len(living) // SAMPLE + 1]
    yield from _doc_faults(searcher)
    yield from _term_faults(searcher, _fetch(searcher, sample.tolist()))
    yield from _field_faults(searcher)
    if searcher.model:
        yield from _vector_faults(searcher, searcher.model, sample)
    yield from _stored_faults(searcher, sample)


def _fetch(searcher: LocalSearcher, docs: Sequence[int]) -> list[Stored]:
    return documents.by_doc_ids(searcher.database, searcher.state.key, list(docs))


def _doc_faults(searcher: LocalSearcher) -> Iterator[str]:
    if missing := searcher.state.size - searcher.size:
        yield f"The index lacked {missing:,} of the documents."
    docs = np.concatenate([np.empty(0, np.int64), *(part.segment.docs for part in searcher.terms.parts)])
    if extra := int(np.count_nonzero(searcher.alive[docs])) - searcher.size:
        yield f"The keyword index had {extra:,} too many documents."


def _analysed(searcher: LocalSearcher, sample: Sequence[Stored]) -> Analysed:
    return analyse_texts(
        searcher.state.analyzer, [(one.doc_id, one.title, one.text, one.language) for one in sample]
    )


def _term_faults(searcher: LocalSearcher, sample: Sequence[Stored]) -> Iterator[str]:
    if not sample:
        return
    fresh = joined([_analysed(searcher, sample)])
    wanted = mask_of(fresh.docs, len(searcher.alive))
    kept = joined([part.segment.block(wanted) for part in searcher.terms.parts])
    if fresh.forms != kept.forms or not np.array_equal(fresh.tokens, kept.tokens):
        yield "The keyword index had other words than its documents."
        return
    docs = np.repeat(fresh.docs[fresh.passage_rows], fresh.passage_sizes).tolist()
    terms = list(map(forms.term, fresh.forms))
    expected = Counter(zip(map(terms.__getitem__, fresh.tokens.tolist()), docs, strict=True))
    if _counts(searcher, set(terms), fresh.docs) != {pair: min(n, 65_535) for pair, n in expected.items()}:
        yield "Some postings were missing, or were not those of their documents."


def _counts(searcher: LocalSearcher, terms: set[str], docs: DocIds) -> dict[tuple[str, int], int]:
    wanted = mask_of(docs, len(searcher.alive))
    found: dict[tuple[str, int], int] = {}
    for term in terms:
        for own, counts in (part.segment.postings(term) for part in searcher.terms.parts):
            chosen = wanted[own]
            found |= {
                (term, doc): n for doc, n in zip(own[chosen].tolist(), counts[chosen].tolist(), strict=True)
            }
    return found


def _field_faults(searcher: LocalSearcher) -> Iterator[str]:
    for segment, live, *_ in searcher.fields.parts:
        rows = np.flatnonzero((live & searcher.alive)[segment.docs])[
            :: len(segment.docs) // SAMPLE + 1
        ].tolist()
        kept = {int(segment.docs[row]): cast(FieldSegment, segment).rows[row] for row in rows}
        with searcher.database.snapshot() as connection:
            entries = documents.entries(connection, searcher.state.key, "key", list(kept))
            state = collections.get(connection, searcher.state.name)
            newer = {doc for _, doc in documents.written(connection, state.key, searcher.state.sequence)}
        for entry in entries:
            if entry.doc_id not in newer and json_text.loads(kept[entry.doc_id]) != field_values(
                entry, searcher.state.language
            ):
                yield f"The index had other fields for {entry.id!r}."
                return


def _vector_faults(searcher: LocalSearcher, model: Model, sample: DocIds) -> Iterator[str]:
    """A document may rightly lack a code, so those that do are encoded again, along with the sample."""
    doubted = mask_of(sample, len(searcher.alive))
    tables = {
        name: own.whole for name, own in searcher.readers.items() if name not in searcher.state.stored_spaces
    }
    tables[PASSAGES] = searcher.readers["detail"].passages
    for name, parts in tables.items():
        if any((np.diff(part.table.docs) < (0 if name == PASSAGES else 1)).any() for part in parts):
            yield f"The {name} codes were not in the order of their documents."
            return
        # Only long documents have passages, and finding out which would mean encoding them all.
        if name != PASSAGES:
            doubted |= searcher.alive & ~searcher.readers[name].held
    for docs in documents.chunks(np.flatnonzero(doubted).tolist(), SAMPLE):
        stored = _fetch(searcher, docs)
        foreign = [one.doc_id for one in stored if one.language not in (None, searcher.state.language)]
        for batch in batches(model, searcher.state.analyzer, _analysed(searcher, stored), foreign):
            for name, fresh in encode(model, batch).tables.items():
                if not _agree(fresh, _rows(tables[name], batch.docs, fresh)):
                    yield f"Some {name} codes were missing, or were not those of their documents."
                    return


def _rows(parts: Sequence[Part], docs: DocIds, like: Table) -> Table:
    found = [(table, np.flatnonzero(np.isin(table.docs, docs))) for table, *_ in parts]
    codes = np.concatenate([like.codes[:0], *(table.codes[rows] for table, rows in found)])
    return Table(np.concatenate([like.docs[:0], *(table.docs[rows] for table, rows in found)]), codes)


def _stored_faults(searcher: LocalSearcher, sample: DocIds) -> Iterator[str]:
    with searcher.database.reading() as connection:
        rows = stored_vectors.of_docs(
            connection, searcher.state.key, list(searcher.state.stored_spaces), sample.tolist()
        )
    for name in searcher.state.stored_spaces:
        for doc, kept in zip(sample.tolist(), searcher.vectors(name, sample), strict=True):
            own = np.frombuffer(rows.get(doc, {}).get(name, b""), stored_vectors.NUMBER)[: len(kept)].astype(
                np.float64
            )
            if not np.allclose(kept, own / np.linalg.norm(own) if own.any() else 0, _TOLERANCE, _TOLERANCE):
                yield f"Some vectors of {name!r} were missing, or were not those of their documents."
                break


def _agree(fresh: Table, kept: Table) -> bool:
    if not np.array_equal(fresh.docs, kept.docs):
        return False
    if fresh.codes.dtype == np.uint8:
        return bool((np.bitwise_count(fresh.codes ^ kept.codes).sum(axis=1) <= _FLIPPED_BITS).all())
    return bool(np.allclose(fresh.codes, kept.codes, _TOLERANCE, _TOLERANCE))
