"""Pages of other sites can call the server only if it names them, and only with a key."""

import subprocess
import sys

import pytest
import requests

from server.app import create_app
from tests.helpers import NOTES

SITE = "https://example.com"
ALLOWED = "Access-Control-Allow-Origin"


def asked(library, origins, method="GET", origin=SITE, **headers):
    library.collection("notes").create()
    client = create_app(library, origins=origins).test_client()
    return client.open(f"{NOTES}/search", method=method, headers={"Origin": origin, **headers})


def test_a_named_site_gets_replies_and_errors(library):
    key, origins = library.keys.create("search")["key"], ["HTTPS://Example.com:443/"]
    ahead = asked(library, origins, "OPTIONS")
    assert ahead.status_code == 204 and "Authorization" in ahead.headers["Access-Control-Allow-Headers"]
    for headers, status in [({"Authorization": f"Bearer {key}"}, 200), ({}, 401)]:
        reply = asked(library, origins, **headers)
        assert (reply.status_code, reply.headers[ALLOWED], reply.headers["Vary"]) == (status, SITE, "Origin")
    assert asked(library, ["*"]).headers[ALLOWED] == "*"


@pytest.mark.parametrize("method", ["GET", "OPTIONS"])
def test_no_other_site_does_and_none_without_keys(library, method):
    without_keys = asked(library, [SITE, "*"], method)
    assert without_keys.status_code == 403 and ALLOWED not in without_keys.headers
    library.keys.create("search")
    assert ALLOWED not in asked(library, [], method).headers
    for other in ("http://example.com", f"{SITE}.test", f"{SITE}:8443", "null"):
        assert ALLOWED not in asked(library, [SITE], method, other).headers


@pytest.mark.sqlite
def test_the_address_is_printed_once_and_only_when_it_answers(tmp_path):
    command = [
        sys.executable,
        "-m",
        "indexer.cli",
        "serve",
        "--data",
        tmp_path,
        "--port",
        "0",
        "--workers",
        "2",
    ]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            assert requests.get(f"{process.stderr.readline().split()[-1]}/health/live", timeout=60).ok
        finally:
            process.terminate()
        assert "Serving" not in process.stderr.read()


def test_serve_refuses_a_slip_and_a_library_without_keys(cli):
    assert "keys create" in cli("serve", "--port", 0, "--allow-origin", SITE, status=1).err
    for slip in ("example.com", f"{SITE}/search", "null"):
        assert "not an origin" in cli("serve", "--port", 0, "--allow-origin", slip, status=1).err
