"""Random ways of sensing a scene: plates, orders, counts, gaps, explicit patterns, noise and leftover drift."""

from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy import fft, ndimage

from maskraster.recon.arrays import Floats, Ints, Shape
from maskraster.recon.learned.training.scenes import draw_scene
from maskraster.recon.learned.training.shapes import log_uniform
from maskraster.recon.orders import full_scan_length, plan_positions, spots
from maskraster.recon.orders.sweeps import plan_sweeps
from maskraster.recon.plate_design import design_plate
from maskraster.recon.plates import Plate, make_plate
from maskraster.recon.problem import Problem
from maskraster.recon.sensing import PatternSensing, PlateSensing, Propagation, Sensing, SpotSensing
from maskraster.recon.sensing.detector_response import DetectorResponse
from maskraster.recon.sensing.motion_profile import MotionProfile
from maskraster.recon.sensing.quadratures import QuadratureSensing
from maskraster.recon.sensing.trajectory import Trajectory

_ROWS = {41: 0.7, 29: 0.17, 31: 0.07, 17: 0.04, 59: 0.02}
_KINDS = {"stepped": 0.52, "swept": 0.22, "designed": 0.12, "adaptive": 0.07, "across a gap": 0.07}
_plate, _designed = cache(make_plate), cache(design_plate)


class Drawn(NamedTuple):
    problem: Problem
    """It lacks only its readings."""
    scene: Floats | None
    """Set where the positions were chosen for this scene."""


def draw_scan(rng: Generator) -> Drawn:
    rows, scene = int(rng.choice(list(_ROWS), p=list(_ROWS.values()))), None
    kind = rng.choice(list(_KINDS), p=list(_KINDS.values()))
    share = log_uniform(rng, 0.075, 0.3) if rng.random() < 0.7 else min(log_uniform(rng, 0.008, 1.6), 1)
    snr_db = rng.uniform(22, 38) if rng.random() < 0.62 else rng.uniform(-12, 62)
    if kind == "swept" and rng.random() < 0.75:
        share = rng.uniform(0.2, 0.52)
        snr_db = rng.uniform(24, 44) if share < 0.33 else rng.uniform(4, 24)
    if share > 0.42 and rng.random() < 0.8:
        rows = min(rows, 29)  # dense scans of large plates are slow to train on, and teach the same
    shape, count = (rows, rows + 2), max(round(share * rows * (rows + 2)), 4)
    if kind == "designed":
        meant_db = int(rng.choice([-12, -6, -6, -6, 0, 6, 12]))
        plate, snr_db = _designed(rows, meant_db, seed=int(rng.integers(4))), rng.normal(meant_db, 3)
        stepped = rng.random() < 0.8
        sensing = PlateSensing.settled(plate, _default_order(shape)[:count]) if stepped else _swept(rng, plate, count)
    elif kind == "adaptive":
        sensing = _adaptive(rng, scene := draw_scene(rng, shape), min(count + count // 3, rows**2))
        snr_db = rng.uniform(20, 62)
    elif kind == "across a gap":
        sensing = _across_a_gap(rng, _plate(rows, "diagonal"), min(count, rows**2 // 2))
    else:
        sensing = _swept(rng, _plate(rows, "diagonal"), count) if kind == "swept" else _stepped(rng, rows, count)
    noise = np.sqrt(sensing.gains.max() if kind == "swept" else sensing.gains.mean()) * 10 ** (-snr_db / 20)
    weights = np.ones(sensing.count) if rng.random() < 0.9 else rng.integers(1, 4, sensing.count)
    drifts = rng.integers(1, 9) * (rng.random() < (0.5 if kind == "swept" else 0.15))
    slow = np.cos(np.pi * np.outer(np.linspace(0, 1, sensing.count), np.arange(1, drifts + 1)))
    return Drawn(Problem(sensing, np.zeros(sensing.count), noise**2 / weights, noise * slow, 0.0, 1.0), scene)


def standardised(scenes: Floats) -> Floats:
    return (scenes - scenes.mean(axis=(-2, -1), keepdims=True)) / scenes.std(axis=(-2, -1), keepdims=True)


def read(rng: Generator, scan: Problem, image: Floats, misjudged: float) -> Floats:
    """The scan's readings of this image, under `misjudged` times the noise that it states."""
    noise = misjudged * np.sqrt(scan.noise_variance) * rng.standard_normal(scan.sensing.count)
    drift = scan.nuisance @ rng.standard_normal(int(scan.nuisance.shape[1]))
    return scan.sensing.forward(image) + noise + drift


def _stepped(rng: Generator, rows: int, count: int) -> Sensing:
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


def _swept(rng: Generator, plate: Plate, count: int) -> Sensing:
    """A continuous scan, perhaps unfinished. The filter smears each reading along the path, and crossings merge."""
    path = plan_sweeps(plate.shape, min(count * int(rng.choice([1, 1, 1, 2])), plate.pixels))[: round(1.1 * count)]
    response, steps = DetectorResponse(rng.choice([0.01, rng.uniform(0.05, 0.22)]), 4), np.arange(len(path))
    delay = float(response.ages_s().mean())
    trajectory = Trajectory(steps.astype(float), path.astype(float), np.zeros(len(path)), MotionProfile(1, 1))
    sensing = PlateSensing(plate, trajectory.footprints(steps, plate.shape, response, -delay))
    return sensing.merged(sensing.place_labels())


def _across_a_gap(rng: Generator, plate: Plate, count: int) -> Sensing:
    """X + iY of a sample with one phase. Lengths are in cells."""
    stepped = rng.random() < 0.7
    scan = PlateSensing.settled(plate, _default_order(plate.shape)[:count]) if stepped else _swept(rng, plate, count)
    return QuadratureSensing(scan, Propagation(plate.shape, 1, log_uniform(rng, 0.25, 2.5), log_uniform(rng, 2, 40)))


def _adaptive(rng: Generator, scene: Floats, count: int) -> Sensing:
    """A raster whose passes follow a rough image: each pixel as its nearest reading, smoothed."""
    visited, first = np.zeros(scene.shape, bool), max(round(spots.FIRST_SHARE * count), 1)
    visited[tuple(_default_order(scene.shape)[:first].T)] = True
    for _ in range(spots.PASSES if rng.random() < 0.5 else rng.integers(1, spots.PASSES)):
        nearest = ndimage.distance_transform_edt(~visited, return_distances=False, return_indices=True)
        rough = ndimage.gaussian_filter(scene[tuple(nearest)], 1)
        chosen = spots.most_telling(rough, np.abs(rough - scene[tuple(nearest)]), visited, first // spots.PASSES)
        visited[tuple(chosen.T)] = True
    return SpotSensing.settled(scene.shape, np.argwhere(visited))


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
