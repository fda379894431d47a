"""Time and memory of the same-topic protocol at the papers' size, on synthetic 10-number codes."""

import argparse
import resource
import sys
import time

import numpy as np

from retrieval.evaluation.same_topic import CURVE_QUERIES, same_topic

DOCUMENTS = 402_207
TOPICS = 103


def peak_megabytes() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--share", type=float, default=1, help="of the queries to run, against every code")
    share = parser.parse_args().share
    random = np.random.default_rng(0)
    topics = random.integers(TOPICS, size=DOCUMENTS)
    codes = (random.normal(size=(TOPICS, 10))[topics] + random.normal(0, 0.7, (DOCUMENTS, 10))).astype("f4")
    # As in RCV1, a topic lies under one of four broad ones, so a quarter of the documents are relevant.
    families = [(f"topic {topic}", f"family {topic % 4}") for topic in range(TOPICS)]
    labels = [families[topic] for topic in topics]
    queries, sample = round(share * DOCUMENTS), round(share * CURVE_QUERIES)
    database = (codes, labels) if share < 1 else None

    started, before = time.process_time(), peak_megabytes()
    result = same_topic(codes[:queries], labels[:queries], database, curve_queries=sample)
    print(f"{queries:,} queries ({sample:,} for the curve) against {DOCUMENTS:,} codes")
    print(", ".join(f"{measure} {result.mean(measure):.3f}" for measure in result.values))
    print(f"{time.process_time() - started:.0f} CPU seconds")
    print(f"{peak_megabytes():.0f} MB at the peak, {before:.0f} MB before scoring")


if __name__ == "__main__":
    main()
