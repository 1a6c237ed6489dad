"""A batch of scenes under one scan, part of the way through its reconstruction."""

from typing import Any

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from maskraster.recon.learned.data_step import DataStep
from maskraster.recon.learned.recurrence import TURNS, View, bright_tail_signs
from maskraster.recon.learned.training.network import Network
from maskraster.recon.learned.training.scans import Drawn, read, standardised
from maskraster.recon.learned.training.scenes import draw_scene

_LOG_90_PERCENT = float(np.log(1.645))


class Episode:
    """Scale, level and noise are each a little off, as estimates from real readings are."""

    def __init__(self, rng: Generator, drawn: Drawn, step: DataStep, batch: int, width: int) -> None:
        scan, scene = drawn
        scenes = [
            draw_scene(rng, step.shape) if scene is None else scene ** rng.uniform(0.7, 1.4) for _ in range(batch)
        ]
        images = standardised(np.array(scenes))
        images = images * rng.lognormal(-0.04, 0.15, (batch, 1, 1)) + rng.normal(0, 0.03, (batch, 1, 1))
        blank = rng.random(batch) < (0.2 if step.noise > 1 else 0.003)
        images[blank] = 0
        doubt = rng.choice([0.25, 0.7], batch, p=[0.75, 0.25]) * (1 if step.noise < 0.4 else 0.25)
        values = np.array([read(rng, scan, *pair) for pair in zip(images, rng.lognormal(0, doubt), strict=True)])
        signs = bright_tail_signs(step, values)

        turn, down, across = rng.integers(TURNS, size=3).tolist()
        self._view, self._values = View(step, turn, (down, across)), signs[:, None] * values
        self._truth = torch.from_numpy(self._view.planes(signs[:, None, None] * images))
        self._inputs = {name: torch.from_numpy(x) for name, x in self._view.first_inputs(batch, width).items()}
        self._inputs["state"] = self._inputs["state"].contiguous(memory_format=torch.channels_last)
        # The logarithm would otherwise spend the network on scenes that are already as good as exact.
        self._enough = torch.tensor(np.where(blank, 0.05 * min(1, step.noise**2), min(3e-4, 0.2 * step.noise**2)))
        self.age = 0

    def advance(self, network: Network, steps: int) -> Tensor:
        """Take some steps and return their loss. Gradients reach back to the first of them and no further."""
        given, inside, losses = self._inputs, self._inputs["inside"], []
        for _ in range(steps):
            correction = _Correction.apply(given["image"], self._view, self._values)
            given["image"], given["memory"], given["state"], log_std = network(correction=correction, **given)
            error = given["image"] - self._truth
            losses.append((error.square().sum((1, 2, 3)) / inside[0].sum() + self._enough).log().mean())
        self._inputs = {name: tensor.detach() for name, tensor in given.items()}
        self.age += steps
        # The pinball loss puts 1.645 standard deviations at the 90 % quantile of each pixel's error.
        excess = (error.detach().abs() + 1e-5).log() - log_std - _LOG_90_PERCENT
        return losses[-1] + 0.3 * sum(losses[:-1]) + 0.7 * (torch.maximum(0.9 * excess, -0.1 * excess) * inside).mean()


class _Correction(torch.autograd.Function):
    """The solver's own data step. It is linear in the image, so its gradient is its transpose."""

    @staticmethod
    def forward(ctx: Any, planes: Tensor, view: View, values: np.ndarray) -> Tensor:
        ctx.view = view
        return torch.from_numpy(view.planes(view.step.correction(values, view.images(planes.detach().numpy()))))

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        view, step = ctx.view, ctx.view.step
        pulled = step.back_project(step.forward(step.smooth(view.images(gradient.numpy()))))
        return torch.from_numpy(view.planes(-pulled)), None, None
