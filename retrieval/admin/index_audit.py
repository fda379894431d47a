"""Comparing a snapshot with the store: every key, and the whole content of a sample."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import cast

import numpy as np

from retrieval.base.arrays import Keys
from retrieval.documents import Stored
from retrieval.index.fields import FieldSegment, field_values
from retrieval.index.ranked import mask_of
from retrieval.index.snapshot import Snapshot
from retrieval.index.terms.chain import analyse_texts
from retrieval.index.vectors.encoding import batches, encode, no_codes
from retrieval.index.vectors.reader import CodeReader
from retrieval.index.vectors.table import Table
from retrieval.spaces.space import PASSAGES, WHOLE
from retrieval.store import collections, documents
from retrieval.store import vectors as stored_vectors
from retrieval.store.sql import json_text
from retrieval.text import forms
from retrieval.text.analysis import Analysed, joined

SAMPLE = 200
# Sums come out a little differently in batches of another size, which can also flip a bit that is near zero.
_TOLERANCE = 1e-3
_FLIPPED_BITS = 2


def faults(snapshot: Snapshot) -> Iterator[str]:
    living = np.flatnonzero(snapshot.alive)
    sample = living[:: len(living) // SAMPLE + 1]
    yield from _key_faults(snapshot)
    yield from _term_faults(snapshot, snapshot.fetch(sample))
    yield from _field_faults(snapshot)
    if snapshot.vectors:
        yield from _vector_faults(snapshot, snapshot.vectors, sample)
    yield from _stored_faults(snapshot, sample)


def _key_faults(snapshot: Snapshot) -> Iterator[str]:
    if missing := snapshot.state.size - snapshot.terms.size:
        yield f"The index lacked {missing:,} of the documents."
    keys = np.concatenate([np.empty(0, np.int64), *(part.segment.keys for part in snapshot.terms.parts)])
    if extra := int(np.count_nonzero(snapshot.alive[keys])) - snapshot.terms.size:
        yield f"The keyword index had {extra:,} too many documents."


def _analysed(snapshot: Snapshot, sample: Sequence[Stored]) -> Analysed:
    return analyse_texts(snapshot.analyzer, [(one.key, one.title, one.text, one.language) for one in sample])


def _term_faults(snapshot: Snapshot, sample: Sequence[Stored]) -> Iterator[str]:
    if not sample:
        return
    fresh = joined([_analysed(snapshot, sample)])
    wanted = mask_of(fresh.keys, len(snapshot.alive))
    kept = joined([part.segment.block(wanted) for part in snapshot.terms.parts])
    if fresh.forms != kept.forms or not np.array_equal(fresh.tokens, kept.tokens):
        yield "The keyword index had other words than its documents."
        return
    keys = np.repeat(fresh.keys[fresh.passage_rows], fresh.passage_sizes).tolist()
    terms = list(map(forms.term, fresh.forms))
    expected = Counter(zip(map(terms.__getitem__, fresh.tokens.tolist()), keys, strict=True))
    if _counts(snapshot, set(terms), fresh.keys) != {pair: min(n, 65_535) for pair, n in expected.items()}:
        yield "Some postings were missing, or were not those of their documents."


def _counts(snapshot: Snapshot, terms: set[str], keys: Keys) -> dict[tuple[str, int], int]:
    wanted = mask_of(keys, len(snapshot.alive))
    found: dict[tuple[str, int], int] = {}
    for term in terms:
        postings = snapshot.terms.postings(term)
        for own, counts in zip(postings.keys, postings.counts, strict=True):
            chosen = wanted[own]
            found |= {
                (term, key): n for key, n in zip(own[chosen].tolist(), counts[chosen].tolist(), strict=True)
            }
    return found


def _field_faults(snapshot: Snapshot) -> Iterator[str]:
    for segment, live, _ in snapshot.fields.parts:
        rows = np.flatnonzero((live & snapshot.alive)[segment.keys])[
            :: len(segment.keys) // SAMPLE + 1
        ].tolist()
        kept = {int(segment.keys[row]): cast(FieldSegment, segment).rows[row] for row in rows}
        with snapshot.database.snapshot() as connection:
            entries = documents.entries(connection, snapshot.state.key, "key", list(kept))
            state = collections.get(connection, snapshot.state.name)
            newer = {key for _, key in documents.written(connection, state.key, snapshot.state.sequence)}
        for entry in entries:
            if entry.key not in newer and json_text.loads(kept[entry.key]) != field_values(
                entry, snapshot.state.language
            ):
                yield f"The index had other fields for {entry.id!r}."
                return


def _vector_faults(snapshot: Snapshot, vectors: CodeReader, sample: Keys) -> Iterator[str]:
    """A document may rightly lack a code, so those that do are encoded again, along with the sample."""
    doubted = mask_of(sample, len(snapshot.alive))
    for name in no_codes(vectors.model).tables:
        if (np.diff(vectors.every(name)[0]) < (0 if name == PASSAGES else 1)).any():
            yield f"The {name} codes were not in the order of their documents."
            return
        # Only long documents have passages, and finding out which would mean encoding them all.
        if name != PASSAGES:
            doubted |= snapshot.alive & ~vectors.holding(name, None)
    for keys in documents.chunks(np.flatnonzero(doubted).tolist(), SAMPLE):
        stored = snapshot.fetch(keys)
        foreign = [one.key for one in stored if one.language not in (None, snapshot.state.language)]
        for batch in batches(vectors.model, snapshot.analyzer, _analysed(snapshot, stored), foreign):
            for name, fresh in encode(vectors.model, batch).tables.items():
                if not _agree(fresh, Table(*vectors.every(name, mask_of(batch.keys, len(doubted))))):
                    yield f"Some {name} codes were missing, or were not those of their documents."
                    return


def _stored_faults(snapshot: Snapshot, sample: Keys) -> Iterator[str]:
    with snapshot.database.reading() as connection:
        rows = stored_vectors.of_keys(connection, snapshot.state.key, list(snapshot.stored), sample.tolist())
    for name, reader in snapshot.stored.items():
        for key, kept in zip(sample.tolist(), reader.lookup(WHOLE, sample), strict=True):
            own = np.frombuffer(rows.get(key, {}).get(name, b""), stored_vectors.NUMBER)[: len(kept)].astype(
                np.float64
            )
            if not np.allclose(kept, own / np.linalg.norm(own) if own.any() else 0, _TOLERANCE, _TOLERANCE):
                yield f"Some vectors of {name!r} were missing, or were not those of their documents."
                break


def _agree(fresh: Table, kept: Table) -> bool:
    if not np.array_equal(fresh.keys, kept.keys):
        return False
    if fresh.codes.dtype == np.uint8:
        return bool((np.bitwise_count(fresh.codes ^ kept.codes).sum(axis=1) <= _FLIPPED_BITS).all())
    return bool(np.allclose(fresh.codes, kept.codes, _TOLERANCE, _TOLERANCE))
