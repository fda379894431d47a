import pytest
from playwright.sync_api import expect

import indexer
from tests import corpus
from tests.corpus import ids
from tests.samples import mail, pdf, write_all
from tests.web.waiting import wait_for_search_page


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


def test_a_rejected_suggestion_leaves_the_count_at_once(page, visit, site_library):
    sorting = site_library.collection("sorting")
    sorting.add([*corpus.documents(40), *({"id": f"n{n}", "text": corpus.TOPICS["bees"]} for n in range(3))])
    indexer.train_classifier(sorting, method="linear", suggest=True)
    visit("search", "sorting", filter='{"_undecided": {"$in": ["bees"]}}', sort="-id")
    expect(page.locator("#tally")).to_have_text("3 documents")
    page.locator(".hit h3 a").first.click()
    page.locator("#suggested").get_by_role("button", name="Reject bees").click()
    expect(page.locator("#rejected")).to_have_text("Rejected: bees")
    page.keyboard.press("j")
    expect(page.locator("#result-place")).to_have_text("1 of 2")
    page.keyboard.press("j")
    expect(page.locator("#title")).to_have_text("n0")
    expect(page.locator("#result-place")).to_have_text("2 of 2")
    page.keyboard.press("u")
    expect(page.get_by_role("group", name="Suggested label").get_by_title("bees")).to_contain_text("2")
    page.locator(".hit").first.get_by_role("button", name="Accept bees").click()
    expect(page.locator("#tally")).to_have_text("1 document")
    assert [sorting.get(f"n{n}")["labels"] for n in range(3)] == [[], ["bees"], []]


def test_a_long_document_opens_at_its_first_hit_and_keys_move_between_hits(page, visit):
    visit("search", "book", q="zepelin")
    page.get_by_role("link", name="book", exact=True).click()
    marks = page.locator("#text mark")
    expect(marks).to_have_text(["zeppelin"] * 2)
    expect(marks.first).to_be_in_viewport()
    for key, place in (("n", 1), ("n", 0), ("p", 1)):
        page.keyboard.press(key)
        expect(page.locator("#hit-place")).to_have_text(f"Hit {place + 1} of 2")
        expect(marks.nth(place)).to_be_in_viewport()
    expect(page.get_by_label("Add a label")).to_be_in_viewport()


def test_on_a_phone_the_labels_of_a_long_document_are_within_reach(page, visit):
    page.set_viewport_size({"width": 360, "height": 740})
    visit("document", "book", id="book", q="zeppelin")
    expect(page.locator("#text mark").first).to_be_in_viewport()
    expect(page.get_by_label("Add a label")).to_be_in_viewport(ratio=1)


def test_keys_move_through_the_results_and_back_to_the_right_page(page, visit, notes):
    found = ids(notes.search("honey", limit=12, sort=["-number"]))
    visit("search", q="honey", sort="-metadata.number")
    wait_for_search_page(page)
    page.locator(".hit h3 a").last.click()
    for key, place in (("j", 10), ("j", 11), ("k", 10)):
        expect(page.locator("#result-place")).to_contain_text(" of ")
        page.keyboard.press(key)
        expect(page.locator("#id")).to_have_text(found[place])
    expect(page.locator("#result-place")).to_contain_text("11 of")
    page.keyboard.press("u")
    expect(page.locator("#pages")).to_contain_text("Page 2")
    expect(page.locator(".hit h3 a").first).to_be_focused()


def test_the_thread_and_the_family_are_beside_a_message_and_a_pdf_is_seen_as_it_is(page, visit):
    visit("document", "mail", id="box/1.eml")
    expect(page.locator("section", has_text="Its thread").locator("li a")).to_have_text(["Leak", "Re: Leak"])
    expect(page.locator("section", has_text="Its family").locator("li a")).to_have_text(["Leak", "scan"])
    expect(page.get_by_label("Original", exact=True)).to_be_hidden()
    visit("document", "mail", id="box/1.eml/scan.pdf", q="gasket")
    page.get_by_label("Original", exact=True).check()
    expect(page.get_by_role("img", name="Page 2 of the original")).to_have_js_property("naturalWidth", 2200)
    page.get_by_role("button", name="Previous page").click()
    expect(page.get_by_role("img", name="Page 1 of the original")).to_be_visible()


def test_a_label_in_another_case_is_offered(page, visit, site_library):
    mail = site_library.collection("mail")
    mail.label("box/3.eml", add=["coffee"])
    visit("document", "mail", id="box/4.eml")
    page.get_by_label("Add a label").fill("Coffee")
    page.keyboard.press("Enter")
    expect(page.get_by_role("button", name="Use “coffee”")).to_be_focused()
    page.keyboard.press("Enter")
    expect(page.locator("#labels")).to_have_text("coffee")
    assert (mail.status()["labels"]["coffee"], "Coffee" in mail.status()["labels"]) == (2, False)


@pytest.mark.parametrize("width", [360, 1280])
def test_a_deep_phrase_opens_at_its_page_with_the_original_at_hand(
    page, visit, site_library, tmp_path, width
):
    pages = (
        ["Gas rose, and so did the price of coal."] * 39
        + ["The gas price fell."]
        + ["The end of it all."] * 5
    )
    (tmp_path / "long.pdf").write_bytes(pdf(*pages))
    site_library.collection(f"deep{width}").add(indexer.read(tmp_path / "long.pdf"))
    page.set_viewport_size({"width": width, "height": 740})
    visit("document", f"deep{width}", id="long.pdf", q='"gas price"')
    expect(page.locator("#text mark")).to_have_text(["gas price"])
    expect(page.locator("#page-place")).to_have_text("Page 40")
    for part in ("#text mark", "#download", "#short-title"):
        expect(page.locator(part)).to_be_in_viewport()
    page.get_by_label("Original", exact=True).check()
    expect(page.get_by_role("img", name="Page 40 of the original")).to_be_visible()
    page.get_by_role("button", name="Next page").evaluate(
        "button => [button.click(), button.click(), button.click()]"
    )
    expect(page.get_by_role("img", name="Page 43 of the original")).to_be_visible()
    page.get_by_label("Text", exact=True).check()
    expect(page.locator("#text mark")).to_be_in_viewport()
    page.keyboard.press("l")
    page.keyboard.press("Escape")
    expect(page.get_by_label("Add a label")).not_to_be_focused()


def test_a_message_deep_in_a_thread_has_its_headers_and_its_neighbours(page, visit, site_library, tmp_path):
    def reply(n):
        headers = {"Message_ID": f"<{n}@x>", "In_Reply_To": f"<{n - 1}@x>"}
        return mail(
            f"Re: Leak {n}",
            day=n,
            body=f"Reply {n}.",
            attached={"a.txt": b"A note"} if n == 15 else {},
            **headers,
        )

    site_library.collection("long").add(
        indexer.read(write_all(tmp_path / "box", {f"{n}.eml": reply(n) for n in range(1, 26)}))
    )
    visit("document", "long", id="box/15.eml")
    expect(page.locator("#headers dt")).to_have_text(["From", "To", "Date", "Attachments"])
    expect(page.locator("#headers a")).to_have_count(1)
    listed = page.locator("section", has_text="Its thread").locator("li a")
    expect(listed).to_have_text([f"Re: Leak {n}" for n in range(9, 21)])
