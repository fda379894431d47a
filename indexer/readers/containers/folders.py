"""Lists the files of a folder in a fixed order, and says what it leaves out."""

import os
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from indexer.readers.entry import MAILDIR_MESSAGE, Unreadable, clean_name, join, skip_for
from indexer.readers.formats import is_load_file
from indexer.readers.neighbours import Neighbours
from retrieval.documents.records import Notice, Origin, Skip

HIDDEN = "Left out: a hidden or system file."
IN_VOLUME = "Read as a part of the volume that its load file describes."
LIBRARY = "Left out: a nearfold library."
# `~$` starts the lock file of an open Office document, and the last few are a Maildir's bookkeeping.
_HIDDEN = re.compile(
    r"(?:^|/)(?:(?:\.|~\$)[^/]*|thumbs\.db|desktop\.ini|__macosx|__pycache__|\$recycle\.bin|lost\+found"
    r"|maildirfolder|maildirsize|dovecot[.-](?:index|list|mailbox|uid|keywords)[^/]*|courierimap[^/]*)(?=/|\Z)",
    re.IGNORECASE,
)
_LIBRARY_FILE = re.compile(r"((?:[^/]*+/)*?)(?:nearfold\.db|cache/[0-9a-f]{16}/[a-z]+-[^/]*/.*)")
_LIBRARY_PART = re.compile(r"nearfold\.db[^/]*|cache(?:/.*)?")


class Listed(NamedTuple):
    name: str
    """The path within the folder."""
    path: str
    refusal: Skip | Notice | None = None


def hidden_part(name: str) -> str:
    """Return the path up to its first hidden file or folder, or nothing if it has none."""
    found = _HIDDEN.search(name)
    # A Maildir's folders are named like `.Sent`.
    if found and (message := MAILDIR_MESSAGE.search(name)) and message.start() == found.end() + 1:
        return ""
    return name[: found.end()] if found else ""


def left_out(names: list[str], source: str) -> dict[str, Notice]:
    """Choose, by their paths alone, the files of a folder that are not read. Uploads go by the same rule."""
    libraries = {found[1] for found in map(_LIBRARY_FILE.fullmatch, names) if found}
    notices = {}
    for name in names:
        if part := hidden_part(name):
            notices[name] = Notice(Origin(source, part), HIDDEN)
        for folder in libraries:
            if name.startswith(folder) and _LIBRARY_PART.fullmatch(name, len(folder)):
                notices[name] = Notice(Origin(source, folder + "nearfold.db"), LIBRARY)
    return notices


def walk(root: Path, source: str) -> Iterator[Listed]:
    """Yield all that is not a folder, hidden or not."""
    pending = [Listed("", str(root))]
    folders = {str(root)}
    while pending:
        listed = pending.pop()
        if listed.path not in folders:
            yield listed
            continue
        try:
            with os.scandir(listed.path) as entries:
                found = sorted(((clean_name(one.name), one) for one in entries), key=lambda pair: pair[0])
        except OSError as error:
            yield listed._replace(refusal=skip_for(Origin(source, listed.name), error))
            continue
        for own, one in reversed(found):
            name = join(listed.name, own)
            if one.is_dir(follow_symlinks=False):
                folders.add(one.path)
            is_linked = one.is_symlink() and os.path.isdir(one.path)  # noqa: PTH112 (it never raises)
            refusal = _linked_folder(Path(one.path), root, Origin(source, name)) if is_linked else None
            pending.append(Listed(name, one.path, refusal))


def _linked_folder(path: Path, root: Path, origin: Origin) -> Skip | Notice:
    target, root = path.resolve(), root.resolve()
    if target.is_relative_to(root) or root.is_relative_to(target):
        return Notice(origin, "Left out: a link that leads back into the folder.")
    return Skip(origin, "It is a link to a folder elsewhere, which is not followed. Add that folder by name.")


def parts_of_volumes(neighbours: Neighbours) -> set[str]:
    """Return the texts, natives and images that are read through a load file among them."""
    found: set[str] = set()
    for place in neighbours.ending(".dat"):
        # A load file that cannot be read is a skip when its turn comes, and its files are then documents.
        with suppress(OSError, ValueError, RuntimeError, Unreadable, zipfile.BadZipFile, zlib.error):
            if is_load_file(neighbours.read(place, 1000)):
                from indexer.readers.tables.load_files import LoadFile

                found |= LoadFile(neighbours.read(place), place, neighbours).parts() - {place}
    return found
