"""A collection's active model as files that other programs read, and that another collection can import."""

import io
import json
import zipfile
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

import numpy as np

from indexer.export.files import Pipe, written
from retrieval.base.arrays import DocIds, Floats
from retrieval.collection import Collection
from retrieval.documents import Json
from retrieval.engine.tree import HasVector
from retrieval.errors import InvalidInput
from retrieval.spaces.model import WEIGHTS, Model

_CARD = """\
# Model {version} of the collection "{name}"

nearfold trained this model, without labels, on {sample:,} documents{origin}.

| | |
|---|---|
| Autoencoder | {layers}, with the `{preset}` preset and seed {seed} |
| Language | {language} |
| Terms | {terms:,} |
| Documents encoded | {documents:,} |

| Space | Numbers | Documents with a code | The index ranks by |
|---|---|---|---|
{spaces}

## Files

- `ids.json` lists the documents. Row n of each `SPACE.npy`, and entry n of each `SPACE.faiss`, is that of id n.
- `SPACE.npy` holds float32 codes. A row of zeros means that the document has no code in that space.
- `SPACE.faiss` is an exact index of those rows, which `faiss.read_index` opens.
- `model.safetensors` holds the weights. `retrieval.Model.load` reads it, and so does `nearfold import-model`.
- `vocabulary.json` lists each term, the word that shows it, and its idf, in the order of the weights' columns.

## Limits

The model knows only the words and subjects of its training documents. `nearfold evaluate` measures it on yours.

**Share these files only with those who may read the documents.** They hold the documents' words and phrases, their ids,
and a checksum of each text that the model learned from.
"""
_RANKING = {
    "map": "Squared distance",
    "hash": "The inner product of ±1, which orders as Hamming distance does",
}


class ModelFiles:
    """All of them are of one moment, whatever is written to the collection meanwhile."""

    def __init__(self, collection: Collection) -> None:
        self._view = view = collection.index.view()
        view.trained("An export of the model")
        self._model: Model = collection.model(view.version)
        self.spaces = view.space_names
        self.summary = {"model": view.version, "documents": view.size, "spaces": self.spaces}

    def __iter__(self) -> Iterator[tuple[str, bytes]]:
        docs, vocabulary, rows = self._view.docs(), self._model.vocabulary, []
        yield "ids.json", json.dumps(self._view.ids(docs)).encode()
        for space in self.spaces:
            codes, array = self._codes(space, docs), io.BytesIO()
            np.save(array, codes)
            yield f"{space}.npy", array.getvalue()
            yield f"{space}.faiss", _index(codes, space)
            ranking = _RANKING.get(space, "The inner product of unit rows, which is their cosine")
            rows.append(f"| `{space}` | {codes.shape[1]} | {codes.any(axis=1).sum():,} | {ranking} |")
        yield WEIGHTS, self._model.to_bytes()
        terms = zip(vocabulary.terms, vocabulary.words, vocabulary.idf.tolist(), strict=True)
        listed = [{"term": term, "word": word, "idf": idf} for term, word, idf in terms]
        yield "vocabulary.json", json.dumps(listed).encode()
        yield "model-card.md", self._card(rows).encode()

    def _codes(self, space: str, docs: DocIds) -> Floats:
        codes = self._view.vectors(space, docs)
        if space == "hash":
            signs = 2.0 * np.unpackbits(codes, axis=1, count=self._model.info["bits"]) - 1
            codes = signs * self._view.mask(HasVector(space))[docs, None]
        return np.ascontiguousarray(codes, dtype=np.float32)

    def _card(self, rows: list[str]) -> str:
        info = self._model.info
        return _CARD.format_map(
            info
            | {
                "version": self._view.version,
                "name": self._view.state.name,
                "origin": " of another collection" if "imported" in info else "",
                "layers": "-".join(map(str, info["layers"])),
                "language": self._model.analyzer.language,
                "terms": len(self._model.vocabulary),
                "documents": self._view.size,
                "spaces": "\n".join(rows),
            }
        )

    def zipped(self) -> Iterator[bytes]:
        """If this fails, the zip is left without its end, so that no program takes it for a whole one."""
        pipe = Pipe()
        archive = zipfile.ZipFile(pipe, "w")
        for name, data in self:
            archive.writestr(name, data)
            yield from pipe.drained()
        archive.close()
        yield from pipe.drained()


def _index(codes: Floats, space: str) -> bytes:
    # It loads at first use, since it must never meet torch.
    import faiss

    index = (faiss.IndexFlatL2 if space == "map" else faiss.IndexFlatIP)(codes.shape[1])
    index.add(codes)
    return bytes(faiss.serialize_index(index))


def export_model(collection: Collection, folder: str | Path) -> Json:
    """Write the active model's weights, and each document's codes, into a folder. An earlier export is replaced."""
    files, folder = ModelFiles(collection), Path(folder)
    if folder.exists() and not folder.is_dir():
        raise InvalidInput(f"{folder} is a file. Name a folder for the model.")
    if stale := sorted(path.name for path in folder.glob("*.faiss") if path.stem not in files.spaces):
        raise InvalidInput(
            f"{folder} holds {stale[0]}, whose rows would not follow the new ids. Use another folder."
        )
    folder.mkdir(parents=True, exist_ok=True)
    # The ids go first and come last, so that an export that broke off cannot pass for a whole one.
    (folder / "ids.json").unlink(missing_ok=True)
    parts = iter(files)
    first = next(parts)
    for name, data in chain(parts, [first]):
        with written(folder / name) as stream:
            stream.write(data)
    return files.summary | {"folder": str(folder)}
