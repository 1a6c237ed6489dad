"""One random scan with many scenes, in the network's planes.

The data step is linear, so that a graphics card can take it with one product:

    correction = (truth - image) · Aᵀ Kᵀ + K · noise,  with the gain K = C Aᵀ G⁻¹.
"""

from typing import NamedTuple

import numpy as np

from maskraster.recon.arrays import Floats
from maskraster.recon.learned.data_step import FactorisedStep
from maskraster.recon.learned.recurrence import TURNS, View, bright_tail_signs
from maskraster.recon.learned.training.scans import draw_scan, read, standardised
from maskraster.recon.learned.training.scenes import draw_scene


class Lesson(NamedTuple):
    """Each part but the first two has one entry for each scene."""

    patterns: Floats
    """A, as (readings, height × width)."""
    gains: Floats
    """Kᵀ, in the same shape."""
    truth: Floats
    disturbance: Floats
    """K · noise: what noise and drift add to each correction."""
    enough: Floats
    """The squared error below which a scene is as good as exact. The loss would otherwise spend the network on it."""
    coverage: Floats
    inside: Floats
    noise: Floats


def draw_lesson(seed: list[int], count: int) -> Lesson:
    """Scale, level and noise are each a little off in the `count` scenes, as estimates from real readings are."""
    rng = np.random.default_rng(seed)
    scan, scene = draw_scan(rng)
    step = FactorisedStep(scan)
    scenes = [draw_scene(rng, step.shape) if scene is None else scene ** rng.uniform(0.7, 1.4) for _ in range(count)]
    images = standardised(np.array(scenes))
    images = images * rng.lognormal(-0.04, 0.15, (count, 1, 1)) + rng.normal(0, 0.03, (count, 1, 1))
    blank = rng.random(count) < (0.2 if step.noise > 1 else 0.003)
    images[blank] = 0
    doubt = rng.choice([0.25, 0.7], count, p=[0.75, 0.25]) * (1 if step.noise < 0.4 else 0.25)
    values = np.array([read(rng, scan, *pair) for pair in zip(images, rng.lognormal(0, doubt), strict=True)])
    signs = bright_tail_signs(step, values)[:, None, None]

    turn, down, across = rng.integers(TURNS, size=3).tolist()
    view, readings = View(step, turn, (down, across)), scan.sensing.count
    given = view.first_inputs(count, 0)
    return Lesson(
        view.planes(scan.sensing.patterns()).reshape(readings, -1),
        view.planes(step.smooth(step.back_project(np.eye(readings)))).reshape(readings, -1),
        view.planes(signs * images),
        view.planes(signs * step.correction(values, images)),
        np.where(blank, 0.05 * min(1, step.noise**2), min(3e-4, 0.2 * step.noise**2)).astype(np.float32),
        given["coverage"],
        given["inside"],
        given["noise"],
    )
