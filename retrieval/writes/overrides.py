"""Edits that a user made to a document, which stand above what its file says.

An edited document remembers, for each field that was edited, a hash of the value that the edit replaced. A record that
still has those values says nothing new, and the edits stay. A record that has other values clashes with them.
"""

import json
from dataclasses import replace
from typing import NamedTuple

from retrieval.documents import Json, Stored, digest
from retrieval.documents.checks import Draft

_METADATA = "metadata."
_ANY_FIELD = "*"
"""Marks a document that was edited before edits were recorded by field."""
Hashes = dict[str, int | None]
"""By field. None stands for a key that the metadata lacks."""


class Spared(NamedTuple):
    draft: Draft
    """The record, with the document's own values in the fields that it may not change."""
    overrides: str | None
    differs: bool
    """Whether the record would have changed any of those fields."""
    is_news: bool
    """Whether it has, in an edited field, neither the edit nor the value that the edit replaced."""


def _fields(title: str | None, text: str | None, metadata: Json) -> Json:
    return {"title": title, "text": text} | {_METADATA + key: value for key, value in metadata.items()}


def _hashes(document: Stored) -> Hashes:
    fields = _fields(document.title, document.text, document.metadata)
    return {name: _hash(name, value) for name, value in fields.items()}


def _hash(name: str, value: object) -> int:
    return digest(name, json.dumps(value, sort_keys=True))


def _differing(own: Hashes, other: Hashes) -> Hashes:
    return {name: own.get(name) for name in own | other if own.get(name) != other.get(name)}


def _stored(replaced: Hashes) -> str | None:
    return json.dumps(replaced, sort_keys=True) if replaced else None


def had_text(overrides: str, text: str | None) -> bool | None:
    """Whether a document had this text before it was edited. None if only its other fields were."""
    replaced = json.loads(overrides)
    return None if "text" not in replaced else bool(replaced["text"] == _hash("text", text))


def after_edit(old: Stored, new: Stored) -> str | None:
    """Return the overrides of a document that a user has changed. A field that is changed back has none."""
    now = _hashes(new)
    replaced = _differing(_hashes(old), now) | json.loads(old.overrides or "{}")
    return _stored({name: was for name, was in replaced.items() if was != now.get(name)})


def spared(old: Stored, read: Stored, draft: Draft) -> Spared:
    """Keep the edits of `old`, which a record would turn into `read`.

    If the record is news, all fields are kept, since what was struck from one may now be read into another.
    """
    replaced: Hashes = json.loads(old.overrides or "{}")
    changes = _differing(_hashes(read), _hashes(old))
    kept = {name: new for name, new in changes.items() if name in replaced or _ANY_FIELD in replaced}
    if is_news := not kept.items() <= replaced.items():
        kept = changes
    if draft.text is not None and (old.source, old.file) == (read.source, read.file):
        # The document's own file has come to agree with these edits.
        carried = _fields(draft.title, draft.text, (draft.metadata or {}) | draft.loose)
        replaced = {name: was for name, was in replaced.items() if carried.get(name) is None}
        replaced.pop(_ANY_FIELD, None)
    metadata = {key: value for key, value in read.metadata.items() if _METADATA + key not in kept}
    metadata |= {key: value for key, value in old.metadata.items() if _METADATA + key in kept}
    title, text = old.title if "title" in kept else draft.title, old.text if "text" in kept else draft.text
    own = replace(draft, title=title, text=text, metadata=metadata, loose={})
    return Spared(own, _stored(replaced | kept), bool(kept), is_news)
