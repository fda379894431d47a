import random

import pytest

from indexer.training.topic_names import Namer, runs_of
from retrieval.errors import NotFound
from retrieval.text.analyzer import Analyzer
from tests import corpus

FILLER = corpus.TOPICS["money"].split()


def names(groups, language="en"):
    analyzer, texts = Analyzer(language), [text for group in groups for text in group]
    rows = iter(range(len(texts)))
    return Namer([runs_of(text, analyzer) for text in texts], analyzer).names(
        [[next(rows) for _ in one] for one in groups]
    )


def test_a_name_is_a_phrase_and_never_boilerplate():
    rng = random.Random(0)

    def note(subject, footer):
        first, second = rng.sample(FILLER, 2)
        return f"Thanks. The {first} {subject} {second}. {footer}"

    found = names(
        [
            [note("natural gas", "Acme Holdings, Harbour Street. Mail desk@acme.example") for _ in range(40)],
            [note("honey bees", "") for _ in range(40)],
        ]
    )
    assert [own[0] for own in found] == ["natural gas", "honey bees"]
    assert not {"acme", "harbour", "desk", "thanks"} & set(" ".join(found[0]).split())


def test_names_in_a_script_without_spaces():
    groups = [
        [f"{start}{subject}{end}" for start in "我你他她" for end in "好大小新"]
        for subject in ("图书馆", "火车站")
    ]
    assert [own[0] for own in names(groups, "zh")] == ["图书馆", "火车站"]


def test_a_large_topic_opens_into_smaller_ones(trained):
    opened = [topic for topic in trained.topics() if topic["subtopics"]]
    assert opened
    for topic in opened:
        assert sum(one["documents"] for one in topic["subtopics"]) == topic["documents"]
        first = topic["subtopics"][0]
        members = trained.documents(filter={"_subtopic": first["subtopic"], "topic": topic["topic"]})
        assert members["total"] == first["documents"] < topic["documents"]


def test_a_name_that_a_user_gives_is_kept(trained_library, trained, cli):
    before = {topic["topic"]: topic for topic in trained.topics()}
    cli("topics", "notes", "--rename", 1, "Beekeeping")
    parent = next(topic for topic in before.values() if topic["subtopics"])
    assert (
        "Hives"
        in cli(
            "topics",
            "notes",
            "--open",
            parent["topic"],
            "--rename",
            parent["subtopics"][0]["subtopic"],
            "Hives",
        ).out
    )
    trained_library.close()
    assert {topic["topic"]: topic["name"] for topic in trained.topics()}[1] == "Beekeeping"
    assert {topic["topic"]: topic["name"] for topic in trained.rename_topic(1, "")}[1] == before[1]["name"]
    with pytest.raises(NotFound, match="topic 99"):
        trained.rename_topic(99, "x")
