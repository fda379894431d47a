import json

from playwright.sync_api import expect

from retrieval import Model
from tests import corpus
from tests.helpers import copy_model
from tests.web.samples import upload


def test_models_are_compared_and_activated(page, visit, notes):
    copy_model(notes)
    visit("reports")
    for version in (1, 2):
        page.get_by_role("checkbox", name=f"Model {version}").check()
    page.get_by_role("button", name="Compare").click()
    expect(page.frame_locator("iframe").locator(".curves .legend")).to_contain_text("Model 2")
    page.get_by_role("button", name="Activate model 2").click()
    expect(page.get_by_role("button", name="Activate model 1")).to_be_visible()
    assert notes.status()["model"] == 2
    page.get_by_role("button", name="Delete model 1").click()
    page.get_by_role("button", name="Delete", exact=True).click()
    expect(page.locator("#models li")).to_have_count(1)
    assert [model["version"] for model in notes.models()] == [2]


def test_a_fairer_report_is_offered_on_screen_and_no_flag_is_named(page, visit, notes):
    visit("reports")
    page.get_by_role("button", name="Measure search").click()
    expect(page.frame_locator("iframe").locator("body")).to_contain_text("For unseen ones")
    expect(page.frame_locator("iframe").locator("body")).not_to_contain_text("--")
    lines = "\n".join(map(json.dumps, corpus.documents(40, seed=1, prefix="t")))
    page.locator("#test-file").set_input_files(upload("test.jsonl", lines))
    expect(page.frame_locator("iframe").locator("body")).to_contain_text("saw none of the 40")
    page.get_by_role("link", name="Train with a fifth held back").click()
    expect(page.get_by_label("Hold back for reports")).to_have_value("0.2")


def test_a_classification_report_is_run_and_saved(page, visit, notes):
    visit("reports")
    page.get_by_role("button", name="Measure classification").click()
    expect(page.locator("#reports [aria-current=true]")).to_contain_text("Classification")
    verdict = notes.reports()[0]["verdict"]
    expect(page.frame_locator("iframe").locator(".verdict")).to_have_text(verdict)
    with page.expect_download() as download:
        page.get_by_role("button", name="Save").click()
    assert download.value.suggested_filename == f"notes-report-{notes.reports()[0]['id']}.html"


def test_the_active_model_is_downloaded(page, visit, notes):
    visit("reports")
    with page.expect_download() as download:
        page.get_by_role("button", name="Download model").click()
    assert download.value.suggested_filename == f"model-{notes.status()['model']}.zip"
    assert Model.load(download.value.path()).info["sample"] == 200
