"""The compiled kernel. These structures are those of the C files beside this one, in the same order.

Every array goes to C as its address and its length, so a wrong size is an error and never a crash.
"""

import struct
import zlib
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from ctypes import CDLL, PyDLL, addressof, c_char, c_char_p, c_double, c_int64, c_void_p
from enum import IntEnum
from functools import cache
from itertools import accumulate, chain, repeat
from operator import add, itemgetter
from pathlib import Path
from typing import Any, TypeAlias, cast

import numpy as np
import orjson

from retrieval.base import budget
from retrieval.base.arrays import Array, DocIds, Floats, Mask
from retrieval.errors import Unavailable

TERM_BITS, PLACE_BITS = 12, 28
WORD_FEATURES, MOST_EDITS = 9, 30
SPAN, WEIGHT = 2, 4
"""Columns of `measures`."""
_SHAPE, _TALLY, _MEASURE, _SCRATCH_NUMBERS = 4, 6, 5, 20
_LONG_WORK = 20_000_000
"""Terms times documents. A ranking of more lets go of the GIL, which costs more than a short one takes."""
# An empty C array that is laid over one of NumPy's gives the address in a fifth of the time that NumPy takes.
_laid_over: Any = (c_char * 0).from_buffer
_CLAUSE, _SENSE, _TOKEN = map(struct.Struct, ("qqdqPq", "PqPqPqdq", "iiq"))
_BYTE, _U16, _I32, _U32, _I64, _U64, _F32, _F64 = map(
    np.dtype, ("u1", "u2", "i4", "u4", "i8", "u8", "f4", "f8")
)
# A `b` is bytes and an `a` an array, each with its length. A `p` is a structure and an `n` or a `d` a number.
_SIGNATURES = {
    "has_wide_instructions": "",
    "find_forms": "ppa",
    "count_forms": "ppaanaa",
    "mark_stems": "ppaa",
    "read_positions": "paa",
    "find_occurrences": "pbaaaa",
    "count_terms": "ppbaan",
    "mark_holders": "pana",
    "rank_matches": "ppaaaaan",
    "score_docs": "ppaaan",
    "best_cosines": "aanaa",
    "copy_codes": "anaa",
    "word_features": "aaaaada",
    "score_candidates": "pnaaa",
    "likely_chunks": "bbaa",
    "list_matches": "abbba",
    "cut_snippets": "bbabaa",
    "number_chunks": "baaaaa",
    "expand_chunks": "aaaa",
    "count_postings": "paaaa",
    "write_postings": "pap",
    "count_positions": "anaaa",
    "write_positions": "aanp",
}
_TYPES: dict[str, list[Any]] = {
    "b": [c_char_p, c_int64],
    "a": [c_void_p, c_int64],
    "p": [c_void_p],
    "n": [c_int64],
    "d": [c_double],
}
Set: TypeAlias = Array
"""Documents as the bits of 64-bit numbers."""


def load(folder: Path) -> Any:
    """The file's name ends in its checksum, since loading one that is cut short would kill the process.

    Its functions hold the GIL, and those of its member `unlocked` let go of it.
    """
    path = next(iter(sorted(folder.glob("compiled-*"))), None)
    if path is None or not path.stem.endswith(f"{zlib.crc32(path.read_bytes()):08x}"):
        raise Unavailable(
            f"nearfold's compiled kernel in {folder} is {'damaged' if path else 'missing'}. "
            "Install nearfold again; no document is affected.",
            "kernel_damaged",
        )
    library = cast(Any, PyDLL(str(path)))
    library.unlocked = CDLL(str(path))
    for name, signature in _SIGNATURES.items():
        for function in (getattr(library, name), getattr(library.unlocked, name)):
            function.argtypes = [own for letter in signature for own in _TYPES[letter]]
            function.restype = c_int64
    library.is_wide = library.has_wide_instructions()
    return library


@cache
def library() -> Any:
    return load(Path(__file__).parent)


def _fitted(result: int) -> int:
    if result < 0:
        raise ValueError("A buffer for the kernel has the wrong size.")
    return result


def _buffer(array: Array | None, kind: np.dtype[Any] | None = None) -> tuple[int, int]:
    if array is None:
        return 0, 0
    if kind is None or array.dtype is kind or array.dtype == kind:
        try:
            return addressof(_laid_over(array)), array.size
        except TypeError:  # It is read-only, or it has gaps.
            if array.flags.c_contiguous:
                return array.ctypes.data, array.size
    raise TypeError(f"The kernel needs a contiguous array of {kind}, not this one of {array.dtype}.")


def _lines(strings: Iterable[str]) -> tuple[bytes, int]:
    data = "\n".join([*strings, ""]).encode(errors="replace")
    return data, len(data)


def _numbers(given: Sequence[int] | Array) -> Array:
    return (
        np.arange(given.start, given.stop) if isinstance(given, range) else np.ascontiguousarray(given, _I64)
    )


class Record:
    """A C structure, or an array of `count` of them. It keeps alive what it points to."""

    __slots__ = ("_kept", "_memory", "address", "count")

    def __init__(self, members: Sequence[int] | bytes, kept: object, count: int = 1) -> None:
        """The members are 64-bit whole numbers, unless they come packed."""
        self._memory = bytearray(
            members if isinstance(members, bytes) else struct.pack(f"{len(members)}q", *members)
        )
        self.address, self.count, self._kept = addressof(_laid_over(self._memory)), count, kept


# Sets of documents


def set_of(mask: Mask) -> Set:
    own = np.zeros(len(mask) // 64 + 1, _U64)
    own.view(_BYTE)[: (len(mask) + 7) // 8] = np.packbits(mask, bitorder="little")
    return own


def no_docs(size: int) -> Set:
    return np.zeros(size // 64 + 1, _U64)


def mask_from(own: Set, size: int) -> Mask:
    return np.unpackbits(own.view(_BYTE), count=size, bitorder="little").view(np.bool_)


# Segments

_DICTIONARY = {"data": _BYTE, "starts": _U32, "heads": _U64}
_ARRAYS = {
    "count_starts": _U32, "doc_starts": _U32, "counts": None, "listed": None, "sets": _U64,
    "title_starts": _U32, "title_docs": None, "title_places": _BYTE,
    "position_starts": _U32, "low_starts": _U32, "high_starts": _U32, "lows": _U16, "highs": _U16, "runs": _U32,
    "passage_of": _I32, "passage_rows": _I32, "form_terms": _I32, "term_forms": _I32, "term_form_starts": _U32,
    "docs": _I64, "row_starts": _U32, "shapes": _F32,
}  # fmt: skip


def segment(arrays: Mapping[str, Array]) -> Record:
    """Its `count` is that of its forms."""
    members = [
        one
        for name in ("terms", "forms")
        for part, kind in _DICTIONARY.items()
        for one in _buffer(arrays[f"{name}.{part}"], kind)
    ]
    members += [*arrays["doc_range"].tolist(), arrays["listed"].itemsize > 2, arrays["counts"].itemsize > 1]
    members += [one for name, kind in _ARRAYS.items() for one in _buffer(arrays[name], kind)]
    return Record(members, arrays, len(arrays["form_terms"]))


def _parts(every: Sequence[tuple[Record, Set, bool]]) -> Record:
    members = [one for own, live, is_whole in every for one in (own.address, *_buffer(live, _U64), is_whole)]
    return Record(members, every)


class Terms(Record):
    def __init__(self, every: Sequence[tuple[Record, Set, bool]]) -> None:
        """Each segment comes with the documents that it speaks for, and whether those are all that it holds."""
        own = _parts(every)
        super().__init__([own.address, len(every)], own, len(every))
        self.most_forms = max([segment.count for segment, _, _ in every], default=0)


def count_terms(texts: Record, fields: Record, wanted: Sequence[str], within: Set | None) -> list[list[int]]:
    """Return for each term how many living documents hold it and how often, in their texts and in their fields."""
    counts, kernel = np.empty((len(wanted), 4), _I64), library()
    if wanted:
        given = (*_lines(wanted), *_buffer(within, _U64), *_buffer(counts))
        _fitted(kernel.count_terms(texts.address, fields.address, *given, kernel.is_wide))
    return cast(list[list[int]], counts.tolist())


def pattern(word: str, shared: str, edits: int, as_prefix: bool) -> Record:
    """The words within some edits of one, or with `as_prefix` those with such a start. They start with `shared`."""
    line = bytearray(_lines([word])[0])
    return Record(
        [
            addressof(_laid_over(line)),
            len(line),
            len(shared.encode(errors="replace")),
            edits,
            as_prefix,
        ],
        line,
    )


def forms_like(segment: Record, own: Record) -> list[int]:
    found = np.empty(segment.count, _I64)
    return cast(
        list[int],
        found[: _fitted(library().find_forms(segment.address, own.address, *_buffer(found)))].tolist(),
    )


def count_forms(reader: Terms, own: Record, within: Set | None, most: int | None) -> Counter[str]:
    """Count a pattern's forms in living documents. With `most`, rarer ones of each segment are left out."""
    scratch, room = np.empty(reader.most_forms, _I64), 16_000
    given = (reader.address, own.address, *_buffer(scratch), *_buffer(within, _U64), most or 2**62)
    while True:
        lines, counts = np.empty(room, _BYTE), np.empty(room // 2, _I64)
        if (room := _fitted(library().count_forms(*given, *_buffer(lines), *_buffer(counts)))) <= len(lines):
            break
    found, forms = Counter[str](), str(lines[:room].data, "utf-8").split("\n")[:-1]
    # The pairs are taken one at a time, so each sum has the counts of the segments before.
    dict.update(
        found,
        zip(forms, map(add, counts[: len(forms)].tolist(), map(found.get, forms, repeat(0))), strict=True),
    )
    return found


def mark_stems(reader: Terms, own: Record, holders: Set) -> None:
    """Add to a set the living documents that hold the term of any of a pattern's forms."""
    scratch = np.empty(reader.most_forms, _I64)
    _fitted(library().mark_stems(reader.address, own.address, *_buffer(scratch), *_buffer(holders, _U64)))


def mark_holders(
    segment: Record, live: Set, forms: Sequence[int], holders: Set, by_stem: bool = False
) -> None:
    """Add to a set the living documents that hold any of some forms, or with `by_stem` any form of their terms."""
    part, numbers = _parts([(segment, live, False)]), _numbers(forms)
    _fitted(library().mark_holders(part.address, *_buffer(numbers), by_stem, *_buffer(holders, _U64)))


def positions(segment: Record, forms: Sequence[int], count: int) -> Array:
    """Return the `count` positions of some forms, one form after another."""
    numbers, found = _numbers(forms), np.empty(count, _U32)
    return found[: _fitted(library().read_positions(segment.address, *_buffer(numbers), *_buffer(found)))]


def occurrences(reader: Record, wanted: Sequence[str], docs: DocIds) -> tuple[Array, Floats]:
    """Return the parts of `engine.protocol.Occurrences`."""
    extents, shapes = np.empty(3 * len(docs), _U32), np.zeros((len(docs), _SHAPE), _F32)
    given = (reader.address, *_lines(wanted), *_buffer(docs, _I64), *_buffer(extents), *_buffer(shapes))
    found = np.empty(32 * len(docs), _U64)
    if (count := _fitted(library().find_occurrences(*given, *_buffer(found)))) > len(found):
        budget.reserve(8 * count)
        found = np.empty(count, _U64)
        library().find_occurrences(*given, *_buffer(found))
    (found := found[:count]).sort()
    return found, shapes


# BM25


class Kind(IntEnum):
    TERM, CHOICE, FIELD, TITLE, PHRASE = range(5)


Clause = tuple[Kind, Sequence[str], float, Set | None, int]
"""Its kind, terms, weight and `within`, and its place in its choice or phrase."""


class Index(Record):
    def __init__(
        self, texts: Record, fields: Record, lengths: Floats, is_long: Set | None, mean_length: float
    ) -> None:
        members = (
            texts.address,
            fields.address,
            *_buffer(lengths, _F32),
            *_buffer(is_long, _U64),
            mean_length,
        )
        super().__init__(struct.pack("PPPqPqd", *members), (texts, fields, lengths, is_long))
        self.size, self.field_parts = len(lengths), fields.count


class Keywords:
    """A query's clauses on one index."""

    def __init__(self, index: Index, clauses: Sequence[Clause], favours_long: bool) -> None:
        packed = [
            _CLAUSE.pack(
                kind, place, weight, len(own), *((0, 0) if within is None else _buffer(within, _U64))
            )
            for kind, own, weight, within, place in clauses
        ]
        terms = list(chain.from_iterable(map(itemgetter(1), clauses)))
        lines, length = _lines(terms)
        self._lists = len(terms) + list(map(itemgetter(0), clauses)).count(Kind.FIELD) * index.field_parts
        start = addressof(_laid_over(data := bytearray().join([*packed, lines])))
        members = [start, len(clauses), start + len(data) - length, length, favours_long]
        self._index, self._own = index, Record(members, (data, clauses))

    def _call(self, name: str, *arguments: int) -> int:
        kernel, scratch = library(), np.empty(_SCRATCH_NUMBERS * self._lists, _I64)
        function = getattr(kernel.unlocked if self._lists * self._index.size > _LONG_WORK else kernel, name)
        given = (self._index.address, self._own.address, _buffer(scratch)[0], scratch.nbytes)
        return _fitted(function(*given, *arguments, kernel.is_wide))

    def ranked(self, allowed: Set, count: int, matches: Set | None = None) -> tuple[DocIds, Array, int]:
        """Return the best allowed matches, their scores, and how many there are. All are added to `matches`."""
        docs, best = np.empty(count, _I64), np.empty(count)
        total = self._call(
            "rank_matches", *_buffer(allowed, _U64), *_buffer(matches, _U64), *_buffer(docs), *_buffer(best)
        )
        return (docs, best, total) if count <= total else (docs[:total], best[:total], total)

    def scores(self, docs: DocIds) -> Array:
        docs, found = np.ascontiguousarray(docs, _I64), np.empty(len(docs))
        self._call("score_docs", *_buffer(docs), *_buffer(found))
        return found


# Vectors


def tables(every: Sequence[tuple[Array, DocIds, Set, bool]]) -> Record:
    """Each comes as its codes, their doc ids, the documents that it speaks for, and whether it is of passages."""
    members = [
        one
        for codes, docs, live, has_passages in every
        for one in (_buffer(codes)[0], codes.nbytes, *_buffer(docs, _I64), *_buffer(live, _U64), has_passages)
    ]
    return Record(members, every, len(every))


def best_cosines(held: Record, vector: Array, docs: DocIds) -> Array:
    """Return each document's best over its rows, or NaN. A vector of bytes is packed bits."""
    is_binary, docs, best = vector.dtype == _BYTE, np.ascontiguousarray(docs, _I64), np.empty(len(docs))
    vector = np.ascontiguousarray(vector, _BYTE if is_binary else _F32)
    given = (_buffer(vector)[0], vector.nbytes, is_binary, *_buffer(docs), *_buffer(best))
    _fitted(library().best_cosines(held.address, held.count, *given))
    return best


def codes(held: Record, like: Array, docs: DocIds) -> Array:
    """Return each document's row, or zeros. `like` has rows of their kind."""
    docs, found = np.ascontiguousarray(docs, _I64), np.zeros((len(docs), like.shape[1]), like.dtype)
    given = (like.shape[1] * like.itemsize, *_buffer(docs), _buffer(found)[0], found.nbytes)
    _fitted(library().copy_codes(held.address, held.count, *given))
    return found


# The ranker


def word_features(
    places: Array, shapes: Floats, spellings: Floats, words: Floats, mean_length: float
) -> Floats:
    """See `Spelling`, `Word` and `word_features` in `features.h`."""
    features, tallies = np.empty((len(shapes), WORD_FEATURES), _F32), np.zeros((len(words), _TALLY), _F32)
    given = (*_buffer(places, _U64), *_buffer(shapes, _F32), *_buffer(spellings, _F32), *_buffer(words, _F32))
    _fitted(library().word_features(*given, *_buffer(tallies), mean_length, *_buffer(features)))
    return features


Sense = tuple[Array, Floats, Floats, float, bool]
"""The cosines, vectors, centre, share and `is_stretched` of `scale.h`."""


def measures(fitted: Sequence[float]) -> Array:
    """Return a `Measure` of `scale.h` for each weight."""
    own = np.zeros((len(fitted), _MEASURE))
    own[:, 0] = fitted
    return own


def score_candidates(
    keywords: Array, by_words: Floats, senses: Sequence[Sense], measured: Array, are_first: bool
) -> tuple[Array, Array]:
    """Return their features and their scores."""
    packed = [
        _SENSE.pack(
            *_buffer(cosines, _F64), *_buffer(vectors, _F32), *_buffer(centre, _F32), share, is_stretched
        )
        for cosines, vectors, centre, share, is_stretched in senses
    ]
    listed = Record(b"".join(packed), None)
    own = Record([*_buffer(keywords, _F64), *_buffer(by_words, _F32), listed.address, len(senses)], listed)
    features, scores = np.empty((len(keywords), len(measured))), np.empty(len(keywords))
    given = (*_buffer(measured, _F64), *_buffer(features), *_buffer(scores))
    _fitted(library().score_candidates(own.address, are_first, *given))
    return features, scores


# Snippets


def likely_chunks(text: bytes, prefixes: Iterable[str]) -> tuple[list[bytes], Array]:
    """Return the distinct chunks of a blanked text that may hold a word with a prefix, and where each stands."""
    listed, found = np.empty(len(text), _BYTE), np.empty(len(text) + 1, _I32)
    size = _fitted(
        library().likely_chunks(text, len(text), *_lines(prefixes), *_buffer(listed), *_buffer(found))
    )
    return listed[:size].tobytes().split(), found


def packed_tokens(tokens: Iterable[tuple[int, int, str]]) -> bytes:
    """Return `Token`s of `snippets.h`, which hold only in this process."""
    return b"".join([_TOKEN.pack(start, end, hash(term)) for start, end, term in tokens])


def list_matches(found: Array, by_chunk: Sequence[bytes], wanted: Sequence[str]) -> Array:
    """Return the start, the end and the place in `wanted` of each match, given the tokens of `likely_chunks`."""
    starts = struct.pack(f"{len(by_chunk) + 1}q", *accumulate(map(len, by_chunk), initial=0))
    tokens, hashes = b"".join(by_chunk), struct.pack(f"{len(wanted)}q", *map(hash, wanted))
    given = (*_buffer(found, _I32), starts, len(by_chunk) + 1, tokens, len(tokens), hashes, len(wanted))
    matches = np.empty((256, 3), _I32)
    if (count := _fitted(library().list_matches(*given, *_buffer(matches)))) > len(matches):
        matches = np.empty((count, 3), _I32)
        library().list_matches(*given, *_buffer(matches))
    return matches[:count]


def cut_snippets(
    texts: bytes, lengths: Sequence[int], matches: Array, weights: Collection[float]
) -> list[list[Any]]:
    """See `cut_snippets` in `snippets.h`."""
    held, written = np.zeros(len(weights), _I32), np.empty(24 * (len(matches) + len(lengths)) + 2, _BYTE)
    given = (
        texts,
        len(texts),
        struct.pack(f"{len(lengths)}q", *lengths),
        len(lengths),
        *_buffer(matches, _I32),
    )
    ordered = struct.pack(f"{len(weights)}d", *weights), len(weights)
    size = _fitted(library().cut_snippets(*given, *ordered, *_buffer(held), *_buffer(written)))
    return cast(list[list[Any]], orjson.loads(written[:size].data))


# Building a segment


def number_chunks(text: bytes, ends: Array) -> tuple[list[bytes], Array, Array]:
    """Return the distinct chunks of some blanked texts, each chunk's number, and where each text's numbers end."""
    listed, stream, slots = (
        np.empty(len(text), _BYTE),
        np.empty(len(text) // 2 + 1, _I32),
        2 << (len(text) // 100 + 500).bit_length(),
    )
    while True:
        own, table, starts = ends.copy(), np.zeros(2 * slots, _U64), np.empty(slots // 2 + 2, _I64)
        given = (*_buffer(own, _I64), *_buffer(table), *_buffer(starts), *_buffer(listed), *_buffer(stream))
        if (count := _fitted(library().unlocked.number_chunks(text, len(text), *given))) <= slots // 2:
            return listed[: starts[count]].tobytes().split(b" ")[:-1], stream[: own.max(initial=0)], own
        slots *= 4


def expand_chunks(stream: Array, starts: Array, ends: Array) -> tuple[Array, Array]:
    """Return the tokens of a stream of chunks, and where each text's end. `starts` has each chunk's first token."""
    tokens = np.empty(len(stream) + len(stream) // 8, _I32)
    while True:
        own = ends.copy()
        given = (*_buffer(stream, _I32), *_buffer(starts, _I64), *_buffer(own, _I64), *_buffer(tokens))
        if (count := _fitted(library().unlocked.expand_chunks(*given))) <= len(tokens):
            return tokens[:count], own
        tokens = np.empty(count, _I32)


def postings(
    tokens: Array, form_terms: Array, is_content: Mask, docs: DocIds, starts: Array, ends: Array
) -> tuple[dict[str, Array], Array]:
    """Return a segment's arrays, and each document's two lengths. See `Stream` and `Postings` in `inversion.h`."""
    given = (
        (tokens, _I32),
        (form_terms, _I32),
        (docs, _I64),
        (starts, _I64),
        (ends, _I64),
        (is_content.view(_BYTE), _BYTE),
    )
    stream, kernel = Record([one for pair in given for one in _buffer(*pair)], given), library().unlocked
    seen, sizes = np.empty(2 * len(is_content), _I32), np.empty(2, _I64)
    arrays = {
        "count_starts": np.empty(len(is_content) + 1, _U32),
        "doc_starts": np.empty(len(is_content), _U32),
    }
    _fitted(kernel.count_postings(stream.address, *_buffer(seen), *_each(arrays.values()), *_buffer(sizes)))
    arrays |= {
        "counts": np.zeros(arrays["count_starts"][-1], _U16),
        "listed": np.zeros(sizes[0], _U32),
        "sets": np.zeros(sizes[1], _U64),
    }
    lengths = np.empty((len(docs), 2))
    out = Record(_each([*arrays.values(), lengths]), None)
    _fitted(kernel.write_postings(stream.address, *_buffer(seen), out.address))
    return arrays, lengths


def placed(tokens: Array, own: Array, is_last: Mask, position_limit: int) -> dict[str, Array]:
    """Return a segment's arrays for the positions of some tokens. By form, some come last in `lows`."""
    kernel, sizes, forms = library().unlocked, np.empty(2, _I64), len(is_last)
    arrays = {"position_starts": np.empty(forms + 1, _U32), "high_starts": np.empty(forms, _U32)}
    _fitted(
        kernel.count_positions(
            *_buffer(tokens, _I32), position_limit, *_each(arrays.values()), *_buffer(sizes)
        )
    )
    order, arrays["low_starts"] = is_last.argsort(kind="stable"), np.empty(forms, _U32)
    counts = np.diff(arrays["position_starts"])[order]
    arrays["low_starts"][order] = counts.cumsum() - counts
    arrays |= {
        "lows": np.zeros(len(tokens), _U16),
        "highs": np.zeros(sizes[0], _U16),
        "runs": np.zeros(sizes[1], _U32),
    }
    filled = np.zeros(forms, _U32)
    out = Record(_each([*arrays.values(), filled]), None)
    _fitted(kernel.write_positions(*_buffer(tokens), *_buffer(own, _U32), position_limit, out.address))
    return arrays


def _each(arrays: Iterable[Array]) -> list[int]:
    return [one for array in arrays for one in _buffer(array)]
