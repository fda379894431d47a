"""Commands about a collection's words: the term report, completions and synonyms."""

from pathlib import Path
from typing import IO, Any

import click

from indexer.cli import output
from indexer.cli.main import command, filter_option, open_collection
from indexer.export.files import written

_SHOWN_WORDS = 8


@command("term-report", ignore_unknown_options=True, help_option_names=["--help"])
@click.argument("name")
@click.argument("queries", metavar="[QUERY]...", nargs=-1)
@click.option("--file", type=click.File("rb"), help="A file of queries, one a line.")
@filter_option
@click.option(
    "--format", type=click.Choice(["table", "json", "csv"]), help="[default: as --out ends, or a table]"
)
@click.option(
    "--out", type=click.Path(dir_okay=False, path_type=Path), help="A file in place of standard output."
)
def term_report(
    name: str,
    queries: tuple[str, ...],
    file: IO[bytes] | None,
    filter: Any,
    format: str | None,
    out: Path | None,
) -> None:
    """Count what each Boolean query finds, and list what its wildcards stood for."""
    from indexer.export.term_report import term_report_csv
    from indexer.readers.streams import decode
    from indexer.readers.tables.cells import json_bytes

    lines = decode(file.read())[0].splitlines() if file else []
    if not (asked := [*queries, *(line for line in lines if line.strip())]):
        raise click.UsageError("Give at least one QUERY, or a --file of them.")
    report = open_collection(name).term_report(asked, filter)
    for warning in report["warnings"]:
        output.warn(warning)
    format = format or ("table" if out is None else "json" if out.suffix == ".json" else "csv")
    if format == "table":
        output.show(report, _print_report)
        return
    with written(out) as stream:
        stream.write(term_report_csv(report, filter) if format == "csv" else json_bytes(report) + b"\n")


def _print_report(report: dict[str, Any]) -> None:
    def shown(words: list[str]) -> str:
        more = len(words) - _SHOWN_WORDS
        return ", ".join(words[:_SHOWN_WORDS]) + (f" and {more:,} more" if more > 0 else "")

    rows = (
        (
            one["query"],
            one["documents"],
            one["with_families"],
            one["unique"],
            "; ".join(map(shown, one["expansions"].values())),
        )
        for one in report["terms"]
    )
    output.table(("Query", "Documents", "With families", "Unique", "Stood for"), rows)
    output.warn(
        f"Together they find {report['total']:,} of {output.counted(report['searched'], 'document')}."
    )


@command()
@click.argument("name")
@click.argument("text")
@click.option("--limit", type=click.IntRange(1), default=10, show_default=True)
def completions(name: str, text: str, limit: int) -> None:
    """List the words and phrases that begin as TEXT does."""
    output.show(
        {"completions": open_collection(name).completions(text, limit)},
        lambda found: output.table(
            ("Text", "Documents"), (one.values() for one in found["completions"]), "Nothing begins so."
        ),
    )


@command()
@click.argument("name")
@click.option("--add", "added", metavar="A,B", multiple=True, help="A group of words or phrases; repeatable.")
@click.option("--clear", is_flag=True, help="Remove the stored groups first.")
def synonyms(name: str, added: tuple[str, ...], clear: bool) -> None:
    """List or change the words that ranked search takes for one another."""
    import json

    from retrieval.store.revisions import revision_of

    collection = open_collection(name)
    stored = json.loads(collection.index.state().synonyms)
    groups = [*([] if clear else stored), *([one.strip() for one in group.split(",")] for group in added)]
    if groups != stored:
        collection.create(synonyms=groups, synonyms_revision=revision_of(stored))
    output.show(
        {"synonyms": groups},
        lambda _: output.table(
            ("Synonyms",), ([", ".join(group)] for group in groups), "There are no synonyms."
        ),
    )


COMMANDS = (term_report, completions, synonyms)
