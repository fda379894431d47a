import csv
import io

from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

from indexer.export.formats import csv_lines, jsonl_lines
from indexer.readers.entry import ReadOptions
from indexer.readers.sources import read_stream
from retrieval.documents.records import Notice

AWKWARD = [
    "=1+1",
    "'=1",
    "'",
    "007",
    "12",
    "true",
    "null",
    "1.234,56",
    "03.04.2025",
    " a ",
    "a\r\nb\f",
    "[1]",
]
KEYS = ["id", "Text", "metadata", "metadata.a", "_score", "category", "subject", "body", "doc_id", ""]
words = st.sampled_from(AWKWARD) | st.text("a1 ,;|\"'\n\t=-[é", max_size=6)
scalars = words | st.none() | st.booleans() | st.integers(-(2**80), 2**80) | st.floats(-1e30, 1e30)
documents = st.fixed_dictionaries(
    {
        "id": words.filter(bool),
        "title": words,
        "text": words,
        "labels": st.lists(words.filter(bool), max_size=3, unique=True),
        "metadata": st.dictionaries(
            st.sampled_from(KEYS) | words, scalars | st.lists(scalars, max_size=2), max_size=3
        ),
    },
    optional={"_review": st.just({"added": ["a"]})},
)


def read_back(lines, name):
    items = read_stream(io.BytesIO(b"".join(lines)), name, ReadOptions())
    return [item for item in items if not isinstance(item, Notice)]


@settings(
    max_examples=200,
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.too_slow],
)
@given(st.lists(documents, min_size=1, max_size=3))
@example([{"id": " ", "title": "", "text": "", "labels": [], "metadata": {}}])
def test_exports_are_read_back_unchanged(batch):
    keys = sorted({key for document in batch for key in document["metadata"]})
    assert read_back(csv_lines(batch, keys, ["_review"]), "a.csv") == batch
    assert read_back(jsonl_lines(batch), "a.jsonl") == batch


def test_a_spreadsheet_runs_nothing_and_reads_utf8():
    document = {
        "id": "@a",
        "title": " +é",
        "text": "=1+1",
        "labels": ["-x"],
        "metadata": {"=k": "\t=1", "n": -5},
    }
    data = b"".join(csv_lines([document | {"_score": 0.5}], ["=k", "n"], ["_score"]))
    assert data.startswith(b"\xef\xbb\xbf")
    assert list(csv.reader(io.StringIO(data.decode("utf-8-sig")))) == [
        ["id", "title", "text", "labels", "'=k", "n", "_score"],
        ["'@a", "' +é", "'=1+1", "'-x", "'\t=1", "-5", "0.5"],
    ]


def test_an_export_that_a_spreadsheet_saved_again():
    document = {
        "id": "007",
        "title": "",
        "text": "=1",
        "labels": ["a", "b"],
        "metadata": {"n": "12", "l": [1]},
    }
    rows = csv.reader(io.StringIO(b"".join(csv_lines([document], ["n", "l"], [])).decode("utf-8-sig")))
    csv.writer(saved := io.StringIO(), delimiter=";").writerows(rows)
    assert read_back([saved.getvalue().encode()], "a.csv") == [document]


def test_exports_joined_end_to_end():
    batch = [{"id": id_, "title": "", "text": "a", "labels": [], "metadata": {}} for id_ in "12"]
    assert read_back([*csv_lines(batch[:1], [], []), *csv_lines(batch[1:], [], [])], "a.csv") == batch
