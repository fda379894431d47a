"""The manual names all that exists, and nothing that does not."""

import re
from dataclasses import fields

import pytest

import indexer
import retrieval.networks
from retrieval import Collection, Library
from retrieval.settings import Limits
from server.api import ROUTES
from tests.manual.pages import PAGES, PATHS, ROOT, commands, flags, flags_in, spans

COMMANDS = commands()
INTERNAL = {"answer", "sweep", "tidy"}
"""Methods that only the server and the worker call."""


def source(*packages):
    return "".join(path.read_text() for package in packages for path in (ROOT / package).rglob("*.py"))


def rows(text):
    return [line for line in text.splitlines() if line.startswith("|")]


def test_every_command_is_documented_with_its_options():
    table, shared = PAGES["commands.md"].split("## Shared options")
    groups = {row.split("]")[0][3:].lower(): flags_in(row) for row in rows(shared) if row.startswith("| [")}
    anywhere = flags_in(shared.split("| Group |")[0])
    assert "nearfold serve" in COMMANDS
    for name in COMMANDS.keys() - {"nearfold", "nearfold classifier"}:
        [row] = [row for row in rows(table) if re.search(rf"`{name}(`| [^a-z])", row.split(" | ")[0])]
        named = flags_in(row).union(*(groups[group] for group in re.findall(r"\*(\w+)\*", row.lower())))
        assert named == flags(COMMANDS[name]) - anywhere, name


@pytest.mark.parametrize("page", PAGES)
def test_commands_and_flags_in_prose_exist(page):
    known = flags_in(source("benchmarks")).union(*map(flags, COMMANDS.values()))
    for span in spans(page):
        if span.startswith("--"):
            assert flags_in(span) <= known, span
        elif called := re.match(r"nearfold( [a-z][a-z-]*)+", span):
            words = called[0].split()
            command = COMMANDS.get(" ".join(words[:3])) or COMMANDS[" ".join(words[:2])]
            assert flags_in(span) <= flags(command) | {"--help"}, span


def test_every_route_is_documented():
    def written(route):
        path = re.sub(r"<(?:\w+:)?(\w+)>", r"{\1}", route.path)
        return f"{route.method} {path.removeprefix('/v1/collections/{name}') or path}"

    named = {span for span in spans("api.md") if re.match("[A-Z]+ /", span)}
    assert named == set(map(written, ROUTES))


def test_every_benchmark_is_listed():
    scripts = [path for path in (ROOT / "benchmarks").rglob("*.py") if "__main__" in path.read_text()]
    modules = {".".join(path.relative_to(ROOT / "benchmarks").with_suffix("").parts) for path in scripts}
    table = rows(PAGES["benchmarks.md"].split("## Data")[0])[2:]
    listed = {name for row in table for name in re.findall(r"`([\w.]+)`", row.split(" | ")[0])}
    assert listed == {module.removesuffix(".__main__") for module in modules}


def test_every_variable_is_documented():
    read = set(re.findall(r'"(NEARFOLD_[A-Z_]+)"', source("retrieval", "indexer", "server")))
    read |= {f"NEARFOLD_MAX_{field.name.upper()}" for field in fields(Limits)}
    assert set(re.findall(r"NEARFOLD_[A-Z_]+", "".join(PAGES.values()))) == read


def test_the_python_api_is_documented():
    def offered(name):
        [row] = [row for row in rows(PAGES["api.md"]) if row.startswith(f"| `{name}")]
        return set(re.findall(r"`(\w+)`", row.split(" | ")[1]))

    def methods(kind):
        return {name for name in dir(kind) if name[0] != "_"} - INTERNAL

    assert offered("Library") == methods(Library) | {"keys"}
    assert offered("Collection") == methods(Collection)
    assert offered("indexer") == set(indexer.__all__)
    assert offered("retrieval.networks") == set(retrieval.networks.__all__)


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", PAGES[page]):
        target = PATHS[page].parent / file if file else PATHS[page]
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings]


def test_the_readme_lists_every_page():
    links = {page: f"({path.relative_to(ROOT).as_posix()})" for page, path in PATHS.items()}
    assert [page for page, link in links.items() if link not in PAGES["README.md"]] == ["README.md"]


def test_the_files_that_contributors_are_sent_to_exist():
    packages = ("retrieval", "indexer", "server", "tests", "docs")
    paths = [path.as_posix() for package in packages for path in (ROOT / package).rglob("*")]
    named = [span.rstrip("/") for span in spans("CONTRIBUTING.md") if span.endswith((".py", ".js", "/"))]
    assert named
    assert [name for name in named if not any(path.endswith(f"/{name}") for path in paths)] == []
