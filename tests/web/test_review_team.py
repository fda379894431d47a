"""Reviewing with others, and on a bad connection."""

import csv
import zipfile

import pytest
from playwright.sync_api import expect

from benchmarks.scaling.waits import wait_for
from tests import corpus
from tests.serving import running_server
from tests.web.test_review import on_show, verdicts


@pytest.fixture
def own(site_library, request):
    """A collection that a test may change at will. List it first, so that it outlasts the page."""
    collection = site_library.collection(request.node.originalname[5:40])
    collection.add([one | {"labels": []} for one in corpus.documents(40)])
    collection.label("d1", add=["x"])
    yield collection
    collection.drop()


@pytest.fixture
def other_page(browser):
    context = browser.new_context()
    yield context.new_page()
    context.close()


def told(collection):
    return [(one["kind"], one["id"], one["decision"]) for one in collection.events("x")["events"][1:]]


def test_two_browsers_never_take_the_same_document(own, page, other_page, visit):
    visit("review", own.name, label="x")
    other_page.goto(page.url)
    read = []
    for _ in range(15):
        for one in (page, other_page):
            read.append(on_show(one))
            one.keyboard.press("y" if int(read[-1][1:]) % 4 == 1 else "n")
    assert len(set(read)) == 30 and set(verdicts(own, "x", 31)) == {"d1", *read}
    expect(page.locator("#stopping")).to_contain_text("10 found in")


@pytest.mark.postgresql
def test_two_reviewers_on_postgresql_with_several_workers(library, database_url, page, other_page):
    (notes := library.collection("notes")).add([one | {"labels": []} for one in corpus.documents(12)])
    notes.review_settings("x", opinions=2, blind=True)
    with running_server(library.path, "--database", database_url, workers=3) as server:
        for one, name in ((page, "ann"), (other_page, "bo")):
            one.add_init_script(f"location.host && localStorage.setItem('nearfold-reviewer', '{name}')")
            one.goto(f"{server.url}/review?collection=notes&label=x&order=random")
        for _ in range(12):
            for one in (page, other_page):
                number = int(on_show(one)[1:])
                one.keyboard.press("y" if number % 4 == 1 or (number == 2 and one is page) else "n")
        final = verdicts(notes, "x", 11)
        assert sorted(id for id, verdict in final.items() if verdict == "added") == ["d1", "d5", "d9"]
        assert wait_for(lambda: notes.conflicts("x")["total"]) == 1 and "d2" not in final
        for one in (page, other_page):
            one.goto("about:blank")


def test_a_blind_disagreement_is_not_told_and_is_decided_by_keyboard(own, page, visit):
    visit("review", own.name, label="x")
    page.get_by_role("button", name="Settings").press("Enter")
    page.get_by_label("Criteria").fill("About <bees>")
    page.get_by_label("Reasons for exclusion").fill("Pumps\nSpace")
    page.get_by_label("Blind").check()
    page.get_by_label("Opinions on a document").fill("2")
    own.label("d7", add=["x"], reviewer="ann", note="A hunch")
    page.keyboard.press("Enter")
    expect(page.locator("#criteria")).to_have_text("About <bees>")
    page.get_by_role("button", name="Judging as guest").press("Enter")
    page.get_by_role("textbox", name="Name").fill("bo")
    page.keyboard.press("Enter")
    expect(page.locator("#reviewer")).to_contain_text("Judging as bo")
    assert on_show(page) == "d7"
    expect(page.locator("#current")).not_to_contain_text(["hunch"])
    page.keyboard.press("t")
    page.keyboard.type("Only any money\n2")
    wait_for(lambda: page.wait_for_timeout(20) or own.conflicts("x")["total"])
    expect(page.locator("#counts")).to_be_visible()
    assert page.locator(".toast").count() == 0 and not page.locator("#conflict-count").inner_text()
    page.get_by_role("link", name="Conflicts").press("Enter")
    expect(page.locator(".opinions li")).to_have_text(["FitsannA hunch", "Does not fitboSpaceOnly any money"])
    expect(page.locator("#agreement")).to_contain_text("agree on 0% of 1 document")
    page.keyboard.press("1")
    expect(page.locator("#current")).to_contain_text("No conflicts")
    assert own.review_report("x")["prisma"]["reasons"] == [{"reason": "Pumps", "documents": 1}]
    page.keyboard.press("u")
    expect(page.locator(".opinions li")).to_have_count(2)


@pytest.mark.parametrize("at", ["body", "reply"])
def test_no_key_judges_the_wrong_document_when_the_line_breaks(own, page, line, visit, refusals, at):
    refusals.add(404)
    visit("review", own.name, label="x")
    expect(page.locator("#stopping")).to_contain_text("1 found")
    first = on_show(page)
    line.cut("POST labels", at)
    page.keyboard.press("y")
    expect(page.locator("#stuck")).to_contain_text("Press Y")
    line.mend()
    for key in "nsu":
        page.keyboard.press(key)
    assert on_show(page) == first
    page.keyboard.press("y")
    expect(page.locator("#stopping")).to_contain_text("2 found")
    assert on_show(page) != first and told(own) == [("judgement", first, "added")]

    line.cut("POST labels/undo", at)
    page.keyboard.press("u")
    expect(page.locator("#stuck")).to_contain_text("Press U")
    line.mend()
    page.keyboard.press("n")
    page.keyboard.press("u")
    expect(page.locator("#stopping")).to_contain_text("1 found")
    assert on_show(page) == first and told(own)[1:] == [("undo", first, "added")]


def test_an_unsent_answer_outlasts_a_reload(own, page, line, visit):
    visit("review", own.name, label="x")
    expect(page.locator("#stopping")).to_contain_text("1 found")
    first = on_show(page)
    line.cut("POST labels", "body")
    page.keyboard.type("tKeep this\nn")
    expect(page.locator("#stuck")).to_contain_text("Press N")
    line.mend()
    page.on("dialog", lambda dialog: dialog.accept())
    page.reload()
    [event] = wait_for(lambda: own.events(id=first)["events"], bool)
    assert (event["decision"], event["note"]) == ("rejected", "Keep this")


def test_a_deleted_document_is_passed_over(own, page, visit, refusals):
    refusals.add(404)
    visit("review", own.name, label="x")
    own.delete(first := on_show(page))
    page.keyboard.press("y")
    expect(page.locator(".toast")).to_contain_text("was deleted")
    second = on_show(page)
    page.keyboard.press("n")
    assert second != first and verdicts(own, "x", 2)[second] == "rejected"


def test_a_seed_search_without_hits_says_so(own, page, visit):
    visit("review", own.name, label="zzqxv")
    expect(page.locator("#seed")).to_contain_text("has no hits")
    expect(page.locator("#current")).to_contain_text("Not from the search")
    page.get_by_label("Words to start from").fill("honey")
    page.keyboard.press("Enter")
    expect(page.locator("#seed")).to_contain_text("come from a search")
    expect(page.locator("#current mark").first).to_be_visible()


def test_copies_are_split_and_the_record_is_downloaded(own, page, visit):
    own.add(own.get("d2") | {"id": "again"})
    visit("review", own.name, label="x", view="copies")
    page.get_by_role("button", name="Not a copy: again").press("Enter")
    expect(page.locator("#groups")).to_contain_text("No copies")
    page.get_by_role("button", name="Undo").press("Enter")
    expect(page.locator("#groups")).to_contain_text("2 exact copies")
    page.get_by_role("link", name="Record").press("Enter")
    expect(page.locator("#prisma tr").first).to_have_text("Found41")

    def download(name):
        with page.expect_download() as started:
            page.get_by_role("button", name=name).press("Enter")
        return started.value.path()

    assert "PRISMA" in download("The report").read_text()
    assert len(list(csv.reader(download("Decisions as CSV").read_text().splitlines()))) == 42
    assert (
        zipfile.ZipFile(download("A production")).read("text/DOC0000001.txt").decode()
        == own.get("d1")["text"]
    )


def test_notes_stay_with_their_documents_and_earlier_answers_can_be_corrected(page, visit, notes):
    visit("review", label="own", order="random")
    note, title = page.get_by_label("A note with your answer"), page.locator("#current h2")
    for text in ("first note", ""):
        shown = title.inner_text()
        note.fill(text)
        page.get_by_role("button", name="Does not fit").click()
        expect(page.locator("#counts dd").nth(1)).to_have_text("1" if text else "2")
    wait_for(lambda: page.wait_for_timeout(20) or len(notes.events("own")["events"]) == 2)
    page.reload()
    note.fill("typed for a third")
    for text in ("", "first note"):
        page.get_by_role("button", name="Undo").click()
        expect(note).to_have_value(text)
    page.get_by_role("button", name="Fits", exact=True).click()
    expect(title).to_have_text(shown)
    expect(note).to_have_value("")
    wait_for(lambda: page.wait_for_timeout(20) or len(notes.events("own")["events"]) == 5)
    page.locator("#target-recall").select_option("80%")
    wait_for(lambda: page.wait_for_timeout(20) or notes.review_report("own")["stopping"]["recall"] == 0.8)

    page.get_by_role("link", name="My answers").click()
    expect(page.locator("#answers li")).to_contain_text("first note")
    page.get_by_role("button", name="Change to “Does not fit”").click()
    expect(page.locator("#answers .badge")).to_have_text("Does not fit")


def test_stale_settings_are_refused_and_shown(page, visit, notes, refusals):
    refusals.add(409)
    visit("review", label="stale")
    page.get_by_role("button", name="Settings").click()
    notes.review_settings("stale", opinions=2, blind=True, criteria="Trials only")
    page.get_by_label("Reasons for exclusion").fill("No control group")
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_role("dialog")).to_contain_text("Criteria: Trials only; Opinions: 2; Blind: yes")
    assert notes.review_settings("stale")["reasons"] == []
    page.get_by_role("button", name="Save").click()
    expect(page.locator("#reasons")).to_contain_text("No control group")
    assert [notes.review_settings("stale")[name] for name in ("opinions", "blind")] == [2, True]


def test_a_near_copy_shows_its_differences_and_a_document_page_gives_an_opinion(page, visit, site_library):
    deals, start = site_library.collection("deals"), " ".join(f"clause{n}" for n in range(80))
    deals.add([{"id": sum, "text": f"{start} pay {sum} dollars"} for sum in ("1,000", "9,000")])
    deals.review_settings("x", distinct=True)
    deals.label("1,000", reject=["x"], reviewer="ann")
    visit("review", "deals", label="x")
    deals.add({"id": "other", "text": "wax", "labels": ["x"]})
    page.reload()
    expect(page.locator(".differences")).to_contain_text("1,000 → 9,000")
    expect(page.locator("#current mark")).to_have_text("9,000")
    visit("document", "deals", id="1,000")
    page.get_by_label("Add a label").fill("x")
    page.keyboard.press("Enter")
    expect(page.locator(".toast")).to_contain_text("counts as the opinion of guest-")
    assert deals.conflicts("x")["total"] == 1
