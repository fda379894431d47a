"""Commands that take documents in."""

import sys
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from indexer.cli import output
from indexer.cli.main import (
    SKIPPED_INPUT,
    command,
    open_collection,
    open_library,
    options,
    scheduler,
    scheduler_option,
    use_scheduler,
)
from indexer.cli.models import print_model, run_training, take_training_options, training_options
from indexer.cli.spaces import run_encoding
from indexer.export.files import written
from retrieval.base.progress import Step
from retrieval.errors import Conflict

if TYPE_CHECKING:
    from retrieval.collection import Collection
    from retrieval.library import Library

_MOST_LISTED = 100

reading_options = options(
    click.option("--id-column", metavar="NAME", help="The column of ids."),
    click.option("--title-column", metavar="NAME", help="The column of titles."),
    click.option(
        "--text-column", "text_columns", metavar="NAME", multiple=True, help="A column of text; repeatable."
    ),
    click.option("--label-column", metavar="NAME", help="The column of labels."),
    click.option("--sheet", metavar="NAME", help="Read only this sheet of a workbook; * for every sheet."),
    click.option("--folder-labels", is_flag=True, help="Label each file with its subfolder's name."),
    click.option(
        "--custodian", metavar="NAME", help="Whose files these are; it becomes the field custodian."
    ),
    click.option(
        "--custodian-folders", is_flag=True, help="Take the custodian from the first subfolder's name."
    ),
    click.option("--format", metavar="NAME", help="Such as csv or jsonl, whatever the files are named."),
    click.option("--encoding", metavar="NAME", help="Such as cp1252, where it is guessed wrong."),
    click.option("--separator", metavar="CHAR", help="Between a table's cells; `tab` for a tab."),
    click.option("--header-row", type=click.IntRange(0), help="The line of a table's header; 0 for none."),
    click.option("--date-order", type=click.Choice(["dmy", "mdy", "ymd"]), help="How to read 03/04/2025."),
    click.option("--decimal", type=click.Choice(["point", "comma"]), help="How to read 1.234."),
    click.option("--id-prefix", metavar="TEXT", help="Starts the ids, in place of the folder's name."),
    click.option(
        "--ocr", type=click.Choice(["auto", "always", "never"]), help="Which pages OCR reads. [default: auto]"
    ),
    click.option(
        "--ocr-language", metavar="NAME", help="Tesseract's name, such as deu or deu+eng. [default: eng]"
    ),
)
path_options = options(
    click.argument("name"),
    click.argument("paths", metavar="PATH...", nargs=-1, required=True),
    reading_options,
    click.option(
        "--include", metavar="GLOB", multiple=True, help="Read only these files of a folder; repeatable."
    ),
    click.option(
        "--exclude", metavar="GLOB", multiple=True, help="Leave out these files of a folder; repeatable."
    ),
    click.option("--language", help="Such as de or German, for all documents; `auto` gives each its own."),
    click.option("--no-originals", is_flag=True, help="Keep no copy of the files."),
)
_adding_options = options(
    path_options,
    click.option(
        "--replace", is_flag=True, help="Where an id belongs to a different or an edited text, replace it."
    ),
    click.option("--keep-both", is_flag=True, help="Keep both texts, without a notice."),
    click.option(
        "--overwrite-labels", is_flag=True, help="Let imported labels replace those that users set."
    ),
    click.option("--prune", is_flag=True, help="Remove documents that have gone from these paths."),
    click.option(
        "--force", is_flag=True, help="Prune whatever has gone; with --replace, discard every edit."
    ),
    click.option("--dry-run", is_flag=True, help="Say what would change, and change nothing."),
    scheduler_option,
)


@command()
@_adding_options
def add(name: str, paths: tuple[str, ...], **given: Any) -> None:
    """Add or update documents from files, folders and archives; - is standard input."""
    summary = _import(open_library(), name, paths, given)
    output.show(summary, print_summary)
    _exit_by(summary)


@command()
@_adding_options
@training_options
def index(name: str, paths: tuple[str, ...], **given: Any) -> None:
    """Add documents, then train if there is no model and enough text."""
    training = take_training_options(given)
    library = open_library()
    summary = _import(library, name, paths, given)
    if not output.wants_json():
        print_summary(summary)
    model = None if summary["dry_run"] else _train_if_needed(library.collection(name), training)
    output.show(summary | {"model": model}, lambda _: print_model(model) if model else None)
    _exit_by(summary)


@command()
@path_options
@click.option(
    "--force", is_flag=True, help="Prune even labelled documents, and a folder that has been emptied."
)
@click.option(
    "--no-train", is_flag=True, help="Never train, however far the collection drifts from its model."
)
def watch(name: str, paths: tuple[str, ...], no_train: bool, **given: Any) -> None:
    """Keep a collection in step with folders, until Ctrl-C."""
    from indexer.watcher import watch

    if "-" in paths:
        raise click.UsageError("Standard input cannot be watched. Name files or folders.")
    with suppress(KeyboardInterrupt):
        for summary in watch(open_library().collection(name), paths, train=not no_train, **given):
            if not summary["model"]:
                warn_of(summary)
            output.show(
                summary, lambda one: print_model(one["model"]) if one["model"] else print_summary(one)
            )
            sys.stdout.flush()


@command()
@click.argument("name")
@click.argument("id")
@click.option("--out", type=click.Path(dir_okay=False, path_type=Path), help="In place of standard output.")
@click.option("--page", type=click.IntRange(1), help="Draw this page of a PDF or a picture, as a JPEG file.")
def original(name: str, id: str, out: Path | None, page: int | None) -> None:
    """Write the file that a document was read from."""
    from indexer.previews import page_picture

    collection = open_collection(name)
    download = [page_picture(collection, id, page).data] if page else collection.original(id)
    with written(out) as stream:
        stream.writelines(download)


def _train_if_needed(collection: "Collection", training: dict[str, Any]) -> dict[str, Any] | None:
    if collection.index.state().model is not None:
        advice = collection.status()["advice"] or f"`nearfold train {collection.name}` trains a new one."
        output.warn(f"The collection keeps its model. {advice}")
        if training["pretrained"]:
            run_encoding(collection, training["pretrained"])
        return None
    try:
        return run_training(collection, training)
    except Conflict as error:
        if error.code != "too_little_text":
            raise
        output.warn(error.message)
        return None


def _import(library: "Library", name: str, paths: tuple[str, ...], given: dict[str, Any]) -> dict[str, Any]:
    from indexer.ingest import read_paths, split_options
    from indexer.tasks.follower import WORTHWHILE, start_follower
    from retrieval.writes.imports import STAGE

    use_scheduler()
    reading, rules = split_options(given)
    # A follower would take a cluster's work, and do it on one core.
    wants_follower = scheduler() is None

    def progress(step: Step) -> None:
        nonlocal wants_follower
        if wants_follower and step.stage == STAGE and step.done >= WORTHWHILE:
            wants_follower = False
            stack.enter_context(start_follower(library, name))
        shown(step)

    with output.progress_shown() as shown, ExitStack() as stack:
        summary = library.collection(name).add(read_paths(paths, reading), **rules, progress=progress)
    warn_of(summary)
    return summary


def warn_of(summary: dict[str, Any]) -> None:
    for notice in summary["notices"]:
        output.warn(notice)
    for skip in summary["skipped"][:_MOST_LISTED]:
        output.warn(f"Skipped {place_of(skip)}: {skip['reason']}")
    if len(summary["skipped"]) > _MOST_LISTED:
        how = "--json" if summary["dry_run"] else f"`nearfold status {summary['collection']} --skipped`"
        output.warn(f"... and {len(summary['skipped']) - _MOST_LISTED:,} more. {how} lists them all.")
    if repeated := summary["repeated"]:
        count = output.counted(len(repeated), "id")
        output.warn(f"{count} came more than once, and the last won: {', '.join(repeated[:10])}")


def place_of(skip: dict[str, Any]) -> str:
    return str(skip["file"] or skip["source"]) + (f", line {skip['line']}" if skip["line"] else "")


def print_summary(summary: dict[str, Any]) -> None:
    counts = {outcome: summary[outcome] for outcome in ("added", "updated", "unchanged")}
    counts |= {outcome: len(summary[outcome]) for outcome in ("pruned", "skipped") if summary[outcome]}
    told = ", ".join(f"{count:,} {outcome}" for outcome, count in counts.items())
    output.say(f"{summary['collection']}: {told}." + (" This was a dry run." if summary["dry_run"] else ""))
    if clashes := sum(clash["documents"] for clash in summary["clashes"] if clash["kept_as"]):
        output.say(f"{output.counted(clashes, 'id')} belonged to different texts, and both were kept.")
    if summary["number"] and (summary["updated"] or summary["pruned"] or clashes):
        output.say(f"`nearfold imports {summary['collection']} {summary['number']} --undo` takes this back.")
    files = {name.replace("_", " "): count for name, count in summary["files"].items()}
    seen = output.counted(files.pop("seen"), "file")
    output.say(f"{seen} seen: {', '.join(f'{count:,} {outcome}' for outcome, count in files.items())}.")
    for id in summary["pruned"][:_MOST_LISTED] if summary["dry_run"] else ():
        output.say(f"Would prune {id}")


def _exit_by(summary: dict[str, Any]) -> None:
    if summary["skipped"]:
        click.get_current_context().exit(SKIPPED_INPUT)


COMMANDS = (add, index, watch, original)
