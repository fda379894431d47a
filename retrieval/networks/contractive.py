"""Plain and contractive autoencoders, CAE+H, and stacks of them (Rifai et al. 2011)."""

import math
import warnings
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from scipy import sparse
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin, clone
from sklearn.utils.sparsefuncs import mean_variance_axis
from sklearn.utils.validation import check_array, check_is_fitted
from torch import Tensor

from retrieval.base.arrays import Floats, Ints, Matrix
from retrieval.base.network import Layer, Network
from retrieval.base.progress import Progress
from retrieval.base.tangents import Atlas, build_atlas
from retrieval.errors import InvalidInput
from retrieval.networks.layers import Dense, to_dense
from retrieval.networks.tied import CentredTiedLayer, TiedLayer, jacobian_change, jacobian_norm
from retrieval.networks.trainer import (
    Run,
    Schedule,
    check_count,
    check_matrix,
    check_number,
    start_run,
    train,
)

LOSSES = ("auto", "cross_entropy", "squared")
CURVATURE_ROWS = 32
"""The Hessian penalty is an expectation, so a part of each batch estimates it."""
FULL_VARIANCE = 50
"""The total variance from which default penalties apply in full; about that of MNIST."""
BINARY_SHARE = 0.7
LEAST_DENSITY = 0.05
SATURATING = 20
"""Inputs this large pin freshly initialised sigmoids, which then barely learn."""


class LayerSettings(NamedTuple):
    contraction: float
    curvature: float
    noise: float
    learning_rate: float


DEFAULTS = LayerSettings(contraction=1, curvature=1, noise=1, learning_rate=0.015)
"""The penalties are multiples of `penalty_scale`, and the noise of an input's deviation."""
LOCAL_DEFAULTS = LayerSettings(contraction=0.1, curvature=0.01, noise=1, learning_rate=0.04)
"""For a first layer on nearly binary rows. Under these it saturates, and each unit reads only a few inputs."""


class ContractiveAutoencoder(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """A stack of CAE+H layers, each trained on the codes of the one below.

    `contraction`, `curvature` and `noise` are the paper's λ, γ and σ. Like `learning_rate`, each is one
    number, or one a layer.
    With `curvature=0` a layer is a CAE, and with `contraction=0` too it is a plain autoencoder.
    Settings left at None follow the size and spread of the input. See docs/mtc.md.
    """

    def __init__(
        self,
        hidden_sizes: Sequence[int] | None = None,
        *,
        contraction: float | Sequence[float] | None = None,
        curvature: float | Sequence[float] | None = None,
        noise: float | Sequence[float] | None = None,
        loss: str = "auto",
        steps: int | None = None,
        batch_size: int = 128,
        learning_rate: float | Sequence[float] | None = None,
        centred: bool | None = None,
        random_state: int | None = 0,
        device: str | None = None,
        verbose: bool = False,
    ) -> None:
        self.hidden_sizes = hidden_sizes
        self.contraction = contraction
        self.curvature = curvature
        self.noise = noise
        self.loss = loss
        self.steps = steps
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.centred = centred
        self.random_state = random_state
        self.device = device
        self.verbose = verbose

    def fit(self, X: Matrix, y: object = None, progress: Progress | None = None) -> Self:
        rows = check_matrix(self, X, fitting=True)
        sizes = self._sizes(rows.shape[1])
        given = zip(*(self._by_layer(name, len(sizes)) for name in LayerSettings._fields), strict=True)
        self.loss_ = self._choose_loss(rows)
        binary = self.loss_ == "cross_entropy" and _is_nearly_binary(rows)
        centred = binary if self.centred is None else self.centred
        steps = int(np.clip(rows.shape[0] // 2, 100, 2500)) if self.steps is None else self.steps
        encoders: list[Layer] = []
        decoders: list[Layer] = []
        self.history_ = []
        with start_run(self.random_state, self.device, self.verbose, progress) as run:
            for depth, (size, own) in enumerate(zip(sizes, given, strict=True)):
                if depth:
                    rows = encoders[-1](rows)
                layer = _start_layer(rows, size, depth == 0 and self.loss_ == "squared", centred, run)
                settings = _fill_settings(rows, own, local=binary and depth == 0)
                schedule = Schedule(
                    steps=steps, batch_size=self.batch_size, learning_rate=settings.learning_rate
                )
                loss, stage = _objective(layer, rows, settings, run), f"contractive layer {depth + 1}"
                self.history_.append(train(layer, loss, rows.shape[0], schedule, run, stage))
                encoder, decoder = layer.export()
                encoders.append(encoder)
                decoders.insert(0, decoder)
        self.network_, self.decoder_ = Network(encoders), Network(decoders)
        self._n_features_out = sizes[-1]
        return self

    def transform(self, X: Matrix) -> Floats:
        check_is_fitted(self, "network_")
        # Float32 products round differently with a row's place in the batch.
        return self.network_(check_matrix(self, X, fitting=False).astype(np.float64))

    def inverse_transform(self, X: Matrix) -> Floats:
        check_is_fitted(self, "network_")
        codes = check_array(X, dtype=np.float32)
        if codes.shape[1] != self._n_features_out:
            raise InvalidInput(f"Codes have {self._n_features_out} numbers, not {codes.shape[1]}.")
        return self.decoder_(codes)

    def atlas(self, X: Matrix, n_tangents: int = 15, threshold: float = 0.0) -> Atlas:
        """The local chart of each row, from the Jacobian of the whole stack."""
        check_is_fitted(self, "network_")
        check_count("n_tangents", n_tangents)
        return build_atlas(self.network_, check_matrix(self, X, fitting=False), n_tangents, threshold)

    def _sizes(self, inputs: int) -> list[int]:
        if self.hidden_sizes is None:
            width = min(max(8 * inputs, 32), 500)
            return [width, 2 * width]
        if np.ndim(self.hidden_sizes) != 1 or len(self.hidden_sizes) == 0:
            raise InvalidInput(f"hidden_sizes must list a width for each layer, not {self.hidden_sizes!r}.")
        for size in self.hidden_sizes:
            check_count("Each of hidden_sizes", size)
        return list(self.hidden_sizes)

    def _by_layer(self, name: str, layers: int) -> list[float | None]:
        setting = getattr(self, name)
        values = list(setting) if np.ndim(setting) else [setting] * layers
        if len(values) != layers:
            raise InvalidInput(f"{name} must be one number, or one for each of the {layers} layers.")
        for value in values:
            if value is not None:
                check_number(name, value)
        return values

    def _choose_loss(self, rows: Matrix) -> str:
        if self.loss not in LOSSES:
            raise InvalidInput(f"loss must be one of {', '.join(LOSSES)}, not {self.loss!r}.")
        low, high = float(rows.min()), float(rows.max())
        # Scalers overshoot the range by a rounding error.
        if self.loss != "squared" and low >= -1e-6 and high <= 1 + 1e-6:
            return "cross_entropy"
        found = f"The input runs from {low:g} to {high:g}"
        if self.loss == "cross_entropy":
            raise InvalidInput(f"{found}, but cross-entropy needs [0, 1]. Scale it, or use loss='squared'.")
        if max(-low, high) > SATURATING:
            warnings.warn(f"{found}, which saturates sigmoid units. Scale it to [0, 1].", stacklevel=3)
        return "squared"

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags


def _start_layer(rows: Matrix, size: int, squared: bool, centred: bool, run: Run) -> TiedLayer:
    """The decoder starts at the mean row, so that the weights need not learn it."""
    mean = torch.tensor(np.asarray(rows.mean(axis=0)).ravel(), dtype=torch.float32, device=run.device)
    encoder = Dense.random(rows.shape[1], size, "sigmoid", run.generator)
    layer = TiedLayer(encoder, mean if squared else torch.logit(mean, eps=1e-3), squared)
    return CentredTiedLayer(layer, mean.clone()) if centred else layer


def _variance(rows: Matrix) -> float:
    columns = mean_variance_axis(rows, axis=0)[1] if sparse.issparse(rows) else rows.var(axis=0)
    return float(columns.sum())


def _is_nearly_binary(rows: Matrix) -> bool:
    """Return whether rows in [0, 1] have most of the variance that zeros and ones of the same means would.

    Rows that are nearly all zeros, as words are, do not count: a unit that reads only a few of those learns nothing.
    """
    means = np.asarray(rows.mean(axis=0)).ravel()
    return float(means.mean()) > LEAST_DENSITY and _variance(rows) > BINARY_SHARE * float(means @ (1 - means))


def penalty_scale(rows: Matrix) -> float:
    """How much of a default penalty the rows can bear: one that suits digits erases data that varies less."""
    return min(_variance(rows) / FULL_VARIANCE, 1.0) or 1.0


def _fill_settings(rows: Matrix, given: Sequence[float | None], local: bool) -> LayerSettings:
    """Return a layer's settings, with defaults for those not given."""
    scale, deviation = penalty_scale(rows), math.sqrt(_variance(rows) / rows.shape[1])
    defaults = np.multiply(LOCAL_DEFAULTS if local else DEFAULTS, (scale, scale, deviation, 1)).tolist()
    return LayerSettings(
        *(default if own is None else own for own, default in zip(given, defaults, strict=True))
    )


def _objective(layer: TiedLayer, rows: Matrix, settings: LayerSettings, run: Run) -> Callable[[Ints], Tensor]:
    def loss(chosen: Ints) -> Tensor:
        batch = run.batch(rows[chosen])
        hidden, dense, norms = layer(batch), to_dense(batch), layer.unit_norms()
        total = (layer.error(hidden, dense) + settings.contraction * jacobian_norm(hidden, norms)).mean()
        if settings.curvature:
            few = dense[:CURVATURE_ROWS]
            moved = layer(few + settings.noise * run.normal(*few.shape))
            total = total + settings.curvature * jacobian_change(hidden[:CURVATURE_ROWS], moved, norms).mean()
        return total

    return loss


def fit_encoder(encoder: ContractiveAutoencoder | Network | None, rows: Matrix, run: Run) -> Network:
    """The stack that a classifier builds on. A `Network` is already trained and is used as it is."""
    if isinstance(encoder, Network):
        if encoder.sizes[0] != rows.shape[1]:
            raise InvalidInput(f"The encoder takes {encoder.sizes[0]} features, but X has {rows.shape[1]}.")
        return encoder
    if encoder is None:
        encoder = ContractiveAutoencoder(random_state=run.new_seed(), device=str(run.device))
    if not isinstance(encoder, ContractiveAutoencoder):
        raise InvalidInput(f"encoder must be a ContractiveAutoencoder or a Network, not {encoder!r}.")
    fitted: ContractiveAutoencoder = clone(encoder).fit(rows, progress=run.progress)
    return fitted.network_
