import json

import pytest
from playwright.sync_api import expect

from tests import corpus
from tests.web.waiting import wait_for_search_page

MARKUP = '<img src=x onerror="alert(1)"><b>'
NAME = "<b>資料 é?#%&"
ID = "/box/3 é?#%.txt"


def expect_as_text(page, selector):
    expect(page.locator(selector).first).to_contain_text(MARKUP)
    expect(page.locator("main img, main b")).to_have_count(0)


def test_markup_in_names_titles_labels_and_metadata(page, site):
    fields = {"title": MARKUP, "labels": [MARKUP], "metadata": {MARKUP: MARKUP, "account": 9007199254740993}}
    document = {"id": ID, "text": f"Straße 🙂 图书馆 pump {MARKUP}", **fields}
    files = {"a.jsonl": json.dumps(document).encode(), "<img src=x><b>.png": b"\x89PNG\0\0"}
    page.goto(site.url)
    page.get_by_label("Name", exact=True).fill(NAME)
    page.locator("#files").set_input_files(
        [{"name": name, "mimeType": "text/plain", "buffer": content} for name, content in files.items()]
    )
    expect(page.locator(".skips")).to_contain_text("<img src=x><b>.png")
    expect(page.get_by_role("heading", name=NAME, exact=True)).to_be_visible()

    page.get_by_role("link", name="Search now").click()
    page.get_by_role("searchbox").fill("pump")
    expect(page.locator(".snippet mark")).to_have_text("pump")
    wait_for_search_page(page)
    for selector in (".hit h3", ".snippet", ".hit .chip", ".facet legend", ".facet .value"):
        expect_as_text(page, f"{selector}:has-text('<img')")
    page.get_by_label("9007199254740993").check()
    expect(page.locator("#applied")).to_contain_text("9007199254740993")
    wait_for_search_page(page)

    page.locator(".hit h3 a").click()
    expect(page.locator("#id")).to_have_text(ID)
    for selector in ("#title", "#text", "#labels", "#metadata dt", "#metadata dd"):
        expect_as_text(page, selector)
    page.get_by_role("link", name="Review").click()
    expect_as_text(page, "#label-list")
    page.locator("#label-list a").click()
    expect_as_text(page, "#label")


def test_markup_on_the_map_and_in_a_report(page, visit, notes):
    notes.label([one["id"] for one in corpus.documents()[:60]], add=[MARKUP])
    try:
        visit("map", colour="label")
        expect_as_text(page, "#legend")
        notes.evaluate()
    finally:
        notes.undo()
    visit("reports")
    expect(page.frame_locator("iframe").locator(".labels")).to_contain_text(MARKUP)
    expect(page.frame_locator("iframe").locator("img, b")).to_have_count(0)


@pytest.mark.parametrize(
    "path",
    [
        "/",
        "/overview",
        "/search",
        "/terms",
        "/produce",
        "/document",
        "/map",
        "/review",
        "/reports",
        "/manage",
    ],
)
def test_pages_allow_only_their_own_scripts_and_styles(library, path):
    from server.app import create_app

    policy = create_app(library).test_client().get(path).headers["Content-Security-Policy"]
    assert "default-src 'none'; script-src 'self'; style-src 'self'" in policy
    assert "unsafe" not in policy
