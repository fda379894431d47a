"""Named documents, and everything that can be asked of them. Replies are the objects that the API sends."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from importlib import import_module
from typing import TYPE_CHECKING, Any

import numpy as np

from retrieval.base.progress import Progress, silent
from retrieval.search.answer import answer, with_lag
from retrieval.search.requests import Listing, Search, Similar, check_length


class _Deferred:
    """A module that is imported at its first use, since a command needs few and importing all would double its time."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __getattr__(self, attribute: str) -> Any:
        return getattr(import_module(self._name), attribute)


def _deferred(package: str, names: str) -> list[_Deferred]:
    return [_Deferred(f"retrieval.{package}.{name}") for name in names.split()]


if TYPE_CHECKING:
    from retrieval.admin import contents, lifecycle, models, purges, reports, saved_searches, spaces, status
    from retrieval.base.arrays import Array
    from retrieval.classify import predictions, stored, suggestions
    from retrieval.classify.predictions import Texts
    from retrieval.classify.stored import ClassifierCache
    from retrieval.documents import Json
    from retrieval.productions import register
    from retrieval.productions.volume import Volume
    from retrieval.review import (
        conflicts,
        judged,
        labels,
        queue,
        recall,
        record,
        report,
        settings,
        stopping_rule,
    )
    from retrieval.review.judged import Judged, Scope
    from retrieval.review.queue import ReviewCache
    from retrieval.review.record import Decisions
    from retrieval.search import (
        completions,
        copies,
        export,
        listing,
        map,
        passages,
        selection,
        term_report,
        topics,
    )
    from retrieval.search.export import Export
    from retrieval.search.results import words
    from retrieval.search.selection import Ids
    from retrieval.search.view import Index
    from retrieval.spaces.model import Model
    from retrieval.store import originals
    from retrieval.store.originals import Download
    from retrieval.store.sql.database import Database
    from retrieval.writes import account, deletions, edits, history, judgements, prunes, upsert
else:
    contents, lifecycle, models, purges = _deferred("admin", "contents lifecycle models purges")
    reports, saved_searches, spaces, status = _deferred("admin", "reports saved_searches spaces status")
    predictions, stored, suggestions = _deferred("classify", "predictions stored suggestions")
    [register] = _deferred("productions", "register")
    conflicts, judged, labels, queue, recall = _deferred("review", "conflicts judged labels queue recall")
    record, report, settings, stopping_rule = _deferred("review", "record report settings stopping_rule")
    completions, copies, export, listing, map = _deferred("search", "completions copies export listing map")
    passages, selection, term_report, topics = _deferred("search", "passages selection term_report topics")
    [words] = _deferred("search.results", "words")
    [originals] = _deferred("store", "originals")
    deletions, edits, history, account = _deferred("writes", "deletions edits history account")
    judgements, prunes, upsert = _deferred("writes", "judgements prunes upsert")

Filter = Mapping[str, Any]


class Collection:
    """The server says who makes a call: its `key_name`, the `person` at a browser, `is_admin`, or a blind `viewer`."""

    def __init__(self, name: str, database: Database, index: Index) -> None:
        self.name, self.database, self.index = name, database, index

    @cached_property
    def _classifier(self) -> ClassifierCache:
        return stored.ClassifierCache()

    @cached_property
    def _reviews(self) -> ReviewCache:
        return queue.ReviewCache()

    def create(
        self,
        language: str | None = None,
        *,
        synonyms: Sequence[Sequence[str]] | None = None,
        synonyms_revision: str | None = None,
        time_zone: str | None = None,
    ) -> bool:
        """False if it existed. A `language` is used for all documents, and `auto` gives each its own.

        `synonyms` replace the stored ones, unless those are no longer of the `synonyms_revision` that `status` gave.
        The `time_zone` is that of dates without an offset.
        """
        return lifecycle.create(
            self.database, self.name, self.index, language, synonyms, time_zone, synonyms_revision
        )

    def drop(self) -> None:
        """Removes the documents, models, reports and tasks from the database and the cache."""
        lifecycle.drop(self.database, self.name, self.index)
        self.close()

    def close(self) -> None:
        """Let go of the index, the model and the classifier. Any use loads them again."""
        self.index.close()
        vars(self).pop("_reviews", None)
        if classifier := vars(self).get("_classifier"):
            classifier.close()

    def status(self) -> Json:
        return status.describe(*self.index.recent())

    # Documents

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
        keep_both: bool = False,
        no_originals: bool = False,
        part_of: int | None = None,
        unattended: bool = False,
        sources: Sequence[str] = (),
        progress: Progress = silent,
        key_name: str | None = None,
        person: str | None = None,
    ) -> Json:
        """Returns once the documents are durable and searchable. Bad ones are listed as `skipped`.

        Plain records are upserts. A file replaces a text only if it is the same file or an edit, or with `replace`.
        """
        rules = upsert.Rules(
            overwrite_labels,
            prune,
            force,
            dry_run,
            replace,
            keep_both,
            no_originals,
            part_of,
            unattended,
            upsert.Caller(key_name, person),
        )
        return contents.add(
            self.database,
            self.name,
            self.index,
            lambda: self._classifier,
            documents,
            rules,
            language,
            sources,
            progress,
        )

    def get(self, id: str | int) -> Json:
        return contents.get(self.database, self.name, self.index, id)

    def original(self, id: str | int) -> Download:
        """The file that a document was read from. Iterate over it for the bytes, or `read` them all."""
        return originals.download(self.database, self.name, edits.find(self.database, self.name, id))

    def update(
        self,
        id: str | int,
        changes: Mapping[str, Any],
        *,
        key_name: str | None = None,
        person: str | None = None,
    ) -> Json:
        """Metadata is merged, and None removes a key. Labels set here count as a user's."""
        return contents.update(
            self.database,
            self.name,
            self.index,
            lambda: self._classifier,
            id,
            changes,
            upsert.Caller(key_name, person),
        )

    def delete(
        self,
        ids: Ids | None = None,
        *,
        filter: Filter | None = None,
        attachments: bool = False,
        key_name: str | None = None,
    ) -> Json:
        """Their versions and notes go too. The reply names their `attachments`, which go only if that is asked."""
        return deletions.delete(
            self.database, self.name, selection.choice(self.index, ids, filter), attachments, key_name
        )

    def purge(self, progress: Progress = silent) -> Json:
        """Remove every trace of deleted documents, and all earlier versions. The reply says what to `retrain`."""
        return purges.purge(self.database, self.name, self.index, progress)

    def versions(self, id: str | int) -> list[Json]:
        """What a document was before imports changed or pruned it, newest first."""
        return history.listed(self.database, self.name, id)

    # Imports and sources

    def imports(self, limit: int = 20, offset: int = 0) -> list[Json]:
        """The accounts of the latest imports of files, newest first, with `counts` in place of their lists."""
        return account.recent(
            self.database, self.name, account.ImportsPage.checked({"limit": limit, "offset": offset})
        )

    def import_account(self, number: int) -> Json:
        return account.get(self.database, self.name, number)

    def undo_import(self, number: int, *, key_name: str | None = None, **parameters: Any) -> Json:
        """Take an import back. Documents changed or judged since are `kept`, unless `force`. Takes `dry_run`."""
        request = contents.UndoRequest.checked(parameters)
        return contents.undo_import(
            self.database, self.name, self.index, lambda: self._classifier, number, request, key_name
        )

    def doubtful_files(self, files: Iterable[Mapping[str, Any]]) -> Json:
        """Of the files of a planned upload, the `paths` that could clash with stored documents."""
        return account.doubtful(
            self.database, self.name, account.Announcement.checked({"files": list(files)})
        )

    def announce(self, files: Iterable[Mapping[str, Any]]) -> Json:
        """Open the account of an upload in several requests. Each file has its `path` and `size`."""
        return account.announce(
            self.database, self.name, account.Announcement.checked({"files": list(files)})
        )

    def skipped(self) -> list[Json]:
        """The files, rows and pages that gave no document when their source was last imported."""
        return status.skipped(self.database, self.name)

    def sources(self) -> list[Json]:
        """The folders and files that the documents came from."""
        return prunes.sources(self.database, self.name)

    def prune(
        self,
        source: str,
        keep: Iterable[str] = (),
        force: bool = False,
        dry_run: bool = False,
        *,
        key_name: str | None = None,
    ) -> Json:
        """Remove the documents of a source, but for those of the files to `keep`, given as paths within it."""
        return prunes.prune(self.database, self.name, source, keep, force, dry_run, key_name)

    # Search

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
        return answer(self.index, request)

    def passages(self, q: str, **parameters: Any) -> Json:
        """The passages that best answer a question. Takes `limit`, `filter`, `characters`, `syntax` and `rerank`."""
        return passages.passages(self.index, passages.PassagesRequest.checked({"q": q, **parameters}))

    def documents(self, **parameters: Any) -> Json:
        """A page of documents, unranked: `limit`, `offset`, `filter`, `facets`, `sort`, `group_by` and `distinct`."""
        page, (view, behind) = Listing.checked(parameters), self.index.recent()
        return with_lag(listing.page(view, page), behind)

    def fields(self) -> list[Json]:
        """Each key of the metadata, with the types of its values and how many documents have it."""
        return listing.fields(self.index.recent()[0])

    def export(self, **parameters: Any) -> Export:
        """Every document, or with `q`, `positive` or `filter` every match. Iterate over it."""
        request = export.ExportRequest.checked(parameters)
        return export.Export(self.index, request)

    def term_report(self, queries: Sequence[Any], filter: Filter | None = None) -> Json:
        """For each Boolean query: its documents, those with their families, those it alone finds, its expansions.

        A query is a text, or `{"q": ..., "filter": ...}`.
        """
        request = term_report.TermReportRequest.checked({"queries": queries, "filter": filter})
        return term_report.term_report(self.index.view(), request)

    def completions(self, q: str, limit: int = 10) -> list[Json]:
        """The collection's words and phrases that begin as `q` does."""
        request = completions.CompletionsRequest.checked({"q": q, "limit": limit})
        return completions.completions(self.index.recent()[0], request)

    def related(self, word: str, limit: int = 10) -> list[Json]:
        check_length(word)
        return words.related_words(self.index.view(), word, max(limit, 0))

    def topics(self) -> list[Json]:
        return topics.topics(self.index.view())

    def rename_topic(self, number: int, name: str, subtopic: bool = False) -> list[Json]:
        """The name stays with the active model. An empty one brings back the model's own. Returns the topics."""
        topics.rename(
            self.index.view(), number, topics.Renaming.checked({"name": name, "subtopic": subtopic})
        )
        return self.topics()

    def map(self, space: str = "map", **parameters: Any) -> Json:
        """Each document's place in `map`, `lsa` or a stored space. Takes `filter` and `limit`."""
        request = map.MapRequest.checked({"space": space, **parameters})
        view, behind = self.index.recent()
        return with_lag(map.points(view, request), behind)

    def saved_searches(self) -> list[Json]:
        return saved_searches.every(self.database, self.name)

    def save_search(self, name: str, /, **parameters: Any) -> Json:
        """Store a search's parameters under a name, in place of any that had it. One that cannot run is refused.

        With the `revision` that was read, which is empty for a new name, a stale write is refused too.
        """
        return saved_searches.save(self.database, self.name, self.index, name, parameters)

    def delete_search(self, name: str) -> Json:
        return saved_searches.delete(self.database, self.name, name)

    # Productions

    def produce(self, filter: Filter, *, key_name: str | None = None, **parameters: Any) -> Json:
        """Check, number and record a production. Write it with `indexer.write(collection.volume(number), path)`.

        It takes `prefix`, `start`, `withhold`, `families`, `distinct`, `sort`, `dry_run` and `checked_at`.
        """
        request = register.ProductionRequest.checked({"filter": filter, **parameters})
        return register.produce(self.index, request, key_name)

    def productions(self) -> list[Json]:
        return register.every(self.database, self.name)

    def production(self, number: int) -> Json:
        """One production, with what became of each document."""
        return register.described(self.volume(number))

    def volume(self, number: int) -> Volume:
        """A recorded production, for `indexer.write`: to a zip as the volume, or to a CSV file as its privilege log."""
        return register.stored(self.database, self.name, number)

    # Models, spaces and reports

    def models(self) -> list[Json]:
        return models.described(self.database, self.name)

    def model(self, version: int | None = None) -> Model:
        """The active model or another, to use by itself or to give to another collection's `add_model`."""
        if version is None:
            (view := self.index.view()).trained("This")
            version = view.version
        return models.load(self.database, self.name, version or 0)

    def add_model(self, model: Model) -> Json:
        """Keep a model that was trained elsewhere. It serves once it is activated."""
        return models.add(self.database, self.name, self.index, model)

    def activate(self, version: int, progress: Progress = silent) -> Json:
        """The old model serves until this one's codes are ready. A classifier fitted on it comes with it."""
        return models.activate(self.database, self.name, self.index, self._classifier, version, progress)

    def delete_model(self, version: int) -> Json:
        """Removes a model that is not active, with its codes and what was fitted on it."""
        return models.delete(self.database, self.name, self.index, version)

    def spaces(self) -> list[Json]:
        """Each space with its kind, the length of its vectors, and how many documents have one."""
        return spaces.described(self.index.view())

    def encode(self, texts: Any, space: str = "topic") -> Array:
        """A row for each text or document, storing nothing."""
        return spaces.encode(self.index.view(), texts, space)

    def encode_pretrained(
        self, model: str | None = None, progress: Progress = silent, **choices: Any
    ) -> Json:
        """Gives each document that lacks one a `pretrained` vector. `model` names the model, or replaces it.

        It takes `pooling`, `query_prefix` and `passage_prefix`, for a model whose files do not say.
        """
        return spaces.encode_pretrained(self.database, self.name, self.index, model, choices, progress)

    def delete_space(self, space: str) -> Json:
        """Removes the pretrained space or a supplied one, with its vectors."""
        return spaces.delete(self.database, self.name, self.index, space)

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
        return reports.evaluate(self.index, test, queries, qrels, models, exclude_self, progress)

    def tune(
        self, queries: Mapping[str, str], qrels: Mapping[str, Mapping[str, int]], progress: Progress = silent
    ) -> Json:
        """Fit the `hybrid` ranking to judged queries. The weights are `kept` only if they win in cross-validation."""
        return reports.tune(self.index, queries, qrels, progress)

    def untune(self) -> Json:
        """Go back to the weights that ship."""
        return reports.untune(self.index)

    def report(self, id: int) -> Json:
        return reports.get(self.database, self.name, id)

    def reports(self) -> list[Json]:
        return reports.described(self.database, self.name)

    # The classifier

    def classifier(self) -> Json:
        """How the active classifier was trained, and how well it did in cross-validation."""
        return stored.describe(self.database, self.name)

    def classify(self, texts: Texts, top: int | None = None) -> Json:
        """A result for each text or document, storing nothing. Its `labels` are empty where it abstains."""
        top = predictions.ClassifyOptions.checked({"top": top}).top
        return predictions.classify(self.index.view(), self._classifier, texts, top)

    def suggest(self, progress: Progress = silent) -> Json:
        """Stores suggestions for every document, and from now on for those that are added or rewritten."""
        return suggestions.suggest_for_all(self.index, self._classifier, progress)

    def tangents(self, id: str | int, limit: int | None = None) -> Json:
        """The ways in which a document could vary and stay typical, as words added and removed."""
        request = predictions.TangentsRequest.checked({"id": id, "limit": limit})
        return predictions.tangents(self.index.view(), request)

    # Judgements and reviews

    def label(
        self,
        ids: Ids | None = None,
        add: Iterable[str] = (),
        remove: Iterable[str] = (),
        reject: Iterable[str] = (),
        *,
        filter: Mapping[str, Any] | None = None,
        key_name: str | None = None,
        person: str | None = None,
        **remarks: Any,
    ) -> Json:
        """Judge documents. These labels survive any import, and the reply's `number` is for `undo`.

        It takes `reviewer`, `note`, `reason`, `resolve`, `copies` and `token`.
        """
        given, verdicts = labels.Remarks.checked(remarks), judgements.verdicts(add, remove, reject)
        return labels.label(
            self.database,
            self.name,
            self.index,
            ids,
            filter,
            verdicts,
            given,
            upsert.Caller(key_name, person),
        )

    def undo(
        self, number: int | None = None, *, reviewer: str | None = None, key_name: str | None = None
    ) -> Json:
        """Withdraw a labelling: by default the reviewer's last, or the last that named none."""
        return edits.undo(self.database, self.name, number, judgements.author(reviewer, key_name))

    def labellings(self, limit: int = 50, *, viewer: str | None = None) -> list[Json]:
        return labels.recent(self.database, self.name, limit, viewer)

    def rename_label(
        self, label: str, to: str, *, key_name: str | None = None, is_admin: bool = True
    ) -> Json:
        """Rename a label, or merge it into `to` if that exists. Its judgements and its review go with it."""
        return labels.rename(self.database, self.name, self.index, label, to, key_name, is_admin)

    def reviews(self) -> list[Json]:
        """The settings of each review that has any."""
        return settings.described(self.database, self.name)

    def review_settings(
        self, label: str, *, key_name: str | None = None, is_admin: bool = True, **given: Any
    ) -> Json:
        """Change any of `opinions`, `share`, `blind`, `criteria`, `reasons`, `distinct`, `lease_seconds`, `recall`,
        `confidence` and `bias`. It returns them all. With the `revision` that was read, a stale write is refused.
        """
        return settings.configure(self.database, self.name, label, given, key_name, is_admin)

    def review(self, label: str, *, key_name: str | None = None, **parameters: Any) -> Json:
        """The documents most worth judging next for a label.

        It takes `order`, `limit`, `filter`, `distinct`, `reviewer` and `resume`.
        """
        request = queue.ReviewRequest.checked({"label": label, **parameters})
        return queue.next_documents(self.index.view(), self._reviews, request, key_name)

    def lease(self, label: str, reviewer: str, *, key_name: str | None = None, **parameters: Any) -> Json:
        """Renew a reviewer's leases on the documents in `hold`, and give back those in `release` or all others."""
        request = settings.Holding.checked({"label": label, "reviewer": reviewer, **parameters})
        return settings.lease(self.database, self.name, request, key_name)

    def conflicts(self, label: str, *, viewer: str | None = None, **parameters: Any) -> Json:
        """The documents on which reviewers disagree. Takes `limit`, `offset`, `filter` and `distinct`."""
        request = conflicts.ConflictsRequest.checked({"label": label, **parameters})
        return conflicts.conflicts(self._judged(request), request, viewer)

    def answers(self, label: str, reviewer: str, *, key_name: str | None = None, **parameters: Any) -> Json:
        """A reviewer's own answers, the latest first. Takes `limit`, `offset` and `filter`."""
        own = judgements.author(reviewer, key_name).reviewer
        request = conflicts.AnswersRequest.checked({"label": label, "reviewer": own, **parameters})
        return conflicts.answers(self._judged(request), request)

    def agreement(self, label: str, **parameters: Any) -> Json:
        """How often reviewers agreed, and Cohen's kappa. Takes `filter`."""
        return conflicts.agreement(self._judged(judged.Scope.checked({"label": label, **parameters})))

    def recall(self, label: str, **parameters: Any) -> Json:
        """The share of a label's documents found so far, from those judged in `random` order. Takes `filter`."""
        return recall.recall(self._judged(judged.Scope.checked({"label": label, **parameters})))

    def stopping(self, label: str, **parameters: Any) -> Json:
        """Whether a `recall` is shown at a `confidence`, by the order of judgements. Takes `filter` and `distinct`."""
        request = stopping_rule.StoppingRequest.checked({"label": label, **parameters})
        return stopping_rule.stopping(self._judged(request), request)

    def events(self, label: str | None = None, *, viewer: str | None = None, **parameters: Any) -> Json:
        """Every judgement and undo, in order. Takes `id`, `after` and `limit`."""
        request = record.EventsRequest.checked({"label": label, **parameters})
        return record.listed_events(self.index.view(), self._reviews.ledger, request, viewer)

    def decisions(self, label: str, *, viewer: str | None = None, **parameters: Any) -> Decisions:
        """Every document of a review with its decision. Iterate over it. Takes `filter` and `distinct`."""
        return record.Decisions(self._judged(judged.Scope.checked({"label": label, **parameters})), viewer)

    def review_report(self, label: str, **parameters: Any) -> Json:
        """The PRISMA counts, the test for stopping, agreement and the settings. Takes what `stopping` does."""
        request = stopping_rule.StoppingRequest.checked({"label": label, **parameters})
        return report.report(self._judged(request), request)

    def duplicates(self, **parameters: Any) -> Json:
        """A page of the groups of copies. Takes `limit`, `offset`, `filter` and `id`."""
        return copies.duplicates(self.index.view(), copies.DuplicatesRequest.checked(parameters))

    def split(
        self, ids: Ids, *, together: bool = False, undo: bool = False, key_name: str | None = None
    ) -> Json:
        """Take documents out of their groups of copies: each alone, or `together`. `undo` puts them back."""
        return settings.split(self.database, self.name, self.index, ids, together, undo, key_name)

    def _judged(self, scope: Scope) -> Judged:
        return judged.Judged(self.index.view(), self._reviews.ledger, scope)
