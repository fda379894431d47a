"""A document as OpenSearch holds it. nearfold analyses and encodes it, so OpenSearch needs no plugin and keeps no text.

Other processes and machines can do this work.
"""

import base64
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

import numpy as np
import orjson
import xxhash

from retrieval.base.arrays import Array, Floats
from retrieval.documents import Json, Stored
from retrieval.engine.codes import Table, batches, encode, stored_tables
from retrieval.engine.fields import METADATA, field_values, items_at, searchable_texts, typed
from retrieval.engine.opensearch import values
from retrieval.settings import EngineSettings
from retrieval.spaces.model import Model
from retrieval.spaces.space import PASSAGES
from retrieval.store.collections import State
from retrieval.store.vectors import Vectors
from retrieval.text import forms
from retrieval.text.analysis import LONG_BYTES, analyse_texts

LAYOUT = 1
"""Part of the indexes' names, so that raising it rebuilds them."""
WORD, STEM = "w", "t"
"""Each position of a title or text has its word and its term, after one of these."""
ELSEWHERE = "other"
"""Stands for any field but the title and the text."""
TITLE_ORDER = 300


def body_of_index(settings: EngineSettings, alias: str) -> Json:
    def words(analyzer: str, **more: str) -> Json:
        return {"type": "text", "analyzer": analyzer, "norms": False, **more}

    keywords = ["forms", "names", *(f"values{number}" for number in range(values.BUCKETS))]
    fields = {
        "key": {"type": "long"},
        "length": {"type": "integer", "index": False},
        "is_long": {"type": "boolean", "index": False},
        "terms": words("counted", index_options="freqs", similarity="count"),
        "title": words("stacked"),
        "text": words("stacked"),
        **{name: {"type": "keyword", "doc_values": False} for name in ("words", "spaces", "cells")},
        **{name: {"type": "keyword"} for name in keywords},
        "note": {"type": "keyword", "index": False, "doc_values": False, "store": True},
        "centres": {"type": "binary", "store": True},
    }
    analysis = {
        "tokenizer": {"spaces": {"type": "simple_pattern_split", "pattern": " "}},
        "filter": {
            "counts": {"type": "delimited_term_freq", "delimiter": "|"},
            "stack": {"type": "pattern_capture", "patterns": ["([^|]+)"], "preserve_original": False},
        },
        "analyzer": {
            "counted": {"tokenizer": "spaces", "filter": ["counts"]},
            "stacked": {"tokenizer": "spaces", "filter": ["stack"]},
        },
    }
    index = {
        "number_of_shards": settings.shards,
        "auto_expand_replicas": "0-1",
        # A deletion is remembered for so long, so that a stalled indexer cannot bring its document back.
        "gc_deletes": "1d",
        "max_terms_count": 2**31 - 1,
        "max_regex_length": 100_000,
        "merge.policy.expunge_deletes_allowed": 0,
        # A match scores its count, from which a script makes BM25 with the whole collection's statistics.
        "similarity": {"count": {"type": "scripted", "script": {"source": "return query.boost * doc.freq;"}}},
        "analysis": analysis,
    }
    vectors = {"vectors": {"match": "vectors_*", "mapping": {"type": "binary", "doc_values": True}}}
    mappings = {"_source": {"enabled": False}, "dynamic_templates": [vectors], "properties": fields}
    return {"aliases": {alias: {}}, "settings": {"index": index}, "mappings": mappings}


def vector_field(space: str) -> str:
    return f"vectors_{xxhash.xxh3_64_hexdigest(space.encode())}"


def action(verb: str, id: int | str, version: int, record: Json | None = None) -> bytes:
    """OpenSearch keeps the highest version of each record, so writes can come in any order and more than once."""
    head = orjson.dumps({verb: {"_id": str(id), "version": version, "version_type": "external_gte"}})
    return head + b"\n" + (b"" if record is None else orjson.dumps(record) + b"\n")


class Batch(NamedTuple):
    sequence: int
    """The collection's, when these were read."""
    documents: Sequence[Stored]
    vectors: Mapping[int, Vectors]


class Recorder(NamedTuple):
    state: State
    model: Model | None
    centres: Floats | None
    """Of the cells into which `detail` codes are sorted."""

    def actions(self, batch: Batch) -> list[bytes]:
        records = {one.doc_id: self._words(one) for one in batch.documents}
        fields = {one.doc_id: _fields(one, self.state.language) for one in batch.documents}
        for space, table in self._tables(batch, fields):
            for doc, rows in _by_doc(table):
                records[doc][vector_field(space)] = base64.b64encode(rows.tobytes()).decode()
                records[doc]["spaces"].append(space)
                if space == "detail" and self.centres is not None:
                    records[doc]["cells"] = sorted(set((rows @ self.centres.T).argmax(axis=1).tolist()))
        zone = ZoneInfo(self.state.time_zone)
        for one in batch.documents:
            tokens = {name: list(values.tokens_of(items, zone)) for name, items in fields[one.doc_id].items()}
            tokens["title"] = [values.order_of(typed(one.title[:TITLE_ORDER]), zone)] * bool(one.title)
            for name, own in tokens.items():
                field = values.field_of(name)
                records[one.doc_id].setdefault(field.bucket, []).extend(field.prefix + token for token in own)
        return [action("index", doc, batch.sequence, record) for doc, record in records.items()]

    def _words(self, document: Stored) -> Json:
        analyzer = self.state.analyzer.for_language(document.language)
        held = {"title": analyzer.forms(document.title), "text": analyzer.forms(document.text)}
        counts = Counter(map(forms.term, held["title"] + held["text"]))
        record: Json = {name: _positions(own) for name, own in held.items()}
        names: defaultdict[str, list[str]] = defaultdict(list)
        for name, text in searchable_texts(document):
            names[name] += self.state.analyzer.forms(text)
        placed = {(form, name) for name, own in (held | names).items() for form in own}
        return record | {
            "key": document.doc_id,
            "length": sum(count for term, count in counts.items() if term[0] != forms.STOP),
            "is_long": len(f"{document.title}{document.text}".encode(errors="replace")) > LONG_BYTES,
            "terms": " ".join(f"{term}|{min(count, 65_535)}" for term, count in counts.items()),
            "forms": [f"{form}\t{place_of(name)}" for form, name in placed],
            "words": list(_words_by_place(placed)),
            "names": [name[: values.LONGEST] for name in names if name.startswith(METADATA)],
            "spaces": [],
        }

    def _tables(self, batch: Batch, fields: dict[int, dict[str, list[Any]]]) -> Iterator[tuple[str, Table]]:
        """Yield each space's rows, a document's own before those of its passages. Topics are added to `fields`."""
        for name, definition in self.state.stored_spaces.items():
            rows = [(doc, own[name]) for doc, own in batch.vectors.items() if name in own and doc in fields]
            yield name, _joined(*stored_tables(rows, definition["dimensions"]).tables.values())
        if (model := self.model) is None or not batch.documents:
            return
        analyzer, ordered = self.state.analyzer, sorted(batch.documents, key=lambda one: one.doc_id)
        block = analyse_texts(analyzer, [(one.doc_id, one.title, one.text, one.language) for one in ordered])
        foreign = [one.doc_id for one in ordered if one.language not in (None, analyzer.language)]
        for own in batches(model, analyzer, block, foreign):
            tables = dict(encode(model, own).tables)
            _add_topics(model, tables["topic"], tables["detail"], fields)
            tables["detail"] = _joined(tables["detail"], tables.pop(PASSAGES))
            yield from tables.items()


def place_of(name: str) -> str:
    """Return what stands for a field after a word of it. A name could hold any character, and be of any length."""
    return name if name in ("title", "text") else values.field_of(name).prefix


def _words_by_place(placed: set[tuple[str, str]]) -> set[str]:
    return {
        f"{token}\t{place}"
        for form, name in placed
        for token in (WORD + forms.word(form), STEM + forms.term(form))
        for place in ((name,) if name in ("title", "text") else (place_of(name), ELSEWHERE))
    }


def _positions(own_forms: Sequence[str]) -> str:
    """An overlay shares the position of the token after it."""
    return "".join(
        f"{WORD}{forms.word(form)}|{STEM}{forms.term(form)}{'|' if form.endswith(forms.OVERLAY) else ' '}"
        for form in own_forms
    )


def _fields(document: Stored, language: str) -> dict[str, list[Any]]:
    """Return the items of each field, under every name that a filter can give it."""
    own = field_values(document, language)
    metadata = own.pop("metadata", {})
    names = {name for name, _ in searchable_texts(document) if name.startswith(METADATA)}
    found = {name: list(items_at(metadata, name.removeprefix(METADATA))) for name in names}
    return found | {name: list(items_at(value, None)) for name, value in own.items()}


def _add_topics(model: Model, topic: Table, detail: Table, fields: dict[int, dict[str, list[Any]]]) -> None:
    numbers, codes = (
        model.topics.assign(topic.codes),
        np.zeros((len(topic.docs), detail.codes.shape[1]), np.float32),
    )
    codes[np.isin(topic.docs, detail.docs)] = detail.codes[np.isin(detail.docs, topic.docs)]
    for name, own in (("_topic", numbers), ("_subtopic", model.topics.subtopics.assign(numbers, codes))):
        for doc, number in zip(topic.docs.tolist(), own.tolist(), strict=True):
            fields[doc][name] = [number] * (number >= 0)


def _joined(whole: Table, passages: Table) -> Table:
    docs = np.concatenate([whole.docs, passages.docs])
    order = docs.argsort(kind="stable")
    return Table(docs[order], np.concatenate([whole.codes, passages.codes])[order])


def _by_doc(table: Table) -> Iterator[tuple[int, Array]]:
    docs, starts = np.unique(table.docs, return_index=True)
    return zip(docs.tolist(), np.split(table.codes, starts[1:]), strict=False)
