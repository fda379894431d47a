"""A key with a filter, and a token, learn nothing of other owners' documents by any route."""

import json
import re
import time

import jwt
import pytest

from retrieval.admin.keys import hashed
from retrieval.errors import InvalidInput
from server.app import create_app
from tests.helpers import NOTES

ANN = {"owner": "ann"}
SHARED = (
    "The apiary ledger for the spring lists every frame, feeder and smoker that the club has bought so far."
)
DOCUMENTS = [
    {"id": "ann/1", "text": f"{SHARED} Honey zebra.", "labels": ["mine"], "owner": "ann", "year": 2020},
    {"id": "ann/2", "text": "The queen left the hive with a swarm.", "owner": "ann", "year": 2021},
    {"id": "ann/3", "text": "Honey and wax from the hive.", "owner": "ann", "date": "2021-03-04"},
    {
        "id": "zeppelin/1",
        "text": f"{SHARED} Honey zebra.",
        "title": "Zeppelin",
        "owner": "bobby",
        "year": 1777,
    },
    {"id": "zeppelin/2", "text": "Honey zeppelin, zeppelin.", "labels": ["merger"], "salary": 98765},
    {
        "id": "zeppelin/3",
        "text": "Die Königin ist mit dem Zeppelin nach Hause geflogen.",
        "date": "1777-01-01",
    },
    {"id": "zeppelin/4", "text": "Honey zeppelin.", "owner": "Ann", "labels": ["MINE"]},
]
SECRETS = re.compile(r"zeppelin|merger|salary|98765|bobby|1777|MINE|königin|\bd\d+\b")
NEEDS_NO_KEY = {"GET /health", "GET /health/live", "GET /openapi.json"}
ABOUT_THE_KEY = {"GET /v1/access", "POST /v1/tokens"}
FIELDS = ["labels", "id", "owner", "year", "date", "salry", "_language", "_topic", "_thread", "_family"]
PAGES = [
    {},
    {"facets": FIELDS},
    *(
        {"filter": {field: {"$exists": True}}}
        for field in (*FIELDS, "_copies", "_suggested", "_undecided", "suggested")
    ),
    *({name: field} for name in ("facets", "sort", "group_by") for field in ("year", "_copies", "suggested")),
    *(
        {"filter": one}
        for one in ({"labels": "merge"}, {"owner": "BOBBY"}, {"$not": ANN}, {"$query": "salar:1"})
    ),
]
QUERIES = ["honey", "", "zepelin", "ze*", "zepelin~2", "NOT honey", "salar:1", "labels:merge", "owner:b*"]
EVERY_PART = {"explain": True, "fields": ["title", "text", "labels", "metadata", "suggested", "_family"]}
SEARCHES = [
    *({"q": "honey", **page} for page in PAGES),
    *({"q": q, **more} for q in QUERIES for more in ({}, EVERY_PART, {"typos": True}, {"collapse": True})),
    {"q": "ze", "prefix": True},
    *({"q": "honey", "mode": mode, **EVERY_PART} for mode in ("topic", "detail", "hash", "lsa", "keyword")),
]
COLLECTION = "/v1/collections/{name}"
CONFINED = {
    "GET /v1/collections": [{}],
    f"GET {COLLECTION}": [{}],
    f"GET {COLLECTION}/fields": [{}],
    f"GET {COLLECTION}/search": SEARCHES,
    f"POST {COLLECTION}/search": SEARCHES,
    f"POST {COLLECTION}/similar": [
        {"positive": ["ann/1"], **EVERY_PART},
        {"positive": ["d1"]},
        {"positive": ["ann/1"], "negative": ["d1"]},
        {"positive": [{"text": "honey"}], "mode": "topic"},
    ],
    f"POST {COLLECTION}/passages": [{"q": q} for q in ("honey", "zeppelin", "ze*", "NOT honey")],
    f"GET {COLLECTION}/completions": [{"q": q} for q in ("z", "honey ", "honey z", "kön")],
    f"GET {COLLECTION}/documents": [*PAGES, {"distinct": True}],
    f"GET {COLLECTION}/documents/{{id}}": [{"id": "ann/1"}, {"id": "d1"}],
    f"POST {COLLECTION}/term-report": [{"queries": [q]} for q in QUERIES],
}
"""The requests to try on each route that keeps to a filter. Every other route must refuse."""


def bearer(key):
    return {"Authorization": f"Bearer {key}"}


def send(client, operation, key, parameters):
    method, path = operation.split()
    parameters = dict(parameters)
    path = path.replace("{name}", "notes").replace("{id}", parameters.pop("id", "1"))
    if method == "GET":
        query = {name: json.dumps(value) if name == "filter" else value for name, value in parameters.items()}
        return client.get(re.sub(r"{\w+}", "1", path), query_string=query, headers=bearer(key))
    return client.open(re.sub(r"{\w+}", "1", path), method=method, json=parameters, headers=bearer(key))


def unscored(reply):
    """Scores depend a little on the mean length of all texts."""
    if isinstance(reply, dict):
        left_out = ("score", "signals", "confidence", "took_ms")
        return {name: unscored(value) for name, value in reply.items() if name not in left_out}
    return list(map(unscored, reply)) if isinstance(reply, list) else reply


def token(client, key, **asked):
    reply = client.post("/v1/tokens", json=asked, headers=bearer(key))
    assert reply.status_code == 201, reply.json
    return reply.json["token"]


def found(client, key):
    reply = client.get(f"{NOTES}/search?limit=100", headers=bearer(key)).json
    return sorted(hit["id"] for hit in reply["hits"]) if "hits" in reply else reply["code"]


@pytest.mark.parametrize("kind", ["key", "token"])
def test_no_route_shows_a_word_an_id_or_a_count_of_another_owner(trained_library, trained, client, kind):
    trained.add(DOCUMENTS)
    admin = trained_library.keys.create("admin")["key"]
    key = (
        trained_library.keys.create("read", filter=ANN)["key"]
        if kind == "key"
        else token(client, admin, filter=ANN)
    )
    paths = client.get("/openapi.json").json["paths"]
    operations = {f"{method.upper()} {path}": own for path in paths for method, own in paths[path].items()}
    claimed = {
        name for name, own in operations.items() if "keeps to a key's filter" in own.get("description", "")
    }
    assert claimed == CONFINED.keys() | ABOUT_THE_KEY
    for operation in operations.keys() - claimed - NEEDS_NO_KEY:
        reply = send(client, operation, key, {})
        assert reply.status_code == 403 and not SECRETS.search(reply.text), operation

    def replies():
        return {
            (operation, json.dumps(asked)): unscored(send(client, operation, key, asked).json)
            for operation, requests in CONFINED.items()
            for asked in requests
        }

    among_others = replies()
    for (operation, asked), reply in among_others.items():
        assert set(SECRETS.findall(json.dumps(reply, ensure_ascii=False))) <= set(SECRETS.findall(asked)), (
            operation
        )
    assert among_others[f"POST {COLLECTION}/search", '{"q": ""}']["total"] == 3
    assert not any(reply.get("code") == "internal_error" for reply in among_others.values())
    # No count can tell of the others if every reply is the same without them.
    trained.delete(filter={"$not": ANN})
    assert replies() == among_others


@pytest.mark.parametrize("mode", ["hybrid", "topic", "detail", "hash", "lsa"])
def test_a_word_that_the_model_learned_from_others_is_as_unknown_as_any(
    trained_library, trained, client, mode
):
    trained.add(DOCUMENTS)
    key, view = trained_library.keys.create("search", filter=ANN)["key"], trained.index.view()
    theirs = next(
        word for word in view.model.vocabulary.words if not trained.search(word, filter=ANN)["total"]
    )

    def reply(operation, asked, word):
        asked = json.loads(json.dumps(asked | {"mode": mode}).replace("WORD", word))
        answered = send(client, f"POST {COLLECTION}/{operation}", key, asked).json
        return json.dumps(answered | {"took_ms": 0, "did_you_mean": ""}).replace(f'"{word}"', "WORD")

    for asked in [("search", {"q": "WORD"}), ("search", {"q": "honey WORD"}), ("similar", {"q": "WORD"})]:
        assert reply(*asked, theirs) == reply(*asked, "qqxxqq")


@pytest.fixture
def owned(library):
    library.collection("notes").add(DOCUMENTS)
    return create_app(library).test_client()


def test_a_key_follows_a_change_of_owner(library, owned, cli):
    key = cli("keys", "create", "--role", "search", "--filter", json.dumps(ANN)).out.strip()
    assert found(owned, key) == ["ann/1", "ann/2", "ann/3"]
    library.collection("notes").update("ann/2", {"metadata": {"owner": "bobby"}})
    library.collection("notes").update("zeppelin/2", {"metadata": ANN})
    assert found(owned, key) == ["ann/1", "ann/3", "zeppelin/2"]
    assert owned.get(f"{NOTES}/documents/ann/2", headers=bearer(key)).status_code == 404
    assert cli("keys", "--json").json()["keys"][0]["filter"] == ANN
    assert found(owned, library.keys.create("search", filter={"labels": "mine"})["key"]) == ["ann/1"]


def test_a_token_narrows_its_key_and_ends_with_it(library, owned):
    library.keys.create("admin")
    key = library.keys.create("read", "notes", "back-end", filter=ANN, expires="1d")
    own = token(owned, key["key"], filter={"$or": [{"year": 2020}, {"year": 1777}]}, expires="30d")
    assert found(owned, own) == ["ann/1"]
    access = owned.get("/v1/access", headers=bearer(own)).json
    assert (access["role"], access["collection"], access["expires_at"]) == (
        "search",
        "notes",
        key["expires_at"],
    )
    assert owned.post("/v1/tokens", json={"filter": ANN}, headers=bearer(own)).status_code == 403
    for bad in [{}, {"filter": {}}, {"filter": {"$no": 1}}, {"filter": ANN, "expires": "2001-01-01"}]:
        assert owned.post("/v1/tokens", json=bad, headers=bearer(key["key"])).status_code == 400
    library.keys.revoke("back-end")
    assert found(owned, own) == "unauthorized"
    library.keys.create("read", "notes", "back-end")
    assert found(owned, own) == "unauthorized"


def test_only_a_token_that_the_key_signed_is_taken(library, owned):
    key = library.keys.create("search", "notes", "site")["key"]
    claims = {"filter": {"year": 2021}, "exp": time.time() + 60}

    def signed(claims, secret=None, algorithm="HS256"):
        return jwt.encode(claims, hashed(key) if secret is None else secret, algorithm, {"kid": "site"})

    assert found(owned, signed(claims)) == ["ann/2"]
    refused = [
        signed(claims, hashed("another")),
        signed(claims, "", "none"),
        signed({"filter": ANN}),
        *(signed(claims | one) for one in ({"filter": {}}, {"collection": "other"}, {"exp": float("nan")})),
    ]
    assert {found(owned, one) for one in refused} == {"unauthorized"}
    assert found(owned, signed(claims | {"filter": {"$no": 1}})) == "filtered_key"


def test_keys_and_tokens_expire(library, owned, monkeypatch):
    key = library.keys.create("search", expires="2h")["key"]
    own, now = token(owned, key, filter=ANN), time.time()
    monkeypatch.setattr(time, "time", lambda: now + 3601)
    assert (found(owned, own), len(found(owned, key))) == ("expired", len(DOCUMENTS))
    monkeypatch.setattr(time, "time", lambda: now + 7201)
    assert found(owned, key) == "expired" and owned.get(NOTES).status_code == 401


def test_a_key_that_would_reach_more_than_was_meant_is_not_made(library, owned, cli):
    for given in ({}, {"ownr": {"$ne": "bobby"}}, {"owner": {"$no": 1}}):
        with pytest.raises(InvalidInput):
            library.keys.create("search", filter=given)
    assert "condition" in cli("keys", "create", "--filter", "null", status=1).err
    assert "cannot write" in cli("keys", "create", "--role", "write", "--filter", '{"a": 1}', status=1).err
    for when in ("soon", "0", "2001-01-01", str(int(time.time()))):
        assert "expiry" in cli("keys", "create", "--expires", when, status=1).err
    assert library.keys.described() == []
    assert owned.post("/v1/tokens", json={"filter": ANN}).json["code"] == "key_needed"
