"""Muon for the inner convolutions, Adam for the rest."""

import torch
from torch import Tensor

from maskraster.recon.learned.training.network import Network

MUON_RATE, ADAM_RATE, DECAY = 0.003, 0.0012, 0.05


class Optimiser:
    def __init__(self, network: Network) -> None:
        """The network's kernels must be stored with their channels last."""
        inner = {name for name, weights in network.named_parameters() if weights.ndim == 4} - {"leave.weight"}
        self._kernels = [weights for name, weights in network.named_parameters() if name in inner]
        self._matrices = [_as_matrix(kernel.detach()) for kernel in self._kernels]
        self._muon = torch.optim.Muon(self._matrices, weight_decay=DECAY)
        others = [weights for name, weights in network.named_parameters() if name not in inner]
        self._adam = torch.optim.Adam(others, betas=(0.9, 0.99), fused=True)

    def step(self, pace: float) -> None:
        """`pace` is the share of the full learning rates."""
        for matrix, kernel in zip(self._matrices, self._kernels, strict=True):
            assert kernel.grad is not None
            matrix.grad = _as_matrix(kernel.grad)
        for optimiser, rate in ((self._muon, MUON_RATE), (self._adam, ADAM_RATE)):
            optimiser.param_groups[0]["lr"] = rate * pace
            optimiser.step()


def _as_matrix(kernel: Tensor) -> Tensor:
    """A view, so that a change to it changes the kernel."""
    return kernel.permute(0, 2, 3, 1).view(len(kernel), -1)
