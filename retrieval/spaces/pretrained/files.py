"""Finding a pretrained model's files, in a folder or on Hugging Face. Only data is read: weights and JSON."""

import hashlib
import json
import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

import xxhash

from retrieval.errors import Conflict, InvalidInput, NearfoldError

WEIGHTS = (
    "onnx/model_quantized.onnx",
    "onnx/model_quint8_avx2.onnx",
    "model_quantized.onnx",
    "onnx/model.onnx",
    "model.onnx",
    "model.safetensors",
)
"""The fastest first."""
_SETTINGS = re.compile(r"README\.md|(?:\d_\w+/)?\w*config\w*\.json|modules\.json|tokenizer\.json")
_HUB_NAME = re.compile(r"\w[\w.-]*(?:/\w[\w.-]*)?")


class Source(NamedTuple):
    model: str
    """A name on Hugging Face, or an absolute folder."""
    revision: str | None
    """The commit on Hugging Face. None for a folder."""
    files: tuple[str, ...]
    """The weights come first."""

    def folder(self, download: bool) -> Path:
        check_installed()
        folder = Path(self.model) if self.revision is None else self._cached(download)
        if missing := [name for name in self.files if not (folder / name).is_file()]:
            raise self._absent(f"{folder / missing[0]} is missing")
        return folder

    def _cached(self, download: bool) -> Path:
        from huggingface_hub import hf_hub_download

        try:
            paths = [
                hf_hub_download(self.model, name, revision=self.revision, local_files_only=not download)
                for name in self.files
            ]
        except Exception as error:  # The client passes on the errors of whichever HTTP library it uses.
            raise self._absent(type(error).__name__ if download else "it is not downloaded") from error
        return Path(paths[0]).parents[self.files[0].count("/")]

    def _absent(self, cause: str) -> Conflict:
        return Conflict(
            f"The pretrained model {self.model} cannot be read on this machine: {cause}. "
            "Fetch it with `nearfold spaces NAME --encode`, or name its folder with --pretrained.",
            "pretrained_missing",
        )


def check_installed() -> None:
    if not all(map(find_spec, ("onnxruntime", "tokenizers", "huggingface_hub"))):
        raise Conflict("A pretrained model needs: pip install 'nearfold[pretrained]'", "extra_missing")


def locate(model: str, prefer_cache: bool = False) -> Source:
    """Return the files that a model needs. For a name, this asks Hugging Face, and failing that its cache."""
    check_installed()
    if model and (folder := Path(model).expanduser()).is_dir():
        return Source(str(folder.resolve()), None, _needed(model, _held(folder)))
    if not _HUB_NAME.fullmatch(model):
        raise bad_model(f"There is no folder {model}, and that is no name of a model on Hugging Face.")
    from huggingface_hub import model_info

    cached = _in_cache(model)
    try:
        if not (cached and prefer_cache):
            info = model_info(model)
            return Source(model, info.sha, _needed(model, [one.rfilename for one in info.siblings or ()]))
    except InvalidInput:
        raise
    except Exception as error:  # As above.
        cause = type(error).__name__
    if cached is None:
        raise bad_model(
            f"{model} is no folder, and Hugging Face did not give a model of that name ({cause}). "
            "Check the name and the network, or give a folder that holds the model."
        )
    return Source(model, cached.name, _needed(model, _held(cached)))


def _held(folder: Path) -> list[str]:
    return [path.relative_to(folder).as_posix() for path in (*folder.glob("*"), *folder.glob("*/*"))]


def _in_cache(model: str, needed: Collection[str] = WEIGHTS) -> Path | None:
    """Return the newest downloaded revision that has one of some files. Its folder is named after its commit."""
    from huggingface_hub import constants

    revisions = Path(constants.HF_HUB_CACHE, f"models--{model.replace('/', '--')}").glob("snapshots/*")
    whole = (folder for folder in revisions if any((folder / name).is_file() for name in needed))
    return max(whole, key=lambda folder: folder.stat().st_mtime, default=None)


def settings_of(model: str, download: bool) -> Path | None:
    """Return a folder with a model's configuration, without fetching its weights."""
    from huggingface_hub import snapshot_download

    if download:
        with suppress(Exception):  # As above.
            return Path(
                snapshot_download(model, allow_patterns=["*config*.json", "modules.json", "README.md"])
            )
    return _in_cache(model, ["modules.json"])


@contextmanager
def running(folder: Path) -> Iterator[None]:
    try:
        yield
    except NearfoldError:
        raise
    except Exception as error:  # The runtimes' errors have no narrower base class.
        raise bad_model(f"The model in {folder} cannot be run: {error!r:.300}") from error


def _needed(model: str, held: Collection[str]) -> tuple[str, ...]:
    weights = next((name for name in WEIGHTS if name in held), None)
    if weights is None:
        raise bad_model(f"{model} has no model.onnx or model.safetensors. Pickled weights are never loaded.")
    for name in ("tokenizer.json", "config.json"):
        if name not in held:
            raise bad_model(f"{model} has no {name}.")
    # ONNX keeps the weights of a large model in a second file.
    beside = [name for name in held if name in (f"{weights}_data", f"{weights}.data")]
    return (weights, *beside, *sorted(filter(_SETTINGS.fullmatch, held)))


def checksum(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, xxhash.xxh3_128).hexdigest()


def settings(path: Path) -> Any:
    """Return a JSON file's content, or an empty object if the model has no such file."""
    try:
        return json.loads(path.read_bytes()) if path.is_file() else {}
    except ValueError as error:
        raise bad_model(f"{path} is not valid JSON: {error}.") from None


def bad_model(message: str) -> InvalidInput:
    return InvalidInput(message, "bad_model")
