"""Commands that find documents and give them out."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import click

from indexer.cli import output
from indexer.cli.imports import reading_options
from indexer.cli.main import (
    command,
    filter_option,
    json_object,
    open_collection,
    options,
    scheduler_option,
    use_scheduler,
)
from indexer.cli.productions import described, withhold_option
from indexer.export.files import written

_DOUBTFUL = 0.3


def _mode_options(default: str) -> Callable[[Any], Any]:
    modes = "hybrid, keyword, or a space: topic, detail, hash, lsa, pretrained or your own."
    return options(
        click.option("--mode", default=default, show_default=True, help=modes),
        click.option(
            "--vectors",
            metavar="JSON",
            callback=json_object,
            help="The query's vector for each stored space.",
        ),
    )


_sort_option = click.option(
    "--sort",
    metavar="A,-B",
    multiple=True,
    callback=lambda _, __, given: ",".join(given),
    help="Order by these fields; a minus means descending.",
)
_syntax_options = options(
    click.option("--boolean", is_flag=True, help="The query has AND, OR, NOT, w/5, wildcards or fields."),
    click.option(
        "--syntax/--no-syntax",
        default=None,
        help='Read only "quotes" and -word as operators, or none. [default: as a short query seems meant]',
    ),
)
_forgiving_options = options(
    click.option(
        "--typos", is_flag=True, help="Forgive one edit in a word of five letters, and two in one of nine."
    ),
    click.option("--prefix", is_flag=True, help="Take the last word for the start of one."),
)
_rerank_option = click.option(
    "--rerank", is_flag=True, help="Order the first 20 by a cross-encoder. It needs the pretrained extra."
)
_ranking_options = options(
    _mode_options("hybrid"),
    click.option("--limit", type=click.IntRange(0), default=10, show_default=True),
    click.option("--offset", type=click.IntRange(0), default=0, help="Hits to pass over."),
    filter_option,
    click.option("--facets", metavar="A,B", help="Count the values of these fields among all matches."),
    click.option("--min-score", type=float, help="Leave out hits that score less."),
    click.option("--fields", metavar="A,B", help="What each hit holds, with --json."),
    click.option("--explain", is_flag=True, help="Say why each hit ranks where it does."),
    click.option("--collapse", is_flag=True, help="Show only the best of each set of near-duplicates."),
    _sort_option,
    click.option("--group-by", metavar="FIELD", help="Show one hit for each value of this field."),
    click.option("--passages", type=click.IntRange(0), help="Give each hit this many of its best passages."),
    click.option("--passage-length", type=int, help="The most characters in a passage. [default: 1000]"),
    _syntax_options,
)


def _with_syntax(parameters: dict[str, Any]) -> dict[str, Any]:
    if not parameters.pop("boolean"):
        return parameters
    if parameters["syntax"] is False:
        raise click.UsageError("Give either --boolean or --no-syntax.")
    return parameters | {"syntax": "boolean"}


# A query may start with a -word.
@command(ignore_unknown_options=True, help_option_names=["--help"])
@click.argument("name")
@click.argument("query")
@_ranking_options
@_forgiving_options
@_rerank_option
def search(name: str, query: str, **parameters: Any) -> None:
    """Search a collection."""
    output.show(open_collection(name).search(query, **_with_syntax(parameters)), _print_reply)


@command()
@click.argument("name")
@click.argument("ids", metavar="ID...", nargs=-1)
@click.option(
    "--not", "not_ids", metavar="ID", multiple=True, help="A document unlike what is wanted; repeatable."
)
@click.option("--text", "texts", multiple=True, help="A text like what is wanted; repeatable.")
@click.option("--not-text", "not_texts", multiple=True, help="A text unlike what is wanted; repeatable.")
@click.option("--query", "q", default="", help="One more example, whose phrases and -words hold.")
@_ranking_options
def similar(name: str, **given: Any) -> None:
    """Find documents like these."""
    positive, negative = (
        [*given.pop(f"{prefix}ids"), *({"text": text} for text in given.pop(f"{prefix}texts"))]
        for prefix in ("", "not_")
    )
    if not (positive or given["q"]):
        raise click.UsageError("Give at least one ID, --text or --query.")
    output.show(open_collection(name).similar(positive, negative, **_with_syntax(given)), _print_reply)


@command(ignore_unknown_options=True, help_option_names=["--help"])
@click.argument("name")
@click.argument("question")
@click.option("--limit", type=click.IntRange(0), default=5, show_default=True)
@click.option("--characters", type=int, default=1000, show_default=True, help="The most in a passage.")
@filter_option
@_syntax_options
@_rerank_option
def passages(name: str, question: str, **parameters: Any) -> None:
    """Find the passages that best answer a question."""
    output.show(open_collection(name).passages(question, **_with_syntax(parameters)), _print_passages)


def _print_passages(reply: dict[str, Any]) -> None:
    for one in reply["passages"]:
        place = [one["id"], *one["headings"], *([f"page {one['page']}"] if "page" in one else [])]
        output.say(f"{one['score']:.3f}  {' > '.join(place)}")
        output.say(f"       {' '.join(one['text'].split())}")
    _print_doubt(reply)
    for warning in reply["warnings"]:
        output.warn(warning)


def _print_doubt(reply: dict[str, Any]) -> None:
    if reply["confidence"] is not None and reply["confidence"] < _DOUBTFUL:
        output.warn(
            f"The collection may hold no answer to this: the confidence is {reply['confidence']:.2f}."
        )


def _print_reply(reply: dict[str, Any]) -> None:
    for hit in reply["hits"]:
        _print_hit(hit)
    for field, values in reply.get("facets", {}).items():
        output.say(f"{field}: " + ", ".join(f"{found['value']} ({found['count']:,})" for found in values))
    about = "" if reply["total_exact"] else "about "
    output.warn(
        f"{len(reply['hits'])} of {about}{output.counted(reply['total'], 'hit')} in {reply['mode']} mode."
    )
    if reply["hits"]:
        _print_doubt(reply)
    if "parsed" in reply and not any(reply["parsed"] in warning for warning in reply["warnings"]):
        output.warn(f"Read as: {reply['parsed']}")
    for correction in reply.get("corrections", ()):
        output.warn(f"Corrected {correction['word']} to {correction['to']}.")
    if reply["unknown_terms"] and "parsed" not in reply:
        output.warn(f"Unknown words: {', '.join(reply['unknown_terms'][:20])}")
    if "did_you_mean" in reply:
        output.warn(f"Did you mean: {reply['did_you_mean']}")
    for warning in reply["warnings"]:
        output.warn(warning)


def _print_hit(hit: dict[str, Any]) -> None:
    notes = [*hit.get("labels", ()), *([f"page {hit['page']}"] if "page" in hit else [])]
    notes += [output.counted(len(hit["duplicates"]), "duplicate")] if hit.get("duplicates") else []
    notes += [f"best of {hit['group_size']:,}"] if hit.get("group_size", 1) > 1 else []
    title = click.style(output.plain(hit.get("title")), bold=True)
    aside = output.plain(f"  [{', '.join(notes)}]") if notes else ""
    click.echo(f"{hit['score']:.3f}  {output.plain(hit['id'])}  {title}{aside}")
    if text := output.plain(hit.get("snippet")):
        for start, end in reversed(hit["highlights"]):
            text = text[:start] + click.style(text[start:end], fg="yellow") + text[end:]
        click.echo(f"       {' '.join(text.split())}")
    for place in hit.get("matched_fields", ()):
        output.say(f"       {place['field']}: {' '.join(place['snippet'].split())}")
    for passage in hit.get("passages", ()):
        output.say(f"       [{passage['start']}:{passage['end']}] {' '.join(passage['text'].split())}")
    if why := hit.get("explain"):
        parts = " + ".join(f"{signal} {share:.3f}" for signal, share in why["signals"].items())
        output.say(
            f"       {parts}; matched: {' '.join(why['matched_terms'])}; topic: {' '.join(why['topic_words'])}"
        )


@command()
@click.argument("name")
@click.argument("word")
@click.option("--limit", type=click.IntRange(1), default=10, show_default=True)
def related(name: str, word: str, limit: int) -> None:
    """List the words that the model relates to a word."""
    output.show(
        {"words": open_collection(name).related(word, limit)},
        lambda found: output.table(
            ("Word", "Score"), (one.values() for one in found["words"]), "The model does not know that word."
        ),
    )


@command()
@click.argument("name")
@click.argument("path")
@click.option(
    "--space",
    type=click.Choice(["topic", "map", "detail", "hash", "lsa", "pretrained"]),
    default="topic",
    show_default=True,
)
@click.option(
    "--out", type=click.Path(dir_okay=False, path_type=Path), required=True, help="The .npy file to write."
)
@reading_options
@scheduler_option
def encode(name: str, path: str, space: str, out: Path, **given: Any) -> None:
    """Write a row of codes for each document in PATH, storing nothing."""
    import numpy as np

    from indexer.ingest import last_options
    from indexer.readers.sources import read_path

    use_scheduler()
    collection = open_collection(name)
    with written(out) as stream:
        codes = collection.encode(read_path(path, last_options(collection, given)), space)
        np.save(stream, codes)
    result = {"out": str(out), "space": space, "shape": codes.shape, "dtype": str(codes.dtype)}
    output.show(
        result, lambda _: output.say(f"Wrote {len(codes):,} × {codes.shape[1]} {codes.dtype} to {out}.")
    )


@command()
@click.argument("name")
@click.option("--query", "q", help="Only the matches, best first.")
@_mode_options("keyword")
@filter_option
@click.option("--min-score", type=float, help="Leave out matches that score less.")
@_sort_option
@_syntax_options
@_forgiving_options
@click.option("--distinct", is_flag=True, help="Take one document of each group of certain copies.")
@click.option("--families/--no-families", default=True, help="Whether a zip adds messages and attachments.")
@withhold_option
@click.option(
    "--format", type=click.Choice(["jsonl", "csv", "ris", "zip"]), default="jsonl", show_default=True
)
@click.option(
    "--out", type=click.Path(dir_okay=False, path_type=Path), help="A file in place of standard output."
)
def export(name: str, format: str, out: Path | None, **parameters: Any) -> None:
    """Write every document or every match, in a form that `add` reads back, or as a zip of the originals."""
    from indexer.export.formats import export_lines

    found = open_collection(name).export(
        **_with_syntax(parameters) | {"withhold": list(parameters["withhold"])}
    )
    for warning in found.warnings:
        output.warn(warning)
    with written(out) as stream:
        stream.writelines(_zip_lines(found) if format == "zip" else export_lines(found, format))


def _zip_lines(found: Any) -> Iterator[bytes]:
    from indexer.export.production import volume_bytes
    from retrieval.productions.register import unrecorded

    volume = unrecorded(found)
    for line in [
        *described(volume.counts()).split("\n"),
        "These numbers are not recorded. `nearfold produce` does so.",
    ]:
        output.warn(line)
    return volume_bytes(volume)


COMMANDS = (search, similar, passages, related, encode, export)
