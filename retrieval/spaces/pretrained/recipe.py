"""How a pretrained model turns text into vectors. A collection stores this.

A wrong recipe gives vectors that look right, so nothing is guessed. The model's own files say how it pools, or those
of the model that it is a copy of, or else the user must.
"""

import re
from pathlib import Path
from typing import Literal, NamedTuple, Self

from pydantic import Field

from retrieval.base.requests import Request
from retrieval.documents import Json
from retrieval.spaces.pretrained.files import (
    Source,
    bad_model,
    checksum,
    locate,
    running,
    settings,
    settings_of,
)
from retrieval.spaces.pretrained.onnx import OWN_POOLING, Session

MOST_TOKENS = 256
"""In a passage. Attention costs the square of it, and a longer passage blurs what it says."""
RULES = 2
"""Raised when a model's files are read differently. A stored recipe of earlier rules is then made again."""
_POOLINGS = {
    "cls": "first",
    "cls_token": "first",
    "mean": "mean",
    "mean_tokens": "mean",
    "max": "max",
    "max_tokens": "max",
    "lasttoken": "last",
}
# These families were trained with prefixes that only their model cards mention.
_FAMILIES = {
    r"(?<![a-z0-9])e5-(?:small|base|large)(?!.*instruct)": ("query: ", "passage: "),
    r"(?<![a-z0-9])bge-\w+-en": ("Represent this sentence for searching relevant passages: ", ""),
    r"nomic-embed-text|nomic_bert|modernbert-embed": ("search_query: ", "search_document: "),
}
_BASE_MODEL = re.compile(r"\A---.*?^base_model:\s*(?:- *)?[\"']?([\w.-]+/[\w.-]+)", re.DOTALL | re.MULTILINE)


class Choices(Request):
    """What a user can say of a model whose files do not."""

    pooling: Literal["mean", "first", "max", "last"] | None = None
    """How the states of the tokens become one vector. `first` is also called CLS."""
    query_prefix: str | None = Field(default=None, max_length=400)
    passage_prefix: str | None = Field(default=None, max_length=400)


class Recipe(NamedTuple):
    source: Source
    checksum: str
    """Of the weights."""
    pooling: str
    """One of `Choices`, or `OWN_POOLING`."""
    tokens: int
    query_prefix: str
    passage_prefix: str

    @classmethod
    def of(cls, model: str, choices: Choices | None = None) -> Self:
        """Read a model's folder, or download the model of that name."""
        return cls.read(locate(model), choices or Choices(), download=True)

    @classmethod
    def read(cls, source: Source, choices: Choices, download: bool) -> Self:
        folder = source.folder(download)
        weights, original = folder / source.files[0], _original(folder)
        with running(folder):
            has_own = weights.suffix == ".onnx" and OWN_POOLING in Session(weights).outputs
        # A copy in another format often leaves the files of sentence-transformers behind.
        is_bare = not (has_own or choices.pooling or _pooling_file(folder).is_file())
        described = (
            is_bare and original and settings_of(original, download and source.revision is not None)
        ) or folder
        pooling = choices.pooling or (OWN_POOLING if has_own else _pooling(source.model, described))
        names = [
            source.model if source.revision else "",
            original or "",
            settings(folder / "config.json").get("model_type", ""),
        ]
        query, passage = _prefixes(described, " ".join(names)) or _no_prefixes(source.model, choices)
        lengths = (
            settings(described / "sentence_bert_config.json").get("max_seq_length"),
            settings(folder / "config.json").get("max_position_embeddings", 0) - 2,
        )
        return cls(
            source,
            checksum(weights),
            pooling,
            min([MOST_TOKENS, *(length for length in lengths if length and length > 0)]),
            query if choices.query_prefix is None else choices.query_prefix,
            passage if choices.passage_prefix is None else choices.passage_prefix,
        )

    def gives_the_same_vectors(self, other: Self) -> bool:
        """Return whether the documents' vectors would stay as they are."""
        return self._replace(source=other.source, query_prefix=other.query_prefix) == other

    def to_json(self) -> Json:
        return self.source._asdict() | dict(zip(self._fields[1:], self[1:], strict=True)) | {"rules": RULES}

    @classmethod
    def from_json(cls, stored: Json) -> Self:
        source = Source(stored["model"], stored["revision"], tuple(stored["files"]))
        return cls(source, *(stored[name] for name in cls._fields[1:]))


def _card(folder: Path) -> str:
    return (folder / "README.md").read_text("utf-8", "replace") if (folder / "README.md").is_file() else ""


def _original(folder: Path) -> str | None:
    """Return the model that an ONNX file was exported from. For other weights, a base is what they were tuned from."""
    if any(folder.glob("*.safetensors")) or not any(folder.glob("**/*.onnx")):
        return None
    named = settings(folder / "config.json").get("_name_or_path") or ""
    return (
        found[1]
        if (found := _BASE_MODEL.match(_card(folder)))
        else named
        if re.fullmatch(r"\w[\w.-]*/[\w.-]+", named)
        else None
    )


def _pooling_file(folder: Path) -> Path:
    paths = (
        module["path"] for module in settings(folder / "modules.json") if module["type"].endswith(".Pooling")
    )
    return folder / Path(next(paths, "1_Pooling")).name / "config.json"


def _pooling(model: str, folder: Path) -> str:
    for module in settings(folder / "modules.json"):
        if (kind := module["type"].rpartition(".")[2]) not in ("Transformer", "Pooling", "Normalize"):
            raise bad_model(f"This model has a {kind} module, which nearfold cannot run. Choose another.")
    config = settings(_pooling_file(folder))
    named = config.get("pooling_mode") or [
        name.removeprefix("pooling_mode_")
        for name, is_on in config.items()
        if name.startswith("pooling_mode_") and is_on
    ]
    if not (chosen := [named] if isinstance(named, str) else named):
        raise bad_model(
            f"The files of {model} do not say how its tokens become one vector, and a guess would give wrong vectors. "
            "Look on its model card, and then run `nearfold spaces NAME --pretrained MODEL --pooling mean`, or `first` "
            "if the card says CLS."
        )
    if len(chosen) > 1 or chosen[0] not in _POOLINGS or config.get("include_prompt") is False:
        how = " and ".join(chosen) + " without its prompt" * (config.get("include_prompt") is False)
        raise bad_model(f"This model pools by {how}, which nearfold cannot. Choose another.")
    return _POOLINGS[chosen[0]]


def _prefixes(folder: Path, names: str) -> tuple[str, str] | None:
    config = settings(folder / "config_sentence_transformers.json")
    prompts = config.get("prompts") or {}
    if any(prompts.values()):
        usual = prompts.get(config.get("default_prompt_name"), "")
        passage = next(
            (prompts[name] for name in ("document", "passage", "corpus") if prompts.get(name)), usual
        )
        return prompts.get("query") or usual, passage
    card = _card(folder)
    for pattern, prefixes in _FAMILIES.items():
        if re.search(pattern, names, re.IGNORECASE) or all(
            own and re.search(rf"[\"'`]{own}", card) for own in prefixes
        ):
            return prefixes
    return None


def _no_prefixes(model: str, choices: Choices) -> tuple[str, str]:
    """A folder's name proves nothing, but is reason enough to ask."""
    if choices.query_prefix is None and any(
        re.search(one, Path(model).name, re.IGNORECASE) for one in _FAMILIES
    ):
        raise bad_model(
            f"{model} is named like a model that needs prefixes, but its files name none. Give them with "
            "`nearfold spaces NAME --pretrained MODEL --query-prefix TEXT --passage-prefix TEXT`; they may be empty."
        )
    return "", ""
