"""Reading the public corpora in a data folder."""

import gzip
import json
import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

LABELLED = ("20newsgroups", "reuters21578", "rcv1-subset", "banking77", "thucnews-zh")
JUDGED = (
    "acm-cr",
    "aila",
    "arguana",
    "checkthat",
    "cnil-faq",
    "cranfield",
    "home-depot",
    "med",
    "nfcorpus",
    "qatar-answers",
    "qatar-duplicates",
    "qmsum",
    "scifact",
)


@dataclass(frozen=True)
class Corpus:
    ids: list[str]
    texts: list[str]
    """Title and text together, as they are encoded."""
    labels: list[list[str]]

    def __len__(self) -> int:
        return len(self.ids)

    def take(self, rows: Sequence[int]) -> Self:
        return type(self)(
            [self.ids[row] for row in rows],
            [self.texts[row] for row in rows],
            [self.labels[row] for row in rows],
        )

    def shuffled(self, seed: int = 0) -> Self:
        """The files may be sorted by label."""
        return self.take(random.Random(seed).sample(range(len(self)), len(self)))

    def split(self, fraction: float, seed: int = 0) -> tuple[Self, Self]:
        """A part to learn from, and `fraction` of the documents to validate on."""
        mixed, held = self.shuffled(seed), round(len(self) * fraction)
        return mixed.take(range(held, len(self))), mixed.take(range(held))


@dataclass(frozen=True)
class Judged:
    corpus: Corpus
    queries: dict[str, str]
    """Only those that have judgements, in file order."""
    grades: dict[str, dict[str, int]]
    """By query id, then document id."""


def records(path: Path) -> Iterator[dict[str, Any]]:
    if not path.is_file():
        raise SystemExit(f"{path} is missing. Point --data at the folder that holds the corpora.")
    with gzip.open(path) if path.suffix == ".gz" else path.open("rb") as lines:
        yield from (json.loads(line) for line in lines if line.strip())


def read_corpus(path: Path) -> Corpus:
    corpus = Corpus([], [], [])
    for record in records(path):
        corpus.ids.append(str(record.get("id", record.get("_id"))))
        corpus.texts.append("\n".join(filter(None, (record.get("title"), record.get("text")))))
        corpus.labels.append(record.get("labels", []))
    return corpus


def labelled(data: Path, name: str, part: str) -> Corpus:
    """`part` is train or test."""
    return read_corpus(data / name / f"{part}.jsonl.gz")


def judged(data: Path, name: str) -> Judged:
    """A collection in the BEIR layout."""
    corpus = read_corpus(data / name / "corpus.jsonl.gz")
    grades: dict[str, dict[str, int]] = {}
    for line in (data / name / "qrels" / "test.tsv").read_text(encoding="utf-8").splitlines()[1:]:
        query, document, grade = line.split("\t")
        grades.setdefault(query, {})[document] = int(grade)
    asked = {str(record["_id"]): record["text"] for record in records(data / name / "queries.jsonl")}
    return Judged(corpus, {query: text for query, text in asked.items() if query in grades}, grades)
