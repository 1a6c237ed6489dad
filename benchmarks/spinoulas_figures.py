"""Redraws one of Figs. 4 to 7 of Spinoulas et al. on the project's own scenes."""

import argparse
import tempfile
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from math import ceil
from pathlib import Path

import numpy as np
from common import PLATE, measure, psnr
from figures import save, show
from matplotlib.figure import Figure
from PIL import Image

from maskraster import app
from maskraster.app.datasets.dataset import Dataset
from maskraster.recon.adaptive import most_uncertain
from maskraster.recon.arrays import Floats, Ints
from maskraster.recon.measurements import Measurements
from maskraster.recon.orders import equal_spacing_below, full_scan_length, plan_positions
from maskraster.recon.preprocessing.preparation import prepare
from maskraster.recon.sensing import PlateSensing
from maskraster.recon.solvers import bayes
from maskraster.simulators.scenes import load_scene

Reader = Callable[[Ints], Measurements]
PERCENTS = (1, 3, 5, 7, 10, 15, 20, 25, 30, 40, 50, 60, 70)
PICTURED = (10, 15, 20, 25, 30)
RANDOM_ORDERS = 2


def count_at(percent: int) -> int:
    return ceil(percent * PLATE.pixels / 100)


def random_positions(count: int, seed: int = 0) -> Ints:
    return plan_positions(PLATE.shape, count, "random", seed=seed)


def their_positions(read: Reader, count: int) -> Ints:
    """The nearest equally spaced set, then the most uncertain positions in one step."""
    spaced = equal_spacing_below(PLATE.shape, count)
    return spaced if len(spaced) == count else np.vstack([spaced, most_uncertain(read(spaced), count - len(spaced))])


def image_of(measurements: Measurements) -> Floats:
    problem = prepare(measurements).problem
    return problem.in_own_units(bayes.solve(problem).image)


def coverage_maps() -> Figure:
    count = count_at(10)
    orders = {
        "equal spacing": equal_spacing_below(PLATE.shape, count),
        "random": random_positions(count),
        "default order": plan_positions(PLATE.shape, count),
    }
    figure = Figure((10, 3.5), layout="constrained")
    for axes, (name, positions) in zip(figure.subplots(1, 3), orders.items(), strict=True):
        opened = PlateSensing.settled(PLATE, positions).adjoint(np.ones(count))
        in_blocks = opened[:39, :42].reshape(13, 3, 14, 3).mean(axis=(1, 3))
        spreads = f"std {opened.std():.1f}, over 3 × 3 pixels {in_blocks.std():.1f}"
        show(axes, opened, f"{name}\n{spreads}", (count / 2 - 20, count / 2 + 20))
        print(f"{name:14} {spreads}")
    figure.colorbar(axes.images[0], label=f"Times open in {count} readings")
    return figure


def drawn(name: str) -> tuple[Floats, Reader]:
    """A scene averaged over the pixels, and ideal readings of it at 30 dB."""
    scene = np.array(Image.fromarray(load_scene(name)).resize(PLATE.shape[::-1], Image.Resampling.BOX), float)
    return scene, partial(measure, scene)


def scanned(name: str) -> tuple[Floats, Reader]:
    """As in the paper's experiment: subsets of one full scan, judged against the image from all of it."""
    with tempfile.TemporaryDirectory() as folder:
        readings = full_scan_length(PLATE.shape)
        scan = app.scan(Path(folder, "full.scan"), scene=name, speed="max", seed=0, readings=readings, settling="full")
    full = Dataset.of_scan(scan).measurements.as_real()
    # A subset is scattered over the whole scan's time, so the drift comes off first.
    prepared = prepare(full)
    steady = replace(full, values=full.values - prepared.drift, times_s=None, segments=None)
    places = np.where(prepared.rejected, -1, full.sensing.place_labels())

    def read(positions: Ints) -> Measurements:
        wanted = np.unique(positions @ (PLATE.shape[1], 1), return_counts=True)
        return steady.take(np.concatenate([np.flatnonzero(places == at)[:n] for at, n in zip(*wanted, strict=True)]))

    return image_of(steady), read


def psnr_curves(reference: Floats, read: Reader) -> Figure:
    schemes: dict[str, Callable[[int], list[Floats]]] = {
        "random": lambda count: [image_of(read(random_positions(count, seed))) for seed in range(RANDOM_ORDERS)],
        "their scheme": lambda count: [image_of(read(their_positions(read, count)))],
        "default order": lambda count: [image_of(read(plan_positions(PLATE.shape, count)))],
    }
    figure = Figure((11, 4), layout="constrained")
    left, right = figure.subfigures(1, 2, width_ratios=(5, 6))
    chart, levels = left.subplots(), (reference.min(), reference.max())
    print(f"{'PSNR in dB at %':16}", *(f"{percent:5}" for percent in PERCENTS))
    for (name, scheme), row in zip(schemes.items(), right.subplots(len(schemes), len(PICTURED)), strict=True):
        images = {percent: scheme(count_at(percent)) for percent in PERCENTS}
        scores = [np.mean([psnr(image, reference) for image in images[percent]]) for percent in PERCENTS]
        print(f"{name:16}", *(f"{score:5.1f}" for score in scores))
        chart.plot(PERCENTS, scores, marker=".", label=name)
        row[0].set_ylabel(name, fontsize=9)
        for axes, percent in zip(row, PICTURED, strict=True):
            show(axes, images[percent][0], f"{percent} %" if name == "random" else "", levels)
    show(chart.inset_axes((0.72, 0.04, 0.26, 0.3)), reference, "reference", levels)
    chart.set(xlabel="Readings (% of the pixels)", ylabel="PSNR (dB)")
    chart.grid(alpha=0.3)
    chart.legend(loc="lower center")
    return figure


FIGURES: dict[int, Callable[[], Figure]] = {
    4: coverage_maps,
    5: lambda: psnr_curves(*drawn("scissors")),
    6: lambda: psnr_curves(*drawn("car")),
    7: lambda: psnr_curves(*scanned("barred-hole")),
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("figure", type=int, choices=FIGURES)
    number = parser.parse_args().figure
    save(FIGURES[number](), f"spinoulas-{number}")
