"""Naming topics as a person would: by the phrases that set them apart, without boilerplate."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence

from retrieval.spaces.topics import NAMING_PHRASES
from retrieval.text import forms
from retrieval.text.analyzer import Analyzer
from retrieval.text.forms import is_unspaced

NAMED_CHARACTERS = 700
"""Of each passage, which is enough to tell its subject."""
PHRASES = 6
_LONGEST, _LONGEST_UNSPACED = 3, 4
_CANDIDATES = 40
# A phrase is rarer than its words, and says more.
_EACH_WORD = 2.6
_FIXED_SHARE = 0.6
"""A phrase with the same word beside it this often is part of a longer one, or of a signature or a template."""
_SHARED_BY = 0.3
"""A phrase that is a candidate for this share of the topics names none of them."""
# What people write around any subject, and the analyzer keeps because a search may want it.
_COURTESIES = frozenset(
    (
        "anyone",
        "dear",
        "hello",
        "hi",
        "like",
        "looking",
        "need",
        "please",
        "regards",
        "said",
        "see",
        "thank",
        "thanks",
        "writes",
        "wrote",
    )
)
_CUT = re.compile(r"\S*(?:@|://|www\.|[\\/_]\w)\S*|[^\w\s'’-]+|\n\s*\n")
Run = tuple[str, ...]
"""Words in a row as they are written, in lower case. An empty one stands for a stop word or a number."""


def runs_of(text: str, analyzer: Analyzer) -> list[Run]:
    """No phrase crosses punctuation, and none is taken from an address or a path."""
    pieces = (analyzer.forms(piece) for piece in _CUT.split(text[:NAMED_CHARACTERS]))
    return [
        tuple(_shown(form) for form in piece if not form.endswith(forms.OVERLAY)) for piece in pieces if piece
    ]


def _shown(form: str) -> str:
    word = forms.spelling(form)
    is_word = word[0].isalpha() and (len(word) > 1 or not word.isascii())
    return word if is_word and word not in _COURTESIES and not forms.term(form).startswith(forms.STOP) else ""


class Namer:
    def __init__(self, passages: Sequence[list[Run]], analyzer: Analyzer) -> None:
        self._passages, self._analyzer = passages, analyzer
        self._phrases = [set(_phrases(runs)) for runs in passages]

    def names(self, groups: Sequence[Sequence[int]]) -> list[list[str]]:
        """Return for each group of passages the phrases that set it apart from the others, best first."""
        counts = [Counter(phrase for row in group for phrase in self._phrases[row]) for group in groups]
        everywhere: Counter[Run] = Counter()
        for own in counts:
            everywhere.update(own)
        total = sum(map(len, groups))
        candidates = [
            _telling(own, len(group), everywhere, total) for own, group in zip(counts, groups, strict=True)
        ]
        shared = Counter(phrase for own in candidates for phrase in own)
        most = max(2, _SHARED_BY * len(groups))
        usable = ({one: score for one, score in own.items() if shared[one] <= most} for own in candidates)
        return [self._chosen(own, group) for own, group in zip(usable, groups, strict=True)]

    def _chosen(self, scores: dict[Run, float], group: Sequence[int]) -> list[str]:
        """A phrase counts for the passages that no earlier one has named, or a uniform minority would name all."""
        fixed = _fixed(set(scores), (self._passages[row] for row in group))
        holders = {
            one: {row for row in group if one in self._phrases[row]} for one in scores if one not in fixed
        }
        chosen: dict[str, int] = {}
        used: set[str] = set()
        named: set[int] = set()
        while holders and len(chosen) < PHRASES:
            phrase = max(
                holders,
                key=lambda one: scores[one] * (len(holders[one] - named) + 1) / (len(holders[one]) + 1),
            )
            rows, text = holders.pop(phrase), ("" if is_unspaced(phrase[0]) else " ").join(phrase)
            if not (terms := set(self._analyzer.terms(text))) & used:
                chosen[text] = len(rows)
                used |= terms
                named |= rows
        shown, rest = list(chosen)[:NAMING_PHRASES], list(chosen)[NAMING_PHRASES:]
        return sorted(shown, key=lambda text: -chosen[text]) + rest


def _phrases(runs: list[Run]) -> Iterator[Run]:
    for run in runs:
        for start, word in enumerate(run):
            # One character of a script without spaces is seldom a word.
            shortest, longest = (2, _LONGEST_UNSPACED) if len(word) == 1 else (1, _LONGEST)
            for end in range(start + 1, min(start + longest, len(run)) + 1):
                if not run[end - 1]:
                    break
                if end - start >= shortest:
                    yield run[start:end]


def _telling(own: Counter[Run], size: int, everywhere: Counter[Run], total: int) -> dict[Run, float]:
    """A phrase's part in the group's divergence from the whole: common here, and rare elsewhere."""
    fewest = 3 if size >= 30 else 2
    scores = {
        phrase: count
        * math.log(count * total / (size * everywhere[phrase]))
        * _EACH_WORD ** min(len(phrase) - 1, 1.3)
        for phrase, count in own.items()
        if count >= fewest
    }
    best = sorted((one for one in scores if scores[one] > 0), key=lambda one: (-scores[one], one))
    return {one: scores[one] for one in best[:_CANDIDATES]}


def _fixed(candidates: set[Run], passages: Iterable[list[Run]]) -> set[Run]:
    beside: defaultdict[Run, Counter[tuple[int, str]]] = defaultdict(Counter)
    seen: Counter[Run] = Counter()
    starts = {phrase[0] for phrase in candidates}
    for runs in passages:
        # Punctuation is passed over, since a signature's parts stand in the same order whatever is between them.
        words = tuple(word for run in runs for word in run)
        for start in (at for at, word in enumerate(words) if word in starts):
            for end in range(start + 1, start + _LONGEST_UNSPACED + 1):
                if end <= len(words) and (phrase := words[start:end]) in candidates:
                    seen[phrase] += 1
                    sides = enumerate((words[start - 1 : start], words[end : end + 1]))
                    beside[phrase].update((side, word[0]) for side, word in sides if any(word))
    return {
        one for one, own in beside.items() if max(own.values(), default=0) > max(_FIXED_SHARE * seen[one], 2)
    }
