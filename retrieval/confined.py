"""What a key with a filter has in place of a `Collection`. A method that is not here cannot be reached."""

from collections.abc import Sequence

from retrieval.admin import status
from retrieval.collection import Collection
from retrieval.documents import Json
from retrieval.search.confinement import confined_index
from retrieval.writes.edits import not_found


class ConfinedCollection:
    def __init__(self, whole: Collection, filters: Sequence[str]) -> None:
        self.name, self.index = whole.name, confined_index(whole.index, filters)
        # These methods read nothing but the index.
        part = Collection(self.name, whole.database, self.index)
        self.answer, self.completions = part.answer, part.completions
        self.passages = part.passages
        self.documents, self.fields, self.term_report = part.documents, part.fields, part.term_report

    def status(self) -> Json:
        return status.describe_part(*self.index.recent())

    def get(self, id: str) -> Json:
        view = self.index.recent()[0]
        for document in view.named([id]).values():
            return document.with_origin(view.state.language)
        raise not_found(id)


def within(collection: Collection, filters: Sequence[str]) -> Collection | ConfinedCollection:
    return ConfinedCollection(collection, filters) if filters else collection
