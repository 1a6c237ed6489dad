"""Train the network and export it. The defaults are the recipe of the shipped weights.

python -m maskraster.recon.learned.training.train recon/learned/weights.onnx
"""

from collections import deque
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
import typer
from numpy.random import Generator
from threadpoolctl import threadpool_limits
from torch import Tensor

from maskraster.recon.learned.data_step import DataStep, data_step
from maskraster.recon.learned.training.episode import Episode
from maskraster.recon.learned.training.export import export
from maskraster.recon.learned.training.network import Network
from maskraster.recon.learned.training.optimiser import Optimiser
from maskraster.recon.learned.training.scans import draw_scan
from maskraster.recon.problem import Problem

RELEASE = 4
UPDATES = 110_000
BATCH = 6
WINDOW = 3
"""Steps of the network between two updates."""
LIFE = (9, 19)
"""The range of steps after which an episode ends."""
PACE = {0: 0.0, 0.002: 1.0, 0.1: 1.0, 1: 0.0}
"""The share of the full learning rates at these shares of the run, joined by straight lines."""
_REPORT_EVERY = 2000


def episodes(rng: Generator, width: int) -> Iterator[Episode]:
    """Many episodes in turn, so that successive updates see different scans and different stages of a solve."""
    scans: deque[tuple[Problem, DataStep]] = deque(maxlen=100)
    running: dict[int, tuple[Episode, int]] = {}
    while True:
        slot = int(rng.integers(24))
        if slot not in running or running[slot][0].age >= running[slot][1]:
            if len(scans) < 24 or rng.random() < 0.2:  # preparing a scan costs more than an update, so each is reused
                scans.append((scan := draw_scan(rng), data_step(scan)))
            running[slot] = Episode(rng, *scans[rng.integers(len(scans))], BATCH, width), int(rng.integers(*LIFE))
        yield running[slot][0]


def train(network: Network, updates: int, rng: Generator, begun: Tensor) -> Iterator[tuple[int, float]]:
    """Yields each update's number and loss. `begun` counts the updates of all who train this network."""
    optimiser = Optimiser(network.train())
    for episode in episodes(rng, network.width):
        if (update := int(begun.add_(1))) > updates:
            return
        network.zero_grad()
        (loss := episode.advance(network, WINDOW)).backward()
        if torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0).isfinite():
            optimiser.step(float(np.interp(update / (updates + 1), list(PACE), list(PACE.values()))))
        yield update, loss.item()


def _work(worker: int, network: Network, updates: int, seed: int, begun: Tensor, checkpoint: Path) -> None:
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    recent = deque[float](maxlen=_REPORT_EVERY)
    with threadpool_limits(1):
        for update, loss in train(network, updates, np.random.default_rng([seed, worker]), begun):
            recent.append(loss)
            if update % _REPORT_EVERY == 0:
                torch.save(network.state_dict(), checkpoint)
                print(f"update {update} of {updates}: median loss {np.median(recent):.3f}", flush=True)


def main(output: Path, updates: int = UPDATES, workers: int = 2, seed: int = 0) -> None:
    """Each worker takes one core and writes to the same weights, without locks. Only a run with one repeats exactly."""
    torch.manual_seed(seed)
    network = Network().to(memory_format=torch.channels_last).share_memory()
    begun, checkpoint = torch.tensor(0).share_memory_(), output.with_suffix(".pt")
    torch.multiprocessing.spawn(_work, (network, updates, seed, begun, checkpoint), workers)
    torch.save(network.state_dict(), checkpoint)
    print(f"{output}: version {export(network, output, RELEASE)}")


if __name__ == "__main__":
    typer.run(main)
