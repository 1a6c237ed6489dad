"""Seeded scans with injected faults, over every pair of drivers: none may hang, lose a reading or misplace one.

Usage: faults.py [SCANS] [FIRST_SEED]
"""

import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from maskraster.app import Options, ScanJob, load_rig, read_scan
from maskraster.app.acquisition.scan_setup import OpenScan, open_new
from maskraster.app.datasets.dataset import Dataset
from maskraster.app.files.rigs import preset_names
from maskraster.app.files.scan import Scan
from maskraster.config.model import changed, validated
from maskraster.config.recipe import Recipe
from maskraster.config.rig import PlateSpec, Rig
from maskraster.config.simulation import Simulation
from maskraster.drivers.detector import Detector, Sample
from maskraster.simulators.bench import Bench
from maskraster.simulators.faults import Injection

FAULTS_A_SCAN = 3
READINGS = 85
HANG_S = 120
MISPLACED_CELLS = 0.3
WRONG_VALUE = 0.4
"""Of the readings' spread. It catches a reply that belongs to another position."""
SILENT_FAILURES = ("missed a silent slip", "shifted whole by a silent slip before its first reading")

_PRESETS = [load_rig(name) for name in preset_names()]
_REAL = [rig for rig in _PRESETS if not rig.simulated]
STAGES = list({rig.stage.driver: rig for rig in _REAL if rig.geometry.origin_mm}.values())
DETECTORS = list({rig.detector.driver: rig.detector for rig in _REAL}.values())


@dataclass
class Trial:
    faults: list[Injection] = field(default_factory=list)
    samples: list[tuple[float, tuple[float, float]]] = field(default_factory=list)
    """Each value that the driver returned, and where the plate really was."""
    questions: list[str] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)

    @property
    def silent(self) -> bool:
        return not all(fault.reported for fault in self.faults)


class Witness:
    """Stands between the engine and the detector's driver."""

    def __init__(self, detector: Detector, bench: Bench, trial: Trial) -> None:
        self._detector, self._bench, self._trial = detector, bench, trial

    def __getattr__(self, name: str) -> Any:
        return getattr(self._detector, name)

    def read(self) -> Sample:
        began_s = self._bench.clock.now()
        sample = self._detector.read()
        self._trial.samples.append((sample.level, self._bench.position((began_s + self._bench.clock.now()) / 2)))
        return sample


def rig_for(seed: int) -> Rig:
    base, detector = STAGES[seed % len(STAGES)], DETECTORS[seed // len(STAGES) % len(DETECTORS)]
    bench = {"scene": "scissors", "speed": "max", "seed": seed, "ideal": True, "radiometer": {"system_k": 100}}
    short_traces = {"averages": 2, "range_ps": 20} if "averages" in detector.settings else {}
    bench["tds"] = {"layers": [], "height_um": 0, "noise": 1e-5}
    return changed(
        base,
        plate=PlateSpec(rows=11),
        stage=changed(base.stage, reply_timeout_s=0.1),
        detector=changed(detector, reply_timeout_s=0.1, **short_traces),
        simulation=validated(Simulation, bench, "The bench"),
    )


def run_trial(seed: int, path: Path) -> Trial:
    trial = Trial()
    recipe = Recipe(readings=READINGS, motion="continuous" if seed % 3 == 2 else "step", settling="full")
    job = ScanJob(path, Options(live=False), _with_faults(path, rig_for(seed), recipe, seed, trial)).start()
    deadline = time.monotonic() + HANG_S
    while not job.wait(0.005):
        if time.monotonic() > deadline or len(trial.questions) > 20:
            job.control.halt()
            trial.failures.append("hung")
            return trial
        if (question := job.status.question) and job.devices and job.devices.simulator:
            # The operator removes the cause, and says to go on.
            trial.questions.append(question.kind)
            job.devices.simulator.mend()
            job.control.agree(question)
    trial.failures += [f"failed: {job.error!r}"] if job.error else _judge(read_scan(path), trial)
    return trial


@contextmanager
def _with_faults(path: Path, rig: Rig, recipe: Recipe, seed: int, trial: Trial) -> Iterator[OpenScan]:
    with open_new(path, rig, recipe, True, None, None) as opened:
        simulator = opened.devices.simulator
        assert simulator
        opened.devices.detector = Witness(opened.devices.detector, simulator.bench, trial)
        until_s = simulator.clock.now() + 20 + opened.planner.plan().duration_s
        trial.faults = simulator.schedule_faults(seed, FAULTS_A_SCAN, until_s)
        yield opened


def _judge(scan: Scan, trial: Trial) -> Iterator[str]:
    values, places = (np.array(part) for part in zip(*trial.samples, strict=True))
    if not np.array_equal(values, [reading.value for reading in scan.readings], equal_nan=True):
        yield "lost a reading"
        return
    usable = scan.usable_readings()
    if sorted(reading.step for reading in usable) != list(range(len(scan.arrays["plan"]))):
        yield "left a position out"
    used = places[[not reading.flags for reading in scan.readings]]
    errors = used - [(reading.row, reading.col) for reading in usable]
    if np.abs(errors).max() > MISPLACED_CELLS:
        all_alike = np.ptp(errors, axis=0).max() <= MISPLACED_CELLS
        yield "used a wrong position" if not trial.silent else SILENT_FAILURES[bool(all_alike)]
    else:
        dataset = Dataset.of_scan(scan)
        expected = dataset.measurements.sensing.forward(scan.arrays["truth"])
        at_rest = [reading.rest_s > 0 for reading in usable]
        if np.abs([reading.value for reading in usable] - expected)[at_rest].max() > WRONG_VALUE * expected.std():
            yield "used a wrong value"


def main(scans: int = 1000, first_seed: int = 0) -> None:
    failures: Counter[str] = Counter()
    faults: Counter[str] = Counter()
    silent = 0
    with tempfile.TemporaryDirectory() as folder:
        for seed in range(first_seed, first_seed + scans):
            trial = run_trial(seed, Path(folder) / f"{seed % 50}.scan")
            faults.update(fault.fault for fault in trial.faults)
            failures.update(trial.failures)
            silent += trial.silent
            if trial.failures:
                rig, injected = rig_for(seed), [f"{f.role} {f.fault} at {f.at_s:.0f} s" for f in trial.faults]
                print(
                    seed, rig.stage.driver, rig.detector.driver, trial.failures, injected, trial.questions, flush=True
                )
    print(f"{scans} scans with {faults.total()} faults of {len(faults)} kinds; {silent} had one that nothing reports")
    print(f"failures: {dict(failures) or 'none'}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
