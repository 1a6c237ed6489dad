"""Redraws Fig. 3 or 4 of Fu et al.: random patterns with levels 0.3 and 0.8, at 40 dB."""

import argparse
from collections.abc import Callable
from functools import partial

import numpy as np
from figures import save, show
from matplotlib.figure import Figure

from maskraster.recon.arrays import DivergedError, Floats
from maskraster.recon.measurements import Measurements
from maskraster.recon.orders import plan_positions
from maskraster.recon.plates import make_plate
from maskraster.recon.preprocessing.preparation import prepare
from maskraster.recon.problem import Estimate, Problem
from maskraster.recon.sensing import PatternSensing, PlateSensing, Sensing
from maskraster.recon.solvers import tv
from maskraster.recon.two_level import binary, gamp_vb, preset_map

PLATE = make_plate(29)
LEVELS, SNR_DB, SUCCESS = (0.3, 0.8), 40, 1e-3
RATIOS = (0.4, 0.45, 0.5, 0.55, 0.6, 0.65, 0.7, 0.8, 0.9, 1.0)
KINDS = ("Gaussian matrix", "0/1 plate")
SOLVERS: dict[str, Callable[[Problem], Estimate]] = {
    "map1": partial(preset_map.solve_map1, levels=LEVELS),
    "map2": partial(preset_map.solve_map2, levels=LEVELS),
    "map3": partial(preset_map.solve_map3, levels=LEVELS),
    "tv": tv.solve,
    "gamp-vb": gamp_vb.solve,
    "binary": binary.solve,
}


def trial(kind: str, ratio: float, seed: int) -> tuple[Floats, dict[str, Floats]]:
    """A pattern and each method's image of it. A method that diverges leaves the flat image."""
    random = np.random.default_rng([seed, round(100 * ratio)])
    scene, count = random.choice(LEVELS, PLATE.shape), round(ratio * PLATE.pixels)
    sensing: Sensing = PlateSensing.settled(PLATE, plan_positions(PLATE.shape, count))
    if kind == KINDS[0]:
        sensing = PatternSensing(random.standard_normal((count, *PLATE.shape)))
    clean = sensing.forward(scene)
    problem = prepare(Measurements(sensing, random.normal(clean, clean.std() * 10 ** (-SNR_DB / 20)))).problem
    images = {}
    for name, solve in SOLVERS.items():
        try:
            images[name] = problem.in_own_units(solve(problem).image)
        except DivergedError:
            print(f"{name} diverged: {kind}, M/N = {ratio}, trial {seed}")
            images[name] = np.full(PLATE.shape, problem.level)
    return scene, images


def nmse(image: Floats, scene: Floats) -> float:
    return float(np.sum((image - scene) ** 2) / np.sum(scene**2))


def images_at_the_papers_ratio() -> Figure:
    figure = Figure((11, 3.9), layout="constrained")
    for kind, row in zip(KINDS, figure.subplots(len(KINDS), len(SOLVERS) + 1), strict=True):
        scene, images = trial(kind, 0.7, 0)
        show(row[0], scene, "truth")
        row[0].set_ylabel(kind)
        for axes, (name, image) in zip(row[1:], images.items(), strict=True):
            show(axes, image, f"{name}\nNMSE {nmse(image, scene):.0e}")
            print(f"{kind:16} {name:8} NMSE {nmse(image, scene):.1e}")
    return figure


def curves(trials: int) -> Figure:
    figure = Figure((10, 6.4), layout="constrained")
    for kind, (top, bottom) in zip(KINDS, figure.subplots(2, 2, sharex=True, sharey="row").T, strict=True):
        errors = np.empty((len(SOLVERS), len(RATIOS), trials))
        for column, seed in np.ndindex(errors.shape[1:]):
            scene, images = trial(kind, RATIOS[column], seed)
            errors[:, column, seed] = [nmse(image, scene) for image in images.values()]
        print(f"{kind}: successes in {trials} trials\n{'M/N':8}", *(f"{ratio:5}" for ratio in RATIOS))
        for name, marker, error in zip(SOLVERS, "s+x^oD", errors, strict=True):
            print(f"{name:8}", *(f"{count:5}" for count in np.sum(error <= SUCCESS, axis=1)))
            top.plot(RATIOS, np.mean(error <= SUCCESS, axis=1), marker=marker, fillstyle="none", label=name)
            bottom.semilogy(RATIOS, np.median(error, axis=1), marker=marker, fillstyle="none")
        bottom.axhline(SUCCESS, color="gray", linestyle=":")
        top.set(title=kind, ylabel=f"Success rate in {trials} trials")
        bottom.set(xlabel="M/N", ylabel="Median NMSE")
        for axes in (top, bottom):
            axes.grid(alpha=0.3)
            axes.label_outer()
    figure.legend(*top.get_legend_handles_labels(), loc="outside lower center", ncols=len(SOLVERS))
    return figure


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("figure", type=int, choices=(3, 4))
    parser.add_argument("--trials", type=int, default=2, help="for each point of Fig. 4")
    options = parser.parse_args()
    save(images_at_the_papers_ratio() if options.figure == 3 else curves(options.trials), f"fu-{options.figure}")
