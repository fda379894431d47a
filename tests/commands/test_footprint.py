"""A command imports and runs only the code that it needs."""

import json
import subprocess
import sys

import pytest

from retrieval import collection as face

LOADED = """
import json, sys
from indexer.cli.main import main
main(sys.argv[1:], standalone_mode=False)
print(json.dumps(list(sys.modules)))
"""
CALLED = """
import json, sys, threading
from indexer.cli.main import main
called = set()

def note(frame, event, _):
    name = frame.f_globals.get("__name__", "")
    if event == "call" and name not in called and name.startswith(("indexer", "retrieval")):
        while frame.f_code.co_name != "<module>" and frame.f_back:
            frame = frame.f_back
        if frame.f_globals["__name__"] in ("__main__", "threading"):
            called.add(name)

threading.setprofile(note)
sys.setprofile(note)
main(sys.argv[1:], standalone_mode=False)
sys.setprofile(None)
print(json.dumps(sorted(called)))
"""
MOST_FOR_A_TABLE = 50


def reported(program, *words):
    done = subprocess.run([sys.executable, "-c", program, *map(str, words)], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout.splitlines()[-1])


def test_a_search_imports_nothing_that_only_other_commands_need(library, collection):
    collection.add({"text": "The pump leaks."})
    loaded = reported(LOADED, "search", "notes", "pump", "--data", library.path)
    others = (
        *("alembic", "sqlalchemy.dialects.postgresql", "indexer.readers", "indexer.cli.reviews"),
        *(f"retrieval.{name}" for name in ("admin", "classify", "productions", "review", "writes")),
    )
    assert [name for name in loaded if name.startswith(others)] == []


def test_a_table_is_imported_by_few_modules(tmp_path):
    """What runs only while a module is being imported does not count."""
    rows = (f"{row},Pump {row},The pump leaks at the seal and that is all,{2000 + row}" for row in range(300))
    (tmp_path / "a.csv").write_text("\n".join(["id,title,text,year", *rows]))
    called = reported(CALLED, "add", "notes", tmp_path / "a.csv", "--data", tmp_path / "data")
    assert "retrieval.writes.upsert" in called and len(called) <= MOST_FOR_A_TABLE, called


def test_every_module_that_is_imported_late_exists():
    late = [one for one in vars(face).values() if isinstance(one, face._Deferred)]
    assert len(late) > 30 and all(one.__name__.startswith("retrieval.") for one in late)


@pytest.mark.sqlite
def test_a_hybrid_search_runs_in_few_modules(trained):
    trained.search("honey")
    called = set()
    sys.setprofile(lambda frame, event, _: event == "call" and called.add(frame.f_globals["__name__"]))
    try:
        assert trained.search("queen report pump")["mode"] == "hybrid"
    finally:
        sys.setprofile(None)
    assert 10 < len(own := {name for name in called if name.startswith("retrieval")}) <= 30, own
