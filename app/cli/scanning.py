"""The commands that move the stage."""

from pathlib import Path
from typing import Annotated

import typer

from maskraster.config.errors import UserError

Speed = Annotated[str | None, typer.Option(metavar="20|max", help="Simulated rigs: bench seconds per real second.")]
Home = Annotated[bool, typer.Option("--home", help="Home the stage if it needs it, without asking.")]
Notify = Annotated[str | None, typer.Option(metavar="COMMAND", help="Run this when the scan ends or meets a fault.")]
Traffic = Annotated[Path | None, typer.Option(metavar="FILE", help="Log every exchange with the instruments.")]
Order = Annotated[
    str | None,
    typer.Option(metavar="NAME", help="progressive, raster, random, equal, adaptive, adaptive-sequential."),
]


def scan(
    output: Annotated[Path, typer.Option("--output", "-o", metavar="RUN.scan|RUN.series", help="What to write.")],
    rig: Annotated[str, typer.Option(metavar="FILE|PRESET", help="The rig.")] = "simulated",
    readings: Annotated[
        str | None, typer.Option(metavar="353|20%|3x", help="A count, a share or full passes, read at rest.")
    ] = None,
    duration: Annotated[
        str | None, typer.Option(metavar="90s|20min|2h", help="Take the best image that fits this time.")
    ] = None,
    order: Order = None,
    continuous: Annotated[bool, typer.Option("--continuous", help="Read while the stage sweeps.")] = False,
    stepped: Annotated[bool, typer.Option("--stepped", help="Stop at each position.")] = False,
    sweep_speed: Annotated[float | None, typer.Option(metavar="MM/S", help="Of each axis during a sweep.")] = None,
    settle: Annotated[
        bool, typer.Option("--settle", help="Wait for the lock-in to settle fully at each position.")
    ] = False,
    region: Annotated[
        str | None,
        typer.Option(metavar="WxH[+X+Y]", help="Raster mode: move the sample over this region, in mm. Needs --step."),
    ] = None,
    step: Annotated[str | None, typer.Option(metavar="MM", help="Raster mode: the pixel size.")] = None,
    survey: Annotated[
        Path | None,
        typer.Option(metavar="WIDE.scan", help="Zoom into this raster, by default at a quarter of its step."),
    ] = None,
    largest_gap: Annotated[
        float | None, typer.Option(metavar="MM", help="Adaptive raster: miss no round defect of this diameter.")
    ] = None,
    wavelength: Annotated[str | None, typer.Option(metavar="MM", help="Replaces the rig's, for this scan.")] = None,
    gap: Annotated[str | None, typer.Option(metavar="MM|auto", help="Replaces the rig's, for this scan.")] = None,
    pitch: Annotated[str | None, typer.Option(metavar="MM", help="Simulated rigs: the size of a cell.")] = None,
    method: Annotated[str | None, typer.Option(metavar="NAME", help="The solver that judges the stop rules.")] = None,
    stop_at: Annotated[float | None, typer.Option(metavar="DB", help="Scan until the image has this PSNR.")] = None,
    stop_when_steady: Annotated[
        bool, typer.Option("--stop-when-steady", help="Stop when the image no longer improves.")
    ] = False,
    stop_when_decoded: Annotated[
        bool, typer.Option("--stop-when-decoded", help="Stop when a QR code can be read.")
    ] = False,
    sample: Annotated[str | None, typer.Option(metavar="TEXT", help="The sample's name.")] = None,
    notes: Annotated[str | None, typer.Option(metavar="TEXT", help="Kept with the scan.")] = None,
    value: Annotated[
        list[str] | None, typer.Option(metavar="NAME=VALUE", help="Your own value, kept with the scan; repeatable.")
    ] = None,
    fixed: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="NAME=VALUE", help="Set a further setting of the rig; repeatable."),
    ] = None,
    vary: Annotated[
        str | None, typer.Option(metavar="NAME=FROM:TO:STEP", help="A series: step a further setting. Also NAME=1,2,5.")
    ] = None,
    repeats: Annotated[int | None, typer.Option(metavar="N", help="A series: scans at each value.")] = None,
    interval: Annotated[
        str | None, typer.Option(metavar="10min", help="A series: from the start of one scan to the next.")
    ] = None,
    start: Annotated[
        str | None, typer.Option(metavar="22:00", help="Wait for this time, or for a date and time. It homes first.")
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Run this rig on emulators of its instruments.")] = False,
    scene: Annotated[str | None, typer.Option(metavar="NAME|PICTURE", help="Simulated rigs: the sample.")] = None,
    speed: Speed = None,
    seed: Annotated[int | None, typer.Option(metavar="N", help="Of the simulation and the random order.")] = None,
    reconnect: Annotated[
        str | None, typer.Option(metavar="10min", help="After a fault, try this long to reconnect and go on.")
    ] = None,
    home: Home = False,
    notify: Notify = None,
    traffic: Traffic = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace an existing scan file.")] = False,
) -> None:
    """Scan a sample, or take a series. Ctrl-C halts the stage, and the scan can be resumed."""
    from maskraster.app.acquisition.job import Options, ScanJob
    from maskraster.app.acquisition.series_run import SeriesRun
    from maskraster.app.api import rig_and_recipe
    from maskraster.app.cli.progress import run_in_terminal, run_series_in_terminal
    from maskraster.app.files.rigs import dry_run_of, load_rig, with_waves
    from maskraster.app.files.series import is_series

    if continuous and stepped:
        raise UserError("A scan is either --continuous or --stepped. Leave both out to get the quicker one.")
    recipe = {
        "readings": readings,
        "duration_s": duration,
        "order": order,
        "motion": "continuous" if continuous else "step" if stepped else None,
        "sweep_mm_s": sweep_speed,
        "largest_gap_mm": largest_gap,
        "settling": "full" if settle else None,
        "region": region,
        "step": step,
        "survey": survey,
        "method": method,
        "stop_at_psnr_db": stop_at,
        "stop_when_steady": stop_when_steady,
        "stop_when_decoded": stop_when_decoded,
        "sample": sample,
        "notes": notes,
        "reconnect_s": reconnect,
        "named_values": value,
        "settings": fixed,
        "vary": vary,
        "repeats": repeats,
        "interval_s": interval,
        "start": start,
    }
    loaded = dry_run_of(load_rig(rig)) if dry_run else load_rig(rig)
    loaded, checked = rig_and_recipe(with_waves(loaded, wavelength, gap, pitch), scene, speed, seed, recipe)
    # Nobody can follow an estimate at full speed.
    live = not loaded.simulation or loaded.simulation.speed != "max"
    if checked.series or is_series(output):
        run_series_in_terminal(SeriesRun.new(output, loaded, checked, Options(live, home, notify), overwrite), traffic)
    else:
        run_in_terminal(ScanJob.new(output, loaded, checked, Options(live, home, notify), overwrite), traffic)


def resume(
    file: Annotated[Path, typer.Argument(metavar="RUN.scan|RUN.series")],
    readings: Annotated[
        str | None, typer.Option(metavar="700|40%|2x", help="Extend the scan to this amount in all.")
    ] = None,
    rig: Annotated[
        str | None, typer.Option(metavar="FILE", help="Take addresses and travel limits from this rig.")
    ] = None,
    speed: Speed = None,
    home: Home = False,
    notify: Notify = None,
    traffic: Traffic = None,
) -> None:
    """Go on with an interrupted scan or series, or extend a finished scan."""
    from maskraster.app.acquisition.job import Options, ScanJob
    from maskraster.app.acquisition.series_run import SeriesRun
    from maskraster.app.cli.progress import run_in_terminal, run_series_in_terminal
    from maskraster.app.files.rigs import load_rig
    from maskraster.app.files.series import is_series

    ports, options = load_rig(rig) if rig else None, Options(speed != "max", home, notify)
    if not is_series(file):
        run_in_terminal(ScanJob.resuming(file, options, readings, speed, ports), traffic)
    elif readings:
        raise UserError("--readings extends one scan. Name a scan in the series' folder, or leave it out.")
    else:
        run_series_in_terminal(SeriesRun.resuming(file, options, speed, ports), traffic)
