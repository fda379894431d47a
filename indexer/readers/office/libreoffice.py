"""LibreOffice as a separate program, for the old binary files that our own readers would read incompletely."""

import os
import shutil
import signal
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

from retrieval.settings import limits

ADVICE = "Install LibreOffice and add the file again, or save it in a newer format."
_USUAL_PLACES = (
    "/Applications/LibreOffice.app/Contents/MacOS/soffice",
    "C:/Program Files/LibreOffice/program/soffice.exe",
)
# A file may run no macro, and may load nothing from another file or from the network.
_SETTINGS = {
    "Common/Security/Scripting": {"DisableMacrosExecution": "true", "BlockUntrustedRefererLinks": "true"},
    "Writer/Content/Update": {"Link": "2"},
    "Calc/Content/Update": {"Link": "1"},
}
_SETTING = '<item oor:path="/org.openoffice.Office.{}"><prop oor:name="{}"><value>{}</value></prop></item>'


def program() -> str | None:
    return next(filter(None, map(shutil.which, ("soffice", *_USUAL_PLACES))), None)


def converted(data: bytes, source: str, target: str) -> bytes | None:
    """Return the file in the target format, or None if LibreOffice is absent, fails or takes too long."""
    if not (soffice := program()):
        return None
    with tempfile.TemporaryDirectory(prefix="nearfold-", ignore_cleanup_errors=True) as name:
        folder = Path(name)
        _write_profile(folder / "profile")
        (folder / f"file.{source}").write_bytes(data)
        profile = f"-env:UserInstallation={(folder / 'profile').as_uri()}"
        _run([soffice, profile, "--headless", "--convert-to", target, f"file.{source}"], folder)
        result = folder / f"file.{target}"
        return result.read_bytes() if result.exists() else None


def _write_profile(folder: Path) -> None:
    items = (_SETTING.format(path, *pair) for path, own in _SETTINGS.items() for pair in own.items())
    (folder / "user").mkdir(parents=True)
    (folder / "user/registrymodifications.xcu").write_text(
        f'<oor:items xmlns:oor="http://openoffice.org/2001/registry">{"".join(items)}</oor:items>'
    )


def _run(command: list[str], folder: Path) -> None:
    """`soffice` is a launcher, so a hang is ended with all that it started, while the parser still has time left."""
    quiet = subprocess.DEVNULL
    with subprocess.Popen(
        command, cwd=folder, stdin=quiet, stdout=quiet, stderr=quiet, start_new_session=True
    ) as process:
        with suppress(subprocess.TimeoutExpired):
            process.wait(limits().extract_seconds / 2)
            return
        if sys.platform != "win32":
            os.killpg(process.pid, signal.SIGKILL)
        process.kill()
