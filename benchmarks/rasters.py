"""Rasters of real size: time and peak memory, each step in a process of its own.

python benchmarks/rasters.py 201 512        pixels along a side. 1024 takes ten minutes
python benchmarks/rasters.py --traces 256   a time-domain raster of 2,000 samples. It needs 3 GB of disk
python benchmarks/rasters.py --errors       stated against true errors, for each kind of raster

The instruments take no time. The swept file is written directly, since a sweep takes 10 ms for each pixel.
"""

import argparse
import os
import sqlite3
import tempfile
import threading
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from dataclasses import asdict, replace
from multiprocessing import get_context
from pathlib import Path

os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import numpy as np
import psutil
from instant import InstantStage, own_rig
from PIL import Image
from scipy import ndimage, signal

import maskraster.app as mr
from maskraster import recon
from maskraster.app.datasets.dataset import Dataset
from maskraster.app.files.scan_writer import create_scan_file, timestamp
from maskraster.app.pipeline import picture_of
from maskraster.config.recipe import Recipe, Region
from maskraster.drivers.detector import DetectorInfo, Sample
from maskraster.recon.arrays import Floats, Shape
from maskraster.recon.orders import full_scan_length
from maskraster.recon.orders.sweeps import plan_sweeps
from maskraster.simulators.scenes import load_scene

STEP_MM, NOISE, SAMPLES = 0.1, 0.02, 2000
WATCHED = 400
"""The last readings of a scan, which are taken in the console at 25 a second."""


def scene_of(shape: Shape, name: str = "scissors") -> Floats:
    picture = Image.fromarray(load_scene(name).astype(np.float32)).rotate(17, Image.Resampling.BILINEAR)
    return np.asarray(picture.resize(shape[::-1], Image.Resampling.BILINEAR), float)


def region_of(side: int) -> Region:
    return Region(width_mm=(side - 1) * STEP_MM, height_mm=(side - 1) * STEP_MM, step_mm=STEP_MM)


class Spot:
    """A detector under a focused spot. Its traces have an echo of the warped surface, and one of the scene."""

    def __init__(self, stage: InstantStage, side: int, traces: bool, wait_s: float = 0.0) -> None:
        self._stage, self._scene, self._traces, self._wait_s = stage, scene_of((side, side)), traces, wait_s
        self._random, self._delays_ps = np.random.default_rng(int(wait_s > 0)), 0.05 * np.arange(SAMPLES)
        self._pulse = signal.gausspulse(np.arange(-SAMPLES, SAMPLES) * 0.05, 0.8, 1.2)
        self._noise = self._random.normal(0, NOISE / 4, 1_000_000)

    def connect(self) -> DetectorInfo:
        return DetectorInfo("Instant spot", gives_traces=self._traces)

    def read(self) -> Sample:
        if self._wait_s:
            time.sleep(self._wait_s)
        col, row = (round(mm / STEP_MM) for mm in self._stage.at)
        level = self._scene[row, col]
        if not self._traces:
            return Sample(self._random.normal(level, NOISE))
        start, noise = SAMPLES - 300 - 40 * col // len(self._scene), self._random.integers(900_000)
        trace = 0.4 * self._pulse[start:][:SAMPLES] + level * self._pulse[start - 150 :][:SAMPLES]
        return Sample(trace + self._noise[noise : noise + SAMPLES], axis=self._delays_ps)

    def close(self) -> None: ...
    def arm(self) -> None: ...
    def resynchronise(self) -> None: ...


def scan(path: Path, side: int, traces: bool, readings: int | str) -> str:
    stage, started = InstantStage(), time.perf_counter()
    own = {"stage": stage, "detector": Spot(stage, side, traces)}
    taken = mr.scan(path, own_rig(), region=region_of(side), readings=readings, **own)
    return f"{1e6 * (time.perf_counter() - started) / len(taken.readings):.0f} µs a reading, {taken.recipe.order}"


def watch(path: Path, side: int, traces: bool) -> str:
    """The longest wait for a newer image in the console, once the first is there."""
    from console import Session
    from PySide6.QtWidgets import QApplication

    stage, shown = InstantStage(), []
    _, session = QApplication([]), Session()
    options, viewer = mr.Options(stage=stage, detector=Spot(stage, side, traces, 0.04), home=True), session.page.viewer
    job = mr.ScanJob.resuming(path, options, "100%")
    job.control.pause()
    session.desk.run(job)
    session.wait(lambda: viewer.picture or job.control.state.ended)
    job.control.resume()
    viewer.drawn.connect(lambda: shown.append(time.perf_counter()))
    session.time("watch", lambda: None, lambda: job.control.state.ended)
    waits, stall_ms = np.diff(shown), session.results["watch"][0].split()[1]
    session.wait(session.at_rest)
    session.console.close_anyway()
    session.desk.close()
    return f"a new image every {np.median(waits):.2f} s, at most {waits.max():.2f} s; longest stall {stall_ms} ms"


def write_swept(path: Path, side: int) -> None:
    """20 ms a pixel through a filter of 2 x 5 ms, and 8 ms late."""
    plan, random = plan_sweeps((side, side), side**2), np.random.default_rng(0)
    times_s, fine_s = 0.02 * np.arange(len(plan)), 0.002 * np.arange(10 * len(plan))
    passed = [np.interp(fine_s - 0.008, times_s, axis) for axis in plan.T]
    volts, keep = ndimage.map_coordinates(scene_of((side, side)), passed, order=1), np.exp(-0.4)
    for _ in range(2):
        volts = signal.lfilter([(1 - keep) / 2] * 2, [1, -keep], volts)
    times_s = times_s + 0.01 + random.normal(0, 0.001, len(plan))
    row, col = (np.interp(times_s, 0.02 * np.arange(len(plan)), axis) for axis in plan.T)
    values = random.normal(np.interp(times_s, fine_s, volts), NOISE)
    detector = DetectorInfo("", time_constant_s=0.005, poles=2)
    instruments = {"stage": asdict(InstantStage().connect()), "detector": asdict(detector)}
    recipe = Recipe(region=region_of(side), motion="continuous")
    create_scan_file(path, mr.Scan(own_rig(), recipe, None, timestamp(), "", instruments, {"plan": plan}))
    with closing(sqlite3.connect(path)) as file, file:
        rows = zip(range(len(plan)), row.tolist(), col.tolist(), times_s.tolist(), values.tolist(), strict=True)
        file.executemany("INSERT INTO readings VALUES (?1, ?2, ?3, 0, 0, 0, 0, ?4, ?5, 0, 0, ?1, 0, NULL, NULL)", rows)


def preview(path: Path) -> str:
    """Of a growing scan: half of it and all, each just after another preview."""
    whole, times_s = mr.read_scan(path), []
    for count in (len(whole.readings) // 2, len(whole.readings)):
        for new in (50, 0):
            started = time.perf_counter()
            picture_of(Dataset.of_scan(replace(whole, readings=whole.readings[: count - new])), live=True)
        times_s.append(time.perf_counter() - started)
    return "an update takes {:.2f} s at half way, and {:.2f} s at the end".format(*times_s)


def image(path: Path, side: int) -> str:
    result = mr.reconstruct(path).reconstruction
    error = np.std(result.image - scene_of((side, side)))
    return f"{result.method}, error {error:.4f}, stated {result.error_rms:.4f}"


def views(path: Path) -> str:
    started = time.perf_counter()
    cube, times_s = mr.cube(path), {}
    for quantity in ("gate", "slice", "height", "peak", "amplitude", "time-of-flight"):
        picture = cube.picture(mr.CubeView(quantity=quantity))
        times_s[quantity], started = time.perf_counter() - started, time.perf_counter()
    mr.trace_graph(picture), mr.depth_slice(picture)
    times_s["mean trace and depth slice"] = time.perf_counter() - started
    return "opened with the " + ", ".join(f"{name} {seconds:.1f} s" for name, seconds in times_s.items())


def save_cube(path: Path) -> None:
    mr.save_cube(mr.cube(path), path.with_suffix(".thz"))


def write_table(path: Path, side: int) -> None:
    y, x = np.indices((side, side)).reshape(2, -1) * STEP_MM
    values = np.random.default_rng(0).normal(scene_of((side, side)).ravel(), NOISE)
    np.savetxt(path, np.column_stack([x, y, values]), "%.6g", ",", header="x_mm,y_mm,value", comments="")


def _watched(work: Callable[..., str | None], *given: object) -> tuple[float, float, str]:
    process, peak, over = psutil.Process(), [0], threading.Event()

    def watch_memory() -> None:
        while not over.wait(0.01):
            peak[0] = max(peak[0], process.memory_info().rss)

    threading.Thread(target=watch_memory, daemon=True).start()
    started = time.perf_counter()
    remark = work(*given)
    over.set()
    return time.perf_counter() - started, peak[0] / 1e6, remark or ""


def measure(name: str, work: Callable[..., str | None], *given: object) -> None:
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        print(
            "  {:26} {:6.1f} s {:6.0f} MB  {}".format(name, *pool.submit(_watched, work, *given).result()), flush=True
        )


def sizes(folder: Path, side: int, traces: bool) -> None:
    print(f"{side} x {side}" + f" x {SAMPLES}" * traces)
    stepped, swept, partial, table = (folder / name for name in ("step.scan", "sweep.scan", "part.scan", "other.csv"))
    measure("scan, stepped", scan, stepped, side, traces, full_scan_length((side, side)) - WATCHED)
    measure("its end, in the console", watch, stepped, side, traces)
    if traces:
        measure("open and change view", views, stepped)
        measure("export as dotTHz", save_cube, stepped)
        measure("open that", views, stepped.with_suffix(".thz"))
        return
    measure("preview", preview, stepped)
    measure("open, final image", image, stepped, side)
    measure("export the readings", mr.save_readings, stepped, table)
    write_swept(swept, side)
    measure("swept: preview", preview, swept)
    measure("swept: open, final image", image, swept, side)
    measure("adaptive 20 %: scan", scan, partial, side, False, "20%")
    measure("adaptive 20 %: final image", image, partial, side)
    write_table(table, side)
    measure("a table: open, image", image, table, side)


def errors(shape: Shape = (160, 170)) -> None:
    random, pixels = np.random.default_rng(2), shape[0] * shape[1]
    textures = (ndimage.gaussian_filter(random.normal(size=shape), width) for width in (10, 1))
    scenes = [scene_of(shape, "barred-hole"), ndimage.gaussian_filter(scene_of(shape, "target"), 1.5)]
    scenes += [(texture - texture.min()) / np.ptp(texture) for texture in textures]
    rows = recon.plan_positions(shape, full_scan_length(shape, "raster"), "raster")
    plans = {"complete": rows, "stopped at 40 %": rows[: 2 * pixels // 5], "net, 12 %": plan_sweeps(shape, pixels // 8)}
    plans |= {f"lattice, {share} %": recon.plan_positions(shape, pixels * share // 100) for share in (3, 20)}
    print("PSNR, and true over stated error (dB), for a sharp, a blurred, a smooth and a textured scene")
    for name, positions in plans.items():
        sensing, drift = (
            recon.SpotSensing.settled(shape, positions),
            2 * NOISE * np.sin(np.linspace(0, 7, len(positions))),
        )
        for live in (True, False):
            figures = []
            for scene in scenes:
                readings = recon.Measurements(sensing, random.normal(sensing.forward(scene) + drift, NOISE))
                result = recon.reconstruct(readings, live=live)
                error = np.std(result.image - scene)
                figures.append(f"{-20 * np.log10(error):5.1f} {20 * np.log10(error / result.error_rms):+5.1f}")
            print(f"{name:16} {'preview' if live else 'final':8}", "    ".join(figures), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("sides", type=int, nargs="*")
    parser.add_argument("--traces", action="store_true")
    parser.add_argument("--errors", action="store_true")
    options = parser.parse_args()
    if options.errors:
        errors()
    for side in options.sides:
        with tempfile.TemporaryDirectory() as folder:
            os.environ["MASKRASTER_HOME"] = folder
            sizes(Path(folder), side, options.traces)


if __name__ == "__main__":
    main()
