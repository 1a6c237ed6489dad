"""A batch of scenes under several scans, part of the way through their reconstruction."""

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from maskraster.recon.learned.training.lesson import Lesson
from maskraster.recon.learned.training.network import Network

SCENES_PER_SCAN = 8
_LOG_90_PERCENT = float(np.log(1.645))


class LoadedLesson:
    """A lesson on the device that trains."""

    def __init__(self, lesson: Lesson, device: torch.device) -> None:
        self.parts = {name: torch.from_numpy(part).to(device) for name, part in lesson._asdict().items()}
        self.projection = self.parts.pop("patterns").T @ self.parts.pop("gains")
        self.count, _, *self.size = lesson.truth.shape


class Episode:
    """Takes `SCENES_PER_SCAN` scenes from each of the lessons, whose planes have one size."""

    def __init__(self, rng: Generator, lessons: list[LoadedLesson], width: int) -> None:
        starts = [int(rng.integers(lesson.count - SCENES_PER_SCAN + 1)) for lesson in lessons]
        self._inputs = {
            name: torch.cat(
                [lesson.parts[name][at : at + SCENES_PER_SCAN] for lesson, at in zip(lessons, starts, strict=True)]
            )
            for name in lessons[0].parts
        }
        self._truth, self._disturbance, self._enough = map(self._inputs.pop, ("truth", "disturbance", "enough"))
        self._projections = torch.stack([lesson.projection for lesson in lessons])
        batch, _, rows, cols = self._truth.shape
        state = self._truth.new_zeros(batch, rows // 2, cols // 2, width).permute(0, 3, 1, 2)
        self._inputs |= {"image": 0 * self._truth, "memory": 0 * self._truth, "state": state}
        self.age = 0

    def correction(self, images: Tensor) -> Tensor:
        """The solver's data step."""
        errors = (self._truth - images).reshape(len(self._projections), SCENES_PER_SCAN, -1)
        return (errors @ self._projections).view(images.shape) + self._disturbance

    def advance(self, network: Network, steps: int) -> Tensor:
        """Take some steps and return their loss. Gradients reach back to the first of them and no further."""
        given, inside, losses = self._inputs, self._inputs["inside"], []
        for _ in range(steps):
            correction = self.correction(given["image"])
            given["image"], given["memory"], given["state"], log_std = network(correction=correction, **given)
            error = given["image"] - self._truth
            losses.append((error.square().sum((1, 2, 3)) / inside.sum((1, 2, 3)) + self._enough).log().mean())
        self._inputs = {name: tensor.detach() for name, tensor in given.items()}
        self.age += steps
        # The pinball loss puts 1.645 standard deviations at the 90 % quantile of each pixel's error.
        excess = (error.detach().abs() + 1e-5).log() - log_std - _LOG_90_PERCENT
        return losses[-1] + 0.3 * sum(losses[:-1]) + 0.7 * (torch.maximum(0.9 * excess, -0.1 * excess) * inside).mean()
