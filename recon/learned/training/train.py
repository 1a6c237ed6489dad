"""Train the network and export it. The defaults are the recipe of the shipped weights.

python -m maskraster.recon.learned.training.train recon/learned/weights.onnx
"""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
import typer
from numpy.random import Generator
from threadpoolctl import threadpool_limits

from maskraster.recon.learned.data_step import DataStep, data_step
from maskraster.recon.learned.training.episode import Episode
from maskraster.recon.learned.training.export import export
from maskraster.recon.learned.training.network import Network
from maskraster.recon.learned.training.scans import draw_scan
from maskraster.recon.problem import Problem

RELEASE = 3
BATCH = 6
WINDOW = 3
"""Steps of the network between two updates."""
LIFE = (9, 19)
"""The range of steps after which an episode ends."""
MUON_RATE, ADAM_RATE, DECAY = 0.003, 0.0012, 0.05


@dataclass(frozen=True)
class Stage:
    """A run with a fresh optimiser, from the weights that the last stage left."""

    pace: dict[int, float]
    """The share of the full learning rates at these updates, joined by straight lines. The last ends the stage."""
    swept_share: float
    sees_differences: bool


RECIPE = (
    Stage({0: 0, 100: 1, 13_200: 1, 30_000: 0.68}, swept_share=0, sees_differences=False),
    Stage({0: 0, 100: 1, 25_000: 0}, swept_share=0.12, sees_differences=True),
)


class Optimiser:
    """Muon for the inner convolutions, Adam for the rest."""

    def __init__(self, network: Network) -> None:
        inner = {name for name, weights in network.named_parameters() if weights.ndim == 4 and weights.requires_grad}
        inner.remove("leave.weight")
        self._kernels = [weights for name, weights in network.named_parameters() if name in inner]
        self._matrices = [_as_matrix(kernel.detach()) for kernel in self._kernels]
        self._muon = torch.optim.Muon(self._matrices, weight_decay=DECAY)
        others = [weights for name, weights in network.named_parameters() if name not in inner]
        self._adam = torch.optim.Adam(others, betas=(0.9, 0.99), fused=True)

    def step(self, pace: float) -> None:
        for matrix, kernel in zip(self._matrices, self._kernels, strict=True):
            assert kernel.grad is not None
            matrix.grad = _as_matrix(kernel.grad)
        for optimiser, rate in ((self._muon, MUON_RATE), (self._adam, ADAM_RATE)):
            optimiser.param_groups[0]["lr"] = rate * pace
            optimiser.step()


def _as_matrix(kernel: torch.Tensor) -> torch.Tensor:
    """A view, since kernels are stored with their channels last."""
    return kernel.permute(0, 2, 3, 1).view(len(kernel), -1)


def episodes(rng: Generator, width: int, swept_share: float) -> Iterator[Episode]:
    """Many episodes in turn, so that successive updates see different scans and different stages of a solve."""
    scans: deque[tuple[Problem, DataStep]] = deque(maxlen=100)
    running: dict[int, tuple[Episode, int]] = {}
    while True:
        slot = int(rng.integers(24))
        if slot not in running or running[slot][0].age >= running[slot][1]:
            if len(scans) < 24 or rng.random() < 0.2:  # preparing a scan costs more than an update, so each is reused
                scans.append((scan := draw_scan(rng, swept_share), data_step(scan)))
            running[slot] = Episode(rng, *scans[rng.integers(len(scans))], BATCH, width), int(rng.integers(*LIFE))
        yield running[slot][0]


def train(network: Network, stage: Stage, seed: int) -> Iterator[float]:
    """Yields each update's loss."""
    network.train().to(memory_format=torch.channels_last)
    network.enter_differences.requires_grad_(stage.sees_differences)
    optimiser = Optimiser(network)
    paces = np.interp(np.arange(max(stage.pace)) + 1, list(stage.pace), list(stage.pace.values()))
    for pace, episode in zip(
        paces, episodes(np.random.default_rng(seed), network.width, stage.swept_share), strict=False
    ):
        network.zero_grad()
        (loss := episode.advance(network, WINDOW)).backward()
        if torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0).isfinite():
            optimiser.step(float(pace))
        yield loss.item()


def main(output: Path, seed: int = 0) -> None:
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    torch.manual_seed(seed)
    network, recent = Network(), deque[float](maxlen=2000)
    with threadpool_limits(1):
        losses = (loss for number, stage in enumerate(RECIPE) for loss in train(network, stage, seed + number))
        for update, loss in enumerate(losses, 1):
            recent.append(loss)
            if update % 2000 == 0:
                print(f"update {update}: loss {np.mean(recent):.3f}", flush=True)
    print(f"{output}: version {export(network, output, RELEASE)}")


if __name__ == "__main__":
    typer.run(main)
