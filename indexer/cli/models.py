"""Commands that make and choose models."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from indexer.cli import output
from indexer.cli.main import command, open_collection, options, scheduler_option, use_scheduler
from retrieval.errors import InvalidInput

if TYPE_CHECKING:
    from retrieval.collection import Collection

training_options = options(
    click.option(
        "--preset",
        type=click.Choice(["default", "paper"]),
        default="default",
        help="paper is the published recipe.",
    ),
    click.option("--vocabulary", type=int, help="Words that the topic network reads. [default: 2000]"),
    click.option("--dimensions", type=int, help="Numbers in a topic code. [default: 10]"),
    click.option("--bits", type=int, help="Add the hash space, of 16 to 128 bits."),
    click.option(
        "--holdout", type=float, default=0.0, help="The fraction of documents kept back for evaluate."
    ),
    click.option(
        "--pretrained",
        metavar="NAME_OR_FOLDER",
        help="Add the space of this model, on Hugging Face or in a folder.",
    ),
    click.option("--no-activate", is_flag=True, help="Keep the model without serving it."),
    click.option("--seed", type=int, default=0, help="The same seed and documents give the same model."),
    click.option("--device", help="cpu, cuda or cuda:N. [default: CUDA when present]"),
)


def take_training_options(given: dict[str, Any]) -> dict[str, Any]:
    """Checked now, so that a slip is not found only after a long import."""
    from indexer.training.options import TrainOptions

    chosen = {name: given.pop(name) for name in TrainOptions.model_fields}
    try:
        TrainOptions.checked(chosen)
    except InvalidInput as error:
        raise click.UsageError(error.message) from None
    return chosen | {"activate": not given.pop("no_activate")}


def run_training(collection: "Collection", chosen: dict[str, Any]) -> dict[str, Any]:
    from indexer.tasks.lease import run_here

    with output.progress_shown() as progress:
        return run_here(collection, "train", chosen, progress)


def _shape(model: dict[str, Any]) -> str:
    return "-".join(map(str, model["layers"]))


def print_model(model: dict[str, Any]) -> None:
    learned = f"{_shape(model)}, {model['preset']} preset, from {output.counted(model['sample'], 'document')}"
    output.say(
        f"Model {model['version']} ({learned}) is {'active' if model['active'] else 'kept, but not active'}."
    )


@command()
@click.argument("name")
@training_options
@scheduler_option
def train(name: str, **given: Any) -> None:
    """Train a new model on a collection, and activate it."""
    chosen = take_training_options(given)
    use_scheduler()
    output.show(run_training(open_collection(name), chosen), print_model)


@command()
@click.argument("name")
@click.option("--activate", type=int, metavar="VERSION", help="Serve this model, new or old.")
@click.option("--delete", type=int, metavar="VERSION", help="Remove this model, which must not be active.")
@scheduler_option
def models(name: str, activate: int | None, delete: int | None) -> None:
    """List a collection's models, or activate or delete one."""
    collection = open_collection(name)
    if delete is not None:
        if activate is not None:
            raise click.UsageError("Give either --activate or --delete.")
        output.show(collection.delete_model(delete), lambda _: output.say(f"Deleted model {delete}."))
        return
    if activate is None:
        output.show({"models": collection.models()}, _print_models)
        return
    use_scheduler()
    with output.progress_shown() as progress:
        model = collection.activate(activate, progress)
    output.show(model, print_model)


def _print_models(found: dict[str, Any]) -> None:
    rows = (
        (
            m["version"],
            "yes" if m["active"] else "",
            m["created_at"],
            m["preset"],
            _shape(m),
            m["sample"],
            m["seed"],
        )
        for m in found["models"]
    )
    header = ("Model", "Active", "Trained", "Preset", "Layers", "Sample", "Seed")
    output.table(header, rows, "No model has been trained yet.")


@command("export-model")
@click.argument("name")
@click.option(
    "--out", type=click.Path(path_type=Path), required=True, metavar="FOLDER", help="Where to write."
)
def export_model(name: str, out: Path) -> None:
    """Write the active model: its weights, vocabulary and card, and each space's codes and FAISS index."""
    from indexer.export import model

    def say(done: dict[str, Any]) -> None:
        codes = f"the codes of {output.counted(done['documents'], 'document')} in {', '.join(done['spaces'])}"
        output.say(f"Wrote model {done['model']} to {done['folder']}, with {codes}.")

    output.show(model.export_model(open_collection(name), out), say)


@command("import-model")
@click.argument("name")
@click.argument("path", type=click.Path(path_type=Path))
@click.option("--no-activate", is_flag=True, help="Keep the model without serving it.")
@scheduler_option
def import_model(name: str, path: Path, no_activate: bool) -> None:
    """Give a collection a model that export-model wrote, as a folder, a zip or its model.safetensors."""
    from retrieval.spaces.model import Model

    collection = open_collection(name)
    model = collection.add_model(Model.load(path))
    if not no_activate:
        use_scheduler()
        with output.progress_shown() as progress:
            model = collection.activate(model["version"], progress)
    output.show(model, print_model)


COMMANDS = (train, models, export_model, import_model)
