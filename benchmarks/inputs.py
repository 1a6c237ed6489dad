"""Sound inputs of every kind that users bring, each with its true image. Scans have the default imperfections on."""

import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from common import unfamiliar_scene
from numpy.random import Generator
from PIL import Image
from scipy import ndimage
from scipy.linalg import hadamard

import maskraster.app as mr
from maskraster.app.datasets.dataset import Dataset
from maskraster.app.export.plates import save_plate
from maskraster.config.model import changed
from maskraster.config.recipe import Region
from maskraster.recon.arrays import Floats, Shape
from maskraster.recon.learned.training.scenes import draw_scene
from maskraster.recon.measurements import Measurements
from maskraster.recon.plate_design import design_plate
from maskraster.recon.reconstruction import Reconstruction
from maskraster.recon.sensing import PatternSensing, SpotSensing

Input = tuple[Measurements, Floats]
SAMPLES = ("smooth", "edged", "blank", "textured")
_FINE = 4


def sample(rng: Generator, kind: str, shape: Shape) -> Floats:
    """From 0 to 1, on a grid finer than the pixels."""
    fine = (_FINE * shape[0], _FINE * shape[1])
    down, across = (np.indices(fine) - rng.uniform(0.3, 0.7, (2, 1, 1)) * np.reshape(fine, (2, 1, 1))) / max(fine)
    angle = rng.choice([rng.uniform(0, 2 * np.pi), rng.integers(4) * np.pi / 2])
    slope, variant = np.cos(angle) * down + np.sin(angle) * across, rng.integers(4)
    if kind == "blank":
        return np.zeros(fine)
    if kind == "smooth":
        scene = slope if variant < 2 else np.exp(-(down**2 + across**2) / rng.uniform(0.01, 0.2))
    elif kind == "textured":
        grain = ndimage.gaussian_filter(rng.standard_normal(fine), rng.uniform(2, 8))
        scene = grain if variant < 2 else draw_scene(rng, shape, "cluttered")
    elif variant == 0:
        scene = 1.0 * (slope > 0)
    else:
        scene = unfamiliar_scene(rng, rng.integers(4)) if variant == 1 else draw_scene(rng, shape)
    scene = np.asarray(Image.fromarray(scene.astype(np.float32)).resize(fine[::-1], Image.Resampling.BICUBIC), float)
    return (scene - scene.min()) / np.ptp(scene)


def scanned(rng: Generator, kind: str, rows: int = 41, **recipe: Any) -> Input:
    shape = recipe["region"].shape if "region" in recipe else (rows, rows + 2)
    return scan_of(rng, sample(rng, kind, shape), rows, **recipe)


def scan_of(rng: Generator, scene: Floats, rows: int = 41, preset: str = "simulated", **recipe: Any) -> Input:
    """Through the real drivers. `offset_cells` and `pitch_error` put the rig out of alignment.

    With `designed_for_db`, it has a plate designed for that SNR.
    """
    rig = mr.load_rig(preset)
    origin_mm = rig.geometry.origin_mm + rig.plate.pitch_mm * np.asarray(recipe.pop("offset_cells", 0.0))
    scale = 1 + recipe.pop("pitch_error", 0.0)
    geometry = changed(rig.geometry, origin_mm=tuple(origin_mm), scale=(scale, scale))
    rig = changed(rig, plate=changed(rig.plate, rows=rows), geometry=geometry)
    with tempfile.TemporaryDirectory() as folder:
        if (snr_db := recipe.pop("designed_for_db", None)) is not None:
            save_plate(design_plate(rows, snr_db), file := Path(folder, "plate.csv"), rig.plate.pitch_mm)
            rig = rig.with_settings(plate={"file": str(file)})
        Image.fromarray(np.round(65535 * scene).astype(np.uint16)).save(picture := Path(folder, "scene.png"))
        scan = mr.scan(Path(folder, "run.scan"), rig, scene=picture, speed="max", seed=rng.integers(2**31), **recipe)
    return Dataset.of_scan(scan).measurements.as_real(), scan.arrays["truth"]


def true_psnr_db(image: Floats, truth: Floats) -> float:
    """A gain and an offset are free, since a relative image claims neither."""
    causes = np.column_stack([image.ravel() - image.mean(), np.ones(image.size)])
    error = truth.ravel() - causes @ np.linalg.lstsq(causes, truth.ravel())[0]
    return float(20 * np.log10(np.ptp(truth) / error.std()))


def hope_db(result: Reconstruction, truth: Floats) -> float:
    """By how much the stated PSNR is too hopeful."""
    return result.psnr_db - true_psnr_db(result.image, truth)


def square(side: int) -> Region:
    return Region(width_mm=side - 1, height_mm=side - 1, step_mm=1)


def raster_table(rng: Generator, kind: str, to_and_fro: bool) -> Input:
    """A complete raster as other software writes it: row by row, with nothing repeated."""
    shape = (int(rng.integers(14, 36)), int(rng.integers(14, 36)))
    places = np.indices(shape).transpose(1, 2, 0)
    if to_and_fro:
        places[1::2] = places[1::2, ::-1]
    truth, sensing = _pixels(rng, kind, shape), SpotSensing.settled(shape, places.reshape(-1, 2))
    return Measurements(sensing, rng.normal(sensing.forward(truth), _pixel_noise(rng))), truth


def hadamard_set(rng: Generator, kind: str) -> Input:
    """Complete, of ±1, with nothing repeated."""
    truth, sensing = _pixels(rng, kind, (16, 16)), PatternSensing(hadamard(256).reshape(-1, 16, 16))
    return Measurements(sensing, rng.normal(sensing.forward(truth), 16 * _pixel_noise(rng))), truth


def random_set(rng: Generator, kind: str) -> Input:
    """Of 0 and 1, from 40 to 150 % of the pixel count."""
    shape = (int(rng.integers(14, 18)), int(rng.integers(18, 25)))
    truth, count = _pixels(rng, kind, shape), int(rng.uniform(0.4, 1.5) * shape[0] * shape[1])
    sensing = PatternSensing(rng.integers(0, 2, (count, *shape)))
    return Measurements(sensing, rng.normal(sensing.forward(truth), 4 * _pixel_noise(rng))), truth


def pairs_set(rng: Generator, kind: str) -> Input:
    """Each Hadamard pattern and its complement, counting photons, on a modulator that loses light at cell edges."""
    truth, signs = _pixels(rng, kind, (16, 16)) * 10 ** rng.uniform(1.5, 4), hadamard(256).reshape(-1, 16, 16)
    patterns = np.stack([signs > 0, signs < 0], axis=1).reshape(-1, 16, 16)
    edges = np.column_stack([(np.diff(patterns, axis=axis) != 0).mean(axis=(1, 2)) for axis in (1, 2)])
    kept = (1 - edges @ rng.uniform(0, 0.35, 2)) * rng.normal(1, rng.choice([0, 0.005]), len(patterns))
    return Measurements(PatternSensing(patterns), 1.0 * rng.poisson(kept * np.sum(patterns * truth, (1, 2)))), truth


def _pixels(rng: Generator, kind: str, shape: Shape) -> Floats:
    return 0.2 + sample(rng, kind, shape).reshape(shape[0], _FINE, shape[1], _FINE).mean(axis=(1, 3))


def _pixel_noise(rng: Generator) -> float:
    return 10 ** rng.uniform(-2.3, -1)
