"""The tutorial that goes from Markdown to a page on another origin, and to an assistant's cited answer."""

import json
import os
import shutil
import sys
import threading
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

from mcp import StdioServerParameters
from playwright.sync_api import expect

from tests.assistant import called
from tests.manual.pages import ROOT, blocks, lines
from tests.manual.reader import Shell

PAGE = "tutorials/assistant.md"


@contextmanager
def site_of(folder):
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder)) as site:
        threading.Thread(target=site.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{site.server_port}"
        site.shutdown()


def test_the_page_finds_and_the_assistant_cites(browser, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(ROOT / "docs/tutorials/data", tmp_path / "data"))
    settings, question, shown = (json.loads(block) for _, block in blocks(PAGE, "json"))
    with site_of("site") as origin, Shell(monkeypatch) as shell, browser.new_page() as page:
        typed = [line for _, block in blocks(PAGE, "sh") for line in lines(block)]
        printed = [shell.type(line.replace("http://localhost:5173", origin)) for line in typed]
        token = json.loads(printed[-1])["token"]

        page.goto(f"{origin}/#token={token}&server={shell.server.url}")
        page.get_by_role("searchbox").fill("holliday")
        expect(page.get_by_role("listitem")).to_have_count(1)
        expect(page.get_by_role("listitem")).to_contain_text("27 days of paid holiday")

        own = json.dumps(settings["mcpServers"]["handbook"]).replace(
            "http://localhost:8000", shell.server.url
        )
        own = json.loads(own.replace("TOKEN", token))
        program = StdioServerParameters(
            command=sys.executable, args=["-m", "indexer.cli", *own["args"]], env=os.environ | own["env"]
        )
        (passage,) = called(program, "passages", question)["passages"]
        assert shown.items() <= passage.items() and "five unused days" in passage["text"]
