"""Muon (Jordan et al., 2024) for the inner convolutions, Adam for the rest.

PyTorch's own Muon always works in bfloat16, which takes longer than the rest of an update on most processors.
"""

from typing import Any

import torch
from torch import Tensor

from maskraster.recon.learned.training.network import Network

MUON_RATE, ADAM_RATE, DECAY, MOMENTUM = 0.003, 0.0012, 0.05, 0.95
_QUINTIC = (3.4445, -4.775, 2.0315)
"""Five rounds of this odd polynomial take every singular value to about one."""


class Optimiser:
    def __init__(self, network: Network) -> None:
        inner = {name for name, weights in network.named_parameters() if weights.ndim == 4} - {"leave.weight"}
        self._kernels = [weights for name, weights in network.named_parameters() if name in inner]
        self._momenta = [torch.zeros_like(kernel) for kernel in self._kernels]
        others = [weights for name, weights in network.named_parameters() if name not in inner]
        self._adam = torch.optim.Adam(others, betas=(0.9, 0.99), fused=True)

    def state(self) -> list[Any]:
        return [self._momenta, self._adam.state_dict()]

    def restore(self, state: list[Any]) -> None:
        self._momenta = [momentum.clone() for momentum in state[0]]
        self._adam.load_state_dict(state[1])

    @torch.no_grad()
    def step(self, pace: float) -> None:
        """`pace` is the share of the full learning rates."""
        for kernel, momentum in zip(self._kernels, self._momenta, strict=True):
            assert kernel.grad is not None
            momentum.lerp_(kernel.grad, 1 - MOMENTUM)
            direction = _orthogonalised(kernel.grad.lerp(momentum, MOMENTUM).flatten(1))
            kernel -= MUON_RATE * pace * (direction.view(kernel.shape) + DECAY * kernel)
        self._adam.param_groups[0]["lr"] = ADAM_RATE * pace
        self._adam.step()


def _orthogonalised(matrix: Tensor) -> Tensor:
    linear, cubic, quintic = _QUINTIC
    matrix = matrix / matrix.norm().clamp(min=1e-7)
    for _ in range(5):
        gram = matrix @ matrix.T
        matrix = linear * matrix + (cubic * gram + quintic * gram @ gram) @ matrix
    return matrix
