import os
import subprocess
import sys
import tomllib
import zipfile
from importlib import metadata
from pathlib import Path

from hatchling.builders.wheel import WheelBuilder
from packaging.requirements import Requirement

ROOT = Path(__file__).parents[1]
PACKAGES = {"indexer", "retrieval", "server"}
USE = """
import retrieval, server.app
assert retrieval.__file__.startswith(sys.argv[1]), retrieval.__file__
library = retrieval.Library("data")
library.collection("notes").add({"text": "pump"})
client = server.app.create_app(library).test_client()
print(client.get("/v1/collections/notes/search?q=pump").json["total"], client.get("/").status_code)
"""


def test_the_wheel_works_outside_the_checkout(tmp_path):
    [wheel] = WheelBuilder(str(ROOT)).build(directory=str(tmp_path), versions=["standard"])
    site = tmp_path / "site"
    zipfile.ZipFile(wheel).extractall(site)
    assert {path.name for path in site.iterdir() if "dist-info" not in path.name} == PACKAGES
    files = [path for name in PACKAGES for path in (ROOT / name).rglob("*.*")]
    packaged = [
        path for path in files if path.parent.name != "__pycache__" and path.suffix not in (".c", ".h")
    ]
    assert [path for path in packaged if not (site / path.relative_to(ROOT)).exists()] == []
    assert "serve = server.commands:serve" in next(site.glob("*.dist-info/entry_points.txt")).read_text()
    command = [sys.executable, "-c", f"import sys{USE}", str(site)]
    printed = subprocess.check_output(
        command, cwd=tmp_path, env=os.environ | {"PYTHONPATH": str(site), "PATH": ""}, text=True
    )
    assert printed.split() == ["1", "200"]


def test_no_required_package_is_under_the_gpl():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    waiting, licences = list(map(Requirement, project["dependencies"])), {}
    while waiting:
        wanted = waiting.pop()
        if wanted.name not in licences and (not wanted.marker or wanted.marker.evaluate({"extra": ""})):
            found = metadata.metadata(wanted.name)
            classified = [line for line in found.get_all("Classifier", []) if line.startswith("License")]
            # A whole licence text may go on to those of bundled programs, and its first line names its own.
            stated = (
                found.get("License-Expression") or (found.get("License") or "").strip().partition("\n")[0]
            )
            licences[wanted.name] = " ".join([stated, *classified])
            waiting += map(Requirement, metadata.requires(wanted.name) or [])
    assert len(licences) > 40 and project["license"] == "MIT"
    assert {name: own for name, own in licences.items() if "GPL" in own or not own} == {}
