"""Files give the same items, in the same order, when their text is extracted elsewhere."""

import gzip
import io
import pickle
from email.message import EmailMessage

import docx
import pytest

from indexer.readers.entry import ReadOptions
from indexer.readers.sources import read_path, read_stream
from retrieval.base.executor import spread_by


@pytest.fixture
def sent():
    return []


@pytest.fixture
def elsewhere(sent):
    """Reads all ahead, and hands on nothing but pickles."""

    def mapper(function, batches):
        for function_there, batch in pickle.loads(pickle.dumps([(function, batch) for batch in batches])):
            sent.extend(file.entry.origin.file for file in batch)
            yield pickle.loads(pickle.dumps(function_there(batch)))

    return lambda: spread_by(mapper)


def described(items):
    return [(item, item.origin, getattr(item, "text_guess", None)) for item in items]


def test_a_mixed_folder(write, make_pdf, make_zip, elsewhere, sent, tmp_path):
    message, word = EmailMessage(), docx.Document()
    message["Subject"] = "Pump"
    message.set_content("See the report.")
    message.add_attachment(make_pdf("Attached"), "application", "pdf", filename="report.pdf")
    message.add_attachment(b"a,b\n1,2\n", "text", "csv", filename="table.csv")
    word.add_paragraph("Gaskets")
    word.save(buffer := io.BytesIO())
    files = {
        "a.pdf": make_pdf("One", ""),
        "broken.pdf": b"%PDF-1.4 and no more",
        "b.docx": buffer.getvalue(),
        "c.html": b"<title>Seals</title><p>They leak.",
        "d.md.gz": gzip.compress(b"# Valves"),
        "e.eml": bytes(message),
        "f.mbox": b"From a@example.org Mon Jan  1 10:00:00 2024\n" + bytes(message),
        "g.csv": b"id,text\n1,pump\n2,seal\n",
        "empty.txt": b"",
        "picture.png": b"\x89PNG\r\n\x1a\n\0\0",
    }
    for name, content in (files | {"all.zip": make_zip(files)}).items():
        write(f"dump/kind/{name}", content)
    for number in range(70):
        write(f"dump/plain/{number}.txt", f"caf\xe9 {number}".encode("cp1252"))
    options = ReadOptions(folder_labels=True)
    expected = described(read_path(tmp_path / "dump", options))
    with elsewhere():
        assert described(read_path(tmp_path / "dump", options)) == expected
    assert {"kind/a.pdf", "kind/b.docx", "kind/e.eml", "kind/all.zip/c.html", "plain/69.txt"} <= set(sent)
    assert "kind/all.zip/e.eml/report.pdf" in sent and "kind/g.csv" not in sent


@pytest.mark.parametrize("limit", [("archive_members", 2), ("archive_bytes", 25), ("file_bytes", 5)])
def test_limits_cut_at_the_same_place(make_zip, elsewhere, set_limit, limit):
    set_limit(*limit)
    data = make_zip({f"{number}.txt": "pump " * number for number in range(1, 6)})
    expected = described(read_stream(io.BytesIO(data), "a.zip", ReadOptions()))
    assert "limit" in expected[-1][0].reason
    with elsewhere():
        assert described(read_stream(io.BytesIO(data), "a.zip", ReadOptions())) == expected
