"""The compiled kernel. These structures are those of the C files beside this one, in the same order.

Every array goes to C as its address and its length, so a wrong size is an error and never a crash.
"""

import struct
import zlib
from collections.abc import Mapping, Sequence
from ctypes import CDLL, PyDLL, addressof, c_char, c_char_p, c_double, c_int64, c_void_p
from enum import IntEnum
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple, cast

import numpy as np

from retrieval.base import budget
from retrieval.base.arrays import Array, DocIds, Floats, Mask
from retrieval.errors import Unavailable

TERM_BITS, PLACE_BITS = 12, 28
WORD_FEATURES = 9
_SHAPE, _TALLY = 4, 6
_BLOCK = 64
# Laid over an array, it gives the address in a fifth of the time that NumPy takes.
_NO_BYTES = c_char * 0
_CLAUSE = struct.Struct("qqdqqPq")
# A `b` is bytes and an `a` an array, each with its length. A `p` is a structure and an `n` or a `d` a number.
_SIGNATURES = {
    "has_wide_instructions": "",
    "near_words": "pnnbnna",
    "count_terms": "pbaa",
    "mark_holders": "pana",
    "score_all": "pbbnpn",
    "select_best": "aaaaan",
    "find_occurrences": "pbaaaa",
    "word_features": "aaaaada",
    "likely_chunks": "bbaa",
    "count_matches": "p",
    "cut_snippets": "pa",
}
_TYPES: dict[str, list[Any]] = {
    "b": [c_char_p, c_int64],
    "a": [c_void_p, c_int64],
    "p": [c_void_p],
    "n": [c_int64],
    "d": [c_double],
}
# Only these can take long enough to be worth letting go of the GIL.
_LONG = ("score_all", "mark_holders")


def _fitted(result: int, function: Any, arguments: object) -> int:
    if result < 0:
        raise ValueError(f"A buffer for the kernel's {function.__name__} has the wrong size.")
    return result


def load(folder: Path) -> Any:
    """The file's name ends in its checksum, since loading one that is cut short would kill the process."""
    path = next(iter(sorted(folder.glob("compiled-*"))), None)
    if path is None or not path.stem.endswith(f"{zlib.crc32(path.read_bytes()):08x}"):
        raise Unavailable(
            f"nearfold's compiled kernel in {folder} is {'damaged' if path else 'missing'}. "
            "Install nearfold again; no document is affected.",
            "kernel_damaged",
        )
    library, releasing = cast(Any, PyDLL(str(path))), CDLL(str(path))
    for name, signature in _SIGNATURES.items():
        function = getattr(releasing if name in _LONG else library, name)
        function.argtypes = [own for letter in signature for own in _TYPES[letter]]
        function.restype, function.errcheck = c_int64, _fitted
        setattr(library, name, function)
    library.is_wide = library.has_wide_instructions()
    return library


@cache
def library() -> Any:
    return load(Path(__file__).parent)


def _buffer(array: Array | None, kind: type | None) -> tuple[int, int]:
    if array is None:
        return 0, 0
    if (kind and array.dtype != kind) or not array.flags.c_contiguous:
        raise TypeError(f"The kernel needs a contiguous array of {kind}, not this one of {array.dtype}.")
    is_quick = array.flags.writeable
    return addressof(_NO_BYTES.from_buffer(cast(Any, array))) if is_quick else array.ctypes.data, array.size


def _lines(strings: Sequence[str]) -> tuple[bytes, int]:
    data = "\n".join([*strings, ""]).encode(errors="replace")
    return data, len(data)


class Record:
    """A C structure, all of whose members are 64 bits wide. It keeps alive what it points to."""

    def __init__(self, members: Sequence[int], kept: object) -> None:
        self._memory, self._kept = (c_int64 * len(members))(*members), kept
        self.address = addressof(self._memory)


def segment(arrays: Mapping[str, Array]) -> Record:
    def buffers(**kinds: type | None) -> list[int]:
        return [one for name, kind in kinds.items() for one in _buffer(arrays[name], kind)]

    members = []
    for name in ("terms", "forms"):
        members += buffers(
            **{f"{name}.data": np.uint8, f"{name}.starts": np.int64, f"{name}.heads": np.uint64}
        )
    members += arrays["key_range"].tolist()
    members += [arrays["posting_keys"].itemsize > 2, arrays["posting_counts"].itemsize > 1]
    members += buffers(posting_keys=None, posting_counts=None, posting_starts=np.int64, title_starts=np.int64)
    members += buffers(
        title_keys=np.uint32, title_places=np.uint8, position_starts=np.int64, positions=np.uint32
    )
    members += buffers(passage_of=np.int32, passage_rows=np.int32, form_terms=np.int32, term_forms=np.int32)
    return Record(
        members + buffers(term_form_starts=np.int32, keys=np.int64, row_starts=np.uint32, shapes=np.float32),
        arrays,
    )


def parts(every: Sequence[tuple[Record, Mask, bool]]) -> Record:
    """Each segment comes with the documents that it speaks for, and whether those are all that it holds."""
    members = [
        one for own, live, is_whole in every for one in (own.address, *_buffer(live, np.bool_), is_whole)
    ]
    return Record(members, every)


def terms(every: Sequence[tuple[Record, Mask, bool]]) -> Record:
    own = parts(every)
    return Record([own.address, len(every)], own)


def index(length_norms: Floats, is_long: Mask | None, texts: Record, fields: Record) -> Record:
    members = [*_buffer(length_norms, np.float32), *_buffer(is_long, np.bool_), texts.address, fields.address]
    return Record(members, (length_norms, is_long, texts, fields))


class Workspace(Record):
    def __init__(self, size: int) -> None:
        arrays: list[Array] = [np.zeros(size, kind) for kind in (np.float32, np.float32, np.uint8, np.uint8)]
        super().__init__([one for array in arrays for one in _buffer(array, None)], arrays)
        self.size, self.scores = size, arrays[0]


class Kind(IntEnum):
    TERM, CHOICE, FIELD, TITLE, PHRASE = range(5)


class Clause(NamedTuple):
    kind: Kind
    terms: Sequence[str]
    weight: float
    within: Mask | None = None
    place: int = 0
    """Within its choice or phrase."""


def score(index: Record, clauses: Sequence[Clause], favour_long: bool, workspace: Workspace) -> None:
    packed, listed = [], bytearray()
    for kind, own, weight, within, place in clauses:
        first = len(listed)
        listed += _lines(own)[0]
        packed.append(_CLAUSE.pack(kind, place, weight, first, len(listed), *_buffer(within, np.bool_)))
    kernel, arguments = library(), (b"".join(packed), len(packed), bytes(listed), len(listed))
    kernel.score_all(index.address, *arguments, favour_long, workspace.address, kernel.is_wide)


def select(scores: Floats, allowed: Mask, count: int) -> tuple[DocIds, Array, int]:
    """Return the best of the allowed documents that score above zero, their scores, and how many there are in all."""
    docs, best, maxima = (
        np.empty(count, np.int64),
        np.empty(count),
        np.empty(len(scores) // _BLOCK + 1, np.int32),
    )
    given, kernel = (*_buffer(scores, np.float32), *_buffer(allowed, np.bool_)), library()
    total = kernel.select_best(
        *given, *_buffer(maxima, None), *_buffer(docs, None), *_buffer(best, None), kernel.is_wide
    )
    return docs[:total], best[:total], total


def count_terms(reader: Record, wanted: Sequence[str], within: Mask | None) -> list[int]:
    """Return for each term in turn how many living documents hold it, and how often they do."""
    counts = np.empty(2 * len(wanted), np.int64)
    if wanted:
        library().count_terms(
            reader.address, *_lines(wanted), *_buffer(within, np.bool_), *_buffer(counts, None)
        )
    return counts.tolist()


def near_words(segment: Record, among: range, word: str, edits: int, as_prefix: bool) -> list[int]:
    found = np.empty(len(among), np.int64)
    arguments = (among.start, among.stop, *_lines([word]), edits, as_prefix, *_buffer(found, None))
    return cast(list[int], found[: library().near_words(segment.address, *arguments)].tolist())


def mark_holders(
    segment: Record, live: Mask, forms: Sequence[int], holders: Mask, by_stem: bool = False
) -> None:
    """Set in a mask the living documents that hold any of some forms, or with `by_stem` any form of their terms."""
    numbers = np.arange(forms.start, forms.stop) if isinstance(forms, range) else np.array(forms, np.int64)
    part = parts([(segment, live, False)])
    library().mark_holders(part.address, *_buffer(numbers, np.int64), by_stem, *_buffer(holders, np.bool_))


def occurrences(reader: Record, wanted: Sequence[str], docs: DocIds) -> tuple[Array, Floats]:
    """Return the parts of `engine.protocol.Occurrences`."""
    bounds, shapes = np.empty(2 * len(docs), np.uint32), np.zeros((len(docs), _SHAPE), np.float32)
    given = (
        reader.address,
        *_lines(wanted),
        *_buffer(docs, np.int64),
        *_buffer(bounds, None),
        *_buffer(shapes, None),
    )
    count = 32 * len(docs)
    while True:
        budget.reserve(8 * count)
        found = np.empty(count, np.uint64)
        if (count := library().find_occurrences(*given, *_buffer(found, None))) <= len(found):
            found[:count].sort()
            return found[:count], shapes


def word_features(
    places: Array, shapes: Floats, spellings: Floats, words: Floats, mean_length: float
) -> Floats:
    """See `Spelling`, `Word` and `word_features` in `features.h`."""
    features, tallies = (
        np.empty((len(shapes), WORD_FEATURES), np.float32),
        np.zeros((len(words), _TALLY), np.float32),
    )
    given = [one for array in (shapes, spellings, words, tallies) for one in _buffer(array, np.float32)]
    library().word_features(*_buffer(places, np.uint64), *given, mean_length, *_buffer(features, None))
    return features


def likely_chunks(text: bytes, prefixes: Sequence[str]) -> tuple[list[bytes], Array]:
    """Return the distinct chunks of a blanked text that may hold a word with a prefix, and where each stands."""
    listed, found = np.empty(len(text), np.uint8), np.empty(len(text) + 1, np.int32)
    size = library().likely_chunks(
        text, len(text), *_lines(prefixes), *_buffer(listed, None), *_buffer(found, None)
    )
    return listed[:size].tobytes().split(), found


def cut_snippets(
    texts: bytes,
    lengths: list[int],
    found: Array,
    held: list[int],
    in_chunks: list[int],
    weights: list[float],
) -> list[int]:
    """See `Page` and `cut_snippets` in `snippets.h`."""
    numbers, ordered = np.array([*lengths, *held, *in_chunks], np.int32), np.array(weights, np.float64)
    start, data = _buffer(numbers, None)[0], np.frombuffer(texts, np.uint8)
    members = [*_buffer(data, None), start, len(lengths), *_buffer(found, np.int32), start + 4 * len(lengths)]
    members += [
        len(held),
        start + 4 * (len(lengths) + len(held)),
        len(in_chunks) // 3,
        *_buffer(ordered, None),
    ]
    page, kernel = Record(members, None), library()
    written = np.empty(5 * kernel.count_matches(page.address) + 4 * len(lengths) + len(weights), np.int32)
    return cast(list[int], written[: kernel.cut_snippets(page.address, *_buffer(written, None))].tolist())
