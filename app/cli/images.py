"""The commands that read a scan or another program's readings."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from maskraster.config.errors import UserError
from maskraster.recon.solvers import METHODS

if TYPE_CHECKING:
    from maskraster.app.imaging.picture import Picture

Source = Annotated[Path, typer.Argument(metavar="INPUT", help="A .scan, or readings as .csv, .npz or .mat.")]
ScanFile = Annotated[Path, typer.Argument(metavar="RUN.scan")]
PlateFile = Annotated[Path | None, typer.Option(metavar="PLATE.csv", help="The plate, for readings at positions.")]
RigName = Annotated[str | None, typer.Option(metavar="FILE|PRESET", help="Gives plate, millimetres and calibration.")]
Method = Annotated[str, typer.Option(metavar="NAME", help=f"{', '.join(METHODS)}.")]
Phase = Annotated[float, typer.Option(metavar="DEGREES", help="Use the lock-in's signal at this phase.")]
Correct = Annotated[bool, typer.Option("--correct", help="Apply the correction that a diagnosis offers.")]


def reconstruct(
    source: Source,
    output: Annotated[
        list[Path],
        typer.Option("--output", "-o", metavar="IMAGE", help=".npy .csv .png .pdf .svg .tiff .nxs .thz; repeatable."),
    ],
    plate: PlateFile = None,
    rig: RigName = None,
    method: Method = "auto",
    correct: Correct = False,
    phase: Phase = 0,
    uncertainty: Annotated[
        Path | None, typer.Option(metavar="IMAGE", help="Also write each pixel's standard deviation.")
    ] = None,
    probability: Annotated[
        Path | None, typer.Option(metavar="IMAGE", help="Two-level methods: also write the chance of the high level.")
    ] = None,
    view: Annotated[
        str | None, typer.Option(metavar="NAME", help="Traces: gate, peak, time-of-flight, amplitude, phase, height.")
    ] = None,
    gate: Annotated[str | None, typer.Option(metavar="FROM:TO", help="Traces: the time gate in ps.")] = None,
    band: Annotated[str | None, typer.Option(metavar="FROM:TO", help="Traces: the band in THz.")] = None,
    reference: Annotated[Path | None, typer.Option(metavar="RUN.scan", help="Traces: normalise by this scan.")] = None,
) -> None:
    """Make an image from readings."""
    from maskraster.app import pipeline
    from maskraster.app.common.access import checked_suffix, refuse_to_overwrite
    from maskraster.app.export.formats import MAP_SUFFIXES, PICTURE_SUFFIXES, save_picture
    from maskraster.app.tds.view import CubeView

    maps = list(filter(None, (uncertainty, probability)))
    if len({path.resolve() for path in (*output, *maps)}) < len(output) + len(maps):
        raise UserError("Two of the outputs have the same name. Give each its own.")
    for path in (*output, *maps):
        checked_suffix(path, MAP_SUFFIXES if path in maps else PICTURE_SUFFIXES, "Images are written as")
        refuse_to_overwrite(path, source, plate)
    dataset = pipeline.read_dataset(source, plate, rig, correct, phase)
    picture: Picture
    if view or gate or band or reference:
        chosen, cube = CubeView.parse(view, gate, band), pipeline.cube(dataset, method)
        picture = cube.picture(chosen, pipeline.cube(reference, method) if reference else None)
    else:
        picture = pipeline.reconstruct(dataset, method)
    for path in output:
        save_picture(picture, path)
    if uncertainty:
        save_picture(picture.uncertainty_map(), uncertainty)
    if probability:
        save_picture(picture.probability_map(), probability)
    _tell(picture, output)


def report(
    source: Source,
    output: Annotated[Path, typer.Option("--output", "-o", metavar="REPORT.pdf|.png")],
    plate: PlateFile = None,
    rig: RigName = None,
    method: Method = "auto",
    correct: Correct = False,
    phase: Phase = 0,
) -> None:
    """Write a one-page report that states the method."""
    from maskraster.app import pipeline
    from maskraster.app.common.access import refuse_to_overwrite
    from maskraster.app.export.report import save_report

    refuse_to_overwrite(output, source, plate)
    picture = pipeline.reconstruct(pipeline.read_dataset(source, plate, rig, correct, phase), method)
    save_report(picture, output)
    _tell(picture, [output])


def export(file: ScanFile, output: Annotated[Path, typer.Option("--output", "-o", metavar="READINGS.csv")]) -> None:
    """Write a scan's raw readings as a table."""
    from maskraster.app.export.tables import save_readings

    save_readings(file, output)
    typer.echo(f"Wrote {output}.", err=True)


def info(file: ScanFile, as_json: Annotated[bool, typer.Option("--json", help="For programs.")] = False) -> None:
    """Say what a scan holds and how it was taken."""
    from maskraster.app.common.formatting import printable
    from maskraster.app.export.provenance import as_fields, as_text, scan_facts
    from maskraster.app.files.scanfile import read_scan

    scan = read_scan(file, traces=False)
    facts = scan_facts(scan, file.stem)
    if as_json:
        log = [vars(event) for event in scan.events]
        details = {"planned": len(scan.arrays["plan"]), "recipe": scan.recipe.model_dump(mode="json"), "log": log}
        typer.echo(json.dumps(as_fields(facts) | details, indent=2))
    else:
        typer.echo(as_text(facts))
        typer.echo("Log:" + "".join(f"\n  {event.at}  {printable(event.message)}" for event in scan.events))


def _tell(picture: "Picture", written: list[Path]) -> None:
    result = picture.reconstruction
    for finding in result.findings:
        typer.echo(finding.message + (" Add --correct to apply it." if finding.correctable else ""), err=True)
    for remark in filter(None, (picture.withheld, picture.unverified)):
        typer.echo(remark, err=True)
    if result.text is not None:
        typer.echo(f"The code reads {result.text!r}.", err=True)
    basis = "" if result.noise_measured else " (no position was repeated, so this rests on the model)"
    quality = f", estimated PSNR {result.psnr_db:.1f} dB{basis}"
    count = len(picture.dataset.measurements)
    typer.echo(f"Wrote {', '.join(map(str, written))}: {count} readings, method {result.method}{quality}.", err=True)
