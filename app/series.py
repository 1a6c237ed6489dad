"""The images of a series, and the curve of a region against its parameter."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np

from maskraster.app import pipeline
from maskraster.app.common.formatting import duration
from maskraster.app.common.pixel_grid import Place
from maskraster.app.datasets.dataset import Dataset
from maskraster.app.datasets.repeats import pooled
from maskraster.app.files.scanfile import read_header, read_scan
from maskraster.app.files.series import SeriesFolder
from maskraster.app.imaging.graph import Curve, Graph, Panel
from maskraster.app.imaging.measuring import shift_between
from maskraster.app.imaging.picture import Picture
from maskraster.app.tds.cube import Cube, cube_of
from maskraster.app.tds.view import CubeView
from maskraster.config.errors import UserError
from maskraster.recon.arrays import Floats
from maskraster.recon.solvers import solver_named


@dataclass(frozen=True)
class SeriesPoint:
    """One image of a series: a scan, or the repeats at one value."""

    numbers: tuple[int, ...]
    starts_s: tuple[float, ...]
    """Of its scans, from the start of the first of the series."""
    value: float | None
    read_back: float | None

    @property
    def time_s(self) -> float:
        return float(np.mean(self.starts_s))


@dataclass(frozen=True)
class Slide:
    """What is kept of a point's picture, without its readings."""

    image: Floats
    errors: Floats
    levels: tuple[float, float]
    psnr_db: float
    method: str
    findings: tuple[str, ...]


def read_series(
    path: str | Path,
    method: str = "auto",
    *,
    average: bool = False,
    view: CubeView | None = None,
    reference: pipeline.Source | Cube | None = None,
) -> SeriesImages:
    """Open a series. Each image is made when it is first needed. Another program may still be taking the series.

    Parameters
    ----------
    path
        The .series folder.
    method
        One of `maskraster.recon.METHODS`.
    average
        Whether the repeats at each value make one image together.
    view, reference
        For time-domain scans, as for a cube's `picture`. What the view leaves open is chosen once, for all images.

    Returns
    -------
    Its finished scans, in the order taken.

    Raises
    ------
    UserError
        If the series cannot be read, or the method is unknown.
    """
    solver_named(method)
    against = reference if reference is None or isinstance(reference, Cube) else pipeline.cube(reference)
    return SeriesImages(SeriesFolder.read(path), method, average, view, against)


class SeriesImages:
    """Made by `read_series`. `series[2]` is the third image, as a picture."""

    def __init__(
        self, folder: SeriesFolder, method: str, average: bool, view: CubeView | None, reference: Cube | None
    ) -> None:
        self.folder, self.name = folder, folder.recipe.sample or folder.path.stem
        self.method, self.average, self._view, self._reference = method, average, view, reference
        self.points = _points(folder, average)
        self.slides: dict[SeriesPoint, Slide] = {}
        """Those made so far."""
        self._sample: Picture | None = None
        self._shifts: dict[SeriesPoint, tuple[int, int] | None] = {}

    def __len__(self) -> int:
        return len(self.points)

    def __repr__(self) -> str:
        scans = sum(len(point.numbers) for point in self.points)
        return f"<Series of {self.name!r}: {scans} of {self.folder.series.count} scans, against {self.axis.column}>"

    def __getitem__(self, index: int) -> Picture:
        point, sample = self.points[index], self.sample
        return sample if point is self._sample_point else self._picture(point)

    def catch_up(self) -> None:
        """Take in the scans that have finished since it was opened."""
        self.points = _points(self.folder, self.average)

    @property
    def sample(self) -> Picture:
        """The picture of the middle point, which gives the axes, the unit and the view of all."""
        if not self._sample:
            if not self.points:
                raise UserError(f"{self.folder.path.name} has no finished scan yet. Resume it first.")
            self._sample_point = self.points[len(self.points) // 2]
            self._sample = self._picture(self._sample_point)
            self._view = getattr(self._sample, "view", None)
        return self._sample

    @property
    def axis(self) -> Curve:
        """The setting that was varied, or else the time."""
        if setting := self.folder.series.setting:
            label = setting.replace("_", " ").capitalize()
            return Curve(setting, label, np.array([point.value for point in self.points], float))
        return Curve("time_s", "Time", np.array([point.time_s for point in self.points]))

    @property
    def axis_unit(self) -> str:
        return self.folder.rig.settings[setting].unit if (setting := self.folder.series.setting) else "s"

    def caption(self, index: int) -> str:
        point, setting = self.points[index], self.folder.series.setting
        first, last = point.numbers[0], point.numbers[-1]
        scans = f"scan {first}" if first == last else f"scans {first} {'to' if last > first + 1 else 'and'} {last}"
        when = f"after {duration(round(point.time_s))}"
        value = f"{setting} {self.folder.rig.settings[setting].shown(point.value or 0)}" if setting else ""
        return ", ".join(filter(None, (value, scans, when)))

    def slide(self, index: int) -> Slide:
        if (point := self.points[index]) not in self.slides:
            _ = self.sample
        if point not in self.slides:
            self._picture(point)
        return self.slides[point]

    def findings(self, index: int) -> tuple[str, ...]:
        """Of an image that has been made. A slip between two scans shows only in comparing their images."""
        point, before = self.points[index], self.slides.get(self.points[index - 1]) if index else None
        if not (slide := self.slides.get(point)):
            return ()
        if before and point not in self._shifts:
            self._shifts[point] = shift_between(before.image, slide.image)
        if not (shift := self._shifts.get(point)):
            return slide.findings
        moved = f"The picture has moved by {shift[1]} pixels in x and {shift[0]} in y since the one before."
        return (*slide.findings, f"{moved} Either the sample moved, or the stage lost steps between the scans.")

    def images(self) -> Floats:
        """All of them, as (points, rows, columns)."""
        return np.array([self.slide(index).image for index in range(len(self))])

    def curve(self, at: Place = None, *, wait: bool = True) -> Graph:
        """The mean of a region in each image, against the setting that was varied or else against the time.

        Parameters
        ----------
        at
            A point (x, y) or a rectangle (x0, y0, x1, y1) in the image's axes. Left out, the whole image.
        wait
            False makes no further image, and gives NaN for those that are missing.

        Returns
        -------
        The curve, which `save_curves` writes. Its error is that of a typical pixel of the region. The errors of
        neighbouring pixels go together, so that of their mean is smaller by an amount that is not known.

        Raises
        ------
        UserError
            If the series has no finished scan, or the place holds no pixel.
        """
        sample, points = self.sample, self.points
        chosen, where = sample.grid.picked(at)
        slides = [self.slide(index) if wait else self.slides.get(point) for index, point in enumerate(points)]

        def column(of: Callable[[Slide], Any]) -> Floats:
            return np.array([np.nan if slide is None else of(slide) for slide in slides], float)

        values = column(lambda slide: _mean(slide.image[chosen]))
        errors = column(lambda slide: _mean(slide.errors[chosen] ** 2) ** 0.5)
        axis = self.axis
        further = {
            "read_back": [np.nan if point.read_back is None else point.read_back for point in points],
            "time_s": [point.time_s for point in points],
            "scans": [len(point.numbers) for point in points],
            "findings": (findings := [len(self.findings(index)) for index in range(len(points))]),
        }
        further = {name: each for name, each in further.items() if name != axis.column and np.isfinite(each).any()}
        axis = axis._replace(column=f"set_{axis.column}") if axis.column in ("value", *further) else axis
        missing = self.folder.series.count - sum(len(point.numbers) for point in points)
        doubted = np.count_nonzero(findings)
        notes = [f"{missing} of the series' scans are not finished, and are left out."] * bool(missing)
        notes += [f"{doubted} of the images have findings. Read them before you rely on the curve."] * bool(doubted)
        return Graph(
            f"{sample.label}{f', {where}' if where else ''}",
            sample.dataset,
            axis,
            self.axis_unit,
            (Panel(sample.label, sample.unit, (Curve("value", sample.label, values, errors),)),),
            further=tuple(Curve(name, "", np.array(each, float)) for name, each in further.items()),
            interest=(float(axis.values.min()), float(axis.values.max())),
            notes=tuple(notes),
        )

    def _picture(self, point: SeriesPoint) -> Picture:
        scans = [read_scan(self.folder.scan_path(number)) for number in point.numbers]
        dataset = replace(pooled([Dataset.of_scan(scan) for scan in scans], point.starts_s), name=self.name)
        if dataset.has_traces or self._view or self._reference:
            picture: Picture = cube_of(dataset, self.method).picture(self._view, self._reference)
        else:
            picture = pipeline.picture_of(dataset, self.method)
        result = picture.reconstruction
        errors = np.broadcast_to(picture.error_rms, picture.image.shape) if picture.std is None else picture.std
        findings = tuple(finding.message for finding in result.findings)
        self.slides[point] = Slide(picture.image, errors, picture.levels, result.psnr_db, result.method, findings)
        return picture


def _points(folder: SeriesFolder, average: bool) -> list[SeriesPoint]:
    headers = {number: read_header(folder.scan_path(number)) for number in folder.numbers()}
    taken = {
        number: header.get("conditions", {})
        for number, header in headers.items()
        if header.get("outcome") == "finished"
    }
    series, points = folder.series, []
    for _, group in groupby(taken, lambda number: (number - 1) // series.repeats if average else number):
        numbers = tuple(group)
        try:
            starts_s = tuple(taken[number]["series"]["time_s"] for number in numbers)
            settings = [taken[number]["settings"][series.setting] for number in numbers if series.setting]
        except KeyError:
            raise UserError(
                f"{folder.scan_path(numbers[0])} was not taken in this series. Move it elsewhere."
            ) from None
        found = [each["read_back"] for each in settings if each["read_back"] is not None]
        value = settings[0]["value"] if settings else None
        points.append(SeriesPoint(numbers, starts_s, value, float(np.mean(found)) if found else None))
    return points


def _mean(values: Floats) -> float:
    known = values[np.isfinite(values)]
    return float(known.mean()) if known.size else np.nan
