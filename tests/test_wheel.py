import os
import subprocess
import sys
import zipfile
from pathlib import Path

from hatchling.builders.wheel import WheelBuilder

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
    packaged = [path for path in files if path.parent.name != "__pycache__"]
    assert [path for path in packaged if not (site / path.relative_to(ROOT)).exists()] == []
    assert "serve = server.commands:serve" in next(site.glob("*.dist-info/entry_points.txt")).read_text()
    command = [sys.executable, "-c", f"import sys{USE}", str(site)]
    printed = subprocess.check_output(
        command, cwd=tmp_path, env=os.environ | {"PYTHONPATH": str(site)}, text=True
    )
    assert printed.split() == ["1", "200"]
