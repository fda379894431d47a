"""The hypergeometric test for stopping, of Callaghan and Müller-Hansen (2020).

Each run of the latest documents is taken for a random sample of all that were unread when it began. A queue that
is better than chance finds more than such a sample would, so the test errs towards reading on.
"""

import math
from fractions import Fraction

import numpy as np
from pydantic import Field

from retrieval.base.arrays import Mask
from retrieval.documents import Json
from retrieval.review.judged import Judged, Scope
from retrieval.review.settings import MOST_BIAS

_CURVE_POINTS = 200


class StoppingRequest(Scope):
    """What is left out is as the review's settings say."""

    recall: float | None = Field(None, gt=0, le=1)
    confidence: float | None = Field(None, gt=0, lt=1)
    bias: float | None = Field(None, ge=1, le=MOST_BIAS)


def p_value(finds: Mask, known: int, unread: int, recall: float, bias: float = 1) -> float:
    """Test "recall is under the target". `finds` are in the order read, and `known` were found in other ways."""
    found = known + int(finds.sum())
    # The fewest unread relevant documents that would put recall under the target. Floats misjudge 19 / 0.95.
    missed = math.floor(found / Fraction(str(recall))) + 1 - found
    if missed > unread:
        return 0.0
    if not len(finds):
        return 1.0
    from scipy.stats import hypergeom, nchypergeom_wallenius  # Slow to import, and no search needs it.

    # Of the runs with the same number of finds, the longest has the least p.
    lengths = np.append(np.flatnonzero(finds[::-1]), len(finds))
    hits = np.arange(len(lengths))
    urn = hits, unread + lengths, missed + hits, lengths
    chances = hypergeom.cdf(*urn) if bias == 1 else nchypergeom_wallenius.cdf(*urn, bias)
    return float(np.clip(np.nan_to_num(chances, nan=1).min(), 0, 1))


def stopping(state: Judged, request: StoppingRequest) -> Json:
    """A document in conflict counts as read, and as found or as not, whichever speaks more for reading on."""
    recall, confidence, bias = (
        getattr(request, name) or getattr(state.settings, name) for name in ("recall", "confidence", "bias")
    )
    docs = state.in_order((state.accepted | state.rejected | state.conflict) & state.among)
    was_read, finds, unread = (
        state.was_read[docs],
        state.accepted[docs],
        state.count(state.passing) - len(docs),
    )
    readings = [finds, finds | state.conflict[docs]] if state.conflict[docs].any() else [finds]
    p = max(p_value(one[was_read], int(one[~was_read].sum()), unread, recall, bias) for one in readings)
    # Rounded, so that a p of exactly 5% does not pass for less.
    p = float(f"{p:.10g}") if len(docs) else 1.0
    return {
        "label": state.label,
        "recall": recall,
        "confidence": confidence,
        "bias": bias,
        "can_stop": p < round(1 - confidence, 12),
        "p": p,
        "read": len(docs),
        "found": int(finds.sum()),
        "unread": unread,
        "curve": _curve(finds),
        "warnings": state.warnings + _caveats(state, int((~was_read).sum())),
    }


def _curve(finds: Mask) -> list[list[int]]:
    """Return pairs of how many were read and how many were found by then."""
    found = np.append(0, finds.cumsum())
    places = np.unique(np.linspace(0, len(finds), _CURVE_POINTS + 1).round().astype(int))
    return list(np.column_stack([places, found[places]]).tolist())


def _caveats(state: Judged, unordered: int) -> list[str]:
    caveats = {
        "Labelled by an import, by a filter or as a copy: {:,}. They count as read, but are no evidence "
        "of what is left.": unordered,
        "In conflict: {:,}. The test takes whichever decision is worse for stopping.": state.count(
            state.conflict
        ),
        "Waiting for another opinion: {:,}. They count as unread.": state.count(state.pending),
        "Judged in another form, or as copies of what they are not: {:,}. They count as unread.": state.count(
            state.outdated
        ),
    }
    return [text.format(count) for text, count in caveats.items() if count]
