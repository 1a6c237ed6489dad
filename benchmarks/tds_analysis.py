"""Layer thickness on the simulator, material constants against thzpy, and the time of each analysis.

Give a folder of dotTHz files with a sample, a reference and a thickness to compare with thzpy on them.
Times are processor times, since other programs disturb those less.
"""

import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from thzpy.timedomain import common_window
from thzpy.transferfunctions import uniform_slab

import maskraster.app as mr
from maskraster.app.datasets.dataset import Dataset, TraceSetup
from maskraster.app.tds.cube import Cube, cube_of
from maskraster.config.tds import Layer, TdsBench
from maskraster.recon import Measurements, SpotSensing
from maskraster.recon.arrays import Floats
from maskraster.recon.tds.material import optical_constants
from maskraster.recon.tds.slab import Slab
from maskraster.simulators.tds.sample import LayeredSample

DELAYS_PS = 850 + 0.05 * np.arange(2000)
NOISE_NA = 0.045


def timed(action: Callable[[], Any], runs: int = 3) -> tuple[Any, float]:
    """The result, and the median time."""
    times = []
    for _ in range(runs):
        start, result = time.process_time(), action()
        times.append(time.process_time() - start)
    return result, float(np.median(times))


def thickness(folder: Path) -> None:
    print("Thickness through the emulated spectrometer, in µm: mean, rms error, worst error, stated error")
    for mode, recipe in (("raster", {"region": "11x9", "step": 1}), ("mask", {"readings": "20%"})):

        def scanned(name: str, scene: str, recipe: dict[str, Any] = recipe, **tds: Any) -> Cube:
            rig = mr.load_rig("simulated-tds").with_settings(simulation={"tds": tds})
            return mr.cube(mr.scan(folder / f"{name}.scan", rig, scene=scene, speed="max", overwrite=True, **recipe))

        mirror = scanned("mirror", "mirror")
        for um, references in ((800, (mirror, None)), (60, (mirror,))):
            cube = scanned("sample", "scissors", layers=[{"thickness_um": um, "index": 1.6}])
            for reference in references:
                picture = cube.picture(mr.CubeView(quantity="thickness", index=(1.6,)), reference)
                errors = picture.image[np.isfinite(picture.image)] - um
                print(
                    f"  {mode}, {um} µm, {'mirror' if reference else 'no reference'}: {um + errors.mean():.2f}, "
                    f"{np.sqrt(np.mean(errors**2)):.2f}, {np.abs(errors).max():.2f}, {picture.error_rms:.2f}; "
                    f"{errors.size} of {picture.image.size} pixels"
                )


def by_thzpy(sample: Floats, reference: Floats, thickness_mm: float, half_width_ps: float = 14) -> dict[str, Floats]:
    """Each trace is (field, delay)."""
    windowed = common_window([sample, reference], half_width_ps, win_func="tukey", alpha=0.3)
    return uniform_slab(thickness_mm, *windowed, min_frequency=0.2, max_frequency=3, all_optical_constants=True)


def agreement(folder: Path) -> None:
    print("Against thzpy from 0.3 to 2 THz: rms and largest difference of the index, and of the absorption per cm")
    for path in sorted(folder.glob("*.thz")):
        try:
            setup = (dataset := mr.cube(path).dataset).setup
        except Exception as error:
            print(f"  {path.name}: {error}")
            continue
        if setup.reference and setup.thickness_mm:
            pair = (
                np.array([each.measurements.values[0], each.setup.delays_ps]) for each in (dataset, setup.reference)
            )
            theirs = by_thzpy(*pair, setup.thickness_mm, 16)
            band = (theirs["frequency"] > 0.3) & (theirs["frequency"] < 2)
            for echoes in (False, True):
                ours, figures = mr.material(dataset, echoes=echoes), []
                for own, other in (("index", "refractive_index"), ("absorption_per_cm", "absorption_coefficient")):
                    gap = np.interp(theirs["frequency"][band], ours.frequency_thz, ours[own]) - theirs[other][band].real
                    figures += [f"{np.sqrt(np.mean(gap**2)):.2g}", f"{np.abs(gap).max():.2g}"]
                print(f"  {path.name}, {'with' if echoes else 'without'} echoes: {', '.join(figures)}")


def made_up(shape: tuple[int, int], through: bool, mirror: bool = False) -> Dataset:
    random = np.random.default_rng(0)
    bench = TdsBench(layers=(Layer(thickness_um=500, index=1.6, absorption_per_cm_thz=20),), reflectance=(0.9, 1))
    traces = LayeredSample(bench, random.random(shape), mirror, through).cube(DELAYS_PS).reshape(-1, len(DELAYS_PS))
    traces = traces.astype(np.float32) + NOISE_NA * random.standard_normal(traces.shape, np.float32)
    readings = Measurements(SpotSensing.settled(shape, np.argwhere(np.ones(shape))), traces)
    return Dataset("", readings, file_setup=TraceSetup(DELAYS_PS, "transmission" if through else "reflection"))


def race() -> None:
    sample, beam = made_up((25, 40), True), made_up((1, 1), True, mirror=True)
    reference = np.array([beam.measurements.values[0], DELAYS_PS])
    view = mr.CubeView(quantity="index", thickness_mm=0.5, band_thz=(0.9, 1.1))

    def spectra(has_echoes: bool) -> object:
        traces = (cube_of(each).field.observed for each in (sample, beam))
        return optical_constants(*traces, Slab(False, 500, 5, has_echoes=has_echoes), band_thz=(0.2, 3))

    entries: dict[str, Callable[[], object]] = {
        "thzpy, spectra": lambda: [
            by_thzpy(np.array([each, DELAYS_PS]), reference, 0.5) for each in sample.measurements.values
        ],
        "spectra with errors": lambda: spectra(False),
        "spectra with errors and echoes": lambda: spectra(True),
        "the picture of one band, with errors and echoes": lambda: cube_of(sample).picture(view, cube_of(beam)),
    }
    print("Index and absorption of 1,000 traces of 2,000 samples, from the raw traces")
    for name, action in entries.items():
        print(f"  {name}: {timed(action, 5)[1]:.3f} s")


def times(shape: tuple[int, int]) -> None:
    dataset, mirror = made_up(shape, False), cube_of(made_up((1, 1), False, mirror=True))
    cube, opening_s = timed(lambda: cube_of(dataset), 1)
    picture, first_s = timed(cube.picture, 1)
    thick = mr.CubeView(quantity="thickness")
    slab = mr.CubeView(thickness_mm=0.5, backing="metal")
    actions: dict[str, Callable[[], object]] = {
        "slice under the hand": lambda: cube.sketch(mr.CubeView(quantity="slice")),
        "depth slice": lambda: mr.depth_slice(picture),
        "trace and spectrum of all": lambda: (mr.trace_graph(picture), mr.spectrum_graph(picture)),
        "material curves of all": lambda: mr.material(cube, mirror, **slab.model_dump()),
        "thickness map, as first shown": lambda: cube.sketch(thick, mirror),
        "index map in reflection, as first shown": lambda: cube.sketch(
            slab.model_copy(update={"quantity": "index"}), mirror
        ),
    }
    print(f"{shape[0]} x {shape[1]} traces: cube {opening_s:.2f} s, first picture {first_s:.2f} s")
    for name, action in actions.items():
        print(f"  {name}: {timed(action, 1 if 'map' in name else 3)[1]:.3f} s")


if __name__ == "__main__":
    for given in sys.argv[1:]:
        agreement(Path(given))
    race()
    times((25, 40))
    times((128, 128))
    with tempfile.TemporaryDirectory() as scratch:
        thickness(Path(scratch))
