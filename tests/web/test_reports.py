from playwright.sync_api import expect

from tests.helpers import copy_model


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


def test_a_classification_report_is_run_and_saved(page, visit, notes):
    visit("reports")
    page.get_by_role("button", name="Measure classification").click()
    expect(page.locator("#reports [aria-current=true]")).to_contain_text("Classification")
    verdict = notes.reports()[0]["verdict"]
    expect(page.frame_locator("iframe").locator(".verdict")).to_have_text(verdict)
    with page.expect_download() as download:
        page.get_by_role("button", name="Save").click()
    assert download.value.suggested_filename == f"notes-report-{notes.reports()[0]['id']}.html"
