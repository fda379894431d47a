"""Outlook's files: one message, `winmail.dat` on its own, or a whole mailbox."""

from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import replace

from indexer.processes import isolated, streamed
from indexer.readers.entry import Entry, Found, join
from indexer.readers.mail import mapi
from indexer.readers.mail.message import read_message
from retrieval.documents.records import Record, Skip


def read_msg(entry: Entry, convert: Callable[[bytes], mapi.Converted] = mapi.from_msg) -> Iterator[Found]:
    data = entry.whole()
    message, gaps = isolated(convert, data)
    yield from read_message(entry, message, "msg", data)
    yield from (Skip(entry.origin, gap) for gap in gaps)


def read_tnef(entry: Entry) -> Iterator[Found]:
    return read_msg(entry, mapi.from_tnef)


def read_pst(entry: Entry) -> Iterator[Found]:
    with entry.on_disk() as path, closing(streamed(mapi.from_pst, path)) as messages:
        for folder, (message, gaps) in messages:
            label = folder.rpartition("/")[2] if entry.options.folder_labels and not entry.parent else ""
            filed = replace(entry, id=join(entry.id, folder), origin=entry.origin_of(folder))
            filed, subject = replace(filed, label=label or entry.label), ""
            for item in read_message(filed, message, "pst") if message else ():
                if isinstance(item, Record):
                    subject = f'In "{item["title"]}": '
                    item |= {"labels": [label]} if label else {}
                yield item
            yield from (Skip(filed.origin, subject + gap) for gap in gaps)
