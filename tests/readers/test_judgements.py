import gzip

import pytest

from indexer.readers.judgements import read_qrels, read_queries
from retrieval.errors import InvalidInput, NotFound

QUERIES = {"007": "café, pump & seal", "8": "图书馆"}
QUERY_FILES = [
    '{"_id": "007", "text": "café, pump & seal", "metadata": {}}\n\n{"_id": 8, "text": "图书馆"}\n',
    '[{"query_id": "007",\n"query": "café, pump & seal"},\n{"query_id": "8", "query": "图书馆"}]',
    "007\tcafé, pump & seal\n8\t图书馆",
    "007 café, pump & seal\n8 图书馆",
    'Our queries\n\nText,Notes,ID\n"café, pump & seal",,007\n图书馆,x,8\n,,\n',
    "<top>\n<num> Number: 007\n<title> Topic: café, pump\n& seal\n<desc> Description:\nMore.\n</top>\n"
    "<top><num>8</num><title>图书馆</title></top>",
    '<?xml version="1.0"?><topics><topic number="007"><query>café, pump &amp; seal</query></topic>\n'
    '<topic number="8"><query>图书馆</query><question>?</question></topic></topics>',
]
QRELS = {"007": {"a": 2, "é": 0}, "8": {"a": -1}}
QREL_FILES = [
    "query-id\tcorpus-id\tscore\n007\ta\t2\n007\té\t0\n8\ta\t-1\n",
    "007\ta\t2\n007\té\t0\n007\té\t0\n8\ta\t-1",
    "# by assessor 1\n007 0 a 2\n007  0\té 0\n\n8 Q0 a -1 \n",
    "Score;Doc ID;Query ID\n2,0;a;007\n0;é;007\n-1;a;8\n",
    '{"query-id": "007", "corpus-id": "a", "score": 2.0}\n{"query-id": "007", "corpus-id": "é", "score": 0}\n'
    '{"query-id": 8, "corpus-id": "a", "score": "-1"}',
]
SAVED_AS = [
    str.encode,
    lambda content: content.replace("\n", "\r\n").encode("utf-8-sig"),
    lambda content: content.replace("\n", "\r").encode("utf-16"),
    lambda content: gzip.compress(content.encode()),
]


@pytest.mark.parametrize(
    ("read", "content", "expected"),
    [(read_queries, content, QUERIES) for content in QUERY_FILES]
    + [(read_qrels, content, QRELS) for content in QREL_FILES]
    + [
        (read_queries, '1\t"red pump" seal\n2\t"a ""b"""\n', {"1": '"red pump" seal', "2": 'a "b"'}),
        (read_qrels, "1\t0 a\t1\n", {"1": {"a": 1}}),
        (read_qrels, "q 1\tbox/a b.txt\t1\n", {"q 1": {"box/a b.txt": 1}}),
    ],
)
def test_every_form_reads_alike(tmp_path, read, content, expected):
    for save in SAVED_AS:
        (tmp_path / "file").write_bytes(save(content))
        assert read(tmp_path / "file") == expected


@pytest.mark.parametrize(
    ("read", "content", "fault"),
    [
        (read_queries, b'{"_id": "1", "text": "a"}\n{"_id": "2", "te', "line 2: This is not valid JSON"),
        (read_queries, b'{"_id": "1", "text": "a"}\n\n{"_id": "2"}', "line 3: This is not an id and a text"),
        (read_queries, b'{"_id": true, "text": "a"}', "line 1: An id is missing"),
        (read_queries, b"1\ta\n1\tb", "line 2: Query '1' was given another text"),
        (read_queries, b"1\ta\n2\tcaf\xe9", "line 2: This is not UTF-8"),
        (read_queries, b"how do pumps work\n", "line 1: This is not an id and a text"),
        (read_queries, b"\n<top><title>a</top>", "line 2: An id is missing"),
        (read_queries, b"\n", "holds no queries"),
        (read_qrels, b"1 0 a 1\n1 0 7\n", "line 2: This is not a query, a document and a grade"),
        (read_qrels, b"1 Q0 a 1 0.9 run\n", "line 1: This is not a query, a document and a grade"),
        (read_qrels, b"query-id\tcorpus-id\tscore\n1\ta\t0.5\n", "line 2: The grade '0.5'"),
        (read_qrels, b"1 0 a 1\n1 0 a 2\n", "line 2: 'a' was given another grade"),
        (read_qrels, b"query-id\tcorpus-id\tscore\n", "holds no judgements"),
        (read_qrels, gzip.compress(b"1 0 a 1\n")[:-6], "could not be read"),
    ],
)
def test_a_fault_is_named_with_its_file_and_line(tmp_path, read, content, fault):
    (tmp_path / "judged.txt").write_bytes(content)
    with pytest.raises(InvalidInput, match=f"judged.txt.*{fault}"):
        read(tmp_path / "judged.txt")


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(NotFound, match="absent"):
        read_qrels(tmp_path / "absent")
