"""The calibrations by name, and the way through one for scripts and the command line."""

from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

from maskraster.app.acquisition.connection import Connection
from maskraster.app.acquisition.job import Options, ScanJob
from maskraster.app.calibration.alignment import TargetAlignment
from maskraster.app.calibration.levels import BlankAndMirror, TwoLoads
from maskraster.app.calibration.noise import NoiseCheck
from maskraster.app.calibration.procedure import Procedure, Proposal
from maskraster.app.calibration.session import Session
from maskraster.app.common.file_names import made_folder, next_scan_path
from maskraster.app.common.home import home_folder
from maskraster.app.files.scan import Scan
from maskraster.app.files.scanfile import read_scan
from maskraster.config.errors import UserError
from maskraster.config.model import Model, validated
from maskraster.config.recipe import with_region
from maskraster.config.rig import Rig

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
    return cast(Procedure, validated(PROCEDURES[name], with_region(settings), "The calibration"))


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
    # A simulated rig needs no consent to home, and each of its scans gets a bench of its own.
    if not options.connection and not session.rig.simulated:
        with closing(Connection()) as connection:
            return see_through(session, folder, replace(options, connection=connection), ready, run)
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
        options = replace(options, home=False)
    return session.proposal()
