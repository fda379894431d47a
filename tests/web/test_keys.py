import time
from pathlib import Path

import jwt
import pytest
from playwright.sync_api import expect

from retrieval.admin.keys import hashed
from tests.web.waiting import wait_for_search_page


@pytest.fixture
def keys(site_library, refusals):
    refusals.add(401)
    yield {role: site_library.keys.create(role, name=role)["key"] for role in ("read", "write")}
    for key in site_library.keys.described():
        site_library.keys.revoke(key["name"])
    site_library.keys.open()


def sign_in(page, key):
    page.get_by_label("Key", exact=True).fill(key)
    page.get_by_role("button", name="Sign in").click()


def test_a_read_key_searches_exports_and_reads_reports_but_changes_nothing(page, visit, notes, keys):
    verdict = notes.evaluate()["verdict"]
    visit("search", q="honey")
    sign_in(page, "nf_wrong")
    expect(page.get_by_role("alert")).to_contain_text("This key is not known")
    sign_in(page, keys["read"])
    page.get_by_text("Export").click()
    with page.expect_download() as download:
        page.get_by_role("button", name="CSV").click()
    assert "honey" in Path(download.value.path()).read_text()

    page.locator(".hit h3 a").first.click()
    expect(page.locator("#labels")).to_contain_text("bees")
    expect(page.get_by_label("Add a label")).to_be_hidden()
    visit("reports")
    expect(page.frame_locator("iframe").locator(".verdict")).to_have_text(verdict)
    expect(page.get_by_role("button", name="Measure search")).to_be_hidden()
    assert page.context.cookies() == []

    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_role("heading", name="Sign in")).to_be_visible()


def test_a_write_key_cannot_train_and_is_asked_for_again_once_revoked(page, visit, site_library, keys):
    visit("overview")
    sign_in(page, keys["write"])
    expect(page.get_by_role("button", name="Choose files")).to_be_visible()
    expect(page.get_by_text("Training takes a key with the admin role.")).to_be_visible()
    visit("search")
    expect(page.locator(".hit")).to_have_count(10)
    wait_for_search_page(page)
    site_library.keys.revoke("write")
    page.get_by_role("searchbox").fill("honey")
    expect(page.get_by_role("heading", name="Sign in")).to_be_visible()


def test_a_shared_link_searches_and_reads_just_its_documents(page, visit, notes, keys):
    """The page fixture fails on any request that the token is refused."""
    bees = notes.status()["labels"]["bees"]
    visit("search", filter='{"labels": {"$in": ["bees"]}}')
    sign_in(page, keys["read"])
    page.locator("summary", has_text="More").click()
    page.get_by_role("button", name="Share a link").click()
    expect(page.get_by_role("heading", name=f"Share {bees} documents")).to_be_visible()
    page.get_by_role("button", name="Make a link").click()
    shared = page.get_by_label("Link", exact=True).input_value()

    page.goto(shared)
    expect(page.locator("#role")).to_contain_text("some documents, until")
    expect(page.locator("#tally")).to_contain_text(str(bees))
    wait_for_search_page(page)
    assert "key=" not in page.url
    expect(page.locator("#tabs a:visible")).to_have_text(["Search"])
    expect(page.get_by_text("Export")).to_be_hidden()
    page.get_by_role("searchbox").fill("honey")
    page.get_by_role("searchbox").press("Enter")
    page.locator(".hit:has(mark) h3 a").first.click()
    expect(page.locator("#similar li").first).to_be_visible()
    visit("map")
    expect(page.get_by_role("searchbox")).to_be_visible()
    page.get_by_label("nearfold: all collections").click()
    expect(page.locator("#collections li")).to_contain_text([f"{bees} documents"])


def test_an_expired_link_says_so_and_leaves_the_readers_own_key(page, visit, site, keys):
    claims = {"filter": {"labels": "bees"}, "exp": time.time() - 1}
    token = jwt.encode(claims, hashed(keys["read"]), headers={"kid": "read"})
    visit("search")
    sign_in(page, keys["read"])
    expect(page.locator(".hit")).to_have_count(10)
    page.goto(f"{site.url}/search?collection=notes#key={token}")
    expect(page.get_by_role("alert")).to_contain_text("This token has expired")
    page.reload()
    expect(page.locator("#role")).to_have_text("read key")
