"""The commands that measure: on an image, in a cube, and a material's constants."""

from pathlib import Path
from typing import Annotated, Any

import typer

from maskraster.app.cli.options import (
    At,
    Imaging,
    OfFile,
    OfSample,
    Source,
    Text,
    given,
    line_in,
    numbers_in,
    with_groups,
)

_PLACES = ("X:Y", "X0:Y0:X1:Y1")
Files = list[Path] | None


def _curve(what: str) -> Any:
    return typer.Option(metavar="FILE", help=f"Write {what} as .csv, .png, .pdf or .svg; repeatable.")


@with_groups
def measure(
    source: Source,
    *,
    line: Annotated[
        Text, typer.Option(metavar="X0:Y0:X1:Y1", help="Give its length and the width at half height.")
    ] = None,
    above: Annotated[Text, typer.Option(metavar="VALUE", help="Give the area above this threshold.")] = None,
    at: At = None,
    profile: Annotated[Files, _curve("the image's values along the line")] = None,
    depth_slice: Annotated[Files, _curve("the depth slice along the line")] = None,
    trace: Annotated[Files, _curve("the mean trace")] = None,
    spectrum: Annotated[Files, _curve("its spectrum")] = None,
    imaging: Imaging,
) -> None:
    """Measure on an image, and write its curves and slices."""
    import numpy as np

    from maskraster.app.cli.images import check_outputs, tell_findings
    from maskraster.app.export.formats import CURVE_SUFFIXES
    from maskraster.app.export.graphs import save_curves
    from maskraster.app.tds import curves

    ends, place, threshold = line_in(line), numbers_in(at, "--at", *_PLACES), numbers_in(above, "--above", "VALUE")
    written = [path for paths in (profile, depth_slice, trace, spectrum) for path in paths or ()]
    check_outputs(dict.fromkeys(written, CURVE_SUFFIXES), len(written), "Curves", imaging.inputs(source))
    picture: Any = imaging.picture(source)
    grid, (chosen, where) = picture.grid, picture.grid.picked(place)
    values, unit = picture.image[chosen & np.isfinite(picture.image)], f" {picture.unit}".rstrip()
    tell_findings(picture)
    if values.size:
        error = np.nanmedian(picture.std[chosen]) if picture.std is not None else picture.error_rms
        spread = f", from {values.min():.5g} to {values.max():.5g}" * (values.size > 1)
        typer.echo(f"{picture.label}{f', {where}' if where else ''}: {values.mean():.5g}{unit}{spread}")
        typer.echo(f"Error of a typical pixel: {error:.2g}{unit}")
    if line or profile:
        typer.echo("\n".join(picture.profile(*ends).notes))
    if threshold:
        area = picture.area_above(threshold[0], place)
        typer.echo(f"The area above {threshold[0]:g}{unit} is {area:.5g} {'mm²' if grid.plane else 'pixels'}.")
    wanted = (
        (profile, lambda: picture.profile(*ends)),
        (depth_slice, lambda: curves.depth_slice(picture, *ends)),
        (trace, lambda: curves.trace_graph(picture, place)),
        (spectrum, lambda: curves.spectrum_graph(picture, place)),
    )
    for paths, made in [(paths, make()) for paths, make in wanted if paths]:
        for path in paths:
            save_curves(made, path)
    if written:
        typer.echo(f"Wrote {', '.join(map(str, written))}.", err=True)


@with_groups
def material(
    source: Annotated[Path, typer.Argument(metavar="INPUT", help="A dotTHz file or a time-domain scan.")],
    *,
    output: Annotated[
        list[Path], typer.Option("--output", "-o", metavar="TABLE.csv", help="Or a figure: .png .pdf .svg; repeatable.")
    ],
    at: At = None,
    sample: OfSample,
    file: OfFile,
) -> None:
    """Write the refractive index and the absorption."""
    from maskraster.app import pipeline
    from maskraster.app.cli.images import check_outputs
    from maskraster.app.common.formatting import printable
    from maskraster.app.export.formats import CURVE_SUFFIXES
    from maskraster.app.export.graphs import save_curves
    from maskraster.app.tds.material import material_of

    check_outputs(dict.fromkeys(output, CURVE_SUFFIXES), len(output), "Curves", [source, sample.reference])
    view, place = sample.view(), numbers_in(at, "--at", *_PLACES)
    found = material_of(pipeline.cube(source, **given(file)), view, sample.reference_cube("auto"), place)
    for path in output:
        save_curves(found, path)
    row = found.at(1.0)
    typer.echo(printable("\n".join(found.notes)), err=True)
    typer.echo(
        f"Wrote {', '.join(map(str, output))}: at {row['frequency_thz']:.2f} THz the index is {row['index']:.3f} ± "
        f"{row['index_error']:.2g}, and the absorption {row['absorption_per_cm']:.3g} ± "
        f"{row['absorption_per_cm_error']:.2g} per cm.",
        err=True,
    )
