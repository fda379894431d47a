"""Text that a reader's structured pass did not take. It joins the document, so no unknown part is lost."""

import re
from collections.abc import Iterable

from indexer.readers.documents.items import Extracted
from retrieval.settings import limits

_WORD = re.compile(r"[^\W_]+")


def words_in(text: str) -> set[str]:
    return set(_WORD.findall(text.casefold()))


def with_leftovers(text: str, leftovers: Iterable[str]) -> str:
    """Return the text, followed by each line of the leftovers that it does not hold yet."""
    lines = dict.fromkeys(" ".join(line.split()) for part in leftovers for line in part.splitlines())
    wanted = [line for line in lines if _WORD.search(line)]
    if not wanted:
        return text
    flat = f" {' '.join(text.split())} "
    held = {" ".join(line.split()) for line in text.splitlines()}
    new = [line for line in wanted if line not in held and f" {line} " not in flat]
    return "\n\n".join(filter(None, [text, "\n".join(new)]))


def set_aside(found: Extracted, deleted: Iterable[str] = (), **people: Iterable[str]) -> None:
    """Keep tracked deletions, and who commented and revised, as metadata, which searches read too."""
    kept = {key: list(dict.fromkeys(filter(None, values))) for key, values in people.items()}
    kept["deleted_text"] = list(dict.fromkeys(filter(None, deleted)))
    if len(repr(kept["deleted_text"]).encode()) > limits().metadata_bytes // 2:
        found.text = with_leftovers(found.text, kept.pop("deleted_text"))
        found.notes.append("Its tracked deletions are too long for the metadata, so they follow its text.")
    found.metadata |= {key: values for key, values in kept.items() if values}
