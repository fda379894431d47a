"""Search, the map, the term report and saved searches mean the same by a query."""

import csv
import json
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.web.waiting import wait_for_search_page


def test_the_map_says_what_it_forgave_and_lights_nothing_for_a_mistake(page, visit, notes, refusals):
    refusals.add(400)
    visit("map", q="honney")
    expect(page.locator("#remarks")).to_contain_text("Searched honey for honney")
    page.get_by_role("link", name="Search as typed").click()
    expect(page.locator("#caption")).to_contain_text("0 hits")
    page.get_by_label("Light up a search").fill("wax w/3 queen")
    page.get_by_role("button", name="Boolean").click()
    expect(page.locator("#caption")).to_contain_text(
        f"{notes.search('wax w/3 queen', syntax='boolean')['total']} hits"
    )
    page.get_by_label("Light up a search").fill("wax AND")
    page.get_by_label("Light up a search").press("Enter")
    expect(page.locator(".mistake")).to_be_visible()
    expect(page.locator("#caption")).not_to_contain_text("hits")
    page.get_by_label("Light up a search").fill("what do bees make")
    page.get_by_role("button", name="Boolean").click()
    expect(page.get_by_role("button", name="Boolean")).to_have_attribute("aria-pressed", "false")
    expect(page.get_by_role("link", name="List them")).to_be_visible()


def test_a_search_as_typed_is_saved_as_typed(page, visit, notes):
    visit("search", q="honney pump", exact="1", mode="keyword")
    page.get_by_role("button", name="Save", exact=True).click()
    page.get_by_label("Name", exact=True).press("Enter")
    expect(page.locator("#saved")).to_contain_text("honney pump")
    visit("search")
    page.get_by_role("link", name="honney pump").click()
    expect(page.locator("#tally")).to_have_text(f"{notes.search('pump', mode='keyword')['total']} hits")
    notes.delete_search("honney pump")


def test_less_after_a_forgiven_typo_keeps_the_other_hits(page, visit):
    visit("search", q="honney")
    wait_for_search_page(page)
    page.get_by_role("button", name="Less").first.click()
    page.get_by_role("button", name="Search again").click()
    expect(page.locator("#tally")).to_contain_text("The nearest")
    expect(page.locator(".hit").first).to_contain_text("bees")


def test_a_saved_search_brings_its_filter_to_the_term_report(page, visit, notes, refusals):
    refusals.add(400)
    recent = {"metadata.year": {"$gte": 2018}}
    notes.save_search("Recent wax", q="wax", syntax="boolean", filter=recent)
    totals = [notes.search("wax", syntax="boolean", filter=own)["total"] for own in (None, recent)]
    visit("terms")
    page.get_by_role("button", name="Add the saved").click()
    expect(page.get_by_label("Boolean queries")).to_have_value("Saved search: Recent wax")
    page.get_by_label("Boolean queries").fill("wax\nSaved search: Recent wax")
    page.get_by_role("button", name="Count").click()
    expect(page.locator("tbody td:nth-of-type(1)")).to_have_text(list(map(str, totals)))
    with page.expect_download() as download:
        page.get_by_role("button", name="CSV").click()
    rows = list(csv.DictReader(Path(download.value.path()).read_text("utf-8-sig").splitlines()))
    assert [int(row["documents"]) for row in rows] == [*totals, totals[0]]
    assert (totals[0] > totals[1] > 0, json.loads(rows[1]["filter"])) == (True, recent)
    notes.delete_search("Recent wax")

    page.get_by_label("Boolean queries").fill("wax\n\nqueen AND\nhive")
    page.get_by_role("button", name="Count").click()
    expect(page.locator(".mistake")).to_contain_text("queen AND")
    assert (
        page.locator("#queries").evaluate("box => box.value.slice(box.selectionStart, box.selectionEnd)")
        == "queen AND"
    )


def test_a_double_click_labels_once_and_keeps_its_undo(page, visit, notes):
    visit("search", q="queen", mode="keyword")
    wait_for_search_page(page)
    page.get_by_text("More", exact=True).click()
    page.get_by_role("button", name="Label every match").click()
    page.get_by_label("Label them all as").fill("twice")
    page.get_by_role("button", name="Label", exact=True).evaluate(
        "button => [button.click(), button.click()]"
    )
    expect(page.get_by_role("dialog")).to_be_hidden()
    expect(page.locator(".toast")).to_contain_text(
        f"to {notes.search('queen', mode='keyword')['total']} documents"
    )
    page.get_by_role("button", name="Undo").click()
    expect(page.locator(".hit .chip", has_text="twice")).to_have_count(0)


@pytest.mark.parametrize("q", ["honey", "which zeppelin submarine or volcano has honey"])
def test_no_answer_and_hits_by_meaning_are_named(page, visit, notes, q):
    visit("search", q=q, exact="1")
    wait_for_search_page(page)
    expect(page.get_by_text("may hold no answer")).to_have_count(int(q != "honey"))
    visit("search", q=q, exact="1", mode="detail", page=10)
    reply = notes.search(q, explain=True, mode="detail", offset=90)
    wordless = sum(not hit["explain"]["matched_terms"] for hit in reply["hits"])
    assert wordless
    expect(page.locator(".badge", has_text="Found by meaning")).to_have_count(wordless)


def test_a_passage_opens_where_it_stands(page, visit):
    visit("search", "book", q="zeppelin landed")
    page.get_by_text("Best passages").click()
    page.locator(".passages a").first.click()
    expect(page.locator("#text mark").first).to_contain_text("The zeppelin landed.")
    expect(page.locator("#text mark").first).to_be_in_viewport()
