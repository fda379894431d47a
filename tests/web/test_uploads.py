import io
import os
import zipfile

import openpyxl
import pytest
from playwright.sync_api import expect

from tests.samples import mail, write_all
from tests.serving import running_server
from tests.web.samples import TWO_TEXTS, upload


def test_a_folder_is_read_as_on_the_command_line(browser, library, server, page, tmp_path):
    files = {".env": "SECRET=1", "top.eml": mail("Leak"), "sub/t.csv": "id,text\n1,pump\n1,seal\n"}
    page.goto(server.url)
    page.get_by_label("Name", exact=True).fill("notes")
    page.get_by_text("Reading options").click()
    page.get_by_label("Label each file").check()
    page.locator("#folder").set_input_files(write_all(tmp_path / "dump", files))
    expect(page.get_by_text("3 files seen: 2 read, 0 unchanged, 1 left out, 0 skipped.")).to_be_visible()
    expect(page.get_by_text("1 id came more than once")).to_be_visible()
    labels = {document["id"]: document["labels"] for document in library.collection("notes").export()}
    assert labels == {"dump/top.eml": [], "1": ["sub"]}

    page.goto(f"{server.url}/document?collection=notes&id=dump/top.eml")
    expect(page.get_by_role("link", name="Its thread")).to_be_visible()
    with page.expect_download() as started:
        page.get_by_role("button", name="Download the original").click()
    assert (started.value.suggested_filename, started.value.path().read_bytes()) == ("top.eml", mail("Leak"))


def test_a_second_folder_is_a_second_collection_and_a_taken_name_is_refused(
    page, visit, site_library, tmp_path
):
    visit("")
    page.get_by_label("Name", exact=True).fill("first")
    for name, folder in (("first", "spring"), ("autumn", "autumn")):
        page.locator("#folder").set_input_files(write_all(tmp_path / folder, {"a.txt": folder}))
        expect(page.get_by_role("heading", name=f"In “{name}”")).to_be_visible()
        assert [one["id"] for one in site_library.collection(name).export()] == [f"{folder}/a.txt"]
    page.get_by_label("Name", exact=True).fill("first")
    page.locator("#files").set_input_files(upload("b.txt", "winter"))
    expect(page.get_by_role("alert")).to_contain_text("“first” exists")
    page.get_by_label("Name", exact=True).fill("third")
    page.get_by_role("button", name="Try again").click()
    expect(page.get_by_role("heading", name="In “third”")).to_be_visible()


def test_a_tables_columns_are_picked_from_its_first_rows(page, visit, site_library):
    visit("")
    page.locator("#files").set_input_files(upload("tickets.csv", TWO_TEXTS))
    expect(page.get_by_role("cell", name="we fitted a new gasket")).to_be_visible()
    expect(page.get_by_label("Use ticket as")).to_have_value("id")
    expect(page.locator("#uploaded")).not_to_contain_text("--")
    page.get_by_role("button", name="Add 1 file").click()
    expect(page.get_by_role("alert")).to_contain_text("No column is picked as the text")
    for column, role in (("problem", "Text"), ("remedy", "Text"), ("team", "Labels")):
        page.get_by_label(f"Use {column} as").select_option(label=role)
    page.get_by_role("button", name="Add 1 file").click()
    expect(page.get_by_text("1 document added.")).to_be_visible()
    stored = site_library.collection("tickets").get("T1")
    assert ("seal leaks" in stored["text"], "new gasket" in stored["text"], stored["labels"]) == (
        True,
        True,
        ["north"],
    )

    visit("document", "tickets", id="T1")
    with page.expect_download() as started:
        page.get_by_role("button", name="Download the original").click()
    assert started.value.path().read_text() == TWO_TEXTS


def test_a_reading_option_changes_the_preview(page, visit, site_library):
    visit("")
    page.locator("#files").set_input_files(
        upload("bare.csv", "1,the seal leaks at night\n2,a pump runs dry again\n")
    )
    expect(page.get_by_role("alert")).to_contain_text("the reading option “Header line”")
    page.get_by_text("Reading options").click()
    page.get_by_label("Header line").fill("0")
    page.keyboard.press("Tab")
    expect(page.get_by_label("Use 2 as")).to_have_value("text")
    page.get_by_role("button", name="Add 1 file").click()
    expect(page.get_by_text("2 documents added.")).to_be_visible()


def test_a_file_over_the_limit_is_still_listed_after_a_reload(browser, library, page, tmp_path):
    files = {"a.txt": "pump " * 4000, "b.txt": "seal " * 4000, "huge.txt": "valve " * 9000}
    with running_server(
        tmp_path / "data", env=os.environ | {"NEARFOLD_MAX_REQUEST_BYTES": "30000"}
    ) as server:
        page.goto(server.url)
        expect(page.locator("#drop")).to_be_visible()
        page.locator("#folder").set_input_files(write_all(tmp_path / "box", files))
        expect(page.locator(".notice.caution")).to_have_text("2 documents added, 1 skipped.")
        expect(page.get_by_role("link", name="Search now")).to_be_visible()
        page.goto(f"{server.url}/overview?collection=box")
        page.locator("#imports summary").click()
        expect(page.locator("#imports .skips")).to_contain_text("huge.txtIt is larger than the 30,000 bytes")
        expect(page.get_by_text("1 skipped in all")).to_be_visible()


def test_a_clash_is_a_question_and_a_replacement_can_be_seen_and_undone(page, visit, site_library):
    desk = site_library.collection("desk")
    desk.create()
    visit("overview", "desk")
    page.locator("#files").set_input_files([upload("report.txt", "The pump leaks."), upload(".env", "KEY=1")])
    expect(page.locator("#uploaded")).to_contain_text("2 files seen: 1 read, 0 unchanged, 1 left out")
    for text, answer in (
        ("Bees swarm in May.", "Keep both"),
        ("An invoice is late.", "Replace what is stored"),
    ):
        before = list(desk.export())
        page.locator("#files").set_input_files(upload("report.txt", text))
        page.get_by_label(answer).check()
        assert list(desk.export()) == before
        page.get_by_role("button", name="Add 1 file").click()
        expect(page.locator("#uploaded").get_by_role("button", name="Undo this import")).to_be_visible()
    assert sorted(one["text"] for one in desk.export()) == ["An invoice is late.", "Bees swarm in May."]

    visit("document", "desk", id="report.txt")
    page.get_by_text("Text replaced by import 3").click()
    expect(page.locator("#versions")).to_contain_text("The pump leaks.")
    desk.label("report.txt", add=["hot"])
    visit("overview", "desk")
    page.locator("#imports summary").first.click()
    page.get_by_role("button", name="Undo this import").click()
    expect(page.get_by_role("dialog")).to_contain_text("It was judged after this import.")
    page.get_by_label("Take that later work back too").check()
    page.get_by_role("button", name="Undo", exact=True).click()
    expect(page.locator("#imports .badge").first).to_have_text("Undone")
    assert desk.get("report.txt")["text"] == "The pump leaks."


def test_a_stale_tab_does_not_create_a_dropped_collection_again(page, visit, site_library, refusals):
    refusals.add(404)
    site_library.collection("brief").add({"text": "pump"})
    visit("overview", "brief")
    expect(page.get_by_text("Drop files or folders here")).to_be_attached()
    site_library.collection("brief").drop()
    page.locator("#files").set_input_files(upload("a.txt", "seal"))
    expect(page.locator("#uploaded")).to_contain_text("There is no collection named")
    assert "brief" not in [one["name"] for one in site_library.collections()]


def two_tables(kind):
    other = TWO_TEXTS.replace("ticket,problem,remedy,team\nT1", "visit,finding,advice,crew\nV1")
    buffer = io.BytesIO()
    if kind == "zip":
        with zipfile.ZipFile(buffer, "w") as archive:
            archive.writestr("a.csv", TWO_TEXTS)
            archive.writestr("b.csv", other)
    else:
        book = openpyxl.Workbook()
        for sheet, table in ((book.active, TWO_TEXTS), (book.create_sheet("Visits"), other)):
            for line in table.splitlines():
                sheet.append(line.split(","))
        book.save(buffer)
    return buffer.getvalue()


@pytest.mark.parametrize("kind", ["xlsx", "zip"])
def test_each_table_of_a_file_is_read_with_its_own_choice(page, visit, site_library, tmp_path, kind):
    (path := tmp_path / f"both{kind}.{kind}").write_bytes(two_tables(kind))
    visit("")
    page.locator("#files").set_input_files(path)
    for column in ("problem", "advice"):
        page.get_by_label(f"Use {column} as").select_option(label="Text")
    page.get_by_role("button", name="Add 1 file").click()
    expect(page.get_by_text("2 documents added.")).to_be_visible()
    texts = sorted(one["text"] for one in site_library.collection(f"both{kind}").export())
    assert texts == ["the seal leaks at night", "we fitted a new gasket"]


def test_two_columns_like_labels_can_stay_metadata(page, visit, site_library):
    visit("")
    table = "id,text,label,category\n1,the seal leaks at night,open,pumps\n2,the hive is full,done,bees\n"
    page.locator("#files").set_input_files(upload("likes.csv", table))
    for column in ("label", "category"):
        page.get_by_label(f"Use {column} as").select_option(label="Metadata")
    page.get_by_role("button", name="Add 1 file").click()
    expect(page.get_by_text("2 documents added.")).to_be_visible()
    stored = site_library.collection("likes").get("1")
    assert (stored["labels"], stored["metadata"]) == ([], {"label": "open", "category": "pumps"})


def test_a_changed_file_asks_before_it_replaces_an_edit(page, visit, site_library):
    desk = site_library.collection("struck")
    desk.create()
    visit("overview", "struck")
    page.locator("#files").set_input_files(upload("memo.txt", "Ann Lee knows that the pump leaks."))
    expect(page.locator("#uploaded")).to_contain_text("1 read")
    desk.update("memo.txt", {"text": "[withheld]"})
    page.locator("#files").set_input_files(upload("memo.txt", "Ann Lee knows that the pump still leaks."))
    expect(page.get_by_text("edited here since the file was added")).to_be_visible()
    assert desk.get("memo.txt")["text"] == "[withheld]"
    page.get_by_label("Replace what is stored").check()
    page.get_by_role("button", name="Add 1 file").click()
    expect(page.locator("#uploaded")).to_contain_text("Edited documents were replaced")
    assert [one["text"] for one in desk.export()] == ["Ann Lee knows that the pump still leaks."]
