"""The main journeys in Firefox. Playwright drives only its own build of it, so these go through Marionette."""

import shutil
import socket
import subprocess
from urllib.parse import urlencode

import pytest
from marionette_driver import By
from marionette_driver.keys import Keys
from marionette_driver.marionette import Marionette

from benchmarks.scaling.waits import wait_for
from tests.corpus import ids
from tests.samples import write_all
from tests.web.samples import TWO_TEXTS

IS_IN_VIEW = """const { top, bottom } = document.querySelector(arguments[0]).getBoundingClientRect();
    return top >= 0 && bottom <= innerHeight;"""


class Window:
    def __init__(self, client, url):
        self.client, self.url = client, url

    def visit(self, name, collection="notes", **parameters):
        self.client.navigate(f"{self.url}/{name}?{urlencode({'collection': collection, **parameters})}")

    def run(self, script, *arguments):
        return self.client.execute_script(script, arguments)

    def every(self, selector, value="innerText"):
        script = "return [...document.querySelectorAll(arguments[0])].map((one) => one[arguments[1]])"
        return self.run(script, selector, value) or []

    def shows(self, selector, text=""):
        wait_for(lambda: any(text in one for one in self.every(selector)))

    def find(self, selector):
        self.shows("#content:not([hidden])")
        self.shows(selector)
        return self.client.find_element(By.CSS_SELECTOR, selector)

    def press(self, keys):
        self.client.actions.sequence("key", "keyboard").send_keys(keys).perform()

    def drag(self, selector, *shares):
        """Through points that are given as shares of the element's width and height."""
        box = self.find(selector).rect
        first, *rest = [
            (int(box["x"] + x * box["width"]), int(box["y"] + y * box["height"])) for x, y in shares
        ]
        mouse = self.client.actions.sequence("pointer", "mouse", {"pointerType": "mouse"})
        mouse.pointer_move(*first).pointer_down()
        for point in rest:
            mouse.pointer_move(*point)
        mouse.pointer_up().perform()


@pytest.fixture(scope="module")
def firefox(tmp_path_factory):
    path = shutil.which("firefox-esr") or shutil.which("firefox")
    if path is None:
        pytest.skip("There is no Firefox on PATH. On Debian: apt-get install firefox-esr")
    profile = tmp_path_factory.mktemp("firefox")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    (profile / "user.js").write_text(f'user_pref("marionette.port", {port});\n')
    command = [path, "--headless", "--marionette", "--no-remote", "--profile", profile]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            client = Marionette(port=port)
            client.start_session({"strictFileInteractability": False}, timeout=120)
            client.set_window_rect(width=1280, height=900)
            yield client
            client.delete_session()
        finally:
            process.terminate()


@pytest.fixture
def window(firefox, line):
    return Window(firefox, line.url)


def test_typing_a_boolean_mistake_and_a_saved_search(window, notes):
    window.visit("search", mode="keyword")
    window.shows(".hit")
    window.press("satelite")
    window.shows(".reading", "Searched satellite for satelite")
    wanted = ids(notes.search("satelite", mode="keyword", typos=True, prefix=True))
    assert [href.split("&id=")[1].split("&")[0] for href in window.every(".hit h3 a", "href")] == wanted
    window.find("#boolean").click()
    window.find("#q").send_keys("~ OR )")
    window.shows(".mistake")
    window.press(Keys.BACK_SPACE + "wax")
    window.shows(".reading", "Read as")
    window.find("#save").click()
    window.press(Keys.ENTER)
    window.shows("#saved", "satelite~ OR wax")
    notes.delete_search("satelite~ OR wax")


def test_reading_a_long_document_and_labelling_it_over_a_cut_line(window, line, site_library):
    window.visit("search", "book", q="zeppelin")
    window.find(".hit h3 a").click()
    for place in (1, 2):
        window.shows("#hit-place", f"Hit {place} of 2")
        wait_for(lambda: window.run(IS_IN_VIEW, "mark.current"))
        window.press("n")
    line.cut("POST labels", "body")
    window.press("lairship" + Keys.ENTER)
    window.shows(".toast", "The server did not answer")
    line.mend()
    window.press(Keys.ENTER)
    window.shows("#labels", "airship")
    assert "airship" in site_library.collection("book").get("book")["labels"]


def test_the_timeline_a_thread_and_a_pdf(window):
    window.visit("search", "mail", q="seal")
    window.drag(".plot", (0.01, 0.5), (0.5, 0.5))
    window.shows("#tally", "2 hits")
    window.find(".hit h3 a").click()
    window.shows("#relatives", "Re: Leak")
    window.visit("document", "mail", id="box/1.eml/scan.pdf")
    window.find("[value=original]").click()
    wait_for(lambda: window.every("#pages img", "naturalWidth") == [2200])


def test_picking_columns_and_an_upload_that_is_cut_off(window, line, site_library, tmp_path):
    window.visit("")
    window.find("#files").send_keys(str(write_all(tmp_path, {"foxes.csv": TWO_TEXTS}) / "foxes.csv"))
    window.find("[aria-label='Use remedy as'] [value=text]").click()
    line.cut("POST documents", "body")
    window.find(".picker .primary").click()
    window.shows("#uploaded", "The server has not confirmed 1 file")
    line.mend()
    window.find("#uploaded .primary").click()
    window.shows("#uploaded", "1 document added")
    assert site_library.collection("foxes").get("T1")["text"] == "we fitted a new gasket"


def test_a_lassoed_selection_outlasts_a_visit_to_a_document(window):
    window.visit("map")
    window.shows("#caption", "200 documents")
    window.find("#lasso").click()
    window.drag("canvas", (0.005, 0.005), (0.5, 0.005), (0.5, 0.99), (0.005, 0.99))
    size = window.find("#selection h2").text
    window.find("#selection .brief a").click()
    window.shows("#similar li")
    window.client.go_back()
    window.shows("#selection h2", size)
