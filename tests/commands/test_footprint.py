"""A command imports and runs only the code that it needs."""

import json
import subprocess
import sys

from retrieval import collection as face

LOADED = """
import json, sys
from indexer.cli.main import main
main(sys.argv[1:], standalone_mode=False)
print(json.dumps(list(sys.modules)))
"""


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


def test_every_module_that_is_imported_late_exists():
    late = [one for one in vars(face).values() if isinstance(one, face._Deferred)]
    assert len(late) > 30 and all(one.__name__.startswith("retrieval.") for one in late)
