"""Decides, before a byte is written, what becomes of each document of a production."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from retrieval.documents import Entry
from retrieval.productions.exclusions import asked_labels, exclusions, identities
from retrieval.productions.volume import Item, Native, Status
from retrieval.search.export import Export
from retrieval.search.parser.names import labels_named, refuse_slips
from retrieval.search.view import View


def checked(view: View, export: Export) -> list[Item]:
    """Return the volume's documents by family, and then the withheld ones that only the privilege log lists."""
    warnings: list[str] = []
    labels = [
        own for label in export.request.withhold for own in labels_named(view, label, "labels", warnings)
    ]
    refuse_slips(view, warnings)
    matched = {entry.id: entry for entry in view.entries("id", export.ids)}
    relatives = _relatives(view, matched.values())
    families = _families(
        [matched[id] for id in export.ids if id in matched], relatives, export.request.families
    )
    members = [entry for family in families for entry in family]
    reasons, wanted = exclusions(view, export.match, labels)
    asked = asked_labels(view, export.match)
    for entry in members:
        if entry.id not in matched and (rejected := sorted(asked.intersection(entry.rejected))):
            reasons.setdefault(entry.doc_id, f"Rejected for {rejected[0]}")
    _add_copies(view, members, reasons)
    disclosed = {entry.id for entry in members if entry.doc_id not in reasons}
    natives, holders = _Natives(view, relatives, disclosed), _holders(relatives)
    withheld = {id for id, entry in relatives.items() if entry.doc_id in reasons}
    items = [
        Item(
            entry.id,
            Status.SLIP_SHEET if entry.doc_id in reasons else Status.PRODUCED,
            reasons.get(entry.doc_id, ""),
            Native.NONE if entry.doc_id in reasons else natives.of(entry),
            family=family[0].id,
            is_matched=entry.id in matched,
            is_nameless=entry.edited or not withheld.isdisjoint(holders.get(entry.id, ())),
        )
        for family in families
        for entry in family
    ]
    in_volume = {entry.doc_id for entry in members}
    outside = [doc for doc in wanted if doc not in in_volume]
    ids = view.ids(np.array(outside, dtype=np.int64))
    return items + [
        Item(id, Status.LOGGED, reasons[doc], Native.NONE) for doc, id in zip(outside, ids, strict=True)
    ]


def _relatives(view: View, entries: Iterable[Entry]) -> dict[str, Entry]:
    """Return some documents with their families. A row is in no family itself, but may have attachments."""
    own = {entry.id: entry for entry in entries}
    names = list({entry.family or entry.id for entry in own.values()})
    heads = [name for name in names if name not in own]
    return {entry.id: entry for entry in (*view.entries("family", names), *view.entries("id", heads))} | own


def _families(matched: Sequence[Entry], relatives: dict[str, Entry], is_whole: bool) -> list[list[Entry]]:
    """Put each holder before its attachments, and the families in the order of their first matches."""
    families: dict[str, dict[str, Entry]] = {}
    for entry in [*matched, *(relatives.values() if is_whole else ())]:
        families.setdefault(entry.family or entry.id, {})[entry.id] = entry
    return [sorted(own.values(), key=lambda entry: _path(entry, relatives)) for own in families.values()]


def _path(entry: Entry, relatives: dict[str, Entry]) -> list[str]:
    """Return the ids from the outermost document that holds this one down to its own."""
    path, parent = [entry.id], entry.metadata.get("parent") if entry.family else None
    while isinstance(parent, str) and parent not in path:
        path.append(parent)
        parent = relatives[parent].metadata.get("parent") if parent in relatives else None
    return list(dict.fromkeys([entry.family or entry.id, *reversed(path)]))


def _holders(relatives: dict[str, Entry]) -> dict[str, set[str]]:
    """Map each attachment to the documents whose files hold it. Its `parent` can be edited, so its id counts too."""
    found = {}
    for id, entry in relatives.items():
        starts = (id[:at] for at, letter in enumerate(id) if letter == "/" and entry.family)
        found[id] = {*_path(entry, relatives), *(start for start in starts if start in relatives)} - {id}
    return found


def _add_copies(view: View, members: Sequence[Entry], reasons: dict[int, str]) -> None:
    withheld = {own: reasons[one.doc_id] for one in view.stream(sorted(reasons)) for own in identities(one)}
    for document in view.stream(
        [entry.doc_id for entry in members if withheld and entry.doc_id not in reasons]
    ):
        if reason := next(filter(None, map(withheld.get, identities(document))), None):
            reasons[document.doc_id] = (
                f"An exact copy of a withheld document ({reason[0].lower()}{reason[1:]})"
            )


class _Natives:
    """A file may be written only if every document that it holds is disclosed, and is as the file gave it."""

    def __init__(self, view: View, relatives: dict[str, Entry], disclosed: set[str]) -> None:
        self._disclosed = disclosed
        self._sharing: defaultdict[str | None, list[Entry]] = defaultdict(list)
        originals = {relatives[id].original for id in disclosed}
        for entry in view.entries("original", list(filter(None, originals))):
            self._sharing[entry.original].append(entry)
        self._tables = {
            name for name, own in self._sharing.items() if not all(entry.checksum for entry in own)
        }
        in_tables = [entry for name in self._tables for entry in self._sharing[name]]
        everyone = relatives | _relatives(view, in_tables)
        self._held: defaultdict[str, list[Entry]] = defaultdict(list)
        for id, holders in _holders(everyone).items():
            for holder in holders:
                self._held[holder].append(everyone[id])
        self._verdicts: dict[str, Native] = {}

    def of(self, entry: Entry) -> Native:
        if not entry.original:
            return Native.NOT_KEPT
        if entry.original not in self._tables:
            return self._verdict([entry])
        if entry.original not in self._verdicts:
            self._verdicts[entry.original] = self._verdict(self._sharing[entry.original])
        return self._verdicts[entry.original]

    def _verdict(self, given: Sequence[Entry]) -> Native:
        pairs = list(self._contents(given))
        if any(one.id not in self._disclosed for _, one in pairs):
            return Native.HOLDS_MORE
        # An attachment that now comes from another source has replaced the one in the file.
        is_edited = any(one.edited or one.source != holder.source for holder, one in pairs)
        return Native.EDITED if is_edited else Native.WRITTEN

    def _contents(self, given: Sequence[Entry]) -> Iterator[tuple[Entry, Entry]]:
        return ((holder, one) for holder in given for one in (holder, *self._held.get(holder.id, ())))
