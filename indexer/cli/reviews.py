"""Commands that run a review and give its record."""

from pathlib import Path
from typing import Any

import click

from indexer.cli import output
from indexer.cli.main import command, filter_option, open_collection, options
from indexer.export.files import written

_TITLE_WIDTH = 60

_named = options(click.argument("name"), click.argument("label"))
_scope_options = options(
    filter_option,
    click.option(
        "--distinct/--no-distinct",
        default=None,
        help="Take one document of each group of copies. [default: as the review's settings say]",
    ),
)
_target_options = options(
    click.option(
        "--recall", type=float, help="The target. [default: the review's, which is 0.95 unless set]"
    ),
    click.option("--confidence", type=float, help="[default: the review's, which is 0.95 unless set]"),
    click.option(
        "--bias", type=float, help="How much better than chance the queue is, up to 1.5. [default: 1]"
    ),
)
_out_option = click.option(
    "--out", type=click.Path(dir_okay=False, path_type=Path), help="A file in place of standard output."
)


def _show(found: dict[str, Any], for_people: Any) -> None:
    for warning in found["warnings"]:
        output.warn(warning)
    output.show(found, for_people)


def _title(document: dict[str, Any]) -> str:
    return " ".join((document["title"] or document["text"]).split())[:_TITLE_WIDTH]


@command()
@_named
@click.option(
    "--order",
    type=click.Choice(["likely", "uncertain", "random"]),
    default="likely",
    help="likely finds the most; uncertain teaches the most; random estimates recall.",
)
@click.option("--limit", type=click.IntRange(0, 1000), default=10, show_default=True)
@_scope_options
@click.option("--reviewer", help="Lease the documents to this name, and leave out those that others have.")
@click.option("--resume/--no-resume", default=True, help="Begin with those that the reviewer already has.")
@click.option("--recall", is_flag=True, help="Estimate instead how much of the label has been found.")
def review(
    name: str, label: str, recall: bool, filter: Any, distinct: bool | None, **parameters: Any
) -> None:
    """List the documents most worth judging next for LABEL. Judge them with `label --add` or `--reject`."""
    collection, scope = open_collection(name), {"filter": filter, "distinct": distinct}
    if recall:
        _show(collection.recall(label, **scope), _print_recall)
    else:
        _show(collection.review(label, **scope, **parameters), _print_queue)


def _print_queue(found: dict[str, Any]) -> None:
    def row(one: dict[str, Any]) -> tuple[str, ...]:
        return (
            one["id"],
            "" if one["score"] is None else f"{one['score']:.2f}",
            _title(one),
            ", ".join(one["words"]),
        )

    if criteria := found["settings"]["criteria"]:
        output.warn(f"Criteria: {criteria}")
    output.table(
        ("Id", "Score", "Title", "Words"), map(row, found["documents"]), "Nothing is left to review."
    )
    output.warn(", ".join(f"{count:,} {name}" for name, count in found["counts"].items()) + ".")
    states = {
        "conflicts": "in conflict",
        "pending": "waiting for another opinion",
        "leased": "with other reviewers",
    }
    if parts := [f"{found[name]:,} {state}" for name, state in states.items() if found[name]]:
        output.warn(f"Of the unreviewed: {', '.join(parts)}.")


def _print_recall(found: dict[str, Any]) -> None:
    output.say(
        f"{found['found']:,} of {output.counted(found['sampled'], 'document')} drawn at random had the label."
    )
    if found["needed"]:
        output.say(f"Judge {found['needed']} more from `--order random` for an estimate.")
        return
    output.say("Probably {:,} to {:,} documents with it are still to be found.".format(*found["missed"]))
    if found["recall"] is not None:
        output.say(
            "Recall is about {:.0%}; the 95% interval is {:.0%} to {:.0%}.".format(
                found["recall"], *found["interval"]
            )
        )


@command()
@click.argument("name")
@click.argument("label", required=False)
@click.option("--opinions", type=int, help="How many named reviewers must agree on a document.")
@click.option("--share", type=float, help="The share of documents that need so many; the others need one.")
@click.option("--blind/--no-blind", default=None, help="Keep reviewers' opinions from each other.")
@click.option("--criteria", help="What is to be included, shown beside each document.")
@click.option(
    "--reason", "reasons", multiple=True, help='A reason for exclusion; repeatable. "" clears them.'
)
@click.option("--distinct/--no-distinct", default=None, help="Review one document of each group of copies.")
@click.option("--lease-seconds", type=float, help="How long a reviewer keeps a document.")
@_target_options
@click.option("--revision", help="That of the settings which you read; a stale change is refused.")
def reviews(name: str, label: str | None, reasons: tuple[str, ...], **settings: Any) -> None:
    """Show or change the settings of LABEL's review, or list the reviews."""
    settings["reasons"] = list(reasons) or None
    if label is not None:
        _show(open_collection(name).review_settings(label, **settings), _print_settings)
    elif any(value is not None for value in settings.values()):
        raise click.UsageError("Name the LABEL whose settings are to change.")
    else:
        output.show({"reviews": open_collection(name).reviews()}, _print_reviews)


def _print_settings(found: dict[str, Any]) -> None:
    shown = found | {"reasons": "; ".join(found["reasons"])}
    output.table(("Setting", "Value"), (pair for pair in shown.items() if pair[0] != "warnings"))


def _print_reviews(found: dict[str, Any]) -> None:
    names = ("label", "opinions", "share", "blind", "distinct")
    rows = ([one[name] for name in names] for one in found["reviews"])
    output.table([name.capitalize() for name in names], rows, "No review has settings of its own.")


@command()
@_named
@click.option("--reviewer", required=True)
@click.option("--hold", metavar="ID", multiple=True, help="Begin or renew this document's lease; repeatable.")
@click.option("--release", metavar="ID", multiple=True, help="Give this one back. [default: all the others]")
def lease(name: str, label: str, reviewer: str, hold: tuple[str, ...], release: tuple[str, ...]) -> None:
    """Give a reviewer's documents back to the queue, or keep some for longer."""
    found = open_collection(name).lease(label, reviewer, hold=list(hold), release=list(release) or None)
    for id in found["lost"]:
        output.warn(f"{id} is gone, or another reviewer has it.")
    output.show(
        found, lambda _: output.say(f"Gave back {found['released']:,}; holding {len(found['held']):,}.")
    )


@command()
@_named
@click.option("--limit", type=int, default=1000, show_default=True)
@click.option("--offset", type=int, default=0)
@_scope_options
def conflicts(name: str, label: str, **parameters: Any) -> None:
    """List the documents on which reviewers disagree. Decide them with `label --resolve`."""
    _show(open_collection(name).conflicts(label, **parameters), _print_conflicts)


def _print_conflicts(found: dict[str, Any]) -> None:
    def said(one: dict[str, Any]) -> str:
        remarks = "; ".join(filter(None, (one["reason"], one["note"])))
        return f"{one['reviewer'] or 'resolved'}: {one['decision']}" + (f" ({remarks})" if remarks else "")

    rows = ((one["id"], _title(one), ", ".join(map(said, one["judgements"]))) for one in found["documents"])
    output.table(("Id", "Title", "Judgements"), rows, "No conflict to show.")
    if found["total"] > len(found["documents"]):
        output.warn(f"There are {found['total']:,} in all. --offset gives more.")


@command()
@_named
@click.option("--reviewer", required=True)
@click.option("--limit", type=int, default=50, show_default=True)
@click.option("--offset", type=int, default=0)
@filter_option
def answers(name: str, label: str, **parameters: Any) -> None:
    """List a reviewer's own answers, the latest first. Correct one with `label`, or `label --undo NUMBER`."""
    _show(open_collection(name).answers(label, **parameters), _print_answers)


def _print_answers(found: dict[str, Any]) -> None:
    names = ("number", "decision", "reason", "note")
    rows = ((one["id"], _title(one), *map(one["answer"].get, names)) for one in found["documents"])
    output.table(("Id", "Title", *map(str.capitalize, names)), rows, "There are no answers.")


@command()
@_named
@filter_option
def agreement(name: str, label: str, filter: Any) -> None:
    """Show how often each pair of reviewers agreed, and Cohen's kappa."""
    _show(open_collection(name).agreement(label, filter=filter), _print_agreement)


def _print_agreement(found: dict[str, Any]) -> None:
    def row(one: dict[str, Any]) -> tuple[object, ...]:
        kappa = "undefined" if one["kappa"] is None else f"{one['kappa']:.2f}"
        return (
            ", ".join(one.get("reviewers", ["All pairs"])),
            one["documents"],
            f"{one['agreement']:.1%}",
            kappa,
        )

    rows = map(row, found["pairs"] + [found] * (len(found["pairs"]) > 1))
    output.table(
        ("Reviewers", "Documents", "Agreement", "Kappa"), rows, "No document has two named opinions."
    )


@command()
@_named
@_target_options
@_scope_options
def stopping(name: str, label: str, **parameters: Any) -> None:
    """Test, from the order of judgements, whether the target recall has been reached."""
    from retrieval.review.html import verdict

    _show(open_collection(name).stopping(label, **parameters), lambda found: output.say(verdict(found)))


@command()
@click.argument("name")
@click.argument("label", required=False)
@click.option("--id", help="Only this document's.")
@click.option("--after", type=int, default=0, help="Only those with a higher event number.")
@click.option("--limit", type=int)
@click.option("--format", type=click.Choice(["jsonl", "csv"]), default="jsonl", show_default=True)
@_out_option
def events(name: str, label: str | None, format: str, out: Path | None, **parameters: Any) -> None:
    """Write every judgement and undo, in order."""
    from indexer.export.formats import event_lines

    found = open_collection(name).events(label, **parameters)

    def write(_: object) -> None:
        with written(out) as stream:
            stream.writelines(event_lines(found["events"], format))

    write(found) if out else output.show(found, write)


@command()
@_named
@_scope_options
@click.option("--format", type=click.Choice(["jsonl", "csv", "ris"]), default="csv", show_default=True)
@_out_option
def decisions(name: str, label: str, format: str, out: Path | None, **parameters: Any) -> None:
    """Write every document of a review with its decision, its reason and who judged it."""
    from indexer.export.formats import decision_lines

    found = open_collection(name).decisions(label, **parameters)
    for warning in found.warnings:
        output.warn(warning)
    with written(out) as stream:
        stream.writelines(decision_lines(found, "jsonl" if output.wants_json() else format))


@command("review-report")
@_named
@_target_options
@_scope_options
@click.option("--out", type=click.Path(dir_okay=False, path_type=Path), help="Write it as a page of HTML.")
def review_report(name: str, label: str, out: Path | None, **parameters: Any) -> None:
    """Report the PRISMA counts, the test for stopping, agreement and the settings."""
    from retrieval.review.html import render

    found = open_collection(name).review_report(label, **parameters)
    if out:
        with written(out) as stream:
            stream.write(render(found).encode())
    _show(found, _print_report)


def _print_report(found: dict[str, Any]) -> None:
    from retrieval.review.html import verdict

    counts = found["prisma"]
    rows = [(name.capitalize(), count) for name, count in counts.items() if isinstance(count, int)]
    rows += [
        (f"Excluded: {one['reason'] or 'no reason given'}", one["documents"]) for one in counts["reasons"]
    ]
    output.table(("Records", "Count"), rows)
    _print_agreement(found["agreement"])
    output.say(verdict(found["stopping"]))


@command()
@click.argument("name")
@click.option("--limit", type=int, default=1000, show_default=True)
@click.option("--offset", type=int, default=0)
@filter_option
@click.option("--id", help="Only this document's group.")
def duplicates(name: str, **parameters: Any) -> None:
    """List the groups of exact and near copies."""
    _show(open_collection(name).duplicates(**parameters), _print_groups)


def _print_groups(found: dict[str, Any]) -> None:
    rows = (
        (
            "exact" if one["exact"] else "certain" if one["certain"] else "near",
            one["titles"][0][:_TITLE_WIDTH],
            ", ".join(one["ids"]),
        )
        for one in found["groups"]
    )
    output.table(("Copies", "Title", "Ids"), rows, "No group to show.")
    output.warn(
        f"{output.counted(found['total'], 'group')} in all. --distinct leaves out {found['copies']:,}."
    )


@command()
@click.argument("name")
@click.argument("ids", metavar="ID...", nargs=-1, required=True)
@click.option("--together", is_flag=True, help="Keep them as a group of their own.")
@click.option("--undo", is_flag=True, help="Let them be grouped again.")
def split(name: str, ids: tuple[str, ...], together: bool, undo: bool) -> None:
    """Take documents out of their groups of copies."""
    found = open_collection(name).split(ids, together=together, undo=undo)
    for id in found["reopened"]:
        output.warn(f"{id} was judged only as a copy, and is unread again.")
    done = "Put back" if undo else "Set apart"
    output.show(found, lambda _: output.say(f"{done} {output.counted(len(found['ids']), 'document')}."))


COMMANDS = (
    review, reviews, lease, conflicts, answers, agreement, stopping, events, decisions, review_report, duplicates,
    split,
)  # fmt: skip
