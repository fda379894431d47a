"""Commands that classify documents."""

import json
from pathlib import Path
from typing import Any

import click

from indexer.cli import output
from indexer.cli.imports import reading_options
from indexer.cli.main import (
    SKIPPED_INPUT,
    command,
    library_options,
    open_collection,
    options,
)
from indexer.cli.reports import out_option, read_leniently, report_by_task

classifier_options = options(
    click.option(
        "--method",
        type=click.Choice(["auto", "mtc", "tangent-knn", "linear"]),
        default="auto",
        help="auto chooses or blends the others by cross-validation; linear is the quickest.",
    ),
    click.option(
        "--multilabel/--single-label",
        default=None,
        help="Whether each label is decided alone. [default: as the labelled documents show]",
    ),
    click.option("--seed", type=click.IntRange(0, 2**32 - 1), default=0, help="Makes training repeatable."),
)


def _run(name: str, kind: str, chosen: dict[str, Any]) -> dict[str, Any]:
    from indexer.tasks.lease import run_here

    with output.progress_shown() as progress:
        return run_here(open_collection(name), kind, chosen, progress)


@click.group()
@library_options
def classifier() -> None:
    """Train, show and evaluate a collection's classifier."""


@command("train")
@click.argument("name")
@classifier_options
@click.option("--suggest", is_flag=True, help="Then store suggestions, as `classify NAME` does.")
def train(name: str, **chosen: Any) -> None:
    """Learn from the labelled documents, helped by the unlabelled."""
    output.show(_run(name, "classifier", chosen), _print_classifier)


@command("show")
@click.argument("name")
def show(name: str) -> None:
    """Describe the active classifier."""
    output.show(open_collection(name).classifier(), _print_classifier)


def _print_classifier(found: dict[str, Any]) -> None:
    kind = "multi-label" if found["multilabel"] else "single-label"
    chose = f"auto chose {found['chose']}" if found["method"] == "auto" else found["method"]
    learned = (
        f"{output.counted(len(found['labels']), 'label')} from {output.counted(found['judged'], 'document')}"
    )
    output.say(f"Classifier {found['version']} ({chose}; {kind}) learned {learned}.")
    if validation := found["validation"]:
        measures = next(iter(validation.values()))
        header = ["Cross-validated", *(measure.replace("_", " ").capitalize() for measure in measures)]
        output.table(
            header, ([name, *(f"{x:.3f}" for x in one.values())] for name, one in validation.items())
        )
    for note in found.get("notes", ()):
        output.warn(note)


@command("evaluate")
@click.argument("name")
@classifier_options
@click.option("--test", metavar="PATH", help="Labelled documents. [default: a quarter of the collection's]")
@out_option
@reading_options
def evaluate(name: str, test: str | None, out: Path | None, **given: Any) -> None:
    """Report precision, recall and a learning curve, beside a linear SVM on TF-IDF."""
    collection, skipped = open_collection(name), False
    chosen = {option: given.pop(option) for option in ("method", "multilabel", "seed")}
    if test:
        chosen["test"], skipped = read_leniently(collection, test, given)
    report_by_task(collection, "evaluate-classifier", chosen, out)
    if skipped:
        click.get_current_context().exit(SKIPPED_INPUT)


@command()
@click.argument("name")
@click.argument("path", required=False)
@click.option("--top", type=click.IntRange(1, 1000), help="With PATH, this many labels, suggested or not.")
@reading_options
def classify(name: str, path: str | None, top: int | None, **given: Any) -> None:
    """Store suggestions for the collection and its later documents, or print them for the documents in PATH."""
    if path is None:
        if top:
            raise click.UsageError("--top goes with PATH.")
        output.show(_run(name, "suggest", {}), _print_suggested)
        return
    collection = open_collection(name)
    collection.classifier()  # Fails before a long read.
    documents, skipped = read_leniently(collection, path, given)
    for result in collection.classify(documents, top)["results"]:
        click.echo(json.dumps(result, ensure_ascii=False).encode())
    if skipped:
        click.get_current_context().exit(SKIPPED_INPUT)


def _print_suggested(found: dict[str, Any]) -> None:
    documents = output.counted(found["documents"], "document")
    output.say(
        f"Stored suggestions for {found['suggested']:,} of {documents}. Later ones get theirs as they come."
    )


@command()
@click.argument("name")
@click.argument("id")
@click.option("--limit", type=click.IntRange(1, 30), default=5, show_default=True)
def tangents(name: str, id: str, limit: int) -> None:
    """Show a document's tangents as words added and removed. The first call trains them."""
    from retrieval.errors import Conflict

    collection = open_collection(name)
    try:
        found = collection.tangents(id, limit)
    except Conflict as error:
        if error.code != "no_tangents":
            raise
        _run(name, "tangents", {})
        found = collection.tangents(id, limit)
    output.show(found, _print_tangents)


def _print_tangents(found: dict[str, Any]) -> None:
    if not found["tangents"]:
        output.warn("The model knows none of this document's words, so it has no tangents.")
    for number, tangent in enumerate(found["tangents"], 1):
        output.say(f"Tangent {number} (strength {tangent['strength']:.2f})")
        output.say(f"  + {', '.join(tangent['added'])}")
        output.say(f"  - {', '.join(tangent['removed'])}")


for _command in (train, show, evaluate):
    classifier.add_command(_command)

COMMANDS = (classifier, classify, tangents)
