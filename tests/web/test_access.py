"""Every screen by keyboard alone, at a phone's width, and before axe-core."""

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from tests.web.samples import TWO_TEXTS, upload

CONTROLS = """() => [...document.querySelectorAll("a[href], button, input, select, textarea, summary, canvas")]
    .filter((one) => one.checkVisibility() && !one.disabled && !(one.type === "radio" && !one.checked))"""


def pick_columns(page):
    page.locator("#files").set_input_files(upload("t.csv", TWO_TEXTS))


def open_account(page):
    page.locator("#imports summary").first.click()


def count_terms(page):
    page.get_by_label("Boolean queries").fill("hon*\nwax w/3 queen")
    page.get_by_role("button", name="Count").click()


def select_all(page):
    expect(page.locator("#caption")).to_contain_text("hits")
    page.locator("canvas").press("Enter")


def see_original(page):
    page.get_by_label("Original", exact=True).check()


def save_search(page):
    page.get_by_role("button", name="Save", exact=True).click()


# A page, its parameters, what to do on it, and what shows that it is ready.
SCREENS = {
    "start": ("", {}, pick_columns, ".preview"),
    "overview": ("overview", {}, None, "#topics li"),
    "account": ("overview", {"collection": "mail"}, open_account, "#imports .notice"),
    "search": ("search", {"q": "honney", "filter": '{"labels": {"$in": ["bees"]}}'}, None, ".facet"),
    "boolean": ("search", {"collection": "mail", "q": "seal*", "syntax": "boolean"}, None, ".plot"),
    "dialog": ("search", {"q": "honey"}, save_search, "dialog"),
    "terms": ("terms", {}, count_terms, "tfoot"),
    "produce": ("produce", {}, None, "#volumes p"),
    "document": ("document", {"id": "d1", "q": "honey", "at": 2}, None, "#similar li"),
    "original": ("document", {"collection": "mail", "id": "box/1.eml/scan.pdf"}, see_original, "#pages img"),
    "map": ("map", {"q": "honey", "mode": "keyword"}, select_all, "#selection li"),
    "labels to review": ("review", {}, None, "#label-list li"),
    "review": ("review", {"label": "bees"}, None, "#stopping .curve"),
    "conflicts": ("review", {"label": "bees", "view": "conflicts"}, None, "#current .empty"),
    "record": ("review", {"label": "bees", "view": "record"}, None, "#prisma table"),
    "reports": ("reports", {}, None, "#models li"),
    "manage": ("manage", {}, None, "#labels td"),
}


@pytest.fixture(params=SCREENS)
def screen(request, page, visit):
    name, parameters, act, ready = SCREENS[request.param]
    visit(name, **parameters)
    expect(page.locator("#content")).to_be_visible()
    if act:
        act(page)
    expect(page.locator(ready).first).to_be_attached()
    expect(page.locator("[aria-busy]")).to_have_count(0)
    return request.param


def violations(page):
    found = Axe().run(page, options={"resultTypes": ["violations"], "iframes": False, "preload": False})
    serious = (one for one in found.response["violations"] if one["impact"] in ("serious", "critical"))
    return [
        (one["id"], node["html"][:150], node["failureSummary"]) for one in serious for node in one["nodes"]
    ]


def unreached_by_tab(page, most):
    controls = page.evaluate_handle(f"new Set(({CONTROLS})())")
    controls.evaluate("""left => {
        left.delete(document.activeElement);
        addEventListener("focusin", ({ target }) => left.delete(target));
    }""")
    for _ in range(most):
        page.keyboard.press("Tab")
        if not controls.evaluate("left => left.size"):
            break
    return controls.evaluate("left => [...left].map((one) => one.outerHTML.slice(0, 120))")


def test_a_screen_is_open_to_everyone(page, screen):
    page.emulate_media(reduced_motion="reduce")
    assert violations(page) == []
    # A modal dialog keeps the focus to itself, as it should.
    if screen != "dialog":
        assert unreached_by_tab(page, 300) == []
    page.set_viewport_size({"width": 360, "height": 740})
    page.emulate_media(color_scheme="dark")
    expect(page.locator("body")).to_have_css("background-color", "rgb(13, 15, 19)")
    assert violations(page) == []
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_from_a_query_to_a_label_by_keyboard_alone(page, visit, site_library):
    visit("search", "mail")
    expect(page.get_by_role("searchbox")).to_be_focused()
    page.keyboard.type("soup")
    expect(page.locator(".hit h3")).to_have_text(["Lunch"])
    page.get_by_text("Export").focus()
    for key in ("Enter", "Tab", "Escape", "Tab", "Tab", "Tab"):
        page.keyboard.press(key)
    expect(page.locator(".hit h3 a")).to_be_focused()
    for key in ("/", "ArrowDown", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("#hit-place")).to_have_text("Hit 1 of 1")
    page.keyboard.type("lcanteen\n")
    expect(page.locator("#labels")).to_contain_text("canteen")
    assert "canteen" in site_library.collection("mail").get("box/3.eml")["labels"]
