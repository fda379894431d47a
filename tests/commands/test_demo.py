from collections import Counter

from indexer.demo import docstrings


def test_the_demo_corpus_is_real_labelled_and_importable(collection):
    found = docstrings()
    labels = Counter(document["labels"][0] for document in found)
    assert {"email", "scipy.stats", "sklearn.metrics"} <= set(labels)
    assert len(found) > 3000
    summary = collection.add(found)
    assert (summary["added"], summary["skipped"]) == (len(found), [])
    assert collection.search("confusion matrix")["hits"][0]["labels"] == ["sklearn.metrics"]
