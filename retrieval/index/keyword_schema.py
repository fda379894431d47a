"""What the keyword index holds for a document."""

from dataclasses import dataclass
from typing import Self

import tantivy

from retrieval.text.languages import COMPOUNDING

LAYOUT = 1
"""Part of the folder's name, so that raising it rebuilds every index."""
LONG_SHARE = 0.6
"""Of its idf, which a term earns for a long text."""
SHORTEST_PART = 4
_LONG_BYTES = 12_000


def _schema() -> tantivy.Schema:
    builder = tantivy.SchemaBuilder()
    builder.add_unsigned_field("key", indexed=True, fast=True)
    builder.add_text_field("terms", tokenizer_name="whitespace")
    # BM25 all but ignores a word in a very long text, so those texts' terms earn a fixed share here.
    builder.add_text_field("long", tokenizer_name="whitespace", index_option="basic")
    # Terms spelt backwards, so that a prefix search finds the compounds that end in a word.
    builder.add_text_field("backwards", tokenizer_name="whitespace", index_option="basic")
    builder.add_unsigned_field("marker", indexed=True, stored=False)
    builder.add_unsigned_field("position", stored=True)
    return builder.build()


SCHEMA = _schema()


def is_long(text: str) -> bool:
    """Bytes follow the number of words better than characters do, from one script to another."""
    return len(text.encode(errors="replace")) > _LONG_BYTES


def entry(language: str, key: int, terms: str, long: bool = False) -> tantivy.Document:
    document = tantivy.Document()
    document.add_unsigned("key", key)
    document.add_text("terms", terms)
    if long:
        document.add_text("long", " ".join(set(terms.split())))
    if language in COMPOUNDING:
        document.add_text(
            "backwards", " ".join(t[::-1] for t in set(terms.split()) if len(t) > SHORTEST_PART + 2)
        )
    return document


@dataclass(frozen=True)
class Position:
    """How far an index has come. It is a marker document, so it is committed with what it describes."""

    sequence: int = 0
    """Deletions are applied up to this number."""
    next_key: int = 0

    @classmethod
    def read(cls, searcher: tantivy.Searcher) -> Self:
        for _, address in searcher.search(_MARKER, 1, count=False).hits:
            return cls(*searcher.doc(address).get_all("position"))
        return cls()

    def write(self, writer: tantivy.IndexWriter) -> None:
        marker = tantivy.Document()
        marker.add_unsigned("marker", 1)
        marker.add_unsigned("position", self.sequence)
        marker.add_unsigned("position", self.next_key)
        writer.delete_documents_by_query(_MARKER)
        writer.add_document(marker)


_MARKER = tantivy.Query.term_query(SCHEMA, "marker", 1)
