import pytest

from indexer.training import passages
from indexer.training.options import TrainOptions
from indexer.training.passages import LONGEST, REPEATS, sample_passages
from indexer.training.term_counts import count_terms
from retrieval.errors import InvalidInput
from retrieval.text.analyzer import Analyzer

FOOTER = "This message is confidential and privileged."


def counted(texts, most=1000):
    return count_terms(sample_passages(texts, 0).passages, Analyzer(), most)


def test_duplicates_count_once():
    sample = sample_passages(["pump seal", "valve", "pump seal"], 0)
    assert [passage.own for passage in sample.passages] == ["pump seal", "valve"]
    assert (sample.documents, sample.duplicates) == (3, 1)
    assert counted(["pump seal", "Seal, pump!", "", "the of", "valve"]).own.shape == (2, 3)


def test_a_footer_and_a_quotation_stop_counting():
    texts = [f"pump w{number}\n{'> ' * (number % 3)}{FOOTER}" for number in range(40)]
    assert sum(FOOTER in passage.own for passage in sample_passages(texts, 0).passages) == REPEATS
    words = counted(texts).vocabulary.words
    assert "pump" in words
    assert "confidential" not in words


def test_a_word_shared_with_a_footer_is_kept_but_weighs_little():
    found = counted([f"w{number} {'message pump' if number % 2 else ''}\n{FOOTER}" for number in range(40)])
    message, pump = (found.vocabulary.words.index(word) for word in ("message", "pump"))
    assert found.vocabulary.idf[message] == 1 < found.vocabulary.idf[pump]
    assert found.own[:, message].sum() == 20 + REPEATS
    assert found.whole[:, message].sum() == 60


def test_a_long_document_gives_passages_to_its_last_word():
    words = [f"w{number}" for number in range(10_000)]
    pieces = [passage.own for passage in sample_passages([" ".join(words)], 0).passages]
    assert max(map(len, pieces)) <= LONGEST + 40
    assert sorted(" ".join(pieces).split()) == sorted(words)


def test_what_is_kept_is_bounded_and_shared_evenly(monkeypatch):
    monkeypatch.setattr(passages, "SAMPLE_SIZE", 10)
    monkeypatch.setattr(passages, "ENOUGH", 30)
    sample = sample_passages((f"d{number} " * 20_000 for number in range(10**9)), 0)
    sources = [(passage.own + passage.repeated).split()[0] for passage in sample.passages]
    assert sorted(sources) == sorted([f"d{number}" for number in range(10)] * 3)


def test_reading_stops_at_the_byte_budget(monkeypatch):
    monkeypatch.setattr(passages, "MOST_BYTES", 1000)
    assert sample_passages((f"{number}{'图' * 100}" for number in range(10**9)), 0).documents == 4


def test_the_vocabulary_is_commonest_first_and_spelt_as_written():
    found = counted(["batteries leaking", "Batteries, charger", "battery charger swollen"], most=2)
    assert found.vocabulary.terms == ["batteri", "charger"]
    assert found.vocabulary.words == ["batteries", "charger"]
    assert found.known_share == pytest.approx(5 / 7)


@pytest.mark.parametrize(
    "wrong",
    [
        {"preset": "fast"},
        {"vocabulary": 0},
        {"dimensions": 1},
        {"dimensions": 2.5},
        {"bits": 20},
        {"bits": 136},
        {"holdout": 1},
        {"holdout": float("nan")},
        {"seed": -1},
        {"seed": True},
        {"device": "gpu"},
    ],
)
def test_a_bad_option_is_named(wrong):
    with pytest.raises(InvalidInput, match=next(iter(wrong))):
        TrainOptions.checked(wrong)
