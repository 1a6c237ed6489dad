"""Seeded scans with injected faults, over every pair of drivers: none may hang, lose a reading or misplace one.

Usage: faults.py [TRIALS] [FIRST_SEED] [KIND ...]

fixed       one scan with a given count and motion
automatic   one scan that chooses its motion, speed and filter
held        three scans on one connection, with a move and a reading by hand between them
series      three scans at two temperatures, and at a fixed focus where the stage's controller has a further axis
"""

import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from maskraster.app import Options, ScanJob, load_rig, read_scan
from maskraster.app.acquisition.connection import Connection
from maskraster.app.acquisition.devices import Devices
from maskraster.app.acquisition.series_run import SeriesRun
from maskraster.app.acquisition.setup_tools import SetupTools
from maskraster.app.datasets.dataset import Dataset
from maskraster.app.desk.scan.forecast import forecast
from maskraster.app.files.rigs import preset_names
from maskraster.app.files.scan import Scan
from maskraster.config.errors import UserError
from maskraster.config.model import changed, validated
from maskraster.config.recipe import Recipe
from maskraster.config.rig import PlateSpec, Rig
from maskraster.config.simulation import Simulation
from maskraster.drivers.detector import Detector, Sample
from maskraster.simulators.faults import Injection
from maskraster.simulators.rig import SimulatedRig

FAULTS_A_SCAN = 3
READINGS = 85
KINDS = ("fixed", "automatic", "held", "series")
HANG_S, MOST_QUESTIONS = 120, 20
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
    samples: list[tuple[float, tuple[float, float], dict[str, float]]] = field(default_factory=list)
    """Each value that the driver returned in the present scan, where the plate really was, and the true settings."""
    scans: int = 0
    sweeps: int = 0
    questions: list[str] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)

    @property
    def silent(self) -> bool:
        return not all(fault.reported for fault in self.faults)


class Witness:
    """Stands between the engine and the detector's driver."""

    def __init__(self, detector: Detector, simulator: SimulatedRig, trial: Trial) -> None:
        self._detector, self._simulator, self._trial = detector, simulator, trial

    def __getattr__(self, name: str) -> Any:
        return getattr(self._detector, name)

    def read(self) -> Sample:
        bench = self._simulator.bench
        began_s = bench.clock.now()
        sample = self._detector.read()
        settings = {name: each.value for name, each in self._simulator.further.items()}
        self._trial.samples.append((sample.level, bench.position((began_s + bench.clock.now()) / 2), settings))
        return sample


class Troubled(Connection):
    """Its first use lays out the faults for all that follows."""

    def __init__(self, trial: Trial, seed: int, scans: int, duration_s: float) -> None:
        super().__init__()
        self._trial, self._faults = trial, (seed, FAULTS_A_SCAN * scans, duration_s)
        self.simulator: SimulatedRig | None = None

    @contextmanager
    def use(self, *given: Any, **parts: Any) -> Iterator[Devices]:
        with super().use(*given, **parts) as devices:
            assert devices.simulator
            if not self.simulator:
                (seed, count, duration_s), self.simulator = self._faults, devices.simulator
                self._trial.faults = self.simulator.schedule_faults(
                    seed, count, self.simulator.clock.now() + 20 + duration_s
                )
            assert devices.simulator is self.simulator, "the bench was not held"
            devices.detector = Witness(devices.detector, self.simulator, self._trial)
            yield devices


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


def with_further_settings(rig: Rig) -> Rig:
    heater = load_rig("simulated-series").settings["temperature"].model_dump() | {"reply_timeout_s": 0.1}
    focus = {"driver": "stage", "lowest": 0, "highest": 10}
    axes = {"esp": {"axis": 3}, "gcs": {"axis": "3"}, "zaber": {"device": 3, "microstep_um": 0.047625}}
    own = {"focus": focus | axes[rig.stage.driver]} if rig.stage.driver in axes else {}
    return rig.with_settings(
        settings={"temperature": heater} | own, simulation={"effects": {"contrast": "temperature"}}
    )


def run_trial(seed: int, path: Path, kind: str = "fixed") -> Trial:
    trial, rig = Trial(), with_further_settings(rig_for(seed)) if kind == "series" else rig_for(seed)
    recipe = Recipe(readings=READINGS, motion="continuous" if seed % 3 == 2 else "step", settling="full")
    if kind == "automatic" or (kind != "fixed" and seed % 3):
        rig, recipe = rig.with_settings(plate={"rows": 17}), Recipe()  # which makes about as many readings
    scans = 3 if kind in ("held", "series") else 1
    with closing(Troubled(trial, seed, scans, scans * forecast(rig, recipe, {}).duration_s)) as connection:
        options = Options(live=False, connection=connection)
        if kind == "series":
            series = {"setting": "temperature", "values": [400, 340, 400]}
            recipe = changed(recipe, series=series, settings=dict.fromkeys(rig.settings.keys() - {"temperature"}, 5))
            run = SeriesRun.new(path.with_suffix(".series"), rig, recipe, options, overwrite=True)
            run.take(lambda job: _see_through(job, connection, trial))
            return trial
        for number in range(scans):
            if number:
                _by_hand(rig, connection, trial)
            # A fault while connecting is told to the operator, who mends it and starts again.
            for _ in range(MOST_QUESTIONS):
                if _see_through(ScanJob.new(path, rig, recipe, options, True), connection, trial, may_refuse=True):
                    break
            else:
                trial.failures.append("never connected")
    return trial


def _by_hand(rig: Rig, connection: Troubled, trial: Trial) -> None:
    tools = SetupTools(connection, rig, lambda _: True)
    try:
        tools.go_to(5, 3)
        reading = tools.read()
        place = np.multiply(trial.samples[-1][1][::-1], rig.plate.pitch_mm)
        if np.abs(place - reading.at_mm).max() > MISPLACED_CELLS * rig.plate.pitch_mm and not trial.silent:
            trial.failures.append("read a point at a wrong position")
    except UserError:
        connection.simulator.mend()
    finally:
        tools.release()


def _see_through(job: ScanJob, connection: Troubled, trial: Trial, may_refuse: bool = False) -> bool:
    """Whether the scan began."""
    trial.samples, asked = [], len(trial.questions)
    job.start()
    deadline = time.monotonic() + HANG_S
    while not job.wait(0.005):
        if time.monotonic() > deadline or len(trial.questions) > asked + MOST_QUESTIONS:
            job.control.halt()
            job.wait()
            trial.failures.append("hung")
            return True
        if question := job.status.question:
            # The operator removes the cause, and says to go on.
            trial.questions.append(question.kind)
            connection.simulator.mend()
            job.control.agree(question)
    if may_refuse and isinstance(job.error, UserError) and not job.devices and connection.simulator:
        connection.simulator.mend()
        return False
    trial.scans += 1
    trial.failures += [f"failed: {job.error!r}"] if job.error else _judge(read_scan(job.path), trial)
    return True


def _judge(scan: Scan, trial: Trial) -> Iterator[str]:
    values, places, settings = (np.array(part) for part in zip(*trial.samples, strict=True))
    trial.sweeps += scan.recipe.motion == "continuous"
    if not np.array_equal(values, [reading.value for reading in scan.readings], equal_nan=True):
        yield "lost a reading"
        return
    usable = scan.usable_readings()
    if sorted(reading.step for reading in usable) != list(range(len(scan.arrays["plan"]))):
        yield "left a position out"
    kept = [not reading.flags for reading in scan.readings]
    for name, wanted in scan.recipe.settings.items():
        if max(abs(true[name] - wanted) for true in settings[kept]) > scan.rig.settings[name].leeway:
            yield f"used a wrong {name}"
    used = places[kept]
    errors = used - [(reading.row, reading.col) for reading in usable]
    if np.abs(errors).max() > MISPLACED_CELLS:
        all_alike = np.ptp(errors, axis=0).max() <= MISPLACED_CELLS
        yield "used a wrong position" if not trial.silent else SILENT_FAILURES[bool(all_alike)]
    else:
        dataset = Dataset.of_scan(scan)
        expected = dataset.measurements.sensing.forward(scan.arrays["truth"])
        at_rest = [reading.rest_s > 0 for reading in usable]
        if (
            np.abs([reading.value for reading in usable] - expected)[at_rest].max(initial=0)
            > WRONG_VALUE * expected.std()
        ):
            yield "used a wrong value"


def main(trials: int, first_seed: int, kind: str) -> None:
    failures: Counter[str] = Counter()
    faults: Counter[str] = Counter()
    scans = sweeps = silent = 0
    for seed in range(first_seed, first_seed + trials):
        with tempfile.TemporaryDirectory() as folder:
            trial = run_trial(seed, Path(folder) / "trial.scan", kind)
        faults.update(fault.fault for fault in trial.faults)
        failures.update(trial.failures)
        scans, sweeps, silent = scans + trial.scans, sweeps + trial.sweeps, silent + trial.silent
        if trial.failures:
            rig, injected = rig_for(seed), [f"{f.role} {f.fault} at {f.at_s:.0f} s" for f in trial.faults]
            print(seed, rig.stage.driver, rig.detector.driver, trial.failures, injected, trial.questions, flush=True)
    print(f"{kind}: {trials} trials with {scans} scans, {sweeps} of them swept, and {faults.total()} faults")
    print(f"{silent} trials had a fault that nothing reports. Failures: {dict(failures) or 'none'}")


if __name__ == "__main__":
    for name in sys.argv[3:] or KINDS:
        main(int(sys.argv[1]) if sys.argv[1:] else 200, int(sys.argv[2]) if sys.argv[2:] else 0, name)
