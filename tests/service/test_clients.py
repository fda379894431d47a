"""Clients that are generated from the OpenAPI file, with each generator's defaults, against a real server."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from server.api.openapi import describe_api

PYTHON = """
import sys
from nearfold_client import AuthenticatedClient
from nearfold_client.api.default import search_by_get, search_by_post
from nearfold_client.models import Search, SearchFilterType0

client = AuthenticatedClient(sys.argv[1], token=sys.argv[2])
assert search_by_get.sync("notes", client=client, q="cache").total == 2
asked = Search(q="cache", filter_=SearchFilterType0.from_dict({"year": 2}))
found = search_by_post.sync("notes", client=client, body=asked)
assert search_by_post.sync("other", client=client, body=Search(q="cache")).code == "collection_not_found"
print(found.hits[0].id)
"""
TYPESCRIPT = """
import createClient from "openapi-fetch";
import type { paths } from "./nearfold.js";

declare const process: { argv: string[] };
const [, , baseUrl, key] = process.argv;
const client = createClient<paths>({ baseUrl, headers: { Authorization: `Bearer ${key}` } });
const params = { path: { name: "notes" } };
const added = [{ id: "3", text: "cache", metadata: { year: 3 } }];
await client.POST("/v1/collections/{name}/documents", { params, body: added });
await client.POST("/v1/collections/{name}/search", { params, body: { q: "cache" } });
const body = { q: "cache", filter: { year: 3 } };
const { data } = await client.POST("/v1/collections/{name}/search", { params, body });
console.log(data?.hits[0].id);
"""
PACKAGES = ["openapi-typescript@7", "openapi-fetch@0.14", "typescript@5"]


@pytest.fixture
def run(library, tmp_path):
    library.collection("notes").add(
        {"id": str(year), "text": f"cache {year}", "year": year} for year in (1, 2)
    )
    (tmp_path / "openapi.json").write_text(json.dumps(describe_api()))

    def run(*command):
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout + done.stderr

    return run


def test_no_optional_field_has_a_default_that_would_make_it_required():
    schemas = describe_api()["components"]["schemas"].values()
    assert [
        name for one in schemas for name, own in one.get("properties", {}).items() if "default" in own
    ] == []


@pytest.mark.slow
@pytest.mark.sqlite
def test_a_python_client(library, run, server, monkeypatch):
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=":")
    printed = run("openapi-python-client", "generate", "--path", "openapi.json", "--meta", "none")
    assert "not be generated" not in printed and "Unable to" not in printed, printed
    assert run(sys.executable, "-c", PYTHON, server.url, library.keys.create()["key"]).strip() == "2"


@pytest.mark.slow
@pytest.mark.sqlite
def test_a_typescript_client(library, run, server, tmp_path):
    (tmp_path / "package.json").write_text('{"type": "module"}')
    (tmp_path / "main.ts").write_text(TYPESCRIPT)
    run("npm", "install", "--no-audit", "--no-fund", "--ignore-scripts", *PACKAGES)
    run("node_modules/.bin/openapi-typescript", "openapi.json", "--output", "nearfold.d.ts")
    run("node_modules/.bin/tsc", "--strict", "--module", "nodenext", "--target", "es2022", "main.ts")
    assert (
        run("node", "--no-warnings", "main.js", server.url, library.keys.create("write")["key"]).strip()
        == "3"
    )
