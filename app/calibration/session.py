"""Takes a procedure through its scans, one `ScanJob` each, so that consent, Stop and Halt work as in any scan."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from maskraster.app.acquisition.control import State
from maskraster.app.acquisition.job import Options, ScanJob
from maskraster.app.acquisition.scan_setup import OpenScan, open_new
from maskraster.app.calibration.detector_ranges import wider_range
from maskraster.app.calibration.procedure import Procedure, Proposal, Step
from maskraster.app.files.rigs import with_simulation
from maskraster.app.files.scan import Flag, Reading, Scan
from maskraster.config.errors import UserError
from maskraster.config.rig import Rig

_OVERLOADS_IN_A_ROW = 2
"""One may be a spike."""


class Session:
    """While there is a `step`: show its instruction, run its `job`, and `take` that. Then ask for the `proposal`."""

    def __init__(self, procedure: Procedure, rig: Rig, speed: float | str | None = None) -> None:
        self.procedure, self.rig = procedure, rig
        self.steps = procedure.steps(rig)
        self.scans: list[Scan] = []
        self.paths: list[Path] = []
        self.widened: str | None = None
        """Says so if an overload made the scans move to a less sensitive range."""
        self._scanning = with_simulation(rig, speed=speed)
        self._overloads = 0

    @property
    def step(self) -> Step | None:
        return self.steps[len(self.scans)] if len(self.scans) < len(self.steps) else None

    @property
    def overloaded(self) -> bool:
        """Whether the last job was stopped for that. `take` then readies the same step on a wider range."""
        return self._overloads >= _OVERLOADS_IN_A_ROW

    def job(self, path: Path, options: Options | None = None) -> ScanJob:
        """The step's scan, not yet started."""
        step, rig, options = self.step, self._scanning, options or Options(live=False)
        assert step
        if rig.simulation:
            # Its own seed, or the scans would share their noise and flatter each other.
            rig = with_simulation(rig, **step.bench, seed=rig.simulation.seed + 1000 * (len(self.scans) + 1))

        def watch(reading: Reading) -> None:
            if not self.overloaded:
                self._overloads = self._overloads + 1 if Flag.OVERLOAD in reading.flags else 0
            if self.overloaded:
                job.control.stop()

        @contextmanager
        def setup() -> Iterator[OpenScan]:
            with open_new(path, rig, step.recipe, False, options.stage, options.detector, options.connection) as opened:
                positions = step.replan(opened.positions) if step.replan else opened.positions
                yield replace(opened, positions=positions, count=len(positions))

        self._overloads = 0
        job = ScanJob(path, replace(options, on_reading=watch), setup())
        return job

    def take(self, job: ScanJob) -> None:
        """Account for a job that has ended. One that was cut short leaves its step to be done again."""
        scan, status = job.snapshot(), job.status
        if scan and self.overloaded and status.state != State.HALTED:
            self._widen(scan)
        elif scan and status.state == State.FINISHED:
            self.scans.append(scan)
            self.paths.append(job.path)
        else:
            raise UserError(status.message or f"The scan was {status.state} before its end. Nothing is changed.")

    def proposal(self) -> Proposal:
        proposal = self.procedure.propose(self.rig, self.scans)
        return replace(proposal, notes=(*proposal.notes, self.widened)) if self.widened else proposal

    def _widen(self, scan: Scan) -> None:
        wider = wider_range(scan)
        if not wider:
            raise UserError("The detector is overloaded, and has no wider range to go to. Reduce the signal.")
        self._scanning = self._scanning.with_settings(detector=wider)
        [(name, value)] = wider.items()
        self.widened = f"After an overload, the detector was set to {name} = {value:g} for this calibration."
