"""The commands that read a scan or another program's readings."""

import json
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from maskraster.app.cli.options import Imaging, Source, with_groups
from maskraster.config.errors import UserError

if TYPE_CHECKING:
    from maskraster.app.imaging.picture import Picture
    from maskraster.config.rig import Rig

ScanFile = Annotated[Path, typer.Argument(metavar="RUN.scan")]


@with_groups
def reconstruct(
    source: Source,
    *,
    output: Annotated[
        list[Path],
        typer.Option("--output", "-o", metavar="IMAGE", help=".npy .csv .png .pdf .svg .tiff .nxs .thz; repeatable."),
    ],
    uncertainty: Annotated[
        Path | None, typer.Option(metavar="IMAGE", help="Also write each pixel's standard deviation.")
    ] = None,
    probability: Annotated[
        Path | None, typer.Option(metavar="IMAGE", help="Two-level methods: also write the chance of the high level.")
    ] = None,
    save_gap: Annotated[
        Path | None, typer.Option(metavar="RIG.toml", help="Keep the gap, the phase's zero and its sense in this rig.")
    ] = None,
    in_place: Annotated[bool, typer.Option("--in-place", help="Figures: draw zooms on their survey.")] = False,
    imaging: Imaging,
) -> None:
    """Make an image from readings."""
    from maskraster.app.export.formats import FIGURE, MAP_SUFFIXES, PICTURE_SUFFIXES, save_picture
    from maskraster.app.files.rigs import save_rig
    from maskraster.app.zooms import placed

    maps = list(filter(None, (uncertainty, probability)))
    kinds = dict.fromkeys(output, FIGURE.suffixes if in_place else PICTURE_SUFFIXES) | dict.fromkeys(maps, MAP_SUFFIXES)
    check_outputs(kinds, len(output) + len(maps), "Zooms in place" if in_place else "Images", imaging.inputs(source))
    rig = _rig_to_change(save_gap) if save_gap else None
    picture = imaging.picture(source)
    shown = placed(source, picture, imaging.reading.method) if in_place else picture
    for path in output:
        save_picture(shown, path)
    if uncertainty:
        save_picture(picture.uncertainty_map(), uncertainty)
    if probability:
        save_picture(picture.probability_map(), probability)
    _tell(picture, output)
    if rig and save_gap:
        save_rig(picture.keeping_gap(rig), save_gap)
        typer.echo(f"Saved the gap in {save_gap}.", err=True)


@with_groups
def report(
    source: Source, output: Annotated[Path, typer.Option("--output", "-o", metavar="REPORT.pdf|.png")], imaging: Imaging
) -> None:
    """Write a one-page report that states the method."""
    from maskraster.app.export.formats import REPORT
    from maskraster.app.export.report import save_report

    check_outputs({output: REPORT.suffixes}, 1, "Reports", imaging.inputs(source))
    save_report(picture := imaging.picture(source), output)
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


def check_outputs(suffixes: Mapping[Path, Collection[str]], count: int, kind: str, inputs: list[Path | None]) -> None:
    """Before any work is done. `count` is how many outputs were asked for."""
    from maskraster.app.common.access import checked_suffix, refuse_to_overwrite

    if len({path.resolve() for path in suffixes}) < count:
        raise UserError("Two of the outputs have the same name. Give each its own.")
    for path, known in suffixes.items():
        checked_suffix(path, known, f"{kind} are written as")
        refuse_to_overwrite(path, *inputs)


def tell_findings(picture: Picture) -> None:
    for finding in picture.reconstruction.findings:
        typer.echo(finding.message + (" Add --correct to apply it." if finding.correctable else ""), err=True)
    for remark in filter(None, (picture.withheld, picture.unverified)):
        typer.echo(remark, err=True)


def _rig_to_change(path: Path) -> Rig:
    from maskraster.app.files.rigs import load_rig

    if not path.is_file():
        raise UserError(f"There is no rig file {path}. Save the rig as a file of your own first.")
    return load_rig(path)


def _tell(picture: Picture, written: list[Path]) -> None:
    result = picture.reconstruction
    tell_findings(picture)
    for label, text, _ in picture.facts():
        typer.echo(f"{label}: {text}.", err=True)
    if result.text is not None:
        typer.echo(f"The code reads {result.text!r}.", err=True)
    basis = "" if result.noise_measured else " (no position was repeated, so this rests on the model)"
    quality = f", estimated PSNR {result.psnr_db:.1f} dB{basis}"
    count = len(picture.dataset.measurements)
    typer.echo(f"Wrote {', '.join(map(str, written))}: {count} readings, method {result.method}{quality}.", err=True)
