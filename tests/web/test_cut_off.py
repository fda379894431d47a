"""The network breaks in the middle of a write: before the server has the request, or before its reply arrives."""

import pytest
from playwright.sync_api import expect

from tests import corpus
from tests.samples import write_all

both_ways = pytest.mark.parametrize("at", ["body", "reply"])


def folder_of(path, count):
    return write_all(path, {f"{number:03}.txt": f"pump {number}" for number in range(count)})


def test_an_upload_says_what_was_not_sent_also_after_a_reload(page, visit, line, site_library, tmp_path):
    folder = folder_of(tmp_path / "dump", 481)
    visit("")
    line.cut("POST documents", "body", after=1)
    page.locator("#folder").set_input_files(folder)
    expect(page.locator("#uploaded")).to_contain_text("The server has not confirmed 281 files.")
    expect(page.locator(".notice.good")).to_have_count(0)
    line.mend()
    page.reload()
    page.get_by_role("link", name="Last import: 281 files not sent").click()
    page.get_by_role("button", name="See its account").click()
    expect(page.get_by_role("list", name="What was not sent").locator("li")).to_have_count(281)
    assert site_library.collection("dump").status()["documents"] == 200

    page.locator("#folder").set_input_files(folder)
    expect(page.locator("#uploaded")).to_contain_text("281 documents added, 200 unchanged.")
    expect(page.locator("#unfinished")).to_be_empty()
    expect(page.locator("#imports .badge")).to_have_count(0)


@both_ways
def test_the_rest_of_an_upload_is_sent_and_counted_once(page, visit, line, site_library, tmp_path, at):
    visit("")
    line.cut("POST documents", at)
    page.locator("#folder").set_input_files(folder_of(tmp_path / f"rest-{at}", 205))
    expect(page.get_by_role("alert")).to_contain_text("The upload stopped.")
    line.mend()
    page.get_by_role("button", name="Send the rest").click()
    expect(page.locator(".notice.good")).to_have_text("205 documents added.")
    [account] = site_library.collection(f"rest-{at}").imports()
    assert (account["added"], account["files"]["seen"], account["finished"]) == (205, 205, True)


@both_ways
def test_a_typed_label_stays_until_it_is_confirmed(page, visit, line, site_library, at):
    visit("document", "book", id="book")
    box = page.get_by_label("Add a label")
    box.fill(f"cut {at}")
    line.cut("POST labels", at)
    box.press("Enter")
    expect(page.locator(".toast")).to_contain_text("The server did not answer")
    expect(box).to_have_value(f"cut {at}")
    assert (f"cut {at}" in site_library.collection("book").get("book")["labels"]) == (at == "reply")
    line.mend()
    box.press("Enter")
    expect(page.locator("#labels")).to_contain_text(f"cut {at}")
    expect(box).to_have_value("")


@both_ways
def test_the_name_of_a_search_stays_until_it_is_saved(page, visit, line, site_library, refusals, at):
    refusals.add(409)
    visit("search", "book", q="zeppelin")
    page.get_by_role("button", name="Save", exact=True).click()
    page.get_by_label("Name", exact=True).fill(f"Airships {at}")
    line.cut("PUT searches", at)
    page.keyboard.press("Enter")
    expect(page.get_by_role("dialog").get_by_role("alert")).to_contain_text("The server did not answer")
    line.mend()
    page.keyboard.press("Enter")
    expect(page.locator("#saved")).to_contain_text(f"Airships {at}")
    expect(page.get_by_role("dialog")).to_be_hidden()


@both_ways
def test_a_deletion_can_be_repeated(page, visit, line, site_library, at):
    pile = site_library.collection(f"pile-{at}")
    pile.add(corpus.documents(8))
    visit("search", pile.name, filter='{"labels": "bees"}')
    page.get_by_text("More", exact=True).click()
    page.get_by_role("button", name="Delete every match").click()
    line.cut("POST deletions", at)
    page.get_by_role("button", name="Delete", exact=True).click()
    expect(page.get_by_role("dialog").get_by_role("alert")).to_be_visible()
    line.mend()
    page.get_by_role("button", name="Delete", exact=True).click()
    expect(page.locator("#tally")).to_have_text("0 documents")
    assert pile.status()["documents"] == 6


def test_a_query_typed_while_the_line_is_down_is_kept(page, visit, line):
    visit("search", "mail")
    expect(page.locator(".hit").first).to_be_visible()
    line.cut("POST search", "body")
    page.get_by_role("searchbox").fill("soup")
    expect(page.locator("#results").get_by_role("alert")).to_be_visible()
    line.mend()
    page.locator("#results").get_by_role("button", name="Try again").click()
    expect(page.locator(".hit h3")).to_have_text(["Lunch"])
