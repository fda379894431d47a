"""Torch's fused AdamW without its optimiser class, which takes seconds to import the compiler."""

from collections.abc import Iterable

import torch
from torch import Tensor
from torch.optim.adamw import adamw


class Adam:
    def __init__(self, parameters: Iterable[Tensor], weight_decay: float = 0.0) -> None:
        self.weight_decay = weight_decay
        self.states = [
            (parameter, torch.zeros_like(parameter), torch.zeros_like(parameter), parameter.new_zeros(()))
            for parameter in parameters
            if parameter.requires_grad
        ]

    @torch.no_grad()
    def step(self, rate: float) -> None:
        """Apply the gradients that the parameters hold, and clear them."""
        active = [(*state, state[0].grad) for state in self.states if state[0].grad is not None]
        parameters, means, squares, steps, gradients = (list(column) for column in zip(*active, strict=True))
        adamw(
            parameters, gradients, means, squares, [], steps,
            fused=True, amsgrad=False, maximize=False,
            beta1=0.9, beta2=0.999, eps=1e-8, lr=rate, weight_decay=self.weight_decay,
        )  # fmt: skip
        for parameter in parameters:
            parameter.grad = None
