"""How long a folder takes to import, and to import again unchanged. Its files are 20 Newsgroups posts.

python -m benchmarks.import_speed --data DIR [--files N]
"""

import argparse
import tempfile
import time
from itertools import islice
from pathlib import Path
from statistics import median

import indexer
from benchmarks.corpora import records
from retrieval import Library


def timed_import(library: Path, folder: Path) -> tuple[float, dict[str, int]]:
    """Return the seconds from opening the library until the documents are searchable, and the account."""
    started = time.perf_counter()
    with Library(library) as opened:
        summary = opened.collection("posts").add(indexer.read(folder))
    return time.perf_counter() - started, summary["files"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--files", type=int, default=5000)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "posts")
        for number, post in enumerate(
            islice(records(given.data / "20newsgroups/train.jsonl.gz"), given.files)
        ):
            path = folder / str(number % 20) / f"{number}.txt"
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(post["text"], encoding="utf-8")
        # The first run also loads the code, and is not counted.
        runs = [[timed_import(Path(scratch, str(run)), folder) for _ in range(2)] for run in range(4)][1:]
    first, again = (median(run[turn][0] for run in runs) for turn in range(2))
    print(f"First {first:.2f} s, again {again:.3f} s: 1/{first / again:.0f} of the time. {runs[-1][1][1]}")


if __name__ == "__main__":
    main()
