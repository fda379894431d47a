import json
from pathlib import Path

from playwright.sync_api import expect

from tests.corpus import ids
from tests.web.waiting import wait_for_search_page


def expect_hits(page, wanted, column=0):
    links = page.locator(".hits").nth(column).locator("h3 a")
    expect(links).to_have_count(len(wanted))
    for place, id in enumerate(wanted):
        expect(links.nth(place).and_(page.locator(f"[href*='&id={id}&']"))).to_be_visible()


def test_filters_and_pages_live_in_the_url(page, visit, notes):
    visit("search", q="honey pump queen")
    page.get_by_label("year: from").fill("2017")
    page.keyboard.press("Enter")
    wait_for_search_page(page)
    page.get_by_role("group", name="Label", exact=True).get_by_label("bees").click()
    wanted = {"labels": "bees", "year": {"$gte": 2017}}
    first, second = (ids(notes.search("honey pump queen", filter=wanted, offset=at)) for at in (0, 10))
    expect_hits(page, first)
    page.get_by_role("link", name="Next").click()
    expect_hits(page, second)
    page.reload()
    expect_hits(page, second)
    page.go_back()
    expect_hits(page, first)
    page.get_by_role("button", name="Remove year").click()
    expect_hits(page, ids(notes.search("honey pump queen", filter={"labels": "bees"})))


def test_marked_hits_steer_the_next_search(page, visit, notes):
    visit("search", q="honey pump")
    liked, disliked = ids(notes.search("honey pump"))[:2]
    page.get_by_role("button", name="More like this").nth(0).click()
    page.get_by_role("button", name="Less", exact=True).nth(1).click()
    page.get_by_role("button", name="Search again").click()
    expect_hits(page, ids(notes.similar([{"text": "honey pump"}, liked], [disliked])))
    expect(page.locator("#applied")).to_contain_text(notes.get(liked)["title"])


def test_two_modes_side_by_side_and_why(page, visit, notes):
    visit("search", q="rocket orbit", mode="topic")
    wait_for_search_page(page)
    page.get_by_label("Compare with").select_option("lsa")
    expect_hits(page, ids(notes.search("rocket orbit", mode="lsa")), column=1)
    expect_hits(page, ids(notes.search("rocket orbit", mode="topic")))
    page.get_by_role("button", name="Why this hit").first.click()
    expect(page.locator(".why:visible .signal")).to_contain_text("Topic")


def test_export_holds_every_match(page, visit, notes):
    visit("search", q="invoice", mode="keyword")
    page.get_by_text("Export").click()
    with page.expect_download() as download:
        page.get_by_role("button", name="JSON Lines").click()
    exported = [json.loads(line)["id"] for line in Path(download.value.path()).read_text().splitlines()]
    assert len(exported) > 10
    assert exported == ids(notes.search("invoice", mode="keyword", limit=200))


def test_a_misspelling_finds_nothing_and_offers_the_word(page, visit, notes):
    visit("search", q="satelite", mode="keyword")
    expect(page.get_by_role("heading", name="Nothing found")).to_be_visible()
    page.get_by_role("link", name="satellite").click()
    expect_hits(page, ids(notes.search("satellite", mode="keyword")))


def test_a_failed_search_says_why_and_can_be_tried_again(page, visit, notes, refusals):
    refusals.add(503)
    busy = {"code": "database_busy", "message": "The database is busy."}
    page.route("**/notes/search?", lambda route: route.fulfill(status=503, json=busy), times=1)
    visit("search", q="honey")
    expect(page.get_by_role("alert")).to_contain_text("The database is busy.")
    page.get_by_role("button", name="Try again").click()
    expect_hits(page, ids(notes.search("honey")))
