"""Every fenced block of the README and the docs is tried, a page at a time and in order.

- `python` is run, and `json` is parsed. `text` and other programs' settings are only shown.
- In `sh`, the lines that start with one of TYPED are run. A PostgreSQL URL stands for a new database.
- A line that starts with one of NOT_TYPED installs, takes minutes or runs for ever. What it names must exist.
- A line that names a scheduler or any other host is only parsed, and a Python block that does is only compiled.
- `nearfold demo` and `nearfold worker` are only parsed too, since they never end.
- A tutorial starts from its sample files and no library. Each line of its `text` must just have been printed.
"""

import json
import re
import shlex
import shutil
import tomllib
from functools import cache
from pathlib import Path

import click
import pytest

from indexer.cli.main import main
from tests.manual.pages import PAGES, ROOT, TUTORIALS, blocks, flags_in, lines
from tests.manual.reader import Shell, arrays, write_files

SHOWN = ("text", "nginx", "ini", "yaml")
TYPED = ("nearfold", "cat", "export", "curl")
NOT_TYPED = ("make", "pip", "python -m", "dask", "createdb")
ENDLESS = re.compile(r"nearfold (--\S+ \S+ )*(demo|worker)\b")
ELSEWHERE = re.compile(
    r"(?<!postgresql)://(?!localhost:8000)|--scheduler|NEARFOLD_SCHEDULER|curl (?!.*localhost:8000)"
)


def typed_lines(block):
    typed = [line for line in lines(block) if line.startswith(TYPED)]
    return [line for line in typed if not ENDLESS.match(line) and not ELSEWHERE.search(line)]


def parse(command, words, context=None):
    context = command.make_context(command.name, list(words), context)
    if isinstance(command, click.Group) and (rest := click.Command.parse_args(command, context, list(words))):
        parse(*command.resolve_command(context, rest)[1:], context)


def check_named(line):
    command = re.sub(r"\$\(.*?\)|^cat \S+ \| | &$", "", line)
    program, *words = shlex.split(command, comments=True)
    if program == "nearfold":
        parse(main, words)
    elif program == "make":
        assert re.search(rf"^(\S+ )*{words[0]}( \S+)*:", (ROOT / "Makefile").read_text(), re.MULTILINE)
    elif program == "pip":
        extras = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]
        assert set(re.findall(r"\w+", "".join(re.findall(r"\[.*?\]", line)))) <= set(extras)
    elif program == "python":
        path = ROOT / words[1].replace(".", "/")
        file = path / "__main__.py" if path.is_dir() else path.with_suffix(".py")
        sources = [file, *file.parent.glob("command.py")]
        assert flags_in(" ".join(words)) <= flags_in("".join(source.read_text() for source in sources)), line


@pytest.mark.parametrize("page", PAGES)
def test_every_block_falls_under_the_rule(page):
    for language, block in blocks(page):
        assert language in ("python", "json", "sh", *SHOWN), f"Name this block's language:\n{block}"
        if language == "json":
            json.loads(block)
        for line in lines(block) if language == "sh" else ():
            assert line.startswith(TYPED + NOT_TYPED), line
            check_named(line)


@pytest.fixture
def home(trained_folder, tmp_path, monkeypatch):
    """The reader's files, and a library whose `notes` has a model."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    shutil.copytree(trained_folder, "nearfold-data")
    write_files()


WITH_COMMANDS = [page for page in PAGES if any(typed_lines(block) for _, block in blocks(page, "sh"))]


@pytest.mark.parametrize("page", [page for page in WITH_COMMANDS if page in TUTORIALS])
def test_a_tutorial_prints_what_it_shows(page, tmp_path, monkeypatch):
    if "curl" in PAGES[page] and not shutil.which("curl"):
        pytest.skip("There is no curl.")
    monkeypatch.chdir(shutil.copytree(ROOT / "docs/tutorials/data", tmp_path / "data"))
    with Shell(monkeypatch) as shell:
        for language, block in blocks(page):
            if language == "sh":
                printed = " ".join("\n".join(map(shell.type, lines(block))).split())
                assert all(Path(file).stat().st_size for file in re.findall(r"--out (\S+)", block))
            elif language == "text":
                for line in block.splitlines():
                    assert " ".join(line.split()) in printed


@pytest.mark.parametrize("page", [page for page in WITH_COMMANDS if page not in TUTORIALS])
def test_the_commands_run(page, home, monkeypatch, request):
    database = cache(lambda _url: request.getfixturevalue("postgresql").create())
    for _, block in blocks(page, "sh"):
        if "curl" in block and not shutil.which("curl"):
            pytest.skip("There is no curl.")
        with Shell(monkeypatch) as shell:
            for line in typed_lines(block):
                line = re.sub(r"postgresql://[^\s'\"]+", lambda found: database(found[0]), line)
                assert shell.type(line).strip(), f"{line} printed nothing"


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "python")])
def test_the_python_runs(page, home):
    names = arrays()
    for _, block in blocks(page, "python"):
        code = compile(block, page, "exec")
        if "://" not in block and "spread_over" not in block:
            exec(code, names)
