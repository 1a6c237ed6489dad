"""Train the network and export it. A run that was interrupted goes on from its checkpoint when it is started again.

python -m maskraster.recon.learned.training.train new.onnx --start recon/learned/weights.onnx
"""

import os
import time
from contextlib import closing
from pathlib import Path
from typing import Annotated

import numpy as np
import torch
import typer
from torch import Tensor

from maskraster.recon.learned.training.episode import Episode
from maskraster.recon.learned.training.export import export, load_exported
from maskraster.recon.learned.training.network import Network
from maskraster.recon.learned.training.optimiser import Optimiser
from maskraster.recon.learned.training.supply import episodes

RELEASE = 6
WINDOW = 3
"""Steps of the network between two updates."""
PACE = {0: 0.0, 0.01: 1.0, 0.1: 1.0, 1: 0.0}
"""The share of a run's highest learning rates at these shares of the run, joined by straight lines."""
_SAVE_EVERY = 250


def update(network: Network, optimiser: Optimiser, episode: Episode, pace: float) -> Tensor:
    """Returns the loss. Nothing here waits for a graphics card, so that its queue stays full."""
    network.zero_grad()
    (loss := episode.advance(network, WINDOW)).backward()
    torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0)
    for weights in network.parameters():
        assert weights.grad is not None
        weights.grad.nan_to_num_(0)
    optimiser.step(pace)
    return loss.detach()


def main(
    output: Path,
    minutes: float = 25,
    start: Annotated[Path | None, typer.Option(help="Go on from these exported weights.")] = None,
    rate: Annotated[float, typer.Option(help="A factor on the learning rates. Use 0.15 for a short run.")] = 1.0,
    scans: Annotated[int, typer.Option(help="Scans in each update. Use 1 without a graphics card.")] = 32,
    seed: int = 0,
) -> None:
    """Trains on a CUDA graphics card if there is one, while all but one of the processor's cores draw scenes."""
    torch.manual_seed(seed)
    torch.set_flush_denormal(True)
    # The differences of an image are far smaller than the image, and need all the digits of float32.
    torch.backends.cudnn.allow_tf32, torch.backends.cudnn.benchmark = False, True
    device, checkpoint = torch.device("cuda" if torch.cuda.is_available() else "cpu"), output.with_suffix(".pt")
    network = Network().to(device, memory_format=torch.channels_last)
    optimiser, done, spent_s = Optimiser(network), 0, 0.0
    if checkpoint.exists():
        saved = torch.load(checkpoint, device, weights_only=True)
        network.load_state_dict(saved["network"])
        optimiser.restore(saved["optimiser"])
        done, spent_s = saved["done"], saved["spent_s"]
    elif start:
        network.load_state_dict(load_exported(network, start))

    losses, workers = [], max((os.cpu_count() or 1) - 1, 1)
    with closing(episodes([seed, done], scans, network.width, workers, device)) as supply:
        next(supply)  # the time counts once the workers have started
        began = time.monotonic() - spent_s
        for number, episode in enumerate(supply, done + 1):
            share = (spent_s := time.monotonic() - began) / (60 * minutes)
            pace = float(np.interp(share, list(PACE), list(PACE.values())))
            losses.append(update(network, optimiser, episode, rate * pace))
            if number % _SAVE_EVERY == 0 or share >= 1:
                state = {"network": network.state_dict(), "optimiser": optimiser.state()}
                torch.save(state | {"done": number, "spent_s": spent_s}, unfinished := checkpoint.with_suffix(".part"))
                unfinished.replace(checkpoint)
                print(f"{share:.0%}, update {number}: mean loss {torch.stack(losses).mean():.3f}", flush=True)
                losses.clear()
            if share >= 1:
                break
    print(f"{output}: version {export(network.cpu(), output, RELEASE)}")


if __name__ == "__main__":
    typer.run(main)
