"""THz time-domain imaging: what jitter and gain noise cost, and how long a cube takes."""

import argparse
import time
from collections.abc import Iterator

import numpy as np
from common import PLATE, psnr
from PIL import Image
from scipy.ndimage import gaussian_filter

from maskraster.config.tds import TdsBench
from maskraster.recon.arrays import Floats
from maskraster.recon.measurements import Measurements
from maskraster.recon.orders import plan_positions
from maskraster.recon.sensing import PlateSensing, SpotSensing
from maskraster.recon.tds.mask_cube import MaskCube
from maskraster.recon.tds.quantities import gated_field
from maskraster.recon.tds.raster_cube import RasterCube
from maskraster.simulators.scenes import load_scene
from maskraster.simulators.tds.sample import LIGHT_UM_PER_PS, STEP_PS, LayeredSample

DELAYS_PS = 850 + STEP_PS * np.arange(2000)
POSITIONS = plan_positions(PLATE.shape, 353)
AVERAGES = 20
SAMPLES = {
    "covered, warped 20 µm": TdsBench(),
    "covered, warped 100 µm": TdsBench(height_um=100),
    "bare, warped 20 µm": TdsBench(layers=()),
}


def blurred(name: str) -> Floats:
    """A built-in scene on the plate's pixels, with the default bench's blur."""
    scene = Image.fromarray(load_scene(name).astype(np.float32)).resize(PLATE.shape[::-1], Image.Resampling.BOX)
    return gaussian_filter(np.array(scene, float), 0.4)


def compare(bench: TdsBench, scene: Floats, seed: int) -> Iterator[float]:
    """The default picture's PSNR on a stable rig and on the bench's, then the latter's figures."""
    sample, rng = LayeredSample(bench, scene), np.random.default_rng(seed)
    truth = sample.cube(DELAYS_PS).reshape(PLATE.pixels, -1) / PLATE.pixels
    spectra = [sample.spectrum(PLATE.window(*position) / PLATE.pixels) for position in POSITIONS]
    noise = rng.normal(0, noise_of(bench), (len(spectra), len(DELAYS_PS)))
    late_ps, gain_error = rng.standard_normal((2, len(spectra))) * [[bench.jitter_fs / 1000], [bench.gain_noise]]
    for unsteady in (0, 1):
        traces = np.array([sample.trace(spectra[n], DELAYS_PS, unsteady * late_ps[n]) for n in range(len(spectra))])
        traces = traces * (1 + unsteady * gain_error[:, None]) + noise
        began = time.perf_counter()
        cube = MaskCube(Measurements(PlateSensing.settled(PLATE, POSITIONS), traces), DELAYS_PS)
        field = gated_field(DELAYS_PS, cube.automatic_gate_ps)
        picture = cube.image(field).reconstruction
        cube.traces(np.arange(PLATE.pixels))
        took_s = time.perf_counter() - began
        yield psnr(picture.image, field.of(truth).reshape(PLATE.shape))
    yield from (picture.psnr_db, 1000 * np.std(cube.jitter_ps - late_ps), 100 * np.std(cube.gains - gain_error), took_s)


def raster(bench: TdsBench, scene: Floats, seed: int) -> str:
    sample, rng = LayeredSample(bench, scene), np.random.default_rng(seed)
    spectra = (sample.spectrum(np.eye(1, scene.size, pixel)) for pixel in range(scene.size))
    traces = np.array([sample.trace(one, DELAYS_PS, rng.normal(0, bench.jitter_fs / 1000)) for one in spectra])
    traces = rng.normal(traces * rng.normal(1, bench.gain_noise, (scene.size, 1)), noise_of(bench))
    sensing = SpotSensing.settled(PLATE.shape, np.argwhere(np.ones(PLATE.shape)))
    cube = RasterCube(Measurements(sensing, traces), DELAYS_PS)
    error_um = np.std(-LIGHT_UM_PER_PS / 2 * cube.surface().reconstruction.image - sample.height_um)
    pattern = cube.image(gated_field(DELAYS_PS, cube.automatic_gate_ps)).reconstruction.image
    quality = psnr(pattern * sample.reflectance.mean() / pattern.mean(), sample.reflectance)
    return f"height within {error_um:.2f} µm rms, hidden pattern at {quality:.1f} dB"


def noise_of(bench: TdsBench) -> float:
    return bench.peak_na * bench.noise / np.sqrt(AVERAGES)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scenes", nargs="+", default=["scissors", "qr"])
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    print("41 x 43 x 2000 from 353 traces; 5 fs of jitter and 1 % of gain noise against none. PSNR in dB.")
    print(f"{'sample':24}{'scene':12} stable  jittery    gap  estimated  delay error  gain error   cube")
    for title, bench in SAMPLES.items():
        for number, name in enumerate(options.scenes):
            stable, jittery, estimated, delay_fs, gain, took_s = compare(bench, blurred(name), options.seed + number)
            print(
                f"{title:24}{name:12}{stable:7.1f}{jittery:9.1f}{stable - jittery:7.1f}{estimated:11.1f}"
                f"{delay_fs:10.1f} fs{gain:10.2f} %{took_s:5.1f} s"
            )
    print(
        "Raster, covered, warped 1000 µm:", raster(TdsBench(height_um=1000), blurred(options.scenes[0]), options.seed)
    )


if __name__ == "__main__":
    main()
