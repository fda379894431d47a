import re
import socket

import pytest

from indexer.tasks.kinds import enqueue
from retrieval.admin.keys import ROLES
from server.api import ROUTES
from server.app import create_app
from tests.helpers import NOTES
from tests.service.helpers import files_holding

GUARDED = [route for route in ROUTES if route.role]
READ_BY_POST = {"search", "similar", "export", "classify", "term-report", "tokens", "passages"}


def call(client, route, key=None, name="notes", **headers):
    """The unknown parameter stops a request once it is past the guard, so that none does anything."""
    path = re.sub(r"<[^>]+>", "1", route.path.replace("<name>", name))
    headers |= {"Authorization": f"Bearer {key}"} if key else {}
    return client.open(f"{path}?unknown=1", method=route.method, headers=headers)


def bearer(key):
    return {"Authorization": f"Bearer {key['key']}"}


@pytest.fixture
def client(library):
    library.collection("notes").add([{"id": "1", "text": "pump"}])
    return create_app(library).test_client()


def test_the_roles_that_routes_ask_for():
    assert {route.path for route in ROUTES if not route.role} == {"/health", "/health/live", "/openapi.json"}
    for route in GUARDED:
        only_reads = route.method == "GET" or route.path.rpartition("/")[2] in READ_BY_POST
        assert (route.role in ("search", "read")) == only_reads, route.path
    admin = {route.handler.__name__ for route in GUARDED if route.role == "admin"}
    assert admin == {
        "drop_collection",
        "train",
        "activate_model",
        "delete_model",
        "encode_pretrained",
        "delete_space",
        "purge_collection",
        "import_model",
        "tune",
        "untune",
    }


def test_every_route_with_every_key(library, client):
    keys = {role: library.keys.create(role)["key"] for role in ROLES}
    for route in GUARDED:
        for key in (None, "nf_wrong", "é"):
            reply = call(client, route, key)
            assert (reply.status_code, reply.headers["WWW-Authenticate"]) == (401, "Bearer"), route.path
        for role, key in keys.items():
            expected = "invalid_parameter" if ROLES.index(role) >= ROLES.index(route.role) else "forbidden"
            assert call(client, route, key).json["code"] == expected, (route.path, role)
    assert client.get("/health").status_code == client.get("/openapi.json").status_code == 200


def test_a_key_held_to_one_collection(library, client):
    library.collection("other").add([{"text": "secret"}])
    task = enqueue(library.collection("other"), "train", {})
    key = library.keys.create("admin", "notes")
    for route in (route for route in GUARDED if "<name>" in route.path):
        assert call(client, route, key["key"]).status_code == 400
        # Whether a collection exists is not its business either.
        assert {call(client, route, key["key"], name).status_code for name in ("other", "Notes", "no")} == {
            403
        }
    assert [
        one["name"] for one in client.get("/v1/collections", headers=bearer(key)).json["collections"]
    ] == ["notes"]
    for path in ("/v1/tasks", "/v1/tasks?collection=other"):
        assert client.get(path, headers=bearer(key)).json["tasks"] == []
    for method, path in [("GET", "/metrics"), ("GET", "/v1/tasks/1"), ("POST", "/v1/tasks/1/cancel")]:
        assert client.open(path, method=method, headers=bearer(key)).status_code == 403
    assert library.task(task["id"])["status"] == "enqueued"


def test_only_an_admin_cancels_a_training(library, client):
    enqueue(library.collection("notes"), "train", {})
    assert client.post("/v1/tasks/1/cancel", headers=bearer(library.keys.create("write"))).status_code == 403
    assert (
        client.post("/v1/tasks/1/cancel", headers=bearer(library.keys.create("admin"))).json["status"]
        == "canceled"
    )


def test_keys_are_stored_hashed_and_revoked_at_once(library, client, cli):
    library.keys.create("admin")
    key = {"key": cli("keys", "create", "reader").out.strip()}
    assert client.get(NOTES, headers=bearer(key)).status_code == 200
    assert files_holding(library.path, key["key"][3:]) == [] and key["key"] not in cli("keys", "--json").out
    assert "already" in cli("keys", "create", "reader", status=1).err
    cli("keys", "revoke", "reader")
    assert client.get(NOTES, headers=bearer(key)).status_code == 401
    assert "no key" in cli("keys", "revoke", "reader", status=1).err


@pytest.mark.parametrize("host", ["localhost:8000", "LOCALHOST", "127.0.0.1:8000", "[::1]:8000"])
def test_local_pages_are_answered(client, host):
    assert client.get(NOTES, headers={"Host": host, "Origin": f"http://{host}"}).status_code == 200


@pytest.mark.parametrize(
    ("header", "value"),
    [
        *(("Host", host) for host in ("evil.example", "localhost.evil.example", "127.0.0.1.evil.example")),
        *(("Origin", origin) for origin in ("http://evil.example", "null", "http://localhost:9999")),
    ],
)
def test_without_keys_foreign_pages_are_refused_everywhere(client, header, value):
    replies = [call(client, route, **{header: value}) for route in ROUTES] + [
        client.get("/", headers={header: value})
    ]
    assert {(reply.status_code, reply.json["code"]) for reply in replies} == {
        (403, f"foreign_{header.lower()}")
    }


def test_with_a_key_any_host_is_answered(library, client):
    headers = bearer(library.keys.create()) | {"Host": "search.example", "Origin": "https://search.example"}
    reply = client.get(NOTES, headers=headers)
    assert reply.status_code == 200 and "Access-Control-Allow-Origin" not in reply.headers


def test_a_public_server_stays_shut_without_keys(library):
    client = create_app(library, public=True).test_client()
    assert {call(client, route).status_code for route in GUARDED} == {401}
    assert client.get("/health", headers={"Host": "search.example"}).status_code == 200


@pytest.fixture
def no_binding(monkeypatch):
    """So that a broken check fails the test, and opens nothing."""
    monkeypatch.setattr(
        "server.workers._free_address", lambda *address: pytest.fail(f"It would bind {address}")
    )


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "search.example"])
def test_it_refuses_to_bind_wide_without_a_key(cli, no_binding, host):
    assert "nearfold keys create" in cli("serve", "--host", host, status=1).err


@pytest.mark.parametrize("name", ["NEARFOLD_LOG_LEVEL", "NEARFOLD_LEASE_SECONDS"])
def test_a_bad_setting_stops_the_server_at_once(cli, no_binding, monkeypatch, name):
    monkeypatch.setenv(name, "lots")
    assert name in cli("serve", status=1).err


def test_a_port_in_use_is_named(cli):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "--port" in cli("serve", "--port", taken.getsockname()[1], status=1).err
