"""`nearfold mcp`, as the SDK's own client sees it."""

import json
import os
import sys

import anyio.from_thread
import pytest
from mcp import Client, StdioServerParameters

from server import callers
from server.mcp import assistant_server
from tests.assistant import called

READS = {"list_collections", "search", "passages", "read", "more_like_this", "count"}
MANUAL = (
    "# Pumps\n\n## Starting\n\nOpen the valve.\n\n## Seals\n\nA gland seal is replaced every 900 hours.\n"
)


def ask(library, tool, role="read", **arguments):
    server = assistant_server(callers.local(library, None, role), may_label=role == "write")
    return called(server, tool, {"collection": "notes", **arguments})


def test_it_serves_a_library_on_standard_input_and_only_reads(trained_library, trained):
    trained_library.keys.create("admin")
    trained.add({"id": "ü/1 #2", "title": "Pumps", "text": MANUAL})
    where = ["--data", str(trained_library.path), "--database", trained_library.url or ""]
    program = StdioServerParameters(
        command=sys.executable, args=["-m", "indexer.cli", "mcp", *where], env=dict(os.environ)
    )

    async def talk():
        async with Client(program) as client:
            tools = (await client.list_tools()).tools
            assert {tool.name for tool in tools} == READS
            assert all(tool.description and tool.annotations.read_only_hint for tool in tools)

            async def call(tool, **arguments):
                result = await client.call_tool(tool, {"collection": "notes", **arguments})
                return json.loads(result.content[0].text)

            assert (await call("search", query="gland seal"))["hits"][0]["id"] == "ü/1 #2"
            best = (await call("passages", query="When is a gland seal replaced?"))["passages"][0]
            part = await call(
                "read", id=best["id"], start=best["start"], characters=best["end"] - best["start"]
            )
            assert part["text"] == best["text"] and "900 hours" in best["text"]
            assert best["citation"].startswith("ü/1 #2")
            assert (
                await client.call_tool("label", {"collection": "notes", "ids": ["d1"], "label": "x"})
            ).is_error

    with anyio.from_thread.start_blocking_portal() as portal:
        portal.call(talk)


def test_counts_are_exact_and_every_id_can_be_had(trained_library, trained):
    wanted = {
        one["id"] for one in trained.export() if "honey" in f"{one['title']} {one['text']}".lower().split()
    }
    first = ask(trained_library, "count", query="honey", facets=["labels"], limit=5)
    rest = ask(trained_library, "count", query="honey", offset=first["next_offset"], limit=200)
    assert first["total"] == len(wanted) > 5 and {*first["ids"], *rest["ids"]} == wanted
    assert sum(count for _, count in first["facets"]["labels"]) == len(wanted) and "next_offset" not in rest
    assert ask(trained_library, "count", limit=0)["total"] == trained.status()["documents"]
    (example, *_) = first["ids"]
    assert (
        ask(trained_library, "more_like_this", ids=[example])["hits"][0]["labels"]
        == trained.get(example)["labels"]
    )


def test_replies_are_bounded_and_say_when_there_is_no_answer(library, collection):
    notes = library.collection("notes")
    fields = {f"field {n}": "long " * 500 for n in range(200)}
    notes.add(
        {"id": str(n), "title": "pump " * 200, "text": f"```\n{'pump ' * 20_000}\n```", **fields}
        for n in range(6)
    )
    for tool, arguments in [
        ("list_collections", {}),
        ("search", {"query": "pump"}),
        ("passages", {"query": "pump"}),
        ("read", {"id": "1"}),
        ("count", {"facets": ["field 1"]}),
    ]:
        assert 100 < len(json.dumps(ask(library, tool, **arguments))) < 18_000, tool
    assert ask(library, "read", id="1")["next_start"] == 4000
    for tool in ("search", "passages", "count"):
        assert ask(library, tool, query="zeppelin")["note"].startswith("No answer")
    assert (
        "no answer" in ask(library, "passages", query="Which pump did the zeppelin's captain marry?")["note"]
    )
    assert "no document with the id" in ask(library, "read", id="7")
    assert "character 7" in ask(library, "count", query="pump (")
    assert "no collection" in ask(library, "search", collection="other", query="pump").lower()


def test_its_labels_are_its_own_and_leave_a_persons_alone(library):
    notes = library.collection("notes")
    notes.add({"id": id, "text": f"pump {id}"} for id in "abc")
    notes.label("a", add=["urgent"], reviewer="ann")
    notes.label("b", add=["urgent"])
    reply = ask(library, "label", "write", ids=list("abc"), label="urgent", verdict="reject", note="No leak.")
    assert (reply["changed"], reply["left_to_a_person"]) == (1, ["a", "b"])
    last = notes.events("urgent")["events"][-1]
    assert (last["id"], last["reviewer"], last["note"]) == ("c", "assistant", "No leak.")
    assert notes.status()["labels"] == {"urgent": 2}


def test_through_a_server_it_has_just_what_its_key_has(library, server, cli):
    notes = library.collection("notes")
    notes.add({"id": owner, "text": "pump", "owner": owner} for owner in ("ann", "bob"))
    own = library.keys.create("search", filter={"owner": "ann"})["key"]
    for call in (callers.remote(server.url, own), callers.local(library, own, "read")):
        assert called(assistant_server(call), "count", {"collection": "notes"})["ids"] == ["ann"]
    assert "Send a key" in cli("mcp", "--url", server.url, status=1).err
    persons = library.keys.create("write", name="ann")["key"]
    assert (
        "key of its own" in cli("mcp", "--url", server.url, "--key", persons, "--allow-labels", status=1).err
    )
    call = callers.remote(server.url, library.keys.create("write", name="assistant-2")["key"])
    called(assistant_server(call, True), "label", {"collection": "notes", "ids": ["bob"], "label": "x"})
    assert [event["reviewer"] for event in notes.events("x")["events"]] == ["assistant-2"]


@pytest.mark.sqlite
def test_it_makes_no_library_where_there_is_none(cli, tmp_path):
    assert "no library" in cli("mcp", status=1).err and not (tmp_path / "data").exists()
    assert "not a server's address" in cli("mcp", "--url", "localhost:8000", status=1).err
