"""Random ways of sensing a scene: plates, orders, counts, explicit patterns, noise and leftover drift."""

from functools import cache

import numpy as np
from numpy.random import Generator
from scipy import fft

from maskraster.recon.arrays import Floats, Ints, Shape
from maskraster.recon.learned.training.shapes import log_uniform
from maskraster.recon.orders import full_scan_length, plan_positions
from maskraster.recon.orders.sweeps import plan_sweeps
from maskraster.recon.plates import Plate, make_plate
from maskraster.recon.problem import Problem
from maskraster.recon.sensing import PatternSensing, PlateSensing, Sensing, SpotSensing
from maskraster.recon.sensing.footprints import footprints_at

_ROWS = {41: 0.7, 29: 0.17, 31: 0.07, 17: 0.04, 59: 0.02}
_SWEPT_SHARE = 0.1
_plate = cache(make_plate)


def draw_scan(rng: Generator) -> Problem:
    """A problem that lacks only its readings."""
    rows = int(rng.choice(list(_ROWS), p=list(_ROWS.values())))
    share = log_uniform(rng, 0.075, 0.3) if rng.random() < 0.7 else min(log_uniform(rng, 0.008, 1.6), 1)
    if share > 0.42 and rng.random() < 0.8:
        rows = min(rows, 29)  # dense scans of large plates are slow to train on, and teach the same
    count = max(round(share * rows * (rows + 2)), 4)
    sensing = _swept(rng, rows, count) if rng.random() < _SWEPT_SHARE else _sensing(rng, rows, count)
    snr_db = rng.uniform(22, 38) if rng.random() < 0.58 else rng.uniform(-12, 62)
    noise = np.sqrt(sensing.gains.mean()) * 10 ** (-snr_db / 20)
    weights = np.ones(sensing.count) if rng.random() < 0.9 else rng.integers(1, 4, sensing.count)
    drifts = rng.integers(1, 9) * (rng.random() < 0.15)
    slow = np.cos(np.pi * np.outer(np.linspace(0, 1, sensing.count), np.arange(1, drifts + 1)))
    return Problem(sensing, np.zeros(sensing.count), noise**2 / weights, noise * slow, 0.0, 1.0)


def standardised(scenes: Floats) -> Floats:
    return (scenes - scenes.mean(axis=(-2, -1), keepdims=True)) / scenes.std(axis=(-2, -1), keepdims=True)


def read(rng: Generator, scan: Problem, image: Floats, misjudged: float) -> Floats:
    """The scan's readings of this image, under `misjudged` times the noise that it states."""
    noise = misjudged * np.sqrt(scan.noise_variance) * rng.standard_normal(scan.sensing.count)
    drift = scan.nuisance @ rng.standard_normal(scan.nuisance.shape[1])
    return scan.sensing.forward(image) + noise + drift


def _sensing(rng: Generator, rows: int, count: int) -> Sensing:
    shape, kind = (rows, rows + 2), rng.random()
    if kind < 0.05:
        shape = (int(rng.integers(29, 33)), int(rng.integers(29, 33)))
        return PatternSensing(_patterns(rng, shape, round(count * shape[0] * shape[1] / (rows * (rows + 2)))))
    if kind < 0.1:
        count = min(count * int(rng.choice([1, 2, 4])), rows * (rows + 2))
        return SpotSensing.settled(shape, _positions(rng, shape, count, 0.5))
    plate = _plate(rows, "diagonal" if rng.random() < 0.85 else "helical")
    if kind < 0.12:
        plate = Plate(rng.random(plate.cells.shape) < 0.5)
    positions = _positions(rng, shape, count, 0.8).astype(float)
    if rng.random() < 0.06:
        positions[:, 1] = np.clip(positions[:, 1] + rng.uniform(-0.5, 0.5, len(positions)), 0, shape[1] - 1)
    return PlateSensing.settled(plate, positions)


def _swept(rng: Generator, rows: int, count: int) -> Sensing:
    """A continuous scan, perhaps unfinished. Each reading lags and is smeared along the path."""
    plate = _plate(rows, "diagonal")
    path = plan_sweeps(plate.shape, min(round(count * rng.choice([1.2, 1.2, 2.5])), plate.pixels))[: round(1.2 * count)]
    step = np.diff(path, axis=0, prepend=path[:1])
    step[np.abs(step).max(axis=1) > 1] = 0
    near, far = (footprints_at(path - lag * step, plate.shape) for lag in rng.uniform(0, rng.choice([0.3, 1]), 2))
    return PlateSensing(plate, (near + far) / 2)


@cache
def _default_order(shape: Shape) -> Ints:
    plan = plan_positions(shape, full_scan_length(shape))
    return plan[np.sort(np.unique(plan, axis=0, return_index=True)[1])]


def _positions(rng: Generator, shape: Shape, count: int, default_share: float) -> Ints:
    if rng.random() < default_share:
        return _default_order(shape)[:count]
    kind, pixels = rng.random(), shape[0] * shape[1]
    if kind < 0.3:
        cells = rng.choice(pixels, count, replace=False)
    elif kind < 0.55:
        cells = np.arange(count) * (pixels // count)
    elif kind < 0.7:
        cells = np.arange(count)
    else:
        step = int(rng.integers(1, 3)) if 2 * count < pixels else 1
        swept = np.argsort(np.argsort((np.arange(shape[0]) * 0.618 + rng.random()) % 1))
        cells = (np.argsort(swept)[:, None] * shape[1] + np.arange(0, shape[1], step)).ravel()[:count]
    return np.column_stack(np.divmod(cells, shape[1]))


def _patterns(rng: Generator, shape: Shape, count: int) -> Floats:
    """Random patterns, or the coarsest of the cosine patterns or of their signs."""
    count = max(count, 4)
    if rng.random() < 0.5:
        patterns = rng.standard_normal((count, *shape))
        return patterns if rng.random() < 0.4 else (patterns > 0).astype(float)
    down, across = (fft.dct(np.eye(side), axis=0, norm="ortho") for side in shape)
    rank = np.hypot(*np.indices(shape)) * np.exp(rng.choice([0, 0.7]) * rng.standard_normal(shape))
    row, col = np.divmod(np.argsort(rank, axis=None)[:count], shape[1])
    patterns = down[row, :, None] * across[col, None]
    return patterns if rng.random() < 0.5 else np.sign(patterns)
