"""What the benchmarks share: scenes, simulated readings, PSNR and the peer."""

import time
from collections.abc import Callable

import numpy as np
from numpy.random import Generator
from PIL import Image
from scipy import ndimage

from maskraster.recon.arrays import Floats, Ints, Shape
from maskraster.recon.learned.training.scenes import draw_scene
from maskraster.recon.measurements import Measurements
from maskraster.recon.orders import plan_positions
from maskraster.recon.plates import Plate, make_plate
from maskraster.recon.sensing import PlateSensing
from maskraster.simulators.scenes import load_scene

PLATE = make_plate(41)
_SIMULATOR_SCENES = ("scissors", "car", "barred-hole", "target")
TV_WEIGHTS = (0.0005, 0.002, 0.006, 0.02)


def scenes(count: int, family: str | None = None, shape: Shape = PLATE.shape, seed: int = 0) -> list[Floats]:
    """Scenes with values from 0 to 1, from the project's generator and from seeds that training does not use."""
    return [draw_scene(np.random.default_rng([7411, seed, n]), shape, family).astype(float) for n in range(count)]


def unfamiliar_scene(rng: Generator, number: int) -> Floats:
    """The simulator's scenes in turn, rotated and blurred. Other code draws them, and training never sees them."""
    name = _SIMULATOR_SCENES[number % len(_SIMULATOR_SCENES)]
    picture = Image.fromarray(load_scene(name).astype(np.float32))
    picture = picture.rotate(rng.uniform(0, 360), Image.Resampling.BILINEAR, fillcolor=picture.getpixel((0, 0)))
    scene = np.asarray(picture.resize(PLATE.shape[::-1], Image.Resampling.BOX), float)
    scene = ndimage.gaussian_filter(scene, rng.uniform(0, 0.9))
    return scene / np.ptp(scene)


def measure(
    scene: Floats, positions: Ints | int, snr_db: float = 30, plate: Plate = PLATE, seed: int = 0
) -> Measurements:
    """Readings at these positions, or at this many of the default order. The SNR is taken on the readings' spread."""
    if isinstance(positions, int):
        positions = plan_positions(plate.shape, positions)
    sensing = PlateSensing.settled(plate, positions)
    noise_std = sensing.everywhere().forward(scene).std() * 10 ** (-snr_db / 20)
    return Measurements(sensing, np.random.default_rng(seed).normal(sensing.forward(scene), noise_std))


def psnr(image: Floats, scene: Floats) -> float:
    return float(10 * np.log10(np.ptp(scene) ** 2 / np.mean((image - scene) ** 2)))


def seconds(action: Callable[[], object], runs: int = 5) -> float:
    """The median wall time, after one run to warm up."""
    action()
    times = []
    for _ in range(runs):
        start = time.perf_counter()
        action()
        times.append(time.perf_counter() - start)
    return float(np.median(times))


class PeerTV:
    """PyProximal's primal-dual total variation, in single precision on rows made orthonormal beforehand."""

    def __init__(self, measurements: Measurements) -> None:
        self._shape = measurements.sensing.shape
        left, singular, right = np.linalg.svd(measurements.sensing.matrix(), full_matrices=False)
        independent = singular > 1e-9 * singular[0]
        self._rows = right[independent].astype(np.float32)
        self._targets = ((measurements.values @ left)[independent] / singular[independent]).astype(np.float32)

    def solve(self, weight: float, steps: int = 300) -> Floats:
        import pylops
        import pyproximal

        rows, targets = self._rows, self._targets

        class Misfit(pyproximal.ProxOperator):
            def __call__(self, image: Floats) -> float:
                return float(np.sum(np.square(targets - rows @ image)) / 2)

            def prox(self, image: Floats, tau: float) -> Floats:
                return image + (targets - rows @ image) @ rows * (tau / (tau + 1))

        step = 0.02 / weight
        image = pyproximal.optimization.primaldual.PrimalDual(
            Misfit(),
            pyproximal.L21(ndim=2, sigma=weight),
            pylops.Gradient(self._shape, kind="forward", dtype="float32"),
            x0=targets @ rows,
            tau=step,
            mu=0.125 / step,
            niter=steps,
        )
        return image.reshape(self._shape)

    def best_psnr(self, scene: Floats) -> float:
        """With the weight tuned against the truth, which no user can do."""
        return max(psnr(self.solve(weight), scene) for weight in TV_WEIGHTS)
