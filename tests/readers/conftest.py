import dataclasses
import io
import zipfile

import pytest

from indexer.readers.entry import ReadOptions
from indexer.readers.sources import read_path
from retrieval.documents.records import Notice, Record, Skip
from retrieval.settings import limits


@dataclasses.dataclass
class Result:
    items: list

    @property
    def records(self):
        return [item for item in self.items if isinstance(item, Record)]

    @property
    def skips(self):
        return [item for item in self.items if isinstance(item, Skip)]

    @property
    def notes(self):
        return "\n".join(item.message for item in self.items if isinstance(item, Notice))

    @property
    def reasons(self):
        return {skip.origin.file: skip.reason for skip in self.skips}

    @property
    def by_id(self):
        return {record["id"]: record for record in self.records}

    def column(self, key):
        return [record["metadata"].get(key) for record in self.records]


@pytest.fixture
def load():
    return lambda path, **options: Result(list(read_path(path, ReadOptions(**options))))


@pytest.fixture
def write(tmp_path):
    def write(name, content):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


@pytest.fixture
def read_file(load, write):
    return lambda name, content, **options: load(write(name, content), **options)


@pytest.fixture
def set_limit(monkeypatch):
    def set_limit(name, value):
        monkeypatch.setenv(f"NEARFOLD_MAX_{name.upper()}", str(value))
        limits.cache_clear()

    yield set_limit
    limits.cache_clear()


@pytest.fixture
def without(monkeypatch, write):
    """Makes a module fail to import in the children that parse."""

    def without(module):
        monkeypatch.syspath_prepend(write(f"stubs/{module}.py", "raise ImportError").parent)

    monkeypatch.setattr("indexer.processes._idle", idle := [])
    yield without
    for child in idle:
        child.close()


@pytest.fixture
def make_zip():
    def make_zip(members):
        buffer = io.BytesIO()
        with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
            for name, content in members.items():
                archive.writestr(name, content)
        return buffer.getvalue()

    return make_zip


@pytest.fixture
def make_pdf():
    def make_pdf(*pages, trailer="", catalog=""):
        kids = " ".join(f"{4 + 2 * number} 0 R" for number in range(len(pages)))
        objects = [
            f"<</Type/Catalog/Pages 2 0 R{catalog}>>",
            f"<</Type/Pages/Kids[{kids}]/Count {len(pages)}>>",
            "<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>",
        ]
        for number, text in enumerate(pages):
            content = f"BT /F1 12 Tf 72 700 Td ({text}) Tj ET" if text else ""
            objects += [
                "<</Type/Page/Parent 2 0 R/MediaBox[0 0 612 792]/Resources<</Font<</F1 3 0 R>>>>"
                f"/Contents {5 + 2 * number} 0 R>>",
                f"<</Length {len(content)}>>\nstream\n{content}\nendstream",
            ]
        body, table = "%PDF-1.4\n", "0000000000 65535 f \n"
        for number, content in enumerate(objects, 1):
            table += f"{len(body):010} 00000 n \n"
            body += f"{number} 0 obj\n{content}\nendobj\n"
        size = len(objects) + 1
        end = f"trailer\n<</Size {size}/Root 1 0 R{trailer}>>\nstartxref\n{len(body)}\n%%EOF"
        return f"{body}xref\n0 {size}\n{table}{end}".encode()

    return make_pdf
