"""`maskraster series`."""

from pathlib import Path
from typing import Annotated

import typer

from maskraster.app.cli.options import At, OfSample, OfView, numbers_in, with_groups


@with_groups
def series(
    folder: Annotated[Path, typer.Argument(metavar="RUN.series")],
    *,
    output: Annotated[
        list[Path] | None,
        typer.Option("--output", "-o", metavar="FILE", help=".nxs for all of it; .csv .png .pdf .svg for the curve."),
    ] = None,
    images: Annotated[
        Path | None, typer.Option(metavar="IMAGE", help="Write each image, with its number added to this name.")
    ] = None,
    at: At = None,
    average: Annotated[bool, typer.Option("--average", help="Make one image of the repeats at each value.")] = False,
    method: Annotated[str, typer.Option(metavar="NAME", help="As for reconstruct.")] = "auto",
    sample: OfSample,
    view: OfView,
) -> None:
    """Give the curve of a region through a series, and export the series."""
    from rich.console import Console
    from rich.progress import track

    from maskraster.app.cli.images import check_outputs
    from maskraster.app.common.formatting import printable
    from maskraster.app.export.formats import CURVE_SUFFIXES, MAP_SUFFIXES, save_picture
    from maskraster.app.export.graphs import save_curves
    from maskraster.app.export.series import SERIES_EXPORTS, save_series
    from maskraster.app.series import read_series

    output, place = output or [], numbers_in(at, "--at", "X:Y", "X0:Y0:X1:Y1")
    check_outputs(dict.fromkeys(output, (*SERIES_EXPORTS, *CURVE_SUFFIXES)), len(output), "A series' outputs", [])
    check_outputs({images: MAP_SUFFIXES} if images else {}, 0, "Images", [])
    viewed = None if (sample, view) == (OfSample(), OfView()) else sample.view(**vars(view))
    found = read_series(folder, method, average=average, view=viewed, reference=sample.reference_cube(method))
    found.sample.grid.picked(place)  # a wrong place is told before all the images are made
    console = Console(stderr=True)
    for index in track(
        range(len(found)), "Reconstructing", console=console, transient=True, disable=not console.is_terminal
    ):
        if images:
            save_picture(found[index], images.with_stem(f"{images.stem}-{index + 1:04}"))
        found.slide(index)
        for finding in found.findings(index):
            typer.echo(printable(f"{found.caption(index)}: {finding}"), err=True)
    curve = found.curve(place)
    typer.echo(printable(f"{curve.title}:"))
    for index, (value, error) in enumerate(zip(curve["value"], curve["value_error"], strict=True)):
        typer.echo(printable(f"  {found.caption(index)}: {value:.5g} ± {error:.2g} {found.sample.unit}".rstrip()))
    for path in output:
        if path.suffix.lower() in SERIES_EXPORTS:
            save_series(found, path, place)
        else:
            save_curves(curve, path)
    written = [*map(str, output), *([f"{images.stem}-0001{images.suffix} and so on"] if images else [])]
    typer.echo(" ".join([*curve.notes, *[f"Wrote {', '.join(written)}."] * bool(written)]), err=True)
