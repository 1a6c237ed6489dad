"""What a plate gains over another for faint scenes, found by reconstructing generated ones through both."""

from dataclasses import dataclass

import numpy as np

from maskraster.recon.arrays import Floats
from maskraster.recon.learned.training.scenes import draw_scene
from maskraster.recon.orders import plan_positions
from maskraster.recon.plate_design import SHARE_READ
from maskraster.recon.plates import Plate
from maskraster.recon.problem import Problem
from maskraster.recon.sensing import PlateSensing
from maskraster.recon.solvers import LEARNED
from maskraster.recon.threads import in_parallel, one_blas_thread

_PIXELS_TRIED = 16_000
"""Of all scenes together: nine at 41 x 43, which fix a gain to about 0.3 dB."""
_FAMILIES = ("blurred", "coherent", "cluttered")
_LONGER_DB = 7.0


@dataclass(frozen=True)
class PlateGain:
    psnr_db: float
    """By which the image is better, in the same time."""
    dwell: float
    """How many times longer each reading through the other plate must be, for the same image. At most 10."""


@one_blas_thread()
def plate_gains(plates: list[Plate], other: Plate, snr_db: float) -> list[PlateGain]:
    """Of each of these plates over `other`, for scenes that give an S-matrix plate this SNR."""
    count = int(np.clip(_PIXELS_TRIED // other.pixels, 2, 12))
    scenes = [draw_scene(np.random.default_rng([2027, n]), other.shape, _FAMILIES[n % 3]) for n in range(count)]
    usual, longer = (_mean_quality_db(other, scenes, snr_db + more_db) for more_db in (0, _LONGER_DB))
    gains = [_mean_quality_db(plate, scenes, snr_db) - usual for plate in plates]
    return [PlateGain(gain, 10 ** (_LONGER_DB * gain / max(longer - usual, 0.7 * abs(gain)) / 10)) for gain in gains]


def _mean_quality_db(plate: Plate, scenes: list[Floats], snr_db: float) -> float:
    sensing = PlateSensing.settled(plate, plan_positions(plate.shape, round(SHARE_READ * plate.pixels)))
    noise_variance = np.full(sensing.count, plate.pixels / 4 * 10 ** (-snr_db / 10))

    def quality_db(number: int) -> float:
        scene = (scenes[number] - scenes[number].mean()) / scenes[number].std()
        values = np.random.default_rng(number).normal(sensing.forward(scene), np.sqrt(noise_variance))
        problem = Problem(sensing, values, noise_variance, np.empty((sensing.count, 0)), 0.0, 1.0)
        return float(-10 * np.log10(np.var(LEARNED.solve(problem, live=True).image - scene)))

    return float(np.mean(in_parallel(quality_db, range(len(scenes)))))
