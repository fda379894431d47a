import json
from pathlib import Path

import pytest
from playwright.sync_api import expect

from benchmarks.scaling.waits import wait_for
from tests import corpus
from tests.corpus import ids
from tests.web.waiting import wait_for_search_page


def expect_hits(page, wanted, column=0):
    links = page.locator(".hits").nth(column).locator("h3 a")
    expect(links).to_have_count(len(wanted))
    for place, id in enumerate(wanted):
        expect(links.nth(place).and_(page.locator(f"[href*='&id={id}&']"))).to_be_visible()


def exported(page, choice="JSON Lines"):
    page.get_by_text("Export").click()
    with page.expect_download() as download:
        page.get_by_role("button", name=choice).click()
    return [json.loads(line)["id"] for line in Path(download.value.path()).read_text().splitlines()]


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
    found = exported(page)
    assert len(found) > 10
    assert found == ids(notes.search("invoice", mode="keyword", limit=200))


def test_a_misspelling_is_forgiven_and_shown_and_can_be_searched_as_typed(page, visit, notes):
    visit("search", mode="keyword")
    page.get_by_role("searchbox").press_sequentially("satel", delay=30)
    expect(page.locator(".reading")).to_contain_text("Searched satel…")
    page.keyboard.type("ite")
    expect(page.locator(".reading")).to_contain_text("Searched satellite for satelite,")
    expect_hits(page, ids(notes.search("satelite", mode="keyword", typos=True, prefix=True)))
    page.get_by_role("link", name="Search as typed").click()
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


def test_a_stale_reply_never_replaces_a_newer_one(page, visit, line, notes):
    visit("search", mode="keyword")
    wait_for_search_page(page)
    line.hold('"q":"rocket","mode":"keyword","filter"')
    page.get_by_role("searchbox").fill("rocket")
    assert wait_for(lambda: page.wait_for_timeout(50) or line.holding.is_set())
    page.get_by_role("searchbox").fill("honey")
    honey = notes.search("honey", mode="keyword")
    expect_hits(page, ids(honey))
    # The timer fires only after all that the page does with the reply's text.
    page.evaluate("""() => {
        const read = Response.prototype.text;
        Response.prototype.text = async function () {
            const text = await read.call(this);
            if (text.includes("rocket")) setTimeout(() => (window.staleHandled = true));
            return text;
        };
    }""")
    line.release()
    assert wait_for(lambda: page.evaluate("window.staleHandled"))
    expect_hits(page, ids(honey))
    expect(page.locator("#tally")).to_have_text(f"{honey['total']} hits")


def test_two_filters_ticked_before_the_first_answer_both_hold(page, visit, line):
    visit("search", q="report", mode="keyword")
    wait_for_search_page(page)
    line.hold("bees")
    for label in ("bees", "space"):
        page.get_by_role("group", name="Label", exact=True).get_by_label(label).click()
    line.release()
    expect(page.locator("#applied")).to_contain_text("bees or space")


def test_a_boolean_query_shows_its_mistake_and_then_how_it_was_read(page, visit, notes, refusals):
    refusals.add(400)
    visit("search")
    page.get_by_role("button", name="Boolean").click()
    page.get_by_role("searchbox").fill("honey OR wax ) queen")
    expect(page.locator(".mistake mark")).to_have_text(")")
    page.get_by_role("searchbox").fill("(honey OR wax) que*")
    wanted = notes.search("(honey OR wax) que*", syntax="boolean")
    expect(page.locator(".reading code")).to_have_text(wanted["parsed"])
    expect_hits(page, ids(wanted))
    assert len(exported(page)) == wanted["total"]


@pytest.mark.parametrize("syntax", ["", "boolean"])
def test_a_word_processors_dash_excludes(page, visit, notes, syntax):
    visit("search", q="honey –queen", mode="keyword", syntax=syntax)
    wanted = {
        one["id"]
        for one in corpus.documents()
        if "honey" in (text := f"{one['title']} {one['text']}".lower()) and "queen" not in text
    }
    assert set(exported(page)) == wanted


def test_a_range_that_ends_before_it_starts_gets_a_hint(page, visit):
    visit("search")
    page.get_by_label("year: from").fill("2022")
    page.get_by_label("year: to").fill("2016")
    page.keyboard.press("Enter")
    expect(page.get_by_text("From (2022) is later than To (2016)")).to_be_visible()
    visit("search", filter='{"metadata.year": {"$gte": 2022, "$lte": 2016}}')
    expect(page.locator(".empty")).to_contain_text("is later than")


def test_sorting_a_row_for_a_thread_and_a_drag_over_the_timeline(page, visit):
    titles = page.locator(".hit h3")
    visit("search", "mail", q="seal")
    wait_for_search_page(page)
    page.get_by_label("Sort").select_option(label="date, newest first")
    expect(titles).to_have_text(["Audit", "Lunch", "Re: Leak", "Leak"])
    page.get_by_label("One row for").select_option(label="Each thread")
    expect(titles).to_have_text(["Audit", "Lunch", "Re: Leak"])
    expect(page.locator(".hit .badge")).to_have_text("1 more in its thread")
    wait_for_search_page(page)
    box = page.locator(".plot").bounding_box()
    page.mouse.move(box["x"] + 0.2 * box["width"], box["y"] + 20)
    page.mouse.down()
    page.mouse.move(box["x"] + 0.8 * box["width"], box["y"] + 20)
    page.mouse.up()
    expect(titles).to_have_text(["Lunch", "Re: Leak"])
    expect(page.locator("#applied")).to_contain_text("from 2025-04-09 to 2025-04-20")
    expect(page.get_by_label("date: to")).to_have_value("2025-04-20")


def test_marks_outlast_a_visit_to_a_document_but_not_a_new_query(page, visit, notes):
    visit("search", q="honey")
    for place in range(3):
        page.get_by_role("button", name="More like this").nth(place).click()
    page.locator(".hit h3 a").last.click()
    expect(page.locator("#title")).not_to_be_empty()
    page.go_back()
    expect(page.locator("[data-mark][aria-pressed=true]")).to_have_count(3)
    page.get_by_role("searchbox").fill("rocket")
    page.keyboard.press("Enter")
    expect_hits(page, ids(notes.search("rocket")))
    page.get_by_role("button", name="More like this").first.click()
    page.get_by_role("button", name="Search again").click()
    expect(page.locator("#applied")).to_contain_text("More like")
    page.get_by_role("searchbox").fill("invoice")
    expect_hits(page, ids(notes.search("invoice")))


def test_a_search_by_examples_exports_the_marked_and_the_nearest(page, visit, notes):
    visit("search", more="d1")
    page.get_by_label("How many of the nearest").select_option("25")
    expect(page.locator("#pages")).to_contain_text("Page 1 of 3")
    found = exported(page, "The marked and the 25 nearest as JSON Lines")
    assert set(found) == {"d1", *ids(notes.similar("d1", limit=25))}


def test_a_saved_search_is_there_for_another_browser_and_in_the_term_report(page, visit, notes):
    visit("search", q="hon* w/3 wax", syntax="boolean", filter='{"metadata.year": {"$gte": 2018}}')
    page.get_by_role("button", name="Save", exact=True).click()
    page.get_by_label("Name", exact=True).fill("Wax/honey")
    page.keyboard.press("Enter")
    expect(page.locator("#saved")).to_contain_text("Wax/honey")
    [saved] = notes.saved_searches()
    page.evaluate("sessionStorage.clear(); localStorage.clear()")
    visit("search")
    page.get_by_role("link", name="Wax/honey").click()
    expect_hits(page, ids(notes.search(**saved["parameters"])))

    page.get_by_text("More", exact=True).click()
    page.get_by_role("link", name="Term report").click()
    page.get_by_label("Boolean queries").fill("queen")
    page.get_by_role("button", name="Add the saved").click()
    expect(page.get_by_label("Boolean queries")).to_have_value("queen\nhon* w/3 wax")
    page.get_by_role("button", name="Count").click()
    report = notes.term_report(["queen", "hon* w/3 wax"], saved["parameters"]["filter"])
    figures = [
        str(term[name]) for term in report["terms"] for name in ("documents", "with_families", "unique")
    ]
    expect(page.locator("tbody .figure")).to_have_text(figures)
    with page.expect_download() as download:
        page.get_by_role("button", name="CSV").click()
    assert "hon* w/3 wax" in Path(download.value.path()).read_text()
    page.reload()
    expect(page.locator("tbody .figure")).to_have_text(figures)

    visit("search")
    page.get_by_role("button", name="Delete the saved search").click()
    page.get_by_role("button", name="Delete", exact=True).click()
    expect(page.locator("#saved")).to_be_empty()
    assert notes.saved_searches() == []


def test_copies_are_one_row_one_export_and_beside_each_other(page, visit):
    visit("search", "mail", q="flange")
    expect(page.locator(".hit")).to_have_count(2)
    page.get_by_text("Export").click()
    page.get_by_label("Only one of each set of copies").check()
    page.keyboard.press("Escape")
    assert len(exported(page)) == 1
    page.get_by_label("One row for").select_option(label="Each set of copies")
    expect(page.locator(".hit .badge")).to_have_text("1 more in its set of copies")
    page.locator(".hit h3 a").click()
    expect(page.locator("#copies li p")).to_have_text(["box/letter.txt", "box/old/letter.txt"])
    page.get_by_role("link", name="Its copies").click()
    expect(page.locator("#tally")).to_have_text("2 documents")
