"""Zooms drawn in their places on their survey."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Self

import numpy as np

from maskraster.app.common.colour_scale import finite_median
from maskraster.app.datasets.dataset import Dataset
from maskraster.app.files.scan import Scan
from maskraster.app.files.scanfile import read_scan
from maskraster.app.files.surveys import find_survey, find_zooms
from maskraster.app.imaging.field_picture import FieldPicture
from maskraster.app.imaging.picture import Picture
from maskraster.app.mistakes import MISTAKES
from maskraster.app.pipeline import picture_of
from maskraster.app.tds.cube import CubePicture
from maskraster.config.errors import UserError
from maskraster.config.model import changed


def in_place(path: str | Path, method: str = "auto") -> Picture:
    """Show zooms in their places on their survey.

    Parameters
    ----------
    path
        A zoom, or a survey. The other scans are looked for in its folder.
    method
        As for `reconstruct`.

    Returns
    -------
    The survey's picture, with those of its zooms as `insets`. A figure shows them all.

    Raises
    ------
    UserError, InputError
        If the scan is no zoom and has none, its survey is missing, or a scan cannot be read.
    """
    path = Path(path)
    return placed(path, picture_of(Dataset.of_scan(read_scan(path), path.stem), method), method)


def placed(path: Path, picture: Picture, method: str = "auto") -> Picture:
    """As `in_place`, for a picture of the scan at `path`."""
    scan = picture.dataset.scan
    if not (scan and (found := Surroundings(path, scan, method, live=False).load().around(picture))):
        raise UserError(f"{path.name} is no zoom, and its folder holds no zoom into it. Scan one with --survey.")
    return found


class Surroundings:
    """The survey and the zooms that belong with one scan."""

    def __init__(self, path: Path, scan: Scan, method: str = "auto", live: bool = True) -> None:
        self.path, self._scan, self._method, self._live = path, scan, method, live
        self._survey: Picture | None = None
        self._zooms: list[Picture] = []

    def around(self, picture: Picture) -> Picture | None:
        """The survey with its insets, in the same view as this picture of the scan. None if there is nothing to add."""
        survey, zooms = self._survey, self._zooms
        if not (survey or zooms):
            return None
        base = self._like(picture, survey) if survey else picture
        insets = [*(self._like(picture, zoom) for zoom in zooms), *([picture] if survey else [])]
        insets = [_on_the_level_of(base, inset) for inset in insets if inset.unit == base.unit]
        return replace(base, insets=tuple(sorted(insets, key=lambda inset: -inset.grid.step[0])))

    def load(self) -> Self:
        """Read and solve them. Raises `UserError` if the survey is missing or cannot be read."""
        paths = find_zooms(self.path, self._scan)
        if link := self._scan.recipe.survey:
            self._survey = self._picture(found := find_survey(link, self.path))
            assert self._survey.dataset.scan
            paths += [path for path in find_zooms(found, self._survey.dataset.scan) if path.name != self.path.name]
        self._zooms = list(self._readable(paths))
        return self

    def _readable(self, paths: list[Path]) -> Iterator[Picture]:
        for path in paths:
            with suppress(*MISTAKES):  # such as a zoom that has no reading yet
                yield self._picture(path)

    def _picture(self, path: Path) -> Picture:
        return picture_of(Dataset.of_scan(read_scan(path), path.stem), self._method, self._live)

    def _like(self, picture: Picture, other: Picture) -> Picture:
        """Each raster's traces are aligned on its own surface, so gate and slice move with that."""
        if isinstance(picture, FieldPicture) and isinstance(other, FieldPicture):
            return other.showing(picture.part)
        if not (isinstance(picture, CubePicture) and isinstance(other, CubePicture)):
            return other
        view, later_ps = picture.view, other.cube.field.surface_ps - picture.cube.field.surface_ps
        assert view.gate_ps
        whole = view.gate_ps == picture.cube.field.window_ps
        view = changed(
            view,
            gate_ps=None if whole else [end + later_ps for end in view.gate_ps],
            delay_ps=None if view.delay_ps is None else view.delay_ps + later_ps,
        )
        return (other.cube.sketch if self._live else other.cube.picture)(view, picture.reference)


def _on_the_level_of(survey: Picture, zoom: Picture) -> Picture:
    """A height or a field's phase counts from its own scan's zero. A cube's phase is known only up to whole turns."""
    if isinstance(zoom, FieldPicture) and isinstance(survey, FieldPicture):
        return FieldPicture.of_field(zoom.source, zoom.field.counted_as(survey.field), zoom.part)
    if not (isinstance(zoom, CubePicture) and zoom.view.quantity in ("height", "phase")):
        return zoom
    under = survey.image[survey.grid.within(zoom.grid.corner, tuple(np.add(zoom.grid.corner, zoom.grid.size)))]
    offset = finite_median(under) - finite_median(zoom.image)
    offset = offset if zoom.view.quantity == "height" else 2 * np.pi * round(offset / (2 * np.pi))
    return replace(zoom, image=zoom.image + offset)
