"""A review's report as one self-contained page."""

from collections.abc import Mapping
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined


def render(report: Mapping[str, Any]) -> str:
    """The page holds no script and fetches nothing."""
    templates = Environment(
        loader=PackageLoader("retrieval.review"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters.update(thousands="{:,}".format, percent=lambda share: f"{100 * share:.4g}%")
    return templates.get_template("report.html").render(report, verdict=verdict(report["stopping"]))


def verdict(test: Mapping[str, Any]) -> str:
    """Return the result of the test for stopping as a sentence."""
    target, confidence = (f"{100 * test[name]:.4g}%" for name in ("recall", "confidence"))
    counts = f"{test['found']:,} found in {test['read']:,} read, with {test['unread']:,} unread."
    result = "is rejected" if test["can_stop"] else "cannot be rejected"
    advice = "Review can stop." if test["can_stop"] else "Read on."
    if test["bias"] != 1:
        advice = f"This takes the queue to favour relevant documents {test['bias']:g} to 1. {advice}"
    return f"{counts} That recall is under {target} {result} at {confidence} confidence (p = {test['p']:.3g}). {advice}"
