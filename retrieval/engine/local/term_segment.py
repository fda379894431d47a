"""The inverted index of some documents, kept up with the store: postings by term, and positions by form."""

import re
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property, partial
from itertools import count
from mmap import mmap
from pathlib import Path
from typing import Any, cast

import numpy as np

from retrieval import kernel
from retrieval.base.arrays import Array, Mask
from retrieval.base.executor import spread
from retrieval.base.progress import Step
from retrieval.copies.sketches import Sketches, sketch
from retrieval.engine.local.chain import Chain, Segment, Target
from retrieval.engine.tree import (
    SHORTEST_PART,
    Compound,
    Exact,
    Fuzzy,
    FuzzyPrefix,
    Pattern,
    Stem,
    Wildcard,
    wildcard_expression,
)
from retrieval.store import documents
from retrieval.text import forms
from retrieval.text.analysis import (
    STRIDE,
    Analysed,
    Places,
    analyse,
    analyse_texts,
    joined,
    places_of,
    shapes_of,
)
from retrieval.text.analyzer import Analyzer

_HEAD_BYTES = 8
_FORMATS: dict[tuple[str, int], Any] = {("i", 8): "q", ("u", 8): "Q", ("u", 4): "I"}
_LAST_PLACE = 250
_WILD = re.compile(r"[*?]+")


def pack_strings(name: str, strings: Sequence[str]) -> dict[str, Array]:
    """Return the arrays for `Strings`. None of the strings may hold a line break."""
    data = np.frombuffer("\n".join([*strings, ""]).encode(), np.uint8)
    return {f"{name}.data": data, f"{name}.starts": np.concatenate([[0], np.flatnonzero(data == 10) + 1])}


def pack_dictionary(name: str, ordered: Sequence[str]) -> dict[str, Array]:
    """Each string's first bytes are also kept as a number, which a binary search compares without Python."""
    heads = np.array(list(map(str.encode, ordered)), dtype=f"S{_HEAD_BYTES}").view(">u8").astype(np.uint64)
    arrays = pack_strings(name, ordered)
    return arrays | {f"{name}.starts": arrays[f"{name}.starts"].astype(np.uint32), f"{name}.heads": heads}


class Strings:
    def __init__(self, name: str, arrays: Mapping[str, Array]) -> None:
        self._data, self._starts = arrays[f"{name}.data"].data, native(arrays[f"{name}.starts"])

    def __len__(self) -> int:
        return len(self._starts) - 1

    def __getitem__(self, number: int) -> str:
        return self._encoded(number).decode()

    def _encoded(self, number: int) -> bytes:
        return self._data[self._starts[number] : self._starts[number + 1] - 1].tobytes()

    def between(self, numbers: range) -> list[str]:
        return str(self._data[self._starts[numbers.start] : self._starts[numbers.stop]], "utf-8").split("\n")[
            :-1
        ]

    def containing(self, piece: str) -> Iterator[int]:
        """The piece may end in a line break, which stands for the string's end."""
        search = re.compile(re.escape(piece.encode(errors="replace"))).search
        after = 0
        while found := search(self._data, self._starts[after]):
            after = bisect_left(self._starts, found.start() + 1)
            yield after - 1

    def every(self) -> list[str]:
        return self.between(range(len(self)))


class Dictionary(Strings):
    """Sorted strings."""

    def __init__(self, name: str, arrays: Mapping[str, Array]) -> None:
        super().__init__(name, arrays)
        self._heads = native(arrays[f"{name}.heads"])

    def find(self, string: str) -> int | None:
        wanted = string.encode(errors="replace")
        number = self._first_from(wanted)
        return number if number < len(self._heads) and self._encoded(number) == wanted else None

    def starting(self, prefix: str) -> range:
        wanted = prefix.encode(errors="replace")
        # No UTF-8 text holds this byte, so it sorts after every continuation.
        return range(self._first_from(wanted), self._first_from(wanted + b"\xff"))

    def _first_from(self, wanted: bytes) -> int:
        head = int.from_bytes(wanted[:_HEAD_BYTES].ljust(_HEAD_BYTES, b"\0"))
        low = bisect_left(self._heads, head)
        if len(wanted) <= _HEAD_BYTES:
            return low
        high = bisect_left(self._heads, head + 1, low)
        return bisect_left(range(high), wanted, low, key=self._encoded)


def native(numbers: Array) -> memoryview:
    """A view that gives Python's own integers, several times faster than an array gives NumPy's."""
    return numbers.data.cast("B").cast(_FORMATS[numbers.dtype.kind, numbers.itemsize])


def is_prefix(wildcard: str) -> bool:
    return wildcard.endswith("*") and not _WILD.search(wildcard[:-1])


def compiled_pattern(pattern: Pattern) -> kernel.Record | None:
    """Return None unless it is one that the kernel looks up by itself."""
    match pattern:
        case Wildcard(text) if is_prefix(text):
            return kernel.pattern(text[:-1], text[:-1], 0, as_prefix=True)
        case Fuzzy(word, edits, same_start):
            return kernel.pattern(word, word[:1] * same_start, edits, as_prefix=False)
        case FuzzyPrefix(text):
            return kernel.pattern(text, text[:1], 1, as_prefix=True)
    return None


class TermSegment(Segment):
    MOST_WEIGHT = 8_000_000

    def __init__(self, start: int, end: int, arrays: Mapping[str, Array], mapped: mmap | None = None) -> None:
        super().__init__(start, end, arrays, mapped)
        self.terms, self.forms = Dictionary("terms", arrays), Dictionary("forms", arrays)
        self.position_starts = native(arrays["position_starts"])

    @cached_property
    def fields(self) -> list[str]:
        # A field's name may hold any character but NUL.
        return self.arrays["fields"].tobytes().decode().split("\0")[:-1]

    @cached_property
    def compiled(self) -> kernel.Record:
        return kernel.segment(self.arrays)

    @cached_property
    def sketches(self) -> Sketches:
        return sketch(self.block(np.ones(self.arrays["doc_range"][1], dtype=bool)))

    def postings(self, term: str) -> tuple[Array, Array]:
        """Return the doc ids that hold a term, ascending, and how often each does."""
        if (number := self.terms.find(term)) is None:
            return self.docs[:0], self.arrays["counts"][:0]
        size = int(self.arrays["doc_range"][1])
        holders, forms = kernel.no_docs(size), self._forms_of_terms([number])
        kernel.mark_holders(self.compiled, ~holders, forms, holders, by_stem=True)
        counts = self.arrays["counts"][slice(*self.arrays["count_starts"][number : number + 2])]
        return np.flatnonzero(kernel.mask_from(holders, size)), counts

    def forms_of(self, pattern: Pattern) -> Sequence[int]:
        """Return the numbers of the forms that a pattern stands for, ascending."""
        match pattern:
            case Exact(word):
                return self.forms.starting(word[: forms.LONGEST] + forms.SEPARATOR)
            case Stem(term):
                return self._forms_of_terms([] if (number := self.terms.find(term)) is None else [number])
            case Compound(term):
                return self._forms_of_terms(self._compounds(term))
            case Wildcard(text) if not is_prefix(text):
                return self._words_among(self._wild(text))
        return kernel.forms_like(self.compiled, cast(kernel.Record, compiled_pattern(pattern)))

    def _forms_of_terms(self, numbers: Iterable[int]) -> list[int]:
        starts, own = self.arrays["term_form_starts"], self.arrays["term_forms"]
        return sorted(form for term in numbers for form in own[starts[term] : starts[term + 1]].tolist())

    def _compounds(self, term: str) -> set[int]:
        if len(term) < SHORTEST_PART - 1 or not term.isalpha():
            return set()
        found = set(self.terms.containing(f"{term}\n"))
        # Three letters end a compound often enough (Haustür), but start too many other words.
        found.update(self.terms.starting(term) if len(term) >= SHORTEST_PART else ())
        return {one for one in found if len(other := self.terms[one]) > len(term) + 2 and other[0].isalnum()}

    def _wild(self, text: str) -> Sequence[int]:
        prefix, *pieces = _WILD.split(text)
        numbers: Sequence[int] = (starting := self.forms.starting(prefix))
        piece = max([*pieces[:-1], pieces[-1] and pieces[-1] + forms.SEPARATOR], key=len)
        if not prefix and len(piece) > 1:
            numbers = list(self.forms.containing(piece))
            found = list(map(self.forms.__getitem__, numbers))
        else:
            found = self.forms.between(starting)
        matches = wildcard_expression(text).fullmatch
        return [number for number, form in zip(numbers, found, strict=True) if matches(forms.word(form))]

    def _words_among(self, numbers: Sequence[int]) -> Sequence[int]:
        """Leave out overlays: a whole identifier, or a pair of characters, is no word of the text."""
        is_word = self.arrays["advances"].data
        return [number for number in numbers if is_word[number]]

    def positions(self, numbers: Sequence[int]) -> Array:
        """Return where some forms stand. The positions of one form are ascending."""
        return kernel.positions(self.compiled, numbers, self.count_positions(numbers))

    def count_positions(self, numbers: Sequence[int]) -> int:
        starts = self.position_starts
        if isinstance(numbers, range):
            return int(starts[numbers.stop] - starts[numbers.start])
        return sum(starts[number + 1] - starts[number] for number in numbers)

    def passages_at(self, positions: Array) -> Array:
        return self.arrays["passage_of"].take(positions // STRIDE)

    @cached_property
    def passage_docs(self) -> Array:
        return np.asarray(self.docs[self.arrays["passage_rows"]])

    @staticmethod
    def build(blocks: Sequence[Analysed]) -> dict[str, Array]:
        whole = joined(blocks)
        places = places_of(whole)
        by_term = _by_term(whole, places)
        is_stop_word = ~by_term.pop("is_content").take(by_term["form_terms"])
        arrays = {
            **pack_dictionary("forms", whole.forms),
            **by_term,
            **kernel.placed(whole.tokens, places.positions, is_stop_word, STRIDE * int(places.strides.sum())),
            "is_long": whole.is_long,
            "row_starts": places.row_starts,
            "advances": places.advances,
            "fields": np.frombuffer("\0".join([*whole.fields, ""]).encode(), np.uint8),
            "passage_fields": whole.passage_fields,
            "passage_rows": whole.passage_rows.astype(np.int32),
            "passage_sizes": whole.passage_sizes.astype(np.int32),
            "passage_of": np.repeat(np.arange(len(places.widths), dtype=np.int32), places.strides),
        }
        # What a plain search never reads lies together, so that it takes no memory. Stop words come last in `lows`.
        return dict(
            sorted(
                arrays.items(),
                key=lambda pair: (pair[0] == "lows") + 2 * pair[0].startswith(("title", "passage")),
            )
        )

    def block(self, kept: Mask) -> Analysed:
        arrays, rows = self.arrays, kept[self.docs]
        passages, own_forms = rows[arrays["passage_rows"]], self.forms.every()
        numbers = np.repeat(np.arange(len(own_forms), dtype=np.int32), np.diff(arrays["position_starts"]))
        # An overlay comes just before the token whose position it shares.
        slots = np.full((len(arrays["passage_of"]), 2 * STRIDE), -1, dtype=np.int32)
        slots.ravel()[
            2 * self.positions(range(len(own_forms))).astype(np.int64) + arrays["advances"][numbers]
        ] = numbers
        strides = passages[arrays["passage_of"]]
        slots = slots if strides.all() else slots[strides]
        return Analysed(
            own_forms,
            slots[slots >= 0],
            self.fields,
            arrays["passage_fields"][passages],
            arrays["passage_sizes"][passages].astype(np.int64),
            (rows.cumsum() - 1)[arrays["passage_rows"][passages]],
            self.docs[rows],
            arrays["is_long"][rows],
        )


class TermChain(Chain[TermSegment]):
    """Its segments cover ranges of doc ids."""

    def __init__(self, folder: Path, analyzer: Analyzer) -> None:
        super().__init__(folder, TermSegment)
        self._analyzer = analyzer

    def nothing(self) -> Analysed:
        return analyse([])

    def read(self, start: int, target: Target) -> Iterator[tuple[int, Analysed]]:
        state = target.state
        batches = documents.text_batches(target.connect, state.key, start, state.next_key)
        for block in spread(partial(analyse_texts, self._analyzer), batches):
            end = int(block.docs[-1]) + 1
            target.progress(Step("Indexing keywords", end, state.next_key))
            yield end, block


def _by_term(whole: Analysed, places: Places) -> dict[str, Array]:
    own_terms = forms.terms(whole.forms)
    terms = dict(zip(sorted(dict.fromkeys(own_terms)), count()))
    form_terms = np.fromiter(map(terms.__getitem__, own_terms), np.int32, len(own_terms))
    is_content = np.array([term[0] != forms.STOP for term in terms], bool)
    # The fields of documents come in the order in which they were written.
    order, sizes = (
        whole.docs.argsort(kind="stable"),
        np.bincount(whole.passage_rows, whole.passage_sizes, len(whole.docs)).astype(np.int64),
    )
    docs, ends = whole.docs[order], sizes.cumsum()
    arrays, lengths = kernel.postings(
        whole.tokens, form_terms, is_content, docs, (ends - sizes)[order], ends[order]
    )
    first, limit = (int(docs[0]), int(docs[-1]) + 1) if len(docs) else (0, 0)
    # Postings are most of what a server keeps in memory, and most segments need only half the bits.
    width = np.uint16 if limit - first <= 2**16 else np.uint32
    titles = _of_titles(whole, form_terms, len(terms))
    return {
        **pack_dictionary("terms", list(terms)),
        **arrays,
        **titles,
        "counts": arrays["counts"].astype(np.uint8 if arrays["counts"].max(initial=0) < 2**8 else np.uint16),
        "listed": arrays["listed"].astype(width),
        "title_docs": (titles["title_docs"] - first).astype(width),
        "doc_range": np.array([first, limit]),
        "form_terms": form_terms,
        "is_content": is_content,
        "term_forms": form_terms.argsort(kind="stable").astype(np.int32),
        "term_form_starts": np.concatenate([[0], np.bincount(form_terms).cumsum()]).astype(np.uint32),
        "shapes": shapes_of(whole, places, *lengths[order.argsort()].T),
    }


def _of_titles(whole: Analysed, form_terms: Array, terms: int) -> dict[str, Array]:
    titles = np.flatnonzero(
        np.array([name == "title" for name in whole.fields], dtype=bool)[whole.passage_fields]
    )
    sizes = whole.passage_sizes[titles]
    places = np.arange(sizes.sum()) - np.repeat(sizes.cumsum() - sizes, sizes)
    starts = np.repeat((whole.passage_sizes.cumsum() - whole.passage_sizes)[titles], sizes)
    own_terms = form_terms[whole.tokens[starts + places]]
    # A plain sort of two numbers in one is several times faster than an `argsort`.
    order = np.sort(own_terms.astype(np.int64) << 32 | np.arange(len(own_terms))) & 0xFFFFFFFF
    return {
        "title_starts": np.concatenate([[0], np.bincount(own_terms, minlength=terms).cumsum()]).astype(
            np.uint32
        ),
        "title_docs": np.repeat(whole.docs[whole.passage_rows[titles]], sizes)[order],
        "title_places": np.minimum(places[order], _LAST_PLACE).astype(np.uint8),
    }
