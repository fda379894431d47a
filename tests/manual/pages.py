"""The README and the docs: their fenced blocks, and the commands that they name."""

import re
import shlex
from pathlib import Path

import click

from indexer.cli.main import main

ROOT = Path(__file__).parents[2]
PATHS = {
    **{name: ROOT / name for name in ("README.md", "CONTRIBUTING.md")},
    **{
        path.relative_to(ROOT / "docs").as_posix(): path
        for path in sorted(ROOT.glob("docs/**/*.md"))
        if "data" not in path.relative_to(ROOT).parts
    },
}
PAGES = {page: path.read_text() for page, path in PATHS.items()}
TUTORIALS = [page for page in PAGES if page.startswith("tutorials/")]
_FENCE = re.compile(r"^ *```(\w*)\n(.*?)^ *```$", re.DOTALL | re.MULTILINE)


def blocks(page, language=None):
    """Each block's language and text."""
    return [found for found in _FENCE.findall(PAGES[page]) if language in (None, found[0])]


def spans(page):
    """The `code` in prose and tables."""
    return [" ".join(span.split()) for span in re.findall(r"`([^`]+)`", _FENCE.sub("", PAGES[page]))]


def lines(block):
    joined = block.replace("\\\n", " ").splitlines()
    return [line.strip() for line in joined if shlex.split(line, comments=True)]


def commands(group=main, prefix="nearfold"):
    """Every command and group, by the words that call it."""
    context, found = click.Context(group), {prefix: group}
    for name in group.list_commands(context) if isinstance(group, click.Group) else ():
        found |= commands(group.get_command(context, name), f"{prefix} {name}")
    return found


def flags(command):
    options = [parameter for parameter in command.params if isinstance(parameter, click.Option)]
    return {flag for option in options for flag in option.opts + option.secondary_opts if flag[:2] == "--"}


def flags_in(text):
    return set(re.findall(r"(?<![\w-])--[a-z][\w-]*", text))
