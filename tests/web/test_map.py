from playwright.sync_api import expect

from benchmarks.scaling.waits import wait_for

COLOURS = """canvas => {
    const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
    return new Set(new Uint32Array(data.buffer)).size;
}"""


def test_a_lassoed_region_is_labelled_and_undone(page, visit, notes):
    visit("map")
    expect(page.locator("#caption")).to_contain_text("200 documents")
    page.get_by_role("button", name="Select a region").click()
    box = page.locator("canvas").bounding_box()
    left, middle, top, bottom = 5, box["width"] / 2, box["y"] + 5, box["y"] + box["height"] - 5
    page.mouse.move(left, top)
    page.mouse.down()
    for corner in ((middle, top), (middle, bottom), (left, bottom)):
        page.mouse.move(*corner)
    page.mouse.up()
    page.get_by_label("Label them all as").fill("west")
    page.keyboard.press("Enter")
    expect(page.locator(".toast")).to_contain_text("Added “west”")

    points = notes.map()
    centre = (min(points["x"]) + max(points["x"])) / 2
    west = {id for id, x in zip(points["ids"], points["x"], strict=True) if x < centre}
    assert {document["id"] for document in notes.export(filter={"labels": "west"})} == west
    with page.expect_response("**/labels/undo?"):
        page.get_by_role("button", name="Undo").click()
    assert "west" not in notes.status()["labels"]


def test_a_dot_shows_its_document_and_opens_it(page, visit, notes):
    points = notes.map("lsa")
    leftmost = points["x"].index(min(points["x"]))
    height = (max(points["y"]) - points["y"][leftmost]) / (max(points["y"]) - min(points["y"]))
    visit("map")
    expect(page.locator("#caption")).to_contain_text("200 documents")
    with page.expect_response("**/map?space=lsa"):
        page.get_by_label("LSA").check()
    expect(page.locator("#map-state")).to_be_empty()
    place = """async ([canvas, y]) => {
        const { Camera } = await import("/static/js/map/camera.js");
        return Object.assign(new Camera(), { width: canvas.clientWidth, height: canvas.clientHeight }).place(0, y);
    }"""
    x, y = page.evaluate(place, [page.locator("canvas").element_handle(), height])
    page.locator("canvas").hover(position={"x": x, "y": y})
    expect(page.locator("#tip")).to_contain_text(points["labels"][leftmost][0])
    title = page.locator("#tip strong").inner_text()
    page.locator("canvas").click(position={"x": x, "y": y})
    expect(page.locator("#title")).to_have_text(title)


def test_legend_search_and_keyboard(page, visit, notes):
    visit("map", q="honey", mode="keyword")
    expect(page.locator("#caption")).to_contain_text(f"{notes.search('honey', mode='keyword')['total']} hits")
    expect(page.locator("#legend li").first).to_contain_text(notes.topics()[0]["name"])
    assert wait_for(lambda: page.locator("canvas").evaluate(COLOURS) > 20)
    page.get_by_label("Label", exact=True).check()
    page.get_by_role("button", name="bees 50").click()
    expect(page.locator("#selection h2")).to_have_text("50 documents")
    expect(page.locator("#selection li")).to_have_count(10)
    page.locator("canvas").press("Enter")
    page.get_by_label("All 200").check()
    expect(page.locator("#selection h2")).to_have_text("200 documents")
    page.locator("canvas").press("Escape")
    expect(page.locator("#legend")).to_be_visible()


def test_a_region_of_a_lit_map_offers_the_lit_or_all_and_outlasts_a_visit(page, visit, notes):
    lit = {one["id"] for one in notes.export(q="honey")}
    visit("map", q="honey", mode="keyword")
    expect(page.locator("#caption")).to_contain_text(f"{len(lit)} hits")
    page.locator("canvas").press("Enter")
    expect(page.get_by_label(f"The {len(lit)} lit")).to_be_checked()
    page.get_by_label("Label them all as").fill("lit")
    page.keyboard.press("Enter")
    expect(page.locator(".toast")).to_contain_text(f"Added “lit” to {len(lit)} documents")
    assert {one["id"] for one in notes.export(filter={"labels": "lit"})} == lit
    notes.undo()
    page.get_by_label("All 200").check()
    page.locator("#selection li a").first.click()
    expect(page.locator("#title")).not_to_be_empty()
    page.go_back()
    expect(page.locator("#selection h2")).to_have_text("200 documents")
    expect(page.get_by_label("All 200")).to_be_checked()


def test_a_filter_from_search_is_named_on_the_map(page, visit, notes):
    visit("search", mode="keyword", filter='{"labels": {"$in": ["space"]}}')
    page.get_by_role("link", name="Show on map").click()
    expect(page.locator("#caption")).to_contain_text("50 documents by the filter")
    page.get_by_role("searchbox").fill("honey")
    page.keyboard.press("Enter")
    expect(page.locator("#caption")).to_contain_text("0 hits")
    page.get_by_role("button", name="Remove Label space").click()
    expect(page.locator("#caption")).to_contain_text(f"{notes.search('honey', mode='keyword')['total']} hits")
