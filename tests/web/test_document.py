from playwright.sync_api import expect

import indexer
from tests import corpus


def test_a_suggestion_is_accepted(page, visit, site_library):
    filing = site_library.collection("filing")
    filing.add([*corpus.documents(40), {"id": "new", "text": corpus.TOPICS["bees"]}])
    indexer.train_classifier(filing, method="linear")
    visit("document", "filing", id="new")
    page.get_by_role("button", name="Accept bees").click()
    expect(page.locator("#labels")).to_have_text("bees")
    assert filing.get("new")["labels"] == ["bees"]


def test_tangents_are_trained_on_first_need(page, visit, notes):
    visit("document", id="d1")
    page.get_by_text("Tangents:").click()
    expect(page.locator(".tangent").first).to_be_visible()
    strongest = notes.tangents("d1")["tangents"][0]
    expect(page.locator(".added").first).to_have_text("+ " + ", ".join(strongest["added"]))


def test_a_hit_in_a_long_paged_text_opens_on_its_page(page, visit, site_library):
    pages = ["filler words " * 500 + "\f"] * 60
    pages[29] = "the zeppelin landed\f"
    site_library.collection("long").add([{"id": "book", "text": "".join(pages)}])
    visit("search", "long", q="zeppelin")
    page.get_by_role("link", name="book").click()
    expect(page.locator("#text mark")).to_be_in_viewport()
    expect(page.get_by_text("Page 40")).to_have_count(0)
    page.get_by_role("button", name="Show more of the text").click()
    expect(page.get_by_text("Page 40")).to_be_visible()
