"""A filter only narrows, and no query can take more than its budget."""

import json
import os
import subprocess
import sys
import time

import pytest
import requests

from benchmarks.scaling.waits import wait_for
from retrieval import settings
from retrieval.errors import TooCostly
from tests import corpus, real_text
from tests.corpus import ids

pytestmark = pytest.mark.sqlite


@pytest.fixture
def limit(monkeypatch):
    def set_limits(**changed):
        for name, value in changed.items():
            monkeypatch.setenv(f"NEARFOLD_MAX_{name.upper()}", str(value))
        settings.limits.cache_clear()

    yield set_limits
    settings.limits.cache_clear()


@pytest.mark.parametrize("mode", ["hybrid", "keyword", "detail", "hash"])
@pytest.mark.parametrize("more", [{}, {"min_score": 0.4}, {"positive": ["d1"]}, {"q": "honey OR orbit"}])
def test_a_facets_count_is_the_total_after_ticking_it(trained, mode, more):
    trained.add(corpus.documents(600, seed=1, prefix="more"))
    ask = trained.similar if "positive" in more else trained.search
    request = {"q": "smoker gasket", "mode": mode, "limit": 1000, "fields": []} | more
    whole = ask(**request, facets=["labels", "year"])
    for field in ("labels", "year"):
        for value, count in (own.values() for own in whole["facets"][field]):
            ticked = ask(**request, filter={field: value})
            assert ticked["total"] == count == len(ticked["hits"]) and set(ids(ticked)) <= set(ids(whole))


def test_an_example_obeys_the_filter_and_is_never_a_hit(trained):
    found = trained.similar("d1", q="honey OR wax", filter={"year": 2016}, limit=100)
    assert (
        found["hits"]
        and "d1" not in ids(found)
        and {hit["metadata"]["year"] for hit in found["hits"]} == {2016}
    )


@pytest.mark.parametrize("mode", ["hybrid", "keyword", "topic"])
def test_an_empty_query_gives_all_that_passes(trained, mode):
    found = trained.search(
        " ", mode=mode, filter={"year": 2016}, facets=["labels"], sort=["-number"], limit=2
    )
    assert (found["total"], ids(found)) == (20, ["d191", "d181"])
    assert sum(own["count"] for own in found["facets"]["labels"]) == 20
    assert len(trained.export(q="", filter={"year": 2016})) == 20


def test_a_proximity_of_wildcards_is_refused_before_it_takes_the_memory(collection, limit):
    collection.add(real_text.documents(1000))
    limit(query_bytes=5_000_000)
    with pytest.raises(TooCostly, match="NEARFOLD_MAX_QUERY_BYTES"):
        collection.search('"* * * *"~9', syntax="boolean")


@pytest.mark.parametrize(
    "request_",
    [
        {"q": " OR ".join(f"*{a}*{b}*" for a in "etaoinshrd" for b in "etaoinshrd"), "syntax": "boolean"},
        {"q": "object", "filter": {"$or": [{"$query": f"*e*{number}*"} for number in range(2000)]}},
        {"q": "the object of a class is a value", "collapse": True, "limit": 10_000},
    ],
)
def test_a_search_ends_at_its_deadline(client, trained, limit, request_):
    trained.add(real_text.documents(1000))
    limit(query_seconds=0.02)
    started = time.process_time()
    reply = client.post("/v1/collections/notes/search", json=request_)
    assert (reply.status_code, reply.json["code"]) == (400, "query_too_costly")
    assert time.process_time() - started < 1


def test_scores_are_the_same_in_every_process(trained_library, trained):
    trained.add(
        {"id": n, "title": f"KX-447{n} pump", "text": f"The KX-447{n} and KX-4471{n} seal"} for n in range(9)
    )
    search = "retrieval.Library(sys.argv[1]).collection('notes').search('KX-4471', prefix=True, typos=True)['hits']"
    command = [
        sys.executable,
        "-c",
        f"import json, sys, retrieval; print(json.dumps({search}))",
        trained_library.path,
    ]
    first, *others = (
        subprocess.check_output(command, env=os.environ | {"PYTHONHASHSEED": seed}) for seed in "123"
    )
    assert json.loads(first)[0]["id"] == "1" and others == [first] * 2


@pytest.mark.parametrize("route", ["export", "term-report"])
def test_an_export_or_a_report_stops_when_its_client_goes(trained, server, route):
    trained.add(real_text.documents(1000))
    slow = [" OR ".join(f"*{a}*{number}*" for a in "etaoinshrd") for number in range(4000)]
    body = (
        {"queries": slow}
        if route == "term-report"
        else {"filter": {"$or": [{"$query": one} for one in slow]}}
    )
    with pytest.raises(requests.Timeout):
        requests.post(f"{server.url}/v1/collections/notes/{route}", json=body, timeout=2.5)
    assert " 499 " not in server.log.read_text()
    wait_for(lambda: " 499 " in server.log.read_text())
