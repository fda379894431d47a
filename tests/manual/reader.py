"""Someone who has the files that the manual names, and types its commands."""

import json
import os
import re
import subprocess
import tarfile
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import openpyxl
from click.testing import CliRunner

from indexer.cli.main import main
from tests import corpus
from tests.serving import running_server


def write_files():
    """In the working folder."""
    documents, judged = corpus.documents(24, seed=1), corpus.documents(60)[:12]
    files = {
        "notes.jsonl": "\n".join(map(json.dumps, corpus.documents(60))),
        "labelled.jsonl": "\n".join(map(json.dumps, corpus.documents(40, seed=2, prefix="t"))),
        "queries.jsonl": "\n".join(
            json.dumps({"_id": f"q{n}", "text": one["text"][:60]}) for n, one in enumerate(judged)
        ),
        "qrels.tsv": "query-id\tcorpus-id\tscore\n"
        + "".join(f"q{n}\t{one['id']}\t1\n" for n, one in enumerate(judged)),
        "rows.csv": "id,text\n1,The pump leaks\n",
        "mail.mbox": "From a@example.org Mon Mar  3 09:00:00 2025\nFrom: a@example.org\nSubject: Pump\n\nIt leaks.\n",
        "Documents/reports/2024/launch.txt": "The shuttle launch was delayed.",
        **{f"Documents/reports/{one['labels'][0]}/{one['id']}.txt": one["text"] for one in documents},
    }
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)
    Path("backups").mkdir()
    with tarfile.open("posts.tar.gz", "w:gz") as archive:
        archive.add("Documents/reports", "posts")
    book = openpyxl.Workbook()
    for row in [("id", "text"), *((one["id"], one["text"]) for one in documents)]:
        book.active.append(row)
    book.save("tickets.xlsx")


def arrays():
    """The names that Python examples take to be the reader's own data."""
    rng, classes = np.random.default_rng(0), np.arange(60) % 2
    rows = (0.5 * rng.random((60, 8)) + 0.5 * classes[:, None]).astype(np.float32)
    return {"X": rows, "y": np.where(np.arange(60) < 20, classes, -1), "X_new": rows[:5]}


class Shell(ExitStack):
    """`nearfold` runs in this process, which saves a second a command. A server lives until the block ends."""

    def __init__(self, monkeypatch):
        super().__init__()
        self._monkeypatch, self.server = monkeypatch, None

    def type(self, line):
        """What it printed. The working folder stands for the root of an absolute path."""
        line = re.sub(r"(?<=[\s=])/(?=\w)", "./", line)
        line = re.sub(r"\$\((nearfold .*?)\)", lambda inner: self.type(inner[1]).strip(), line)
        piped, line = re.fullmatch(r"(?:cat (\S+) \| )?(.*?)(?: &)?", line).groups()
        program, *words = _expanded(line)
        if program == "export":
            for word in words:
                self._monkeypatch.setenv(*word.split("=", 1))
            return line
        if program == "curl":
            return self._curl(words)
        if "serve" in words:
            return self._serve([word for word in words if word != "serve"])
        result = CliRunner().invoke(main, words, piped and Path(piped).read_bytes(), catch_exceptions=False)
        assert result.exit_code == 0, f"{line}\n{result.output}"
        return result.stdout

    def _serve(self, words):
        data = os.environ.get("NEARFOLD_DATA", "nearfold-data")
        last_wins = ["--host", "127.0.0.1", "--port", "0", "--workers", "1"]
        self.server = self.enter_context(running_server(data, *words, *last_wins))
        return self.server.log.read_text()

    def _curl(self, words):
        words = [re.sub(r"^(http://)?localhost:8000", self.server.url, word) for word in words]
        return subprocess.check_output(["curl", "--fail", "-sS", "--noproxy", "*", *words], text=True)


def _expanded(line):
    return subprocess.check_output(["bash", "-c", f"printf '%s\\0' {line}"], text=True).split("\0")[:-1]
