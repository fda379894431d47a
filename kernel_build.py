"""Compiles the search kernel when the package is built. In a checkout, run it again after changing a C file.

The compiler is Zig's, which is a requirement of the build alone, so no machine needs one of its own. To make a wheel
for another machine, set NEARFOLD_WHEEL_PLATFORM to one of `TARGETS`.
"""

import os
import platform
import subprocess
import sys
import tempfile
import zlib
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

FOLDER = Path(__file__).parent / "retrieval" / "kernel"
# Fused multiplications would make scores differ from one processor to the next.
FLAGS = ("-shared", "-fPIC", "-O3", "-ffp-contract=off", "-fno-math-errno", "-Wall", "-Werror")
TARGETS = {
    "manylinux_2_17_x86_64": "x86_64-linux-gnu.2.17",
    "manylinux_2_17_aarch64": "aarch64-linux-gnu.2.17",
    "macosx_11_0_arm64": "aarch64-macos.11.0",
    "macosx_11_0_x86_64": "x86_64-macos.11.0",
    "win_amd64": "x86_64-windows-gnu",
    "win_arm64": "aarch64-windows-gnu",
}


def own_platform() -> str:
    is_arm = platform.machine().lower() in ("arm64", "aarch64")
    system = {"win32": "win", "darwin": "macosx"}.get(sys.platform, "manylinux")
    return next(
        tag for tag in TARGETS if tag.startswith(system) and tag.endswith(("arm64", "aarch64")) == is_arm
    )


def named(folder: Path, draft: Path, sources: str) -> Path:
    """The loader checks the file against the checksum in its name."""
    return draft.replace(folder / f"compiled-{sources}.{zlib.crc32(draft.read_bytes()):08x}{draft.suffix}")


def build(folder: Path, tag: str) -> Path:
    """Return the compiled file, which is made for the oldest processors of its kind and detects newer ones."""
    code = b"".join(path.read_bytes() for path in sorted(FOLDER.glob("*.[ch]")))
    sources = f"{zlib.crc32(code + repr((FLAGS, tag)).encode()):08x}"
    for old in folder.glob("compiled-*"):
        if old.stem == f"compiled-{sources}.{zlib.crc32(old.read_bytes()):08x}":
            return old
        old.unlink()
    with tempfile.TemporaryDirectory(dir=folder) as work:
        draft = Path(work, "kernel" + {"win": ".dll", "mac": ".dylib"}.get(tag[:3], ".so"))
        # Linux finds the three functions of the C library that the kernel uses in the process.
        own = ["-target", TARGETS[tag], "-s", "-fno-sanitize=undefined", *["-nostdlib"] * ("linux" in tag)]
        command = [
            sys.executable,
            "-m",
            "ziglang",
            "cc",
            *FLAGS,
            *own,
            str(FOLDER / "kernel.c"),
            "-o",
            str(draft),
        ]
        caches = dict.fromkeys(("ZIG_GLOBAL_CACHE_DIR", "ZIG_LOCAL_CACHE_DIR"), work)
        subprocess.run(command, env=os.environ | caches, check=True)
        return named(folder, draft, sources)


class KernelHook(BuildHookInterface[Any]):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if version == "editable":
            build(FOLDER, own_platform())
            return
        self._work, tag = (
            tempfile.TemporaryDirectory(),
            os.environ.get("NEARFOLD_WHEEL_PLATFORM") or own_platform(),
        )
        compiled = build(Path(self._work.name), tag)
        build_data["force_include"][str(compiled)] = f"retrieval/kernel/{compiled.name}"
        build_data |= {"pure_python": False, "tag": f"py3-none-{tag}"}


if __name__ == "__main__":
    build(FOLDER, own_platform())
