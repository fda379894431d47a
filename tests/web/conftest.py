import shutil
from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect, sync_playwright

from retrieval import Library
from tests.serving import running_server

# Only a failing test waits this long. Training on a busy machine may need it.
PATIENCE_MS = 180_000


@pytest.fixture(scope="session")
def browser():
    path = shutil.which("chromium") or shutil.which("chromium-browser")
    if path is None:
        pytest.skip("There is no chromium on PATH. On Debian: apt-get install chromium")
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        launched = playwright.chromium.launch(executable_path=path, args=["--disable-gpu"])
        yield launched
        launched.close()


@pytest.fixture
def refusals():
    """The HTTP statuses that a test means to provoke. Chromium logs each as a console error."""
    return set()


@pytest.fixture
def page(browser, refusals):
    """Fails its test on a console error, an uncaught exception, or a request to another host."""
    context = browser.new_context(viewport={"width": 1280, "height": 800})
    context.set_default_timeout(PATIENCE_MS)
    page, errors, urls = context.new_page(), [], []
    page.on("console", lambda message: message.type == "error" and errors.append(message.text))
    page.on("pageerror", lambda error: errors.append(error.stack))
    page.on("request", lambda request: urls.append(request.url.removeprefix("blob:")))
    yield page
    context.close()
    assert [error for error in errors if not any(f"status of {code}" in error for code in refusals)] == []
    assert len({url.split("/")[2] for url in urls}) == 1


@pytest.fixture(scope="session")
def site_folder(browser, trained_folder, tmp_path_factory):
    path = tmp_path_factory.mktemp("site")
    shutil.copytree(trained_folder, path, dirs_exist_ok=True)
    return path


@pytest.fixture(scope="session")
def site(site_folder):
    """One server for most tests, as starting one takes seconds. Each test keeps to labels of its own."""
    with running_server(site_folder) as running:
        yield running


@pytest.fixture
def site_library(site_folder):
    with Library(site_folder) as opened:
        yield opened


@pytest.fixture
def notes(site_library):
    return site_library.collection("notes")


@pytest.fixture
def visit(page, site):
    def go(name, collection="notes", **parameters):
        page.goto(f"{site.url}/{name}?{urlencode({'collection': collection, **parameters})}")

    return go
