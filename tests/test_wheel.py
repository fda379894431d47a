import os
import subprocess
import sys
import zipfile
from pathlib import Path

from hatchling.builders.wheel import WheelBuilder

ROOT = Path(__file__).parents[1]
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
    assert {path.name for path in site.iterdir() if "dist-info" not in path.name} == {
        "indexer",
        "retrieval",
        "server",
    }
    assert (site / "retrieval/evaluation/templates/page.html").exists()
    command = [sys.executable, "-c", f"import sys{USE}", str(site)]
    printed = subprocess.check_output(
        command, cwd=tmp_path, env=os.environ | {"PYTHONPATH": str(site)}, text=True
    )
    assert printed.split() == ["1", "200"]
