from urllib.parse import parse_qs, urlsplit

from playwright.sync_api import expect

from benchmarks.scaling.waits import wait_for
from tests import corpus


def on_show(page):
    return parse_qs(urlsplit(page.locator("#current h2 a").get_attribute("href")).query)["id"][0]


def verdicts(notes, label, count):
    def stored():
        # A verdict may be taken back between the export's choice of documents and its reading of them.
        found = notes.export(filter={"_reviewed": label})
        return {one["id"]: one["_review"][label] for one in found if label in one.get("_review", {})}

    return wait_for(stored, lambda found: len(found) == count)


def test_answers_by_keyboard_reorder_the_queue_and_undo_takes_them_back(page, site, visit, notes):
    notes.label("d1", add=["apiary"])
    visit("review", label="apiary")
    shown = []
    for key in "ysn":
        shown.append(on_show(page))
        page.keyboard.press(key)
    assert verdicts(notes, "apiary", 3) == {"d1": "added", shown[0]: "added", shown[2]: "rejected"}
    assert all("bees" in notes.get(id)["labels"] for id in shown)
    waiting = site.call("GET", "/v1/collections/notes/review?label=apiary").json()["documents"]
    upcoming = [one["title"] for one in waiting if one["id"] not in (shown[1], on_show(page))]
    expect(page.locator("#next bdi")).to_have_text(upcoming[:5])

    for id in reversed(shown):
        page.keyboard.press("u")
        assert on_show(page) == id
    assert verdicts(notes, "apiary", 1) == {"d1": "added"}
    expect(page.locator("#counts dd")).to_have_text(["1", "0", "199"])


def test_an_answer_that_is_not_stored_comes_back(page, visit, refusals):
    refusals.add(503)
    full = {"code": "disk_full", "message": "The disk is full."}
    page.route("**/labels?", lambda route: route.fulfill(status=503, json=full))
    visit("review", label="ledger")
    first = on_show(page)
    page.keyboard.press("y")
    expect(page.locator(".toast")).to_contain_text("The disk is full.")
    assert on_show(page) == first


def test_a_random_sample_estimates_recall(page, visit, notes):
    wanted = [one["id"] for one in corpus.documents() if one["labels"] == ["space"]]
    notes.label(wanted[:25], add=["launches"])
    visit("review", label="launches")
    page.get_by_role("button", name="Judge a random sample").click()
    expect(page.get_by_role("button", name="Skip")).to_be_disabled()
    for _ in range(30):
        page.keyboard.press("y" if on_show(page) in wanted else "n")
    verdicts(notes, "launches", 55)
    estimate = notes.recall("launches")
    assert estimate["sampled"] == 30
    expect(page.locator("#recall")).to_contain_text("random sample of 30")
    expect(page.locator("#recall")).to_contain_text("leaves {} to {} to find".format(*estimate["missed"]))


def test_keys_still_answer_after_a_target_is_chosen(page, visit, notes):
    visit("review", label="aimed")
    first = on_show(page)
    page.locator("#target-recall").focus()
    page.locator("#target-recall").select_option("0.80")
    wait_for(notes.reviews, lambda found: any(one["recall"] == 0.8 for one in found))
    page.keyboard.press("9")
    page.keyboard.press("y")
    assert verdicts(notes, "aimed", 1) == {first: "added"}
    expect(page.locator("#target-recall")).to_have_value("0.80")


def test_answers_that_a_hanging_server_has_not_saved_are_counted(page, visit, line, notes):
    visit("review", label="hung")
    on_show(page)
    line.hold('"token"')
    page.keyboard.press("y")
    page.keyboard.press("n")
    expect(page.locator("#unsaved")).to_be_visible()
    expect(page.locator("#unsaved")).to_contain_text("2 answers not saved yet")
    line.release()
    expect(page.locator("#unsaved")).to_be_hidden()
    assert sorted(verdicts(notes, "hung", 2).values()) == ["added", "rejected"]
