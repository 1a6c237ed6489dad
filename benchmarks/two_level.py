"""How often and how fast `binary` recovers random patterns and reads QR codes, with the default order."""

import argparse
import string
import time

import numpy as np
import segno
from common import PLATE, measure
from scipy import ndimage

from maskraster.recon.arrays import Floats, Shape
from maskraster.recon.measurements import Measurements
from maskraster.recon.plates import make_plate
from maskraster.recon.preprocessing.preparation import prepare
from maskraster.recon.two_level import binary

FINE = 10
BLUR_PIXELS = 0.3
CODES = ((41, 1, 1.6), (59, 2, 2.0))
"""The plate's rows, the code's version and its pixels a module."""
CONDITIONS = ((0.25, 30), (0.1, 30), (0.25, 8), (0.25, 5))
"""Share of the readings and SNR. The last is poor on purpose, to tempt the decoder to a wrong text."""


def solved(measurements: Measurements) -> tuple[Floats, str | None, float]:
    """The image, the text and the solver's milliseconds."""
    problem = prepare(measurements).problem
    start = time.perf_counter()
    estimate = binary.solve(problem)
    return problem.in_own_units(estimate.image), estimate.text, 1e3 * (time.perf_counter() - start)


def random_patterns(trials: int) -> None:
    recovered, times = 0, []
    for seed in range(trials):
        random = np.random.default_rng([61, seed])
        scene = random.choice(random.uniform((0.1, 0.6), (0.4, 0.9)), PLATE.shape)
        image, _, milliseconds = solved(measure(scene, 882, 40, seed=seed))
        recovered += np.sum((image - scene) ** 2) <= 1e-3 * np.sum(scene**2)
        times.append(milliseconds)
    print(
        f"Random patterns, 41 x 43, M/N = 0.5, 40 dB: {recovered} of {trials} recovered; "
        f"median {np.median(times):.0f} ms, mean {np.mean(times):.0f} ms, longest {max(times):.0f} ms"
    )


def code_scene(random: np.random.Generator, shape: Shape, version: int, pitch: float) -> tuple[Floats, str]:
    """A random text at a random offset, pitch (±3 %), quarter turn, handedness and polarity, averaged over pixels."""
    text = "".join(random.choice(list(string.ascii_letters), 10 * version))
    modules = np.rot90(np.array(segno.make_qr(text, version=version).matrix, float), random.integers(4))
    modules = np.pad(modules[:: random.choice((-1, 1))], 1)
    pitch *= random.uniform(0.97, 1.03)
    rows, cols = (
        ((np.arange(FINE * side) + 0.5) / FINE - random.uniform(0, side - len(modules) * pitch)) // pitch
        for side in shape
    )
    ink = modules.take(rows.astype(int), 0, mode="clip").take(cols.astype(int), 1, mode="clip")
    pixels = ndimage.gaussian_filter(ink, FINE * BLUR_PIXELS).reshape(shape[0], FINE, -1, FINE).mean(axis=(1, 3))
    return (pixels if random.random() < 0.5 else 1 - pixels), text


def qr_codes(trials: int) -> None:
    for rows, version, pitch in CODES:
        plate = make_plate(rows)
        for share, snr_db in CONDITIONS:
            right, wrong, times = 0, 0, []
            for seed in range(trials):
                scene, text = code_scene(np.random.default_rng([62, seed]), plate.shape, version, pitch)
                _, read, milliseconds = solved(measure(scene, round(share * plate.pixels), snr_db, plate, seed))
                right, wrong = right + (read == text), wrong + (read not in (text, None))
                times.append(milliseconds)
            print(
                f"QR version {version}, {rows} x {rows + 2}, {share:.0%} of the readings, {snr_db} dB: "
                f"{right} of {trials} read, {wrong} wrong; median {np.median(times):.0f} ms"
            )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--patterns", type=int, default=100)
    parser.add_argument("--codes", type=int, default=10, help="for each code and condition")
    options = parser.parse_args()
    random_patterns(options.patterns)
    qr_codes(options.codes)
