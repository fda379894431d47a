"""The CPU time of a search whose filter is in its key or its token, beside the same filter in the request."""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.corpora import labelled
from retrieval import Library
from retrieval.documents import Json
from server.app import create_app

OWNERS = 20


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the folder that holds the corpora")
    parser.add_argument("--library", type=Path, help="keep the collection here, where it can be trained")
    parser.add_argument("--queries", type=int, default=400)
    arguments = parser.parse_args()
    corpus = labelled(arguments.data, "reuters21578", "train")
    with tempfile.TemporaryDirectory() as folder, Library(arguments.library or folder) as library:
        rows = enumerate(zip(corpus.ids, corpus.texts, strict=True))
        library.collection("owned").add(
            {"id": id, "text": text, "owner": n % OWNERS} for n, (id, text) in rows
        )
        client, whole = create_app(library).test_client(), library.keys.create("search")["key"]

        def post(path: str, key: str, body: Json) -> Json:
            reply = client.post(path, json=body, headers={"Authorization": f"Bearer {key}"})
            assert reply.status_code < 300, reply.text
            return dict(reply.get_json())

        filters = [{"owner": owner} for owner in range(OWNERS)]
        ways: dict[str, list[tuple[str, Json | None]]] = {
            "request": [(whole, own) for own in filters],
            "key": [(library.keys.create("search", filter=own)["key"], None) for own in filters],
            "token": [(post("/v1/tokens", whole, {"filter": own})["token"], None) for own in filters],
        }
        times: dict[str, list[float]] = {way: [] for way in ways}
        for number, text in enumerate(corpus.texts[: arguments.queries]):
            # Whichever goes first reads the hits from disk, so they take turns.
            for way in np.roll(list(ways), number):
                (key, filter), started = ways[way][number % OWNERS], time.process_time()
                post(
                    "/v1/collections/owned/search",
                    key,
                    {"q": " ".join(text.lower().split()[:5]), "filter": filter, "syntax": False},
                )
                times[way].append(1000 * (time.process_time() - started))
    for way, own in times.items():
        print(f"In the {way}: median {np.median(own):.2f} ms, mean {np.mean(own):.2f} ms")


if __name__ == "__main__":
    main()
