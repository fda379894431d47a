"""The paper's fine-tuning: a few line searches of nonlinear conjugate gradients on each large batch."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from scipy.optimize import minimize
from threadpoolctl import threadpool_limits
from torch import Tensor, nn
from torch.nn.utils import parameters_to_vector

from retrieval.base.arrays import Array, Ints
from retrieval.networks.trainer import History, Run, Schedule, run_epochs


def conjugate_gradients(
    parameters: Sequence[Tensor], loss: Callable[[], Tensor], line_searches: int
) -> float:
    """Move the parameters by Polak-Ribière steps under the Wolfe conditions; return the loss there."""

    def place(point: Array) -> None:
        pieces = torch.from_numpy(point).split([parameter.numel() for parameter in parameters])
        with torch.no_grad():
            for parameter, piece in zip(parameters, pieces, strict=True):
                parameter.copy_(piece.view_as(parameter))

    def value_and_gradient(point: Array) -> tuple[float, Array]:
        place(point)
        value = loss()
        gradient = torch.cat([part.reshape(-1) for part in torch.autograd.grad(value, parameters)])
        return value.item(), gradient.cpu().numpy()

    start = parameters_to_vector(parameters).detach().cpu().numpy()
    # A trial step may overflow; the line search then steps back.
    with np.errstate(all="ignore"):
        found = minimize(value_and_gradient, start, jac=True, method="CG", options={"maxiter": line_searches})
    place(found.x)
    return float(found.fun)


def train_conjugate(
    module: nn.Module,
    loss: Callable[[Ints], Tensor],
    rows: int,
    schedule: Schedule,
    run: Run,
    stage: str,
    validate: Callable[[], float] | None = None,
    line_searches: int = 3,
) -> History:
    """As `train`, with conjugate gradients for Adam. The loss of given rows must not be random."""
    parameters = list(module.parameters())

    def update(chosen: Ints, rate: float) -> float:
        return conjugate_gradients(parameters, lambda: loss(chosen), line_searches)

    # NumPy's idle threads spin after each dot product, and would take cores from torch.
    with threadpool_limits(limits={"libscipy_openblas": 1, "libopenblas": 1}):
        return run_epochs(module, update, rows, schedule, run, stage, validate)
