"""A series as the library shows it. Its images are made one by one, the one on show first."""

import time
from dataclasses import replace
from pathlib import Path

from maskraster.app.common.pixel_grid import Place
from maskraster.app.desk.scan.layers import Layer
from maskraster.app.imaging.graph import Graph
from maskraster.app.series import SeriesImages, read_series
from maskraster.app.tds.view import KINDS, CubeView
from maskraster.config.errors import UserError

VIEWS = {name: KINDS[name].title for name in ("gate", "peak", "time-of-flight", "amplitude", "phase", "height")}
"""Those that need nothing to be known of the sample."""
_LOOK_EVERY_S = 3.0


class SeriesStudy:
    """Making it reads files and solves an image, and so does `work`. The rest returns at once."""

    def __init__(self, path: Path, average: bool = False, view: str = "gate") -> None:
        self.path, self.view = path, view
        chosen = None if view == "gate" else CubeView.parse(view)
        self.series: SeriesImages = read_series(path, average=average, view=chosen)
        self.series.method = self.series.folder.recipe.method
        self._layer, self._looked_at = Layer.of(self.series.sample), time.monotonic()

    @property
    def stamp(self) -> tuple[int, int]:
        """It changes when there is more to show."""
        return len(self.series), len(self.series.slides)

    @property
    def missing(self) -> list[int]:
        return [index for index, point in enumerate(self.series.points) if point not in self.series.slides]

    @property
    def has_work(self) -> bool:
        return bool(self.missing) or self._may_have_grown

    def work(self, shown: int) -> None:
        """Make the missing image nearest to the one shown, or look for scans that have finished meanwhile."""
        if missing := self.missing:
            self.series.slide(min(missing, key=lambda index: abs(index - shown)))
        elif self._may_have_grown:
            self.series.catch_up()
            self._looked_at = time.monotonic()

    def layer(self, index: int, own_levels: bool = False) -> Layer | None:
        """None until it is made. All share one colour scale, so that a change in brightness shows."""
        slides = [slide for point in self.series.points if (slide := self.series.slides.get(point))]
        if not (slide := self.series.slides.get(self.series.points[index])):
            return None
        shared = min(each.levels[0] for each in slides), max(each.levels[1] for each in slides)
        return replace(self._layer, values=slide.image, levels=slide.levels if own_levels else shared)

    def remark(self, index: int) -> str:
        if own := self.series.findings(index):
            return " ".join(own)
        others = [str(other + 1) for other in range(len(self.series)) if self.series.findings(other)]
        return f"These images have findings: {', '.join(others)}." if others else ""

    def curve(self, place: Place) -> Graph | None:
        """Of the images so far. None if the place holds no pixel."""
        try:
            return self.series.curve(place, wait=False)
        except UserError:
            return None

    @property
    def subtitle(self) -> str:
        folder, taken = self.series.folder, sum(len(point.numbers) for point in self.series.points)
        parts = ["Simulated data"] * folder.rig.simulated + [self.path.name, f"{taken} of {folder.series.count} scans"]
        return " · ".join(parts + [f"making {len(self.missing)} more images…"] * bool(self.missing))

    @property
    def _may_have_grown(self) -> bool:
        taken = sum(len(point.numbers) for point in self.series.points)
        return taken < self.series.folder.series.count and time.monotonic() > self._looked_at + _LOOK_EVERY_S
