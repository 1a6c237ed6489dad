"""The groups of options that the commands on readings share."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from maskraster.config.errors import UserError
from maskraster.recon.solvers import METHODS

if TYPE_CHECKING:
    from maskraster.app.common.pixel_grid import XY
    from maskraster.app.datasets.dataset import Dataset
    from maskraster.app.imaging.picture import Picture
    from maskraster.app.tds.cube import Cube
    from maskraster.app.tds.view import CubeView

Text = str | None
Source = Annotated[
    Path, typer.Argument(metavar="INPUT", help="A .scan or .thz, or readings as a table, workbook or array file.")
]
At = Annotated[Text, typer.Option(metavar="X:Y|X0:Y0:X1:Y1", help="A point or a rectangle; else the whole image.")]
_VIEWS = (
    "gate, peak, time-of-flight, amplitude, phase, height, slice, field, thickness, interface, echo, index, absorption"
)


def _option(metavar: str, text: str, *names: str) -> Any:
    return typer.Option(*names, metavar=metavar, help=text)


@dataclass
class Reading:
    """How to get the readings, and from them an image."""

    plate: Annotated[Path | None, _option("PLATE.csv", "The plate, for readings at positions.")] = None
    rig: Annotated[Text, _option("FILE|PRESET", "Gives plate, millimetres and calibration.")] = None
    method: Annotated[str, _option("NAME", f"{', '.join(METHODS)}.")] = "auto"
    correct: Annotated[bool, typer.Option("--correct", help="Apply the correction that a diagnosis offers.")] = False
    phase: Annotated[float | None, _option("DEGREES", "Use the lock-in's signal at this phase.")] = None
    pitch: Annotated[Text, _option("MM", "The size of a pixel, where no rig or file gives it.")] = None
    wavelength: Annotated[Text, _option("MM", "Of a coherent source. The image is then complex.")] = None
    gap: Annotated[Text, _option("MM|auto", "Refocus across this gap from the sample.")] = None


@dataclass
class OfNumbers:
    """The fields of `FileOptions` for tables and arrays."""

    mode: Annotated[Text, _option("raster|mask", "Tables: whether the positions are a spot's or a plate's.")] = None
    columns: Annotated[Text, _option("A,B,C", "Tables: a heading for each column, or - to leave it out.")] = None
    sheet: Annotated[Text, _option("NAME", "Workbooks: the sheet.")] = None
    patterns: Annotated[Text, _option("SOURCE", "Patterns: a file, an array, hadamard, walsh or walsh-2d.")] = None
    coding: Annotated[Text, _option("NAME", "Patterns: shown signed, on-off, as pairs or as halves.")] = None


@dataclass
class OfFile:
    """The other fields of `FileOptions`."""

    channel: Annotated[Text, _option("NAME|N", "Files: the column, array or trace with the readings.")] = None
    shape: Annotated[Text, _option("ROWSxCOLS", "Files: the size of the image.")] = None
    position_unit: Annotated[Text, _option("mm|um|cm|m|in", "Files: the unit of positions that have none.")] = None
    measurement: Annotated[Text, _option("NAME|N|all", "dotTHz: the measurement.")] = None
    reference_trace: Annotated[Text, _option("NAME", "dotTHz: the trace that is the reference.")] = None
    time_axis: Annotated[Text, _option("start|span", "dotTHz: how a time axis of another length applies.")] = None


@dataclass
class OfSample:
    """The fields of `CubeView` that index and absorption need, and the reference."""

    reference: Annotated[Path | None, _option("FILE", "Traces: a mirror or the open beam, as .scan or .thz.")] = None
    gate: Annotated[Text, _option("FROM:TO", "Traces: the time gate in ps.")] = None
    band: Annotated[Text, _option("FROM:TO", "Traces: the band in THz.")] = None
    thickness_mm: Annotated[Text, _option("MM", "Material: the slab's thickness.", "--thickness")] = None
    thickness_error_mm: Annotated[Text, _option("MM", "Material: its error; else 1 %.", "--thickness-error")] = None
    backing: Annotated[Text, _option("air|metal|unseen|INDEX", "Material: what is behind it in reflection.")] = None
    polarisation: Annotated[Text, _option("s|p", "Material: needed at oblique incidence.")] = None
    no_echoes: Annotated[bool, typer.Option("--no-echoes", help="Material: leave out a thin slab's echoes.")] = False
    arrangement: Annotated[Text, _option("reflection|transmission", "Traces: replaces the file's.")] = None
    incidence_deg: Annotated[Text, _option("DEGREES", "Traces: replaces the file's angle.", "--incidence")] = None

    def view(self, **more: Any) -> CubeView:
        from maskraster.app.tds.view import CubeView

        own = {name: value for name, value in vars(self).items() if name not in ("reference", "no_echoes")}
        return CubeView.parse(**own, echoes=not self.no_echoes, **more)

    def reference_cube(self, method: str) -> Cube | None:
        from maskraster.app import pipeline

        return pipeline.cube(self.reference, method) if self.reference else None


@dataclass
class OfView:
    """The other fields of `CubeView`."""

    quantity: Annotated[
        Text, _option("NAME", f"Complex: amplitude, phase, real, imaginary. Traces: {_VIEWS}.", "--view")
    ] = None
    delay_ps: Annotated[Text, _option("PS", "Traces: slice at this delay.", "--delay")] = None
    depth_um: Annotated[Text, _option("UM", "Traces: slice so many µm below the surface.", "--depth")] = None
    index: Annotated[Text, _option("N[:N...]", "Traces: the layers' refractive index, from the top.")] = None
    layer: Annotated[Text, _option("NUMBER", "Traces: the layer, from 1 at the top.")] = None


def given(*groups: object) -> dict[str, Any]:
    return {name: value for group in groups for name, value in vars(group).items() if value is not None}


@dataclass
class Imaging:
    """All that leads from a file to a picture."""

    reading: Reading
    sample: OfSample
    view: OfView
    numbers: OfNumbers
    file: OfFile

    def inputs(self, source: Path) -> list[Path | None]:
        return [source, self.reading.plate, self.sample.reference, Path(self.numbers.patterns or source)]

    def dataset(self, source: Path) -> Dataset:
        from maskraster.app import pipeline

        how = self.reading
        return pipeline.read_dataset(
            source,
            how.plate,
            how.rig,
            how.correct,
            how.phase,
            pitch_mm=how.pitch,
            wavelength_mm=how.wavelength,
            gap_mm=how.gap,
            **given(self.numbers, self.file),
        )

    def picture(self, source: Path) -> Picture:
        from maskraster.app import pipeline

        dataset, method, part = self.dataset(source), self.reading.method, self.view.quantity
        if (self.sample, self.view) == (OfSample(), OfView()):
            return pipeline.reconstruct(dataset, method)
        if dataset.measurements.values.dtype.kind == "c" and (self.sample, self.view) == (OfSample(), OfView(part)):
            return pipeline.complex_picture(dataset, method, str(part).strip().lower())
        return pipeline.cube(dataset, method).picture(
            self.sample.view(**vars(self.view)), self.sample.reference_cube(method)
        )


def with_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Lets a command take a dataclass of options, whose fields Typer then sees as the command's own."""

    def is_group(parameter: inspect.Parameter) -> bool:
        return inspect.isclass(parameter.annotation) and parameter.annotation.__module__ == __name__

    def flat(target: Callable[..., Any]) -> list[inspect.Parameter]:
        own = inspect.signature(target).parameters.values()
        return [part for each in own for part in (flat(each.annotation) if is_group(each) else [each])]

    def called(target: Callable[..., Any], values: dict[str, Any]) -> Any:
        own = inspect.signature(target).parameters.items()
        return target(
            **{name: called(each.annotation, values) if is_group(each) else values[name] for name, each in own}
        )

    @wraps(command)
    def spread(**values: Any) -> None:
        called(command, values)

    parameters = [each.replace(kind=inspect.Parameter.KEYWORD_ONLY) for each in flat(command)]
    spread.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    spread.__annotations__ = {each.name: each.annotation for each in parameters}
    return spread


def numbers_in(typed: Text, option: str, *forms: str) -> tuple[float, ...] | None:
    """From text in one of the forms, such as X:Y."""
    from maskraster.app.common.numerals import parse_numeral

    if typed is None:
        return None
    numerals = [parse_numeral(part.strip()) for part in typed.split(":")]
    values = tuple(numeral.value for numeral in numerals if numeral and abs(numeral.value) < float("inf"))
    if len(values) != len(numerals) or len(values) not in [form.count(":") + 1 for form in forms]:
        raise UserError(f"{option} is {typed!r}, but it should be {' or '.join(forms)}, with a number for each.")
    return values


def line_in(typed: Text) -> tuple[XY, XY] | tuple[None, None]:
    ends = numbers_in(typed, "--line", "X0:Y0:X1:Y1")
    return ((ends[0], ends[1]), (ends[2], ends[3])) if ends else (None, None)
