from playwright.sync_api import expect


def test_each_page_fits_a_phone_in_the_dark(page, visit):
    page.set_viewport_size({"width": 360, "height": 740})
    page.emulate_media(color_scheme="dark")
    loaded = {
        "": ".collections li",
        "overview": "#topics li",
        "search": ".hit",
        "document": "#similar li",
        "map": "#legend li",
        "review": "#current article",
        "reports": "#models li",
    }
    for name, selector in loaded.items():
        visit(name, q="honey", id="d1", label="bees")
        expect(page.locator(selector).first).to_be_attached()
        assert page.evaluate("document.documentElement.scrollWidth") == 360, name
    expect(page.locator("body")).to_have_css("background-color", "rgb(13, 15, 19)")


def test_what_is_missing_is_named(page, visit, site_library, refusals):
    refusals.add(404)
    site_library.collection("bare").create()
    site_library.collection("few").add([{"text": "pump seal"}])
    for name, collection, heading in (
        ("search", "gone", "No such collection"),
        ("search", "bare", "No documents yet"),
        ("document", "few", "No such document"),
        ("map", "few", "The map needs a model"),
        ("reports", "few", "A report needs a model"),
    ):
        visit(name, collection, id="absent")
        expect(page.get_by_role("heading", name=heading)).to_be_visible()


def test_a_failed_training_says_why_and_a_collection_can_be_deleted(page, visit, site_library):
    site_library.collection("tiny").add([{"text": "pump seal"}])
    visit("overview", "tiny")
    page.get_by_role("button", name="Train", exact=True).click()
    expect(page.get_by_role("alert")).to_contain_text("too little text")
    page.get_by_text("Delete this collection").click()
    expect(page.get_by_role("button", name="Delete")).to_be_disabled()
    page.get_by_label("The collection's name").fill("tiny")
    page.get_by_role("button", name="Delete").click()
    expect(page.get_by_role("heading", name="Collections")).to_be_visible()
    assert "tiny" not in [found["name"] for found in site_library.collections()]


def test_a_dropped_folder_names_its_collection_and_its_subfolders_label_it(
    page, site, site_library, tmp_path
):
    for path in ("letters/sent/a.txt", "letters/received/b.txt"):
        (tmp_path / path).parent.mkdir(parents=True)
        (tmp_path / path).write_text(f"Dear reader of {path}")
    page.goto(site.url)
    page.get_by_text("Reading options").click()
    page.get_by_label("Label each file").check()
    browser = page.context.new_cdp_session(page)
    carried = {"items": [], "files": [str(tmp_path / "letters")], "dragOperationsMask": 1}
    for step in ("dragEnter", "dragOver", "drop"):
        browser.send("Input.dispatchDragEvent", {"type": step, "x": 20, "y": 400, "data": carried})
    expect(page.get_by_text("2 documents added.")).to_be_visible()
    assert site_library.collection("letters").get("letters/sent/a.txt")["labels"] == ["sent"]
