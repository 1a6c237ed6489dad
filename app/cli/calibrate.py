"""The `calibrate` commands. Each shows what it found, and saves only when told to."""

import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from maskraster.app.cli.scanning import Home, Speed
from maskraster.config.errors import UserError

calibrate = typer.Typer(
    help="Align a rig, calibrate its values and measure its noise.", no_args_is_help=True, rich_markup_mode=None
)

RigName = Annotated[str, typer.Option(metavar="FILE|PRESET", help="The rig.")]
Output = Annotated[Path | None, typer.Option("--output", "-o", metavar="NEW.toml", help="Save the rig as this file.")]
Save = Annotated[bool, typer.Option("--save", help="Save into the rig's own file, without asking.")]
Scans = Annotated[
    list[Path] | None, typer.Option("--from", metavar="RUN.scan", help="Use scans taken before, in order.")
]
InPlace = Annotated[bool, typer.Option("--in-place", help="All is in place: start the scan without asking.")]
Readings = Annotated[str | None, typer.Option(metavar="353|20%", help="For each scan.")]
RegionText = Annotated[str | None, typer.Option(metavar="WxH[+X+Y]", help="For raster mode, in mm. Needs --step.")]
StepText = Annotated[str | None, typer.Option(metavar="MM", help="Raster mode: the pixel size.")]


@calibrate.command()
def target(
    output: Annotated[Path, typer.Option("--output", "-o", metavar="TARGET.svg|.dxf")], rig: RigName = "simulated"
) -> None:
    """Draw the alignment target for a rig, at true scale."""
    from maskraster.app.calibration.target_drawing import save_target, target_drawing
    from maskraster.app.files.rigs import load_rig

    loaded = load_rig(rig)
    save_target(loaded, output)
    typer.echo(f"Wrote {output}. {target_drawing(loaded).title}", err=True)


@calibrate.command()
def align(
    rig: RigName = "simulated",
    bright_openings: Annotated[
        bool, typer.Option("--bright-openings", help="A source shines through the target, instead of a cold load.")
    ] = False,
    readings: Readings = None,
    output: Output = None,
    save: Save = False,
    scans: Scans = None,
    in_place: InPlace = False,
    home: Home = False,
    speed: Speed = None,
) -> None:
    """Find origin, axes, pitch, backlash, polarity and resolution from a scan of the target."""
    settings = {"readings": readings, "bright_openings": bright_openings}
    _calibrate("align", settings, rig, output, save, scans, home, speed, in_place)


@calibrate.command()
def loads(
    rig: RigName = "simulated",
    cold: Annotated[float, typer.Option(metavar="KELVIN", help="The load that is scanned first.")] = 77.0,
    hot: Annotated[float, typer.Option(metavar="KELVIN")] = 295.0,
    readings: Readings = None,
    region: RegionText = None,
    step: StepText = None,
    output: Output = None,
    save: Save = False,
    scans: Scans = None,
    home: Home = False,
    speed: Speed = None,
) -> None:
    """Calibrate in kelvin, from scans of a cold and a hot load."""
    settings = {"cold_k": cold, "hot_k": hot, "readings": readings, "region": region, "step": step}
    _calibrate("loads", settings, rig, output, save, scans, home, speed)


@calibrate.command()
def mirror(
    rig: RigName = "simulated",
    reflectance: Annotated[float, typer.Option(metavar="0..1", help="Of the mirror.")] = 1.0,
    readings: Readings = None,
    region: RegionText = None,
    step: StepText = None,
    output: Output = None,
    save: Save = False,
    scans: Scans = None,
    home: Home = False,
    speed: Speed = None,
) -> None:
    """Calibrate background, beam profile and reflectance, from scans of a blank and a mirror."""
    settings = {"mirror_reflectance": reflectance, "readings": readings, "region": region, "step": step}
    _calibrate("mirror", settings, rig, output, save, scans, home, speed)


@calibrate.command()
def noise(
    rig: RigName = "simulated",
    snr: Annotated[float | None, typer.Option(metavar="DB", help="The SNR to aim for. Default: 25.")] = None,
    positions: Annotated[int | None, typer.Option(metavar="N", help="Each is read twice. Default: 45.")] = None,
    region: RegionText = None,
    step: StepText = None,
    output: Output = None,
    save: Save = False,
    scans: Scans = None,
    in_place: InPlace = False,
    home: Home = False,
    speed: Speed = None,
) -> None:
    """Predict a sample's SNR, and recommend range, time constant and dwell."""
    settings = {"wanted_snr_db": snr, "positions": positions, "region": region, "step": step}
    _calibrate("noise", settings, rig, output, save, scans, home, speed, in_place)


def _calibrate(
    name: str,
    settings: dict[str, Any],
    rig: str,
    output: Path | None,
    save: bool,
    scans: list[Path] | None,
    home: bool,
    speed: str | None,
    in_place: bool = False,
) -> None:
    from maskraster.app.acquisition.job import Options
    from maskraster.app.calibration.catalogue import from_scans, procedure_named, see_through
    from maskraster.app.calibration.procedure import is_preset, require_savable
    from maskraster.app.calibration.session import Session
    from maskraster.app.cli.progress import run_in_terminal
    from maskraster.app.files.rigs import load_rig, rig_path

    def ready(instruction: str) -> bool:
        return in_place or _agrees(f"{instruction} The stage will move. Start?")

    procedure, loaded, source = procedure_named(name, **settings), load_rig(rig), rig_path(rig)
    destination = output or source
    if output or save:  # before the scans, which take minutes
        require_savable(loaded, destination)
        if destination.exists() and not destination.samefile(source):
            raise UserError(f"{destination} exists already, and is not the rig being calibrated. Choose another name.")
    if scans:
        proposal = from_scans(procedure, loaded, scans)
    else:
        session, options = Session(procedure, loaded, speed), Options(live=False, home=home)
        consent = ready if in_place or _can_ask() else None
        proposal = see_through(session, None, options, consent, lambda job: run_in_terminal(job, None, hint=False))
        scans = session.paths
    typer.echo(str(proposal))
    if output or save or (not is_preset(source) and _agrees(f"Save this in {source}?")):
        proposal.save(destination, like=source)
        typer.echo(f"Saved in {destination}.", err=True)
    else:
        again = " ".join(f'--from "{path}"' for path in scans)
        how = "-o NEW.toml" if is_preset(source) else "--save"
        typer.echo(f"Nothing is saved. To save it without scanning again, add: {again} {how}", err=True)


def _can_ask() -> bool:
    return bool(sys.stdin and sys.stdin.isatty())


def _agrees(question: str) -> bool:
    return _can_ask() and typer.confirm(question, err=True)
