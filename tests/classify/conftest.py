import pytest

from tests import corpus


def keep_labels(collection, kept):
    """Imports the corpus again with labels on only the first `kept` documents."""
    collection.add(
        [one | {"labels": one["labels"] * (at < kept)} for at, one in enumerate(corpus.documents())]
    )
    return collection


@pytest.fixture
def few(trained):
    """A model, and three labelled documents for each of the four topics."""
    return keep_labels(trained, 12)


@pytest.fixture
def unlabelled(trained):
    return keep_labels(trained, 0)


@pytest.fixture
def modelless(collection):
    return keep_labels(collection, 12)
