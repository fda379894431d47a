import subprocess
import sys

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from indexer.training.fit import fit_model
from indexer.training.options import TrainOptions
from retrieval.errors import Conflict
from retrieval.evaluation.same_topic import same_topic
from retrieval.spaces.model import Model
from retrieval.text.analyzer import Analyzer
from tests import corpus

UNSEEN = corpus.documents(80, seed=1)
TEXTS, LABELS = [document["text"] for document in UNSEEN], [document["labels"] for document in UNSEEN]


def texts(count):
    return [f"{document['title']}\n{document['text']}" for document in corpus.documents(count)]


@pytest.fixture(scope="module")
def fitted():
    steps = []
    model = fit_model(texts(200), Analyzer(), TrainOptions(bits=16), steps.append)
    return model, steps


@pytest.fixture
def model(fitted):
    return fitted[0]


@pytest.mark.parametrize(("space", "width"), [("topic", 10), ("detail", 128), ("lsa", 10), ("hash", 2)])
def test_each_space_groups_unseen_texts_by_topic(model, space, width):
    codes = model.encode(TEXTS, space)
    assert codes.shape == (80, width)
    assert same_topic(codes, LABELS).mean("P@10") > 0.85


def test_the_map_groups_them_by_distance(model):
    points = model.encode(TEXTS, "map")
    nearest = np.argsort(cdist(points, points), axis=1)[:, 1:11]
    assert points.shape == (80, 2)
    assert (np.array(LABELS)[nearest, 0] == np.array(LABELS)).mean() > 0.95


def test_one_word_finds_its_topic_and_decodes_to_it(model):
    encoder = model.encoder("topic")
    for words in map(str.split, corpus.TOPICS.values()):
        best = model.decoder(model.encode(words[:1], "topic"))[0].argsort()[-12:]
        decoded = {model.vocabulary.words[column] for column in encoder.columns[best]} - set(
            corpus.COMMON.split()
        )
        assert len(decoded - set(words)) <= 1 < len(decoded & set(words))


def test_topics_are_named_by_their_own_words(model):
    assigned = model.topics.assign(model.encode(TEXTS, "topic"))
    for topic, (label,) in zip(assigned, LABELS, strict=True):
        assert set(model.topics.words[topic][:3]) <= set(corpus.TOPICS[label].split())


def test_nothing_known_gives_a_zero_code(model):
    for space in model.encoders:
        codes = model.encode(["", "zorblat the", "pump"], space)
        assert codes.any(axis=1).tolist() == [False, False, True]
        assert model.encode([], space).shape == (0, codes.shape[1])


def test_a_stored_model_encodes_alike_and_holds_shared_layers_once(model):
    loaded = Model.from_bytes(model.to_bytes())
    for space in model.encoders:
        np.testing.assert_array_equal(loaded.encode(TEXTS, space), model.encode(TEXTS, space))
    assert loaded.encoder("map").network.layers[0].weight is loaded.encoder("topic").network.layers[0].weight
    assert loaded.info == model.info


def test_every_stage_finishes_and_leaves_a_loss_curve(fitted):
    model, steps = fitted
    last = {step.stage: step for step in steps}
    assert all(step.done == step.total for step in last.values())
    assert set(model.info["losses"]) == {stage for stage, step in last.items() if step.loss is not None}
    curve = model.info["losses"]["Fine-tuning"]
    assert curve[-1][1] < curve[0][1]
    assert (model.info["sample"], model.info["known_share"]) == (200, 1)


def test_a_seed_gives_the_same_model(model):
    assert fit_model(texts(200), Analyzer(), TrainOptions(bits=16)).to_bytes() == model.to_bytes()


def test_the_paper_preset_shrinks_to_thirty_documents():
    model = fit_model(texts(30), Analyzer(), TrainOptions(preset="paper", vocabulary=50, dimensions=4))
    assert model.info["layers"] == [50, 50, 25, 16, 4]
    assert model.encode(TEXTS, "lsa").shape == (80, 4)
    assert same_topic(model.encode(TEXTS, "topic"), LABELS).mean("P@10") > 0.6


def test_a_vocabulary_wider_than_the_rbms_is_read_and_decoded(tmp_path):
    rng = np.random.default_rng(0)
    made = [
        " ".join(f"t{number % 2}w{word}" for word in rng.integers(1100, size=300)) for number in range(30)
    ]
    model = fit_model(made, Analyzer(), TrainOptions(vocabulary=2100))
    encoder = model.encoder("topic")
    assert encoder.network.sizes[0] == model.decoder.sizes[-1] == 2100
    assert encoder.network.layers[0].weight.any(axis=1).all()
    first = np.array([model.vocabulary.terms[column].startswith("t0") for column in encoder.columns])
    shares = model.decoder(model.encode(made[:2], "topic"))[:, first].sum(axis=1)
    assert shares[0] > 0.8 > 0.2 > shares[1]


@pytest.mark.parametrize(
    ("few", "reason"),
    [
        ([], "has 0"),
        (texts(1), "at least 20 documents"),
        (texts(5), "has 5"),
        (texts(1) * 50, "has 1 among its 50; the others are repeats"),
        (["???", "the of"] * 20, "have no words"),
        (["pump " * count + "seal" for count in range(30)], "10 different words"),
    ],
)
def test_too_little_text_says_what_is_needed(tmp_path, few, reason):
    with pytest.raises(Conflict, match=reason) as caught:
        fit_model(few, Analyzer(), TrainOptions())
    assert caught.value.code == "too_little_text"


@pytest.mark.parametrize(("module", "absent"), [("fit", "torch"), ("spaces", "faiss")])
def test_neither_process_imports_the_others_library(module, absent):
    script = f"import sys, indexer.training.{module}; sys.exit({absent!r} in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
