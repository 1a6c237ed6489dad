"""A whole calibration in one call, for scripts and the command line."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, cast

from maskraster.app.acquisition.control import Question
from maskraster.app.acquisition.devices import with_own_objects
from maskraster.app.acquisition.foreground import run_to_end
from maskraster.app.acquisition.job import Options, ScanJob
from maskraster.app.calibration.alignment import TargetAlignment
from maskraster.app.calibration.levels import BlankAndMirror, TwoLoads
from maskraster.app.calibration.noise import NoiseCheck
from maskraster.app.calibration.procedure import Procedure, Proposal
from maskraster.app.calibration.session import Session
from maskraster.app.common.file_names import made_folder, next_scan_path
from maskraster.app.common.home import home_folder
from maskraster.app.files.rigs import load_rig
from maskraster.app.files.scan import Scan
from maskraster.app.files.scanfile import read_scan
from maskraster.config.errors import UserError
from maskraster.config.model import Model, validated
from maskraster.config.rig import Rig
from maskraster.drivers.detector import Detector
from maskraster.drivers.stage import Stage

PROCEDURES: dict[str, type[Model]] = {
    "align": TargetAlignment,
    "loads": TwoLoads,
    "mirror": BlankAndMirror,
    "noise": NoiseCheck,
}


def procedure_named(name: str, **settings: Any) -> Procedure:
    """Settings of None keep their defaults."""
    if name not in PROCEDURES:
        raise UserError(f"There is no calibration {name!r}. Choose one of {', '.join(PROCEDURES)}.")
    given = {key: value for key, value in settings.items() if value is not None}
    return cast(Procedure, validated(PROCEDURES[name], given, "The calibration"))


def calibrate(
    name: str,
    rig: Rig | str | Path = "simulated",
    *,
    scans: Sequence[Scan | str | Path] = (),
    ready: Callable[[str], bool] | None = None,
    ask: Callable[[Question], bool] | None = None,
    speed: float | str | None = None,
    folder: str | Path | None = None,
    home: bool = False,
    stage: Stage | None = None,
    detector: Detector | None = None,
    **settings: Any,
) -> Proposal:
    """Take the procedure's scans into `folder`, or use `scans` taken before. Nothing changes until `Proposal.save`.

    On a real rig `ready` is given each instruction, and the stage moves only once it returns True.
    """
    procedure, rig = procedure_named(name, **settings), load_rig(rig)
    if scans:
        return from_scans(procedure, rig, scans)
    rig = with_own_objects(rig, stage, detector)
    options = Options(live=False, home=home, stage=stage, detector=detector)
    return see_through(Session(procedure, rig, speed), folder, options, ready, lambda job: run_to_end(job, ask))


def from_scans(procedure: Procedure, rig: Rig, scans: Sequence[Scan | str | Path]) -> Proposal:
    names = [step.recipe.sample.lower() for step in procedure.steps(rig)]
    if len(scans) != len(names):
        raise UserError(f"This calibration takes one scan each of: {', then '.join(names)}. It was given {len(scans)}.")
    return procedure.propose(rig, [scan if isinstance(scan, Scan) else read_scan(scan) for scan in scans])


def see_through(
    session: Session,
    folder: str | Path | None,
    options: Options,
    ready: Callable[[str], bool] | None,
    run: Callable[[ScanJob], object],
) -> Proposal:
    folder = made_folder(Path(folder) if folder else home_folder() / "calibration")
    agreed = None
    while step := session.step:
        if step is not agreed and not session.rig.simulated and not (ready and ready(step.instruction)):
            hint = "" if ready else " It needs consent: run it where it can ask (in Python, pass `ready`)."
            raise UserError(f"The scan was not started, and nothing is changed.{hint}")
        agreed, job = step, session.job(next_scan_path(folder, step.recipe.sample), options)
        try:
            run(job)
        except UserError:
            if not session.overloaded:
                raise
        session.take(job)
    return session.proposal()
