"""How many defects of one to three pixels `learned` and `bayes` find, at equal false-alarm rates.

The scenes are the simulator's, which other code draws and training never sees. Each is scanned once sound and once
with defects. The sound scans set each method's threshold.
"""

import argparse

import numpy as np
from common import PLATE, measure, unfamiliar_scene
from scipy import ndimage

from maskraster.recon.arrays import Floats
from maskraster.recon.learned.training.scenes import draw_defect
from maskraster.recon.preprocessing.preparation import prepare
from maskraster.recon.solvers import solver_named

METHODS = ("learned", "bayes")
DEFECTS = 4
CONTRASTS = (0.08, 0.6)
"""Of the scene's range, drawn evenly in the logarithm, with either sign."""
FALSE_ALARMS = (1e-2, 1e-3)
"""Per pixel of a sound scene."""


def spots(image: Floats) -> Floats:
    return np.abs(image - ndimage.median_filter(image, 5))


def compare(readings: int, snr_db: float, scans: int) -> None:
    """Two inspectors: one subtracts a sound master, and one has none and searches the flat areas only."""
    alarms: dict[tuple[str, str], list[float]] = {(m, i): [] for m in METHODS for i in ("master", "flat areas")}
    hits: dict[tuple[str, str], list[float]] = {key: [] for key in alarms}
    for seed in range(scans):
        rng = np.random.default_rng([3301, seed])
        sound = unfamiliar_scene(rng, seed)
        defects = [draw_defect(rng, PLATE.shape) > 0 for _ in range(DEFECTS)]
        contrasts = rng.choice([-1, 1], DEFECTS) * np.exp(rng.uniform(*np.log(CONTRASTS), DEFECTS))
        scenes = (sound, sound + np.tensordot(contrasts, defects, 1))
        problems = [
            prepare(measure(scene, readings, snr_db, seed=2 * seed + n)).problem for n, scene in enumerate(scenes)
        ]
        inspectors = {
            "master": (sound, np.ones(PLATE.shape, bool)),
            "flat areas": (0 * sound, ndimage.morphological_gradient(sound, 5) < 0.05),
        }
        for method in METHODS:
            images = [problem.in_own_units(solver_named(method).solve(problem).image) for problem in problems]
            for inspector, (master, searched) in inspectors.items():
                clean, flawed = (spots(image - master) for image in images)
                alarms[method, inspector] += clean[searched].tolist()
                hits[method, inspector] += [flawed[defect].max() for defect in defects if searched[defect].all()]
    for inspector in inspectors:
        found = (
            np.sum(hits[method, inspector] > np.quantile(alarms[method, inspector], 1 - rate))
            for rate in FALSE_ALARMS
            for method in METHODS
        )
        placed = len(hits[METHODS[0], inspector])
        print(f"| {readings}, {snr_db} dB | {inspector} | {placed} | {' | '.join(map(str, found))} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scans", type=int, default=12)
    options = parser.parse_args()
    columns = " | ".join(f"{method}, {100 * rate:g} % false" for rate in FALSE_ALARMS for method in METHODS)
    print(f"| readings, SNR | inspection | placed | {columns} |\n" + "|---" * 7 + "|")
    for readings, snr_db in ((177, 30), (353, 30), (353, 15)):
        compare(readings, snr_db, options.scans)
