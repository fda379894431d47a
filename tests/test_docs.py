import json
import re
from pathlib import Path

import click

from indexer.cli.main import main
from server.api import ROUTES
from tests import corpus

ROOT = Path(__file__).parents[1]


def page(name):
    return (ROOT / "docs" / name).read_text()


def test_every_command_is_documented():
    names = main.list_commands(click.Context(main))
    assert "serve" in names
    assert [name for name in names if not re.search(rf"`nearfold {name}\b", page("commands.md"))] == []


def test_every_route_is_documented():
    def written(route):
        path = re.sub(r"<(?:\w+:)?(\w+)>", r"{\1}", route.path)
        return f"`{route.method} {path.removeprefix('/v1/collections/{name}') or path}`"

    assert [written(route) for route in ROUTES if written(route) not in page("api.md")] == []


def test_links_lead_somewhere():
    pages = [ROOT / "README.md", *ROOT.glob("docs/*.md")]
    links = [(path, link) for path in pages for link in re.findall(r"\]\((?!http)([^)#]+)", path.read_text())]
    assert links
    assert [(path.name, link) for path, link in links if not (path.parent / link).exists()] == []


def test_the_python_example_runs(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("notes.jsonl").write_text("\n".join(map(json.dumps, corpus.documents(60))))
    [example] = re.findall(r"```python\n(.*?)```", page("api.md"), re.DOTALL)
    exec(example, {})
    assert "topic code" in capsys.readouterr().out
