"""Requests generated from the OpenAPI file, valid and not, never meet a server error."""

import json
import lzma
import os
import re
from urllib.parse import urlencode

import pytest
import schemathesis
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from schemathesis import GenerationMode
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import content_type_conformance, response_schema_conformance

from retrieval import Library
from server.api import ROUTES
from server.api.openapi import describe_api
from server.app import create_app
from tests.fixtures.make import FOLDER
from tests.helpers import copy_model

OPERATIONS = [
    (path, method.upper()) for path, methods in describe_api()["paths"].items() for method in methods
]
EXAMPLES = int(os.environ.get("FUZZ_EXAMPLES", "10"))
CHECKS = [not_a_server_error, content_type_conformance, response_schema_conformance]
EXISTING = {"name": "notes", "version": 1}


@pytest.mark.parametrize(("path", "method"), OPERATIONS)
def test_no_server_error(trained_library, path, method):
    operation = schemathesis.openapi.from_wsgi("/openapi.json", create_app(trained_library))[path][method]
    cases = st.one_of([operation.as_strategy(generation_mode=mode) for mode in GenerationMode])

    @settings(max_examples=EXAMPLES, phases=[Phase.generate], suppress_health_check=list(HealthCheck))
    @given(cases)
    def check(case):
        case.call_and_validate(checks=CHECKS)
        # A made-up name gets no further than a 404.
        case.path_parameters |= {
            name: EXISTING[name] for name in case.path_parameters.keys() & EXISTING.keys()
        }
        case.call_and_validate(checks=CHECKS)

    check()


def test_every_body_has_a_named_schema():
    described = describe_api()
    for path, method in OPERATIONS:
        operation = described["paths"][path][method.lower()]
        for body in [*operation["responses"].values(), *filter(None, [operation.get("requestBody")])]:
            for content in body["content"].values():
                schema = described["components"]["schemas"][content["schema"]["$ref"].rpartition("/")[2]]
                assert schema["type"] != "object" or "properties" in schema, (path, method)


STRINGS = ["", "\0", "a\ud800", "%", "x" * 2000]
AWKWARD = [*STRINGS, -1, 0, 2**70, 1e308, float("nan"), True, [None], {"": {}}]
AWKWARD += [
    wrap(one)
    for one in [*STRINGS, 2**70]
    for wrap in (lambda v: [v], lambda v: {"id": v}, lambda v: [{"id": v}])
]
AWKWARD += [
    wrap(one)
    for one in STRINGS
    for wrap in (lambda v: {v: v}, lambda v: {"$text": v}, lambda v: [{"text": v}])
]
SOUND = {
    "q": "honey",
    "word": "honey",
    "ids": ["d1"],
    "add": ["x"],
    "positive": ["d1"],
    "id": "d1",
    "label": "bees",
    "texts": ["bee"],
}
ONLY = {
    "produce": {"filter": {"labels": "bees"}},
    "term_report": {"queries": ["bee*"]},
    "announce_import": {"files": [{"path": "a.txt", "size": 1}]},
    "doubtful_files": {"files": [{"path": "a.txt", "size": 1}]},
    "undo_import": {"dry_run": True},
    "prune_source": {"source": "notes.csv", "dry_run": True},
    "answers": {"reviewer": "ann"},
    "create_token": {"filter": {"labels": "bees"}},
    "lease": {"reviewer": "ann"},
    "tune": {"queries": {"q": "honey"}, "qrels": {"q": {"bee/1": 1}}},
    "rename_label": {"label": "money", "to": "cash"},
}
"""By handler, for names that mean something else in another route."""


@pytest.mark.parametrize(
    "route", [route for route in ROUTES if route.role], ids=lambda r: f"{r.method} {r.path}"
)
def test_awkward_values_in_an_otherwise_sound_request(client, route):
    """Generated requests seldom get every other parameter right, and hold no lone surrogates."""

    def send(parameters, name="notes", id="d1", number="1"):
        path = re.sub(r"<int:\w+>", number, route.path).replace("<name>", name).replace("<anything:id>", id)
        path = path.replace("<anything:label>", id)
        if route.body or route.method == "PATCH":
            return client.open(path, method=route.method, data=json.dumps(parameters))
        query = {
            key: value if isinstance(value, str) else json.dumps(value) for key, value in parameters.items()
        }
        body = "id,text\n1,pump" if route.raw_body else None
        return client.open(
            f"{path}?{urlencode(query, errors='surrogatepass')}", method=route.method, data=body
        )

    names = (
        ["title", "text", "labels", "metadata"]
        if route.method == "PATCH"
        else (route.body or route.query).model_fields
    )
    sound = {
        name: value for name, value in (SOUND | ONLY.get(route.handler.__name__, {})).items() if name in names
    }
    replies = {f"{name}={value!a:.40}": send(sound | {name: value}) for name in names for value in AWKWARD}
    for part in ("%00", "%ED%A0%80", "%2F", "x" * 2000):
        replies |= {f"name {part}": send(sound, name=part), f"id {part}": send(sound, id=part)}
    replies["number"] = send(sound, number=str(2**70))
    assert [what for what, reply in replies.items() if reply.status_code >= 500] == []


def test_every_route_gives_just_what_its_model_names(tmp_path):
    """The stored library has a row in every table, so every route has something to give."""
    (tmp_path / "nearfold.db").write_bytes(lzma.decompress(max(FOLDER.glob("*.db.xz")).read_bytes()))
    given = SOUND | {
        "id": "bee/1",
        "ids": ["bee/2"],
        "positive": ["bee/1"],
        "explain": True,
        "facets": "labels",
    }
    with Library(tmp_path) as library:
        library.keys.revoke("reader")
        library.keys.open()
        copy_model(library.collection("notes"))
        library.collection("notes").update("pump/6", {"_vectors": {"image": [1, 2]}})
        client = create_app(library).test_client()
        undoable = client.post("/v1/collections/notes/documents?source=a.txt", data="wax").json["number"]
        for route in sorted(
            ROUTES,
            key=lambda route: (
                1 / len(route.path) if route.method == "DELETE" or route.path.endswith("/purge") else 0
            ),
        ):
            path = route.path.replace("<name>", "notes").replace("<anything:id>", "bee%2F1")
            path = path.replace("<anything:label>", "bees").replace("<space>", "image")
            path = path.replace("<int:number>/undo", f"{undoable}/undo")
            path = re.sub(r"<int:\w+>", "2" if route.method == "DELETE" else "1", path)
            parameters = {
                name: value
                for name, value in given.items()
                if name in (route.body or route.query).model_fields
            }
            parameters |= ONLY.get(route.handler.__name__, {})
            if route.path == "/v1/tokens":
                key = library.keys.create("search", name="back-end")["key"]
                reply = client.post(path, json=parameters, headers={"Authorization": f"Bearer {key}"})
                library.keys.revoke("back-end")
                library.keys.open()
            elif list(route.raw_body) == ["multipart/form-data"]:
                reply = client.post(path, data={"file": (FOLDER / "notes.csv").open("rb")})
            elif "application/zip" in route.raw_body:
                reply = client.post(path, data=client.get("/v1/collections/notes/model").data)
            elif route.body or route.raw_body:
                body = parameters if route.body else {"text": "a bee"}
                reply = client.open(path, method=route.method, json=body)
            else:
                reply = client.open(path, method=route.method, query_string=parameters)
            assert reply.status_code < 300, (path, reply.text)
            if reply.is_json:
                route.gives[reply.mimetype].model_validate_json(reply.data, strict=True, extra="forbid")
            given["ids"] = ["bee/3"] if route.path.endswith("/deletions") else given["ids"]
