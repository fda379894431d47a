"""The result of training: a vocabulary and an encoder for each space."""

import io
import math
import zipfile
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import takewhile
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from safetensors import SafetensorError

from retrieval.base.arrays import Array, Floats, Sparse, sparse, unit
from retrieval.base.network import ACTIVATIONS, Network
from retrieval.base.tensor_file import pack, unpack
from retrieval.errors import Conflict, InvalidInput
from retrieval.spaces.encoder import Encoder, blanked
from retrieval.spaces.space import Metric
from retrieval.spaces.topics import Topics
from retrieval.text.analyzer import Analyzer
from retrieval.text.vocabulary import Vocabulary, tally

if TYPE_CHECKING:
    from retrieval.spaces.autoencoder import TextAutoencoder

FORMAT = 1
WEIGHTS = "model.safetensors"
"""The name of a model's own file in an export."""
_DIGESTS = "digests."


@dataclass(frozen=True, eq=False)
class Model:
    analyzer: Analyzer
    vocabulary: Vocabulary
    encoders: dict[str, Encoder]
    """By space. The `hash` encoder gives real numbers, whose signs are the bits."""
    decoder: Network
    """From a `topic` code to the probabilities of that encoder's words."""
    topics: Topics
    info: dict[str, Any]
    """How it was trained, as JSON: preset, seed, sample, layer sizes, loss curves."""
    digests: Mapping[str, Array] = field(default_factory=dict)
    """Of the texts that were `seen` and `held_out`. A collection stores them apart, and adds them for an export."""

    @classmethod
    def load(cls, source: str | Path | bytes) -> Self:
        """Read an export: its folder, its zip or its model.safetensors, or the bytes of either file."""
        named = "This" if isinstance(source, bytes) else str(source)
        try:
            if not isinstance(source, bytes):
                source = (Path(source, WEIGHTS) if Path(source).is_dir() else Path(source)).read_bytes()
            model = cls.from_bytes(_unzipped(source) if source.startswith(b"PK\3\4") else source)
            model._try_out()
        except OSError as error:
            raise InvalidInput(f"{error.filename} cannot be read: {error.strerror}.") from None
        except (
            SafetensorError,
            zipfile.BadZipFile,
            LookupError,
            ValueError,
            TypeError,
            AttributeError,
        ) as error:
            cause = f"{type(error).__name__}: {error}"
            raise InvalidInput(
                f"{named} is not a model from `nearfold export-model`, or is damaged ({cause}).", "bad_model"
            ) from None
        return model

    def _try_out(self) -> None:
        """Run every part once, so that a damaged file fails here and not in a search."""
        codes = self.every_code(sparse().csr_matrix(np.ones((1, len(self.vocabulary)), dtype=np.float32)))
        self.topics.subtopics.assign(self.topics.assign(codes["topic"]), codes["detail"])
        if not all(np.isfinite(own).all() for own in (*codes.values(), self.decoder(codes["topic"]))):
            raise ValueError("some weights are not finite")

    def autoencoder(self) -> "TextAutoencoder":
        """Return the `topic` network and its decoder as a fitted estimator. This brings in scikit-learn."""
        from retrieval.spaces.autoencoder import TextAutoencoder

        return TextAutoencoder(self)

    @cached_property
    def packed_columns(self) -> Callable[[str], bytes]:
        """Gives the column of each of a text's terms, for `tally`."""
        return self.analyzer.numbering(self.vocabulary.column)

    def counts(self, texts: Iterable[str]) -> Sparse:
        return tally(list(map(self.packed_columns, texts)), len(self.vocabulary))

    def space(self, name: str) -> "LearnedSpace":
        return LearnedSpace(name, self, self.encoder(name))

    def every_code(self, counts: Sparse) -> dict[str, Floats]:
        """By space. The layers that `map` shares with `topic` run once."""
        topic, plane = self.encoders["topic"], self.encoders["map"]
        shared = self._layers_shared_with_topic(plane.network)
        codes = {}
        if shared:
            inputs = topic.inputs(counts)
            below = Network(topic.network.layers[:shared])(inputs)
            for space, encoder in (("topic", topic), ("map", plane)):
                codes[space] = blanked(Network(encoder.network.layers[shared:])(below), inputs)
        return codes | {space: own(counts) for space, own in self.encoders.items() if space not in codes}

    def word_codes(self) -> Floats:
        """The unit `detail` code of each term alone."""
        alone = sparse().identity(len(self.vocabulary), dtype=np.float32, format="csr")
        return unit(self.encoders["detail"](alone))

    def __reduce__(self) -> tuple[Any, ...]:
        """For another process: the stored form, without what was remembered here."""
        return self.from_bytes, (self.to_bytes(),)

    def encoder(self, space: str) -> Encoder:
        if space in self.encoders:
            return self.encoders[space]
        if space == "hash":
            raise Conflict("This model has no hash space. Train one with --bits 64.", "space_not_trained")
        raise InvalidInput(f"Unknown space {space!r}. This model has: {', '.join(self.encoders)}.")

    def encode(self, texts: Iterable[str], space: str) -> Array:
        """float32 codes, or packed bits for `hash`. A text with no known term gives a zero row."""
        own = self.space(space)
        return own.metric.prepare(own.encode(texts)) if own.metric is Metric.HAMMING else own.encode(texts)

    def to_bytes(self) -> bytes:
        topics, arrays = self.topics.to_stored()
        arrays["idf"] = self.vocabulary.idf
        arrays |= self.decoder.to_arrays("decoder")
        arrays |= {_DIGESTS + name: own for name, own in self.digests.items()}
        specs = {}
        for space, encoder in self.encoders.items():
            shared = 0 if space == "topic" else self._layers_shared_with_topic(encoder.network)
            own = Network(encoder.network.layers[shared:])
            arrays |= {f"{space}.columns": encoder.columns, **own.to_arrays(space)}
            specs[space] = {"weighting": encoder.weighting, "shared": shared, "activations": own.activations}
        header = {
            "format": FORMAT,
            "analyzer": self.analyzer.to_json(),
            "terms": self.vocabulary.terms,
            "words": self.vocabulary.words,
            "encoders": specs,
            "decoder": self.decoder.activations,
            **topics,
            "info": self.info,
        }
        return pack(header, arrays)

    def _layers_shared_with_topic(self, network: Network) -> int:
        topic = self.encoders["topic"].network.layers if "topic" in self.encoders else []
        pairs = zip(network.layers, topic, strict=False)
        return len(list(takewhile(lambda pair: pair[0].weight is pair[1].weight, pairs)))

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        return cls.from_arrays(*unpack(data))

    @classmethod
    def from_arrays(cls, header: dict[str, Any], arrays: Mapping[str, Array]) -> Self:
        if header["format"] > FORMAT:
            raise Conflict("This model was trained by a newer nearfold. Upgrade nearfold.", "newer_version")
        encoders = {}
        for space, spec in header["encoders"].items():
            columns = arrays[f"{space}.columns"]
            network = Network.from_arrays(arrays, space, spec["activations"])
            if spec["shared"]:
                below = Network.from_arrays(arrays, "topic", header["encoders"]["topic"]["activations"])
                network = Network(below.layers[: spec["shared"]] + network.layers)
            encoders[space] = Encoder(columns, arrays["idf"][columns], spec["weighting"], network)
        return cls(
            analyzer=Analyzer(**header["analyzer"]),
            vocabulary=Vocabulary.stored(header["terms"], header["words"], arrays["idf"], header["analyzer"]),
            encoders=encoders,
            decoder=Network.from_arrays(arrays, "decoder", header["decoder"]),
            topics=Topics.from_stored(header, arrays),
            info=header["info"],
            digests={
                name.removeprefix(_DIGESTS): own for name, own in arrays.items() if name.startswith(_DIGESTS)
            },
        )


def _unzipped(data: bytes) -> bytes:
    """Weights hardly compress, so a member that is far larger than its zip holds none."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        member = {one.filename.rpartition("/")[2]: one for one in archive.infolist()}[WEIGHTS]
        if member.file_size > 10 * len(data):
            raise ValueError(f"{WEIGHTS} is too large for its zip")
        return archive.read(member)


@dataclass(frozen=True)
class LearnedSpace:
    """One of a model's encoders, as a `Space`."""

    name: str
    model: Model
    encoder: Encoder

    @property
    def metric(self) -> Metric:
        return Metric.HAMMING if self.name == "hash" else Metric.COSINE

    def encode(self, texts: Iterable[str]) -> Floats:
        return self.encoder(self.model.counts(texts))

    def encode_query(self, text: str) -> Floats:
        """For one short row, building SciPy matrices costs more than the network."""
        encoder, counts = self.encoder, dict[int, int]()
        for column in map(self.model.vocabulary.columns.get, self.model.analyzer.terms(text)):
            if column is not None and column < len(encoder.places) and (place := encoder.places[column]) >= 0:
                counts[place] = counts.get(place, 0) + 1
        if not counts:
            return np.zeros((1, encoder.network.sizes[-1]), dtype=np.float32)
        places, (first, *others) = sorted(counts), encoder.network.layers
        if encoder.weighting == "tfidf":
            values = [(1 + math.log(counts[place])) * encoder.idf.item(place) for place in places]
            length = math.hypot(*values)
            values = [value / length for value in values]
        else:
            values = [
                math.log1p(counts[place]) if encoder.weighting == "log" else counts[place] for place in places
            ]
        sums = np.array([values], np.float32).dot(first.weight.take(places, axis=0)) + first.bias
        return (
            sums
            if first.activation == "linear" and not others
            else Network(others)(ACTIVATIONS[first.activation](sums))
        )

    def coverage(self, term_weights: Mapping[str, float]) -> float:
        known = self.model.vocabulary.columns
        return sum([weight for term, weight in term_weights.items() if term in known]) / sum(
            term_weights.values()
        )
