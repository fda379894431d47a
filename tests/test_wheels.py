"""Nothing that nearfold requires has to be compiled, on any of today's machines. It asks the package index."""

import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PLATFORMS = [
    "x86_64-manylinux_2_28",
    "aarch64-manylinux_2_28",
    "x86_64-pc-windows-msvc",
    "aarch64-apple-darwin",
]


@pytest.mark.slow
@pytest.mark.parametrize("platform", PLATFORMS)
@pytest.mark.parametrize("python", ["3.11", "3.12", "3.13", "3.14"])
def test_every_requirement_has_a_wheel(python, platform, monkeypatch):
    monkeypatch.setenv("MACOSX_DEPLOYMENT_TARGET", "14.0")
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    required = "\n".join(project["project"]["dependencies"] + project["build-system"]["requires"])
    command = [
        sys.executable,
        "-m",
        "uv",
        "pip",
        "compile",
        "-",
        "--constraints",
        "constraints.txt",
        "--system-certs",
    ]
    target = ["--python-version", python, "--python-platform", platform, "--only-binary", ":all:"]
    done = subprocess.run([*command, *target], input=required, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
