"""Kills scanning processes at random moments, and looks for every reading that they had reported.

Usage: kills.py [KILLS] [KIND ...], where a kind is stepped, automatic, held or series.
"""

import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import maskraster.app as mr
from maskraster.app.datasets.dataset import Dataset

KILLS_A_RUN = 5
MISFIT = 0.3
"""Of the readings' spread, rms. Readings at a wrong position or of another value of the series give 0.5 or more."""
TEMPERATURES_K = [400, 320] * 7
_LATEST_KILL_S = {"stepped": 0.08, "automatic": 0.08, "held": 0.08, "series": 0.5}
_SCANNING = f"""
import pathlib, sys
import maskraster.app as mr
path, kind, readings = pathlib.Path(sys.argv[1]), sys.argv[2], sys.argv[3] or None
told = dict(on_reading=lambda reading: print(repr(reading.time_s), repr(reading.value), flush=True))
if kind == "held":
    with mr.connect("simulated-bright", speed="max") as lab:
        lab.scan(path.with_stem("before"), readings=3, overwrite=True)
        lab.go_to(20, 10)
        lab.resume(path, **told) if path.exists() else lab.scan(path, **told)
elif path.exists():
    (mr.resume_series if kind == "series" else mr.resume)(path, **told)
elif kind == "series":
    rig = mr.load_rig("simulated-series").with_settings(plate=dict(rows=7))
    mr.scan_series(path, rig, vary=dict(temperature={TEMPERATURES_K}), settings=dict(focus=5), speed="max", **told)
else:
    mr.scan(path, "simulated-bright", readings=readings, speed="max", **told)
"""


def scans_in(path: Path) -> list[mr.Scan]:
    return [mr.read_scan(file) for file in (sorted(path.glob("[!.]*.scan")) if path.is_dir() else [path])]


def kill_once(path: Path, readings: str, after_s: float, kind: str = "stepped") -> int:
    """Scan or resume, and kill the process so long after its first report. Returns how many reports the files lack."""
    command = [sys.executable, "-c", _SCANNING, path, kind, readings]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as child:
        lines = [child.stdout.readline()]
        time.sleep(after_s)
        assert child.poll() is None, "it ended before it was killed"
        child.kill()
        lines += child.stdout.readlines()
    assert lines[0], "the scan reported nothing"
    stored = {f"{reading.time_s!r} {reading.value!r}\n" for scan in scans_in(path) for reading in scan.readings}
    return sum(line not in stored for line in lines if line.endswith("\n"))


def is_whole(scan: mr.Scan) -> bool:
    """Whether each planned position has one usable reading, and the readings are those of the true sample."""
    measurements = Dataset.of_scan(scan).measurements.as_real()
    expected = measurements.sensing.forward(scan.arrays["truth"])
    error = np.sort(np.abs(measurements.values - expected - np.median(measurements.values - expected)))
    fits = np.sqrt(np.mean(error[: int(0.95 * len(error))] ** 2)) < MISFIT * expected.std()  # spikes aside
    return bool(fits) and sorted(reading.step for reading in scan.usable_readings()) == list(
        range(len(scan.arrays["plan"]))
    )


def main(kills: int, kind: str) -> None:
    chance, lost, whole = random.Random(0), 0, 0
    with tempfile.TemporaryDirectory() as folder:
        for number in range(kills // KILLS_A_RUN):
            path = Path(folder) / f"{number}.{'series' if kind == 'series' else 'scan'}"
            for _ in range(KILLS_A_RUN):
                lost += kill_once(path, "1500" * (kind == "stepped"), chance.uniform(0, _LATEST_KILL_S[kind]), kind)
            if kind == "series":
                in_order = mr.resume_series(path).axis.values.tolist() == TEMPERATURES_K
                whole += in_order and all(map(is_whole, scans_in(path)))
            else:
                whole += is_whole(mr.resume(path))
    print(f"{kind}, {kills} kills: {lost} reported readings lost; {whole} of {kills // KILLS_A_RUN} resumed whole")


if __name__ == "__main__":
    for name in sys.argv[2:] or _LATEST_KILL_S:
        main(int(sys.argv[1]) if sys.argv[1:] else 50, name)
