"""What the commands do, as functions. `maskraster.app` offers them by name."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import fields, replace
from io import BytesIO
from pathlib import Path
from typing import TYPE_CHECKING, Any

from maskraster.app import pipeline
from maskraster.app.acquisition.choice import chosen
from maskraster.app.acquisition.connection import Connection, open_devices
from maskraster.app.acquisition.control import Question
from maskraster.app.acquisition.devices import with_own_objects
from maskraster.app.acquisition.foreground import run_to_end
from maskraster.app.acquisition.job import Options, ScanJob
from maskraster.app.acquisition.planning import Plan, Planner
from maskraster.app.acquisition.series_run import SeriesRun
from maskraster.app.acquisition.zooming import with_survey
from maskraster.app.common.notebook import progress
from maskraster.app.files.rigs import load_rig, with_simulation
from maskraster.app.files.scan import Scan
from maskraster.app.files.scan_geometry import geometry_of
from maskraster.app.files.scanfile import read_scan
from maskraster.app.mistakes import MISTAKES
from maskraster.app.series import SeriesImages, read_series
from maskraster.config.model import validated
from maskraster.config.recipe import Recipe, with_region, with_series
from maskraster.config.rig import Rig
from maskraster.drivers.detector import Detector
from maskraster.drivers.stage import Stage

if TYPE_CHECKING:
    from maskraster.app.calibration.procedure import Proposal

RigLike = Rig | str | Path
Ask = Callable[[Question], bool] | None


def scan(
    path: str | Path,
    rig: RigLike = "simulated",
    *,
    scene: str | Path | None = None,
    speed: float | str | None = None,
    seed: int | None = None,
    overwrite: bool = False,
    ask: Ask = None,
    **settings: Any,
) -> Scan:
    """Take a scan. Each reading is on disk before it is reported.

    Parameters
    ----------
    path
        The scan file to write. Its name ends in .scan.
    rig
        A preset's name, a rig file or a `Rig`.
    scene, speed, seed
        For a simulated rig: a built-in scene or a picture; times faster than the bench, or "max"; the noise's seed.
        `seed` also chooses the random order.
    overwrite
        Whether to replace an existing file.
    ask
        Is given each question, such as whether to home, and returns whether to go on. Without it a question ends the
        scan.
    **settings
        The fields of `Recipe`, such as `readings="20%"`, and of `Options`, such as `home=True`. For raster mode give
        `region="30x20"` and `step=1`, in millimetres. `survey="wide.scan"` makes the scan a zoom into that one.

    Returns
    -------
    What the file holds.

    Raises
    ------
    UserError
        If a setting is wrong, or a fault ends the scan. The readings so far are kept, and `resume` goes on.
    """
    options = _options_among(settings)
    _run(ScanJob.new(path, *rig_and_recipe(rig, scene, speed, seed, settings), options, overwrite), ask)
    return read_scan(path)


def resume(
    path: str | Path,
    *,
    readings: int | str | None = None,
    speed: float | str | None = None,
    rig: RigLike | None = None,
    ask: Ask = None,
    **options: Any,
) -> Scan:
    """Go on with an interrupted scan, or extend a finished one.

    Parameters
    ----------
    path, speed, ask
        As for `scan`.
    readings
        The total to reach.
    rig
        Gives only the instruments' addresses and the stage's travel limits, where these have changed.
    **options
        The fields of `Options`.

    Returns
    -------
    What the file holds.

    Raises
    ------
    UserError
        If the scan is complete already, the sample or the detector has changed, or a fault ends the scan.
    """
    total, ports = None if readings is None else str(readings), load_rig(rig) if rig else None
    _run(ScanJob.resuming(path, replace(Options(live=False), **options), total, speed, ports), ask)
    return read_scan(path)


def scan_series(
    path: str | Path,
    rig: RigLike = "simulated",
    *,
    vary: Mapping[str, Sequence[float] | str] | None = None,
    repeats: int | None = None,
    interval_s: float | str | None = None,
    scene: str | Path | None = None,
    speed: float | str | None = None,
    seed: int | None = None,
    overwrite: bool = False,
    ask: Ask = None,
    **settings: Any,
) -> SeriesImages:
    """Take a series of scans on one connection, so that the stage homes once.

    Parameters
    ----------
    path
        The folder to make. Its name ends in .series.
    vary
        One of the rig's further settings with its values, such as `{"frequency": [90, 95, 100]}`.
    repeats
        Scans at each value.
    interval_s
        From the start of one scan to the start of the next.
    overwrite
        Whether to move an existing series to the bin.
    rig, scene, speed, seed, ask, **settings
        As for `scan`. They include `start`, `named_values` and `functions`.

    Returns
    -------
    The series, as `read_series` gives it.

    Raises
    ------
    UserError
        If a value is outside the rig's limits, or a fault ends a scan. `resume_series` then goes on.
    """
    options = _options_among(settings)
    settings |= {"vary": vary, "repeats": repeats, "interval_s": interval_s}
    run = SeriesRun.new(path, *rig_and_recipe(rig, scene, speed, seed, settings), options, overwrite)
    run.take(lambda job: _run(job, ask))
    return read_series(path)


def resume_series(
    path: str | Path, *, speed: float | str | None = None, rig: RigLike | None = None, ask: Ask = None, **options: Any
) -> SeriesImages:
    """Go on with a series that was interrupted.

    Parameters
    ----------
    path
        The .series folder.
    speed, rig, ask, **options
        As for `resume`. The rig also gives the further settings as they are now.

    Returns
    -------
    The series, as `read_series` gives it.

    Raises
    ------
    UserError
        If the series is complete already, or a fault ends a scan.
    """
    run = SeriesRun.resuming(path, replace(Options(live=False), **options), speed, load_rig(rig) if rig else None)
    run.take(lambda job: _run(job, ask))
    return read_series(path)


def plan(rig: RigLike = "simulated", **recipe: Any) -> Plan:
    """Plan a scan without taking it. It connects to the rig to learn its speed; nothing moves.

    Parameters
    ----------
    rig, **recipe
        As for `scan`.

    Returns
    -------
    The positions, their count and the bench time.

    Raises
    ------
    UserError
        If a setting is wrong, or an instrument does not answer.
    """
    parts = {name: recipe.pop(name, None) for name in ("stage", "detector", "connection", "functions")}
    rig, checked = rig_and_recipe(rig, None, None, recipe.pop("seed", None), recipe)
    rig = with_own_objects(rig, parts["stage"], parts["detector"])
    with open_devices(rig, geometry_of(rig, checked.region), **parts) as devices:
        return chosen(Planner(rig, checked, devices.geometry, devices.stage_info, devices.detector_info)).plan()


def calibrate(
    name: str,
    rig: RigLike = "simulated",
    *,
    scans: Sequence[Scan | str | Path] = (),
    ready: Callable[[str], bool] | None = None,
    ask: Ask = None,
    speed: float | str | None = None,
    folder: str | Path | None = None,
    home: bool = False,
    stage: Stage | None = None,
    detector: Detector | None = None,
    connection: Connection | None = None,
    **settings: Any,
) -> "Proposal":  # noqa: UP037 (a notebook reads the signature, and the class is slow to import)
    """Carry out a calibration.

    Parameters
    ----------
    name
        "align", "loads", "mirror" or "noise".
    rig, ask, speed, home, stage, detector, connection
        As for `scan`.
    scans
        Scans taken before, to use in the place of new ones.
    ready
        On a real rig it is given each instruction, and the stage moves only once it returns True.
    folder
        For the new scans.
    **settings
        Those of the procedure, such as `hot_k`.

    Returns
    -------
    What was found, and the calibrated rig. Nothing changes until `Proposal.save`.

    Raises
    ------
    UserError, InputError
        If a setting is wrong, a scan fails, or the scans do not support a calibration.
    """
    from maskraster.app.calibration import catalogue, session

    procedure, rig = catalogue.procedure_named(name, **settings), load_rig(rig)
    if scans:
        return catalogue.from_scans(procedure, rig, scans)
    steps = session.Session(procedure, with_own_objects(rig, stage, detector), speed)
    options = Options(live=False, home=home, stage=stage, detector=detector, connection=connection)
    return catalogue.see_through(steps, folder, options, ready, lambda job: _run(job, ask))


def rig_and_recipe(
    rig: RigLike, scene: str | Path | None, speed: float | str | None, seed: int | None, recipe: dict[str, Any]
) -> tuple[Rig, Recipe]:
    """One seed serves the random order and the simulated bench. Settings of None keep their defaults."""
    rig = load_rig(rig)
    scene = None if scene is None else str(scene)
    rig = with_simulation(rig, scene=scene, speed=speed, seed=seed if rig.simulated else None)
    return rig, validated(Recipe, with_series(with_region(with_survey(recipe | {"seed": seed}))), "The recipe")


def inline_figure(shown: Any) -> bytes | None:
    """A scan's preview, a cube's default view, a picture or curves, as a PNG for a notebook. None if it has none."""
    from maskraster.app.export.figures import draw_figure
    from maskraster.app.export.graphs import Curves, draw_curves

    if isinstance(shown, Curves):
        draw_curves(shown, png := BytesIO(), ".png", dpi=130)
        return png.getvalue()
    with suppress(*MISTAKES):
        shown = pipeline.picture_of(pipeline.read_dataset(shown), live=True) if isinstance(shown, Scan) else shown
        draw_figure(shown.picture() if hasattr(shown, "picture") else shown, png := BytesIO(), ".png", dpi=130)
        return png.getvalue()
    return None


def _options_among(settings: dict[str, Any]) -> Options:
    """It takes them out of the settings."""
    options = {field.name: settings.pop(field.name) for field in fields(Options) if field.name in settings}
    return replace(Options(live=False), **options)


def _run(job: ScanJob, ask: Ask) -> None:
    with progress("Connecting") as show:
        run_to_end(job, ask, lambda status: show(str(status), status.done / (status.total or 1)))
