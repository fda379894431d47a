"""Named documents, and everything that can be asked of them. Replies are the objects that the API sends."""

import json
import shutil
import time
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from retrieval.admin import status
from retrieval.admin.keeping import Keeping
from retrieval.admin.spaces import Spaces
from retrieval.base.progress import Progress, silent
from retrieval.classify.stored import classifier_for
from retrieval.documents import Json
from retrieval.documents.checks import checked_synonyms, items_of
from retrieval.documents.records import Reading
from retrieval.errors import Conflict, Dropped, InvalidInput, Unavailable
from retrieval.review.methods import Classifying
from retrieval.search import listing, map, topics
from retrieval.search.answer import Answer, with_lag
from retrieval.search.completions import CompletionsRequest, completions
from retrieval.search.export import Export, ExportRequest
from retrieval.search.requests import Listing, Search, Similar, check_length
from retrieval.search.results.words import related_words
from retrieval.search.selection import Ids, choice
from retrieval.search.term_report import TermReportRequest, term_report
from retrieval.search.turns import in_turn
from retrieval.store import collections, fits, models, reports, skips, tasks
from retrieval.store.changes import changing
from retrieval.store.drop_guard import noticing_drop
from retrieval.store.originals import Download, download
from retrieval.text.languages import AUTO, language_code
from retrieval.writes import edits, languages
from retrieval.writes.imports import Import, Rules

Filter = Mapping[str, Any]


def check_evaluation(test: object, queries: object, qrels: object) -> None:
    if (queries is None) != (qrels is None) or (test is not None and queries is not None):
        raise InvalidInput("Give test documents, or both queries and qrels, or neither.")


class Collection(Classifying, Keeping, Spaces):
    def create(self, language: str | None = None, *, synonyms: Sequence[Sequence[str]] | None = None) -> bool:
        """False if it existed. A `language` is used for all documents, and `auto` gives each its own.

        `synonyms` replace the stored ones.
        """
        code = language and (AUTO if language.strip().lower() == AUTO else language_code(language))
        groups = None if synonyms is None else json.dumps(checked_synonyms(synonyms))
        with self.database.writing() as connection:
            created = collections.create(connection, self.name)
            if groups is not None:
                collections.update(connection, collections.get(connection, self.name).key, synonyms=groups)
        if code:
            with changing(self.database, self.name) as change:
                is_renewed = languages.choose(change, code)
            if is_renewed:
                self.close()
                shutil.rmtree(self.index.folder(change.state), ignore_errors=True)
        return created

    def drop(self) -> None:
        """Removes the documents, models, reports and tasks from the database and the cache."""
        with self.database.writing() as connection:
            state = collections.get(connection, self.name, lock=True)
            folder = self.index.folder(state)
            tasks.outlive(connection, state.key, Dropped.of(self.name).to_json())
            collections.drop(connection, state.key)
        self.close()
        shutil.rmtree(folder, ignore_errors=True)
        self.database.forget_deleted()

    def add(
        self,
        documents: Iterable[object] | Mapping[str, Any],
        *,
        language: str | None = None,
        overwrite_labels: bool = False,
        prune: bool = False,
        force: bool = False,
        dry_run: bool = False,
        replace: bool = False,
        no_originals: bool = False,
        sources: Sequence[str] = (),
        progress: Progress = silent,
    ) -> Json:
        """Upserts, and returns once the documents are durable and searchable. Bad ones are listed as `skipped`."""
        rules = Rules(overwrite_labels, prune, force, dry_run, replace)
        if isinstance(documents, Reading):
            more = {
                "language": language,
                "no_originals": no_originals,
                "sources": sources,
                "progress": progress,
            }
            return documents.import_into(self, **vars(rules), **more)
        items = items_of(documents)
        if dry_run:
            return Import(self.database, self.name, rules, sources).run(items, progress)
        if language or not self.index.exists():
            self.create(language)
        with noticing_drop(self.database, self.name):
            return self._import(items, rules, sources, progress)

    def _import(
        self, items: Iterable[object], rules: Rules, sources: Sequence[str], progress: Progress
    ) -> Json:
        # Only before the sequence moves on can a cache that is ahead of its database be noticed.
        before = self.index.snapshot(progress).state
        summary = Import(self.database, self.name, rules, sources).run(items, progress)
        try:
            summary["notices"] += self._encode_new(before, progress)
            self._suggest_for_new(progress)
            self.index.snapshot(progress)
        except Unavailable as error:
            raise Unavailable(
                f"The documents are stored, but not yet indexed. {error}", error.code
            ) from error
        except Conflict as error:
            if error.code not in ("pretrained_missing", "extra_missing"):
                raise
            summary["notices"].append(f"The documents are stored, but have no suggestions yet. {error}")
        return summary

    def get(self, id: str | int) -> Json:
        document = edits.find(self.database, self.name, id)
        return document.with_origin(self.index.state().language) | self._supplied(document.key)

    def original(self, id: str | int) -> Download:
        """The file that a document was read from. Iterate over it for the bytes, or `read` them all."""
        return download(self.database, self.name, edits.find(self.database, self.name, id))

    def update(self, id: str | int, changes: Mapping[str, Any], *, key_name: str | None = None) -> Json:
        """Metadata is merged, and None removes a key. Labels set here count as a user's."""
        before = self.index.state()
        updated = edits.update(self.database, self.name, id, changes, key_name)
        self._encode_new(before)
        if updated.suggested is None and self.index.state().suggesting:
            self._suggest_for_new()
            return self.get(id)
        return updated.to_json() | self._supplied(updated.key)

    def delete(
        self, ids: Ids | None = None, *, filter: Filter | None = None, key_name: str | None = None
    ) -> Json:
        return edits.delete(self.database, self.name, choice(self.index, ids, filter), key_name)

    def search(self, q: str = "", **parameters: Any) -> Json:
        return self.answer(Search.checked({"q": q, **parameters}))

    def similar(self, positive: Any = (), negative: Any = (), **parameters: Any) -> Json:
        """An example is an id, `{"id": ...}` or `{"text": ...}`."""
        examples = {"positive": positive, "negative": negative}
        lists = {
            name: [one] if isinstance(one, str | int | np.integer | Mapping) else one
            for name, one in examples.items()
        }
        return self.answer(Similar.checked(lists | parameters))

    def answer(self, request: Search | Similar) -> Json:
        started = time.perf_counter()
        request.check_window()
        for _ in range(2):
            snapshot, behind = self.index.recent()
            with in_turn():
                reply, is_stale = Answer(snapshot, request).reply()
            if behind or not is_stale:
                break
        return with_lag(reply, behind) | {"took_ms": round(1000 * (time.perf_counter() - started), 2)}

    def documents(self, **parameters: Any) -> Json:
        """A page of documents, unranked: `limit`, `offset`, `filter`, `facets`, `sort`, `group_by` and `distinct`."""
        page, (snapshot, behind) = Listing.checked(parameters), self.index.recent()
        return with_lag(listing.page(snapshot, page), behind)

    def export(self, **parameters: Any) -> Export:
        """Every document, or with `q`, `positive` or `filter` every match. Iterate over it."""
        request = ExportRequest.checked(parameters)
        return Export(self.index.snapshot(), request)

    def term_report(self, queries: Sequence[str], filter: Filter | None = None) -> Json:
        """For each Boolean query: its documents, those with their families, those it alone finds, its expansions."""
        request = TermReportRequest.checked({"queries": queries, "filter": filter})
        return term_report(self.index.snapshot(), request)

    def completions(self, q: str, limit: int = 10) -> list[Json]:
        """The collection's words and phrases that begin as `q` does."""
        request = CompletionsRequest.checked({"q": q, "limit": limit})
        return completions(self.index.recent()[0], request)

    def related(self, word: str, limit: int = 10) -> list[Json]:
        check_length(word)
        return related_words(self.index.snapshot(), word, max(limit, 0))

    def topics(self) -> list[Json]:
        return topics.topics(self.index.snapshot())

    def rename_topic(self, number: int, name: str, subtopic: bool = False) -> list[Json]:
        """The name stays with the active model. An empty one brings back the model's own. Returns the topics."""
        topics.rename(
            self.index.snapshot(), number, topics.Renaming.checked({"name": name, "subtopic": subtopic})
        )
        return self.topics()

    def map(self, space: str = "map", **parameters: Any) -> Json:
        """Each document's place in `map`, `lsa` or a stored space. Takes `filter` and `limit`."""
        request = map.MapRequest.checked({"space": space, **parameters})
        snapshot, behind = self.index.recent()
        return with_lag(map.points(snapshot, request), behind)

    def evaluate(
        self,
        test: Iterable[Mapping[str, Any]] | None = None,
        *,
        queries: Mapping[str, str] | None = None,
        qrels: Mapping[str, Mapping[str, int]] | None = None,
        models: Sequence[int] = (),
        exclude_self: bool = False,
        progress: Progress = silent,
    ) -> Json:
        """A stored precision-recall report, on labelled documents or on judged queries."""
        # This brings in scikit-learn, which a search never needs.
        from retrieval.evaluation.collection import on_judged_queries, on_labels

        check_evaluation(test, queries, qrels)
        snapshot = self.index.snapshot(progress)
        if queries is not None and qrels is not None:
            report = on_judged_queries(self.index, queries, qrels, models, progress, exclude_self)
        else:
            report = on_labels(snapshot, test, models, progress)
        with self.database.writing() as connection:
            id = reports.save(connection, snapshot.state.key, report)
        return self.report(id)

    def report(self, id: int) -> Json:
        with self.database.reading() as connection:
            return reports.get(connection, collections.get(connection, self.name).key, id)

    def reports(self) -> list[Json]:
        with self.database.reading() as connection:
            return reports.described(connection, collections.get(connection, self.name).key)

    def models(self) -> list[Json]:
        with self.database.reading() as connection:
            state = collections.get(connection, self.name)
            return [
                one | {"active": one["version"] == state.model}
                for one in models.described(connection, state.key)
            ]

    def activate(self, version: int, progress: Progress = silent) -> Json:
        """The old model serves until this one's codes are ready. A classifier fitted on it comes with it."""
        before = self.index.prepare(version, progress)
        with self.database.writing() as connection:
            state = collections.get(connection, self.name, lock=True)
            models.sample(connection, state.key, version)  # It may have been deleted meanwhile.
            classifier = classifier_for(connection, state, version)
            collections.update(connection, before.key, model=version, classifier=classifier)
        if state.suggesting and classifier != state.classifier:
            self.suggest(progress)
        self.index.tidy([before.model, version])
        return next(model for model in self.models() if model["version"] == version)

    def delete_model(self, version: int) -> Json:
        """Removes a model that is not active, with its codes and what was fitted on it."""
        with self.database.writing() as connection:
            state = collections.get(connection, self.name, lock=True)
            classifier = fits.described(connection, state.key, "classifier").get(state.classifier or 0, {})
            if version == state.model:
                raise Conflict(f"Model {version} is active. Activate or train another first.", "model_in_use")
            if version == classifier.get("model"):
                raise Conflict(
                    f"The classifier uses model {version}. Train the classifier again first.", "model_in_use"
                )
            models.drop(connection, state.key, version)
            fits.drop_for_model(connection, state.key, version)
        self.index.forget_model(version)
        self.database.forget_deleted()
        return {"deleted_model": version}

    def status(self) -> Json:
        return status.describe(*self.index.recent())

    def skipped(self) -> list[Json]:
        """The files, rows and pages that gave no document when their source was last imported."""
        with self.database.reading() as connection:
            return skips.every(connection, collections.get(connection, self.name).key)
