"""Small simulated scans for tests."""

import subprocess
import sys
import time

import numpy as np

from maskraster.app import Options, ScanJob, load_rig
from maskraster.app.datasets.dataset import Dataset
from maskraster.config.recipe import Recipe

COMMAND = [sys.executable, "-m", "maskraster.app"]


def rig(preset="simulated-bright", **tables):
    """The preset at full speed with a 17 x 19 plate. Each keyword updates one of its tables."""
    quick = load_rig(preset).with_settings(plate={"rows": 17}, simulation={"speed": "max", "scene": "car"})
    return quick.with_settings(**tables)


def job(path, on=None, options=None, **recipe):
    return ScanJob.new(path, on or rig(), Recipe(**recipe), options or Options(live=False))


def wait_until(condition, timeout_s=60):
    deadline = time.monotonic() + timeout_s
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.002)
    return result


def misfit(scan):
    """The usable readings' rms error against the truth, as a share of their spread. Offset and slow drift aside."""
    measurements = Dataset.of_scan(scan).measurements.as_real()
    expected = measurements.sensing.forward(scan.arrays["truth"])
    error, times = measurements.values - expected, measurements.times_s
    error = error - np.polynomial.Polynomial.fit(times, error, 3)(times)
    return float(np.sqrt(np.mean(np.sort(error**2)[: int(0.98 * len(error))])) / expected.std())


def command(*words, **options):
    return subprocess.run([*COMMAND, *map(str, words)], capture_output=True, text=True, **options)
