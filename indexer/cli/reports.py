"""Commands that measure."""

import json
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from indexer.cli import output
from indexer.cli.imports import reading_options
from indexer.cli.main import SKIPPED_INPUT, command, open_collection
from indexer.export.files import written

if TYPE_CHECKING:
    from retrieval.collection import Collection

_OUTPUT = click.Path(dir_okay=False, path_type=Path)
out_option = click.option(
    "--out", type=_OUTPUT, help="Write the report: HTML, or JSON if the name ends in .json."
)


@command()
@click.argument("name")
@click.option(
    "--test", metavar="PATH", help="Labelled documents. [default: the held-out ones, or the collection]"
)
@click.option("--queries", metavar="FILE", help="Judged queries, in BEIR or TREC form.")
@click.option("--qrels", metavar="FILE", help="Their judgements.")
@click.option("--exclude-self", is_flag=True, help="Leave out a hit whose id is its query's, as BEIR does.")
@click.option(
    "--model", "models", type=int, multiple=True, help="A model's version; repeatable. [default: the active]"
)
@out_option
@click.option("--run", type=_OUTPUT, help="With --queries, write the ranking as a TREC run.")
@reading_options
def evaluate(name: str, test: str | None, queries: str | None, qrels: str | None, **given: Any) -> None:
    """Report precision and recall, beside LSA, TF-IDF or BM25."""
    from indexer.readers.judgements import read_qrels, read_queries

    out, run, chosen = (
        given.pop("out"),
        given.pop("run"),
        {name: given.pop(name) for name in ("models", "exclude_self")},
    )
    if (queries is None) != (qrels is None) or (test and queries) or (run and not queries):
        raise click.UsageError(
            "Give --test, or --queries with --qrels, or neither. --run goes with --queries."
        )
    collection, skipped = open_collection(name), False
    if queries and qrels:
        chosen |= {"queries": read_queries(queries), "qrels": read_qrels(qrels)}
    if test:
        chosen["test"], skipped = read_leniently(collection, test, given)
    report_by_task(collection, "evaluate", chosen, out, run)
    if skipped:
        click.get_current_context().exit(SKIPPED_INPUT)


@command()
@click.argument("name")
@click.option("--queries", metavar="FILE", help="Judged queries, in BEIR or TREC form.")
@click.option("--qrels", metavar="FILE", help="Their judgements.")
@click.option("--reset", is_flag=True, help="Go back to the weights that ship.")
def tune(name: str, queries: str | None, qrels: str | None, reset: bool) -> None:
    """Fit the hybrid ranking to your own judged queries, and keep the weights if they win."""
    from indexer.readers.judgements import read_qrels, read_queries

    if reset and not (queries or qrels):
        output.show(
            open_collection(name).untune(), lambda _: output.say("The ranking has the weights that ship.")
        )
    elif queries and qrels and not reset:
        with output.progress_shown() as progress:
            result = open_collection(name).tune(read_queries(queries), read_qrels(qrels), progress)
        output.show(result, _print_tuning)
    else:
        raise click.UsageError("Give --queries with --qrels, or --reset.")


def _print_tuning(result: dict[str, Any]) -> None:
    output.say(
        f"On {result['queries']:,} queries, each left out of its fit, nDCG@10 is {result['after']:.3f} with tuned "
        f"weights and {result['before']:.3f} with the present ones. "
        f"The standard error of the difference is {result['standard_error']:.3f}."
    )
    output.say(
        "The tuned weights are now in use."
        if result["kept"]
        else "That is no clear win, so nothing was changed."
    )


def read_leniently(collection: "Collection", path: str, given: dict[str, Any]) -> tuple[list[Any], bool]:
    """The good documents, and whether any input was skipped. Each skip is named on standard error."""
    from indexer.ingest import last_options
    from indexer.readers.sources import read_path
    from retrieval.documents.checks import drafts_of
    from retrieval.documents.records import Notice
    from retrieval.errors import InvalidInput

    good, skipped = [], False
    for item in read_path(path, last_options(collection, given)):
        try:
            good += [item for _ in drafts_of([item])]
        except InvalidInput as error:
            output.warn(f"Skipped {error}")
            skipped = True
        if isinstance(item, Notice):
            output.warn(f"{item.origin}: {item.message}")
    return good, skipped


def report_by_task(
    collection: "Collection", kind: str, chosen: dict[str, Any], out: Path | None, run: Path | None = None
) -> None:
    from indexer.tasks.lease import run_here
    from retrieval.evaluation.html import render, summary
    from retrieval.evaluation.judged_report import trec_run_lines

    forms: dict[Path | None, Callable[[Any], str]] = {
        out: json.dumps if out and out.suffix == ".json" else render,
        run: lambda report: "".join(f"{line}\n" for line in trec_run_lines(report)),
    }
    with ExitStack() as stack:
        streams = [(stack.enter_context(written(path)), form) for path, form in forms.items() if path]
        with output.progress_shown() as progress:
            report = collection.report(run_here(collection, kind, chosen, progress)["report"])
        for stream, form in streams:
            stream.write(form(report).encode())
    output.show(report, lambda _: _print_summary(*summary(report)))


def _print_summary(verdict: str, header: list[str], rows: list[list[str]]) -> None:
    output.table(header, rows)
    for line in ["", *verdict.splitlines()]:
        output.say(line)


COMMANDS = (
    evaluate,
    tune,
)
