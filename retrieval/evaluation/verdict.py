"""Comparisons between systems, and saying them in words."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from retrieval.evaluation.results import CONFIDENCE, Result, paired_difference


@dataclass(frozen=True, eq=False)
class System:
    name: str
    result: Result
    facts: Mapping[str, Any]
    """The rest of its entry in a report."""

    def to_json(self) -> dict[str, Any]:
        return {"name": self.name, **self.facts, **self.result.to_json()}


def compare(ours: System, theirs: System, measure: str) -> dict[str, Any]:
    difference = paired_difference(ours.result.values[measure], theirs.result.values[measure])
    clear = difference["p"] < 1 - CONFIDENCE
    outcome = "within noise" if not clear else "ahead" if difference["mean"] > 0 else "behind"
    return {"system": ours.name, "against": theirs.name, "measure": measure, "outcome": outcome, **difference}


def verdict(ours: System, rivals: Mapping[System, str], measure: str) -> str:
    """A sentence on each rival, from our side whichever way it went. A rival's value describes it."""
    verbs = {"ahead": "beat", "behind": "lost to", "within noise": "was within noise of"}
    sentences: list[str] = []
    for theirs, aside in rivals.items():
        subject, verb = "It" if sentences else ours.name, verbs[compare(ours, theirs, measure)["outcome"]]
        figures = f"{ours.result.mean(measure):.3f} against {theirs.result.mean(measure):.3f}"
        sentences.append(f"{subject} {verb} {theirs.name}{aside and ', ' + aside}: {measure} {figures}.")
    return " ".join(sentences)


def counted(count: int, one: str, many: str) -> str:
    return f"{count:,} {one if count == 1 else many}"


def model_facts(info: Mapping[str, Any]) -> dict[str, Any]:
    return {doc: info.get(doc) for doc in ("version", "preset", "sample", "seed")}
