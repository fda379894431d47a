import zipfile

from playwright.sync_api import expect


def test_a_production_is_checked_before_it_is_recorded(page, visit, notes):
    notes.label(["d1", "d2", "d3"], add=["responsive"])
    notes.label("d2", add=["privileged"])
    visit("produce")
    page.get_by_label("Which documents").fill("labels:responsive")
    page.get_by_label("Prefix of the numbers").fill("ACME")
    page.get_by_label("Withhold privileged").check()
    page.get_by_role("button", name="Check").click()
    expect(page.get_by_role("region", name="What is held back")).to_contain_text("Labelled privileged")
    assert notes.productions() == []
    page.get_by_role("button", name="Record this production").click()
    expect(page.locator("#volumes")).to_contain_text("ACME0000001 to ACME0000003")
    with page.expect_download() as download:
        page.locator("#check").get_by_role("button", name="Volume").click()
    assert (
        zipfile.ZipFile(download.value.path()).read("text/ACME0000002.txt") == b"This document is withheld."
    )
