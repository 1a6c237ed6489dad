"""Train the network and export it. A run that was interrupted goes on from its checkpoint when it is started again.

python -m maskraster.recon.learned.training.train new.onnx --start recon/learned/weights.onnx
"""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import numpy as np
import torch
import typer
from numpy.random import Generator
from threadpoolctl import threadpool_limits
from torch import Tensor

from maskraster.recon.learned.data_step import DataStep, data_step
from maskraster.recon.learned.training.episode import Episode
from maskraster.recon.learned.training.export import export, load_exported
from maskraster.recon.learned.training.network import Network
from maskraster.recon.learned.training.optimiser import Optimiser
from maskraster.recon.learned.training.scans import Drawn, draw_scan

RELEASE = 5
UPDATES = 110_000
BATCH = 6
WINDOW = 3
"""Steps of the network between two updates."""
LIFE = (9, 19)
"""The range of steps after which an episode ends."""
PACE = {0: 0.0, 0.002: 1.0, 0.1: 1.0, 1: 0.0}
"""The share of a run's highest learning rates at these shares of the run, joined by straight lines."""
_SAVE_EVERY = 250


@dataclass(frozen=True)
class Run:
    updates: int
    rate: float
    """Its highest learning rates, as a share of those for training from nothing."""
    seed: int
    checkpoint: Path


def episodes(rng: Generator, width: int) -> Iterator[Episode]:
    """Many episodes in turn, so that successive updates see different scans and different stages of a solve."""
    scans: deque[tuple[Drawn, DataStep]] = deque(maxlen=100)
    running: dict[int, tuple[Episode, int]] = {}
    while True:
        slot = int(rng.integers(24))
        if slot not in running or running[slot][0].age >= running[slot][1]:
            if len(scans) < 24 or rng.random() < 0.2:  # preparing a scan costs more than an update, so each is reused
                scans.append((scan := draw_scan(rng), data_step(scan.problem)))
            running[slot] = Episode(rng, *scans[rng.integers(len(scans))], BATCH, width), int(rng.integers(*LIFE))
        yield running[slot][0]


def train(
    network: Network, optimiser: Optimiser, run: Run, rng: Generator, begun: Tensor
) -> Iterator[tuple[int, float]]:
    """Yields each update's number and loss. `begun` counts the updates of all who train this network."""
    for episode in episodes(rng, network.train().width):
        if (update := int(begun.add_(1))) > run.updates:
            return
        network.zero_grad()
        (loss := episode.advance(network, WINDOW)).backward()
        if torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0).isfinite():
            optimiser.step(run.rate * float(np.interp(update / (run.updates + 1), list(PACE), list(PACE.values()))))
        yield update, loss.item()


def _work(worker: int, network: Network, run: Run, begun: Tensor, optimiser_state: list | None) -> None:
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    optimiser, recent = Optimiser(network), deque[float](maxlen=_SAVE_EVERY)
    if optimiser_state:
        optimiser.restore(optimiser_state)
    with threadpool_limits(1):
        for update, loss in train(
            network, optimiser, run, np.random.default_rng([run.seed, worker, int(begun)]), begun
        ):
            recent.append(loss)
            if update % _SAVE_EVERY == 0 or update == run.updates:
                unfinished = run.checkpoint.with_suffix(f".{worker}.part")
                torch.save(
                    {"network": network.state_dict(), "optimiser": optimiser.state(), "done": update}, unfinished
                )
                unfinished.replace(run.checkpoint)
                print(f"update {update} of {run.updates}: mean loss {np.mean(recent):.3f}", flush=True)


def main(
    output: Path,
    updates: int = UPDATES,
    start: Annotated[Path | None, typer.Option(help="Go on from these exported weights.")] = None,
    rate: Annotated[float, typer.Option(help="A factor on the learning rates. Use about 0.15 with --start.")] = 1.0,
    workers: int = 2,
    seed: int = 0,
    half_precision: Annotated[bool, typer.Option(help="For processors with bfloat16 instructions.")] = False,
) -> None:
    """Each worker takes one core and writes to the same weights, without locks. Only a run with one repeats exactly."""
    torch.manual_seed(seed)
    run, network = Run(updates, rate, seed, output.with_suffix(".pt")), Network()
    saved = torch.load(run.checkpoint, weights_only=True) if run.checkpoint.exists() else {}
    if saved or start:
        network.load_state_dict(saved["network"] if saved else load_exported(network, Path(start or "")))
    network.half_precision = half_precision
    network = network.to(memory_format=torch.channels_last).share_memory()
    begun = torch.tensor(saved.get("done", 0)).share_memory_()
    torch.multiprocessing.spawn(_work, (network, run, begun, saved.get("optimiser")), workers)
    print(f"{output}: version {export(network, output, RELEASE)}")


if __name__ == "__main__":
    typer.run(main)
