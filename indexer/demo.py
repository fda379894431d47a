"""A real corpus that needs no download: the docstrings of Python, SciPy and scikit-learn, labelled by module."""

import ast
import sysconfig
import warnings
from collections import Counter
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path

from retrieval.documents import Json

_SHORTEST = 120
_SMALLEST_MODULE = 40
_NOT_LIBRARY = {
    "site-packages",
    "dist-packages",
    "test",
    "tests",
    "idlelib",
    "lib2to3",
    "externals",
    "_lib",
    "_external",
}


def docstrings() -> list[Json]:
    """Read with `ast`, so that none of the code is run."""
    roots = {"python": Path(sysconfig.get_path("stdlib"))}
    for package in ("scipy", "sklearn"):
        spec = find_spec(package)
        roots |= {package: Path(spec.origin).parent} if spec and spec.origin else {}
    # Inherited docstrings repeat, and keyed by text each is kept once.
    found = {one["text"]: one for package, root in roots.items() for one in _package(package, root)}
    distinct = {one["id"]: one for one in found.values()}.values()
    sizes = Counter(one["labels"][0] for one in distinct)
    return [one for one in distinct if sizes[one["labels"][0]] >= _SMALLEST_MODULE]


def _package(package: str, root: Path) -> Iterator[Json]:
    for path in _sources(root):
        parts = [part for part in path.relative_to(root).with_suffix("").parts if part != "__init__"]
        prefix = [] if package == "python" else [package]
        try:
            with warnings.catch_warnings(action="ignore"):
                tree = ast.parse(path.read_bytes())
        except (OSError, SyntaxError, ValueError):
            continue
        for name, kind, text in _described(tree, ".".join(prefix + parts)):
            label = ".".join(prefix + parts[:1])
            title = ".".join(part for part in name.split(".") if part[:1] != "_" or name.endswith(part))
            yield {
                "id": name,
                "title": title,
                "text": text,
                "labels": [label],
                "metadata": {"package": package, "kind": kind},
            }


def _sources(folder: Path) -> Iterator[Path]:
    for path in sorted(folder.iterdir()):
        if path.is_dir() and path.name not in _NOT_LIBRARY:
            yield from _sources(path)
        elif path.suffix == ".py":
            yield path


def _described(
    node: ast.Module | ast.ClassDef | ast.FunctionDef | ast.AsyncFunctionDef, name: str
) -> Iterator[tuple[str, str, str]]:
    text = ast.get_docstring(node) or ""
    kind = (
        "module"
        if isinstance(node, ast.Module)
        else "class"
        if isinstance(node, ast.ClassDef)
        else "function"
    )
    if len(text) >= _SHORTEST and text.replace("\n", "").isprintable():
        yield name, kind, text
    for child in node.body if kind != "function" else ():
        if isinstance(child, ast.ClassDef | ast.FunctionDef | ast.AsyncFunctionDef):
            yield from _described(child, f"{name}.{child.name}")
