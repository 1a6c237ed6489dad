"""How `auto` compares with the best single method on each family of scenes. Usage: auto_choice.py [SCENES]"""

import sys

import numpy as np
from common import measure, psnr, scenes

from maskraster.recon.arrays import DivergedError
from maskraster.recon.learned.training.scenes import FAMILIES
from maskraster.recon.measurements import Measurements
from maskraster.recon.pipeline import reconstruct
from maskraster.recon.preprocessing.preparation import prepare
from maskraster.recon.solvers import solver_named

SINGLES = ("learned", "bayes", "wiener", "binary")
EXACT_DB = 45
"""Past this PSNR an image is as good as exact, and one such scene would decide a mean."""


def single_image(measurements: Measurements, method: str) -> np.ndarray:
    problem = prepare(measurements).problem
    try:
        return problem.in_own_units(solver_named(method).solve(problem).image)
    except DivergedError:
        return np.full(problem.sensing.shape, problem.level)


def main(count: int = 8) -> None:
    print(f"Mean PSNR in dB over {count} scenes, half at 10 % and half at 20 %, SNR 30 dB")
    print(f"{'family':10}", *(f"{name:>8}" for name in (*SINGLES, "auto", "lead")))
    for family in FAMILIES:
        table = []
        for n, scene in enumerate(scenes(count, family, seed=1)):
            measurements = measure(scene, (177, 353)[n % 2], seed=n)
            images = [*(single_image(measurements, method) for method in SINGLES), reconstruct(measurements).image]
            table.append([min(psnr(image, scene), EXACT_DB) for image in images])
        means = np.mean(table, axis=0)
        print(f"{family:10}", *(f"{mean:8.2f}" for mean in means), f"{means[-1] - means[:-1].max():+8.2f}", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
