"""What the operator has chosen to see of a time-domain cube, and the pictures and curves that follow from it."""

from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np

from maskraster.app.common.pixel_grid import XY, Place
from maskraster.app.datasets.options import AmbiguityError
from maskraster.app.desk.scan.layers import Layer
from maskraster.app.imaging.graph import Graph
from maskraster.app.mistakes import MISTAKES
from maskraster.app.tds.cube import Cube, CubePicture
from maskraster.app.tds.curves import DepthSlice, depth_slice, spectrum_graph, trace_graph
from maskraster.app.tds.material import material_of
from maskraster.app.tds.truth import Truth
from maskraster.app.tds.view import CubeView
from maskraster.config.model import changed
from maskraster.recon.tds.traces import step_of

Scope = Literal["pixel", "region", "image"]
_OF_ONE_SAMPLE = ("thickness_mm", "thickness_error_mm", "backing", "arrangement", "incidence_deg")
_OF_ONE_WINDOW = ("gate_ps", "delay_ps")


@dataclass(frozen=True)
class PlaceCurves:
    trace: Graph
    spectrum: Graph
    material: Graph | str | None
    """Or why there is none. None if it was not asked for."""
    late_ps: float
    """How much later than its aligned trace the place was measured."""


@dataclass(frozen=True)
class CubeStudy:
    """Each change gives a new study, so a worker thread can use one while the operator goes on."""

    view: CubeView = field(default_factory=CubeView)
    reference: Cube | None = None
    scope: Scope = "pixel"
    pixel: tuple[int, int] | None = None
    """None is the middle of the image."""
    region: tuple[XY, XY] | None = None
    line: tuple[XY, XY] | None = None
    levelled: bool = False
    wants_material: bool = False
    truth: Truth = field(default_factory=Truth, compare=False)

    def with_view(self, **changes: Any) -> CubeStudy:
        """A slice lies at a delay or at a depth, whichever was set last. Raises `UserError` for a wrong setting."""
        for one, other in (("delay_ps", "depth_um"), ("depth_um", "delay_ps")):
            changes = {other: None, **changes} if changes.get(one) is not None else changes
        return replace(self, view=changed(self.view, "The view", **changes))

    def moved_on(self, before: Cube | None, cube: Cube) -> CubeStudy:
        """For another sample. The view holds, but not what would be wrong for it."""
        stale = _OF_ONE_SAMPLE + _OF_ONE_WINDOW * bool(before and before.field.window_ps != cube.field.window_ps)
        reference = None if cube.setup.reference else self.reference
        return replace(self.with_view(**dict.fromkeys(stale)), reference=reference, pixel=None)

    def picture(self, usual: CubePicture, sketch: bool = False) -> tuple[CubePicture, str]:
        """The chosen view of a cube whose usual picture is given. If that cannot be made, the usual one and why."""
        try:
            if self.view == CubeView() and not self.reference:
                return self.truth.added_to(usual), ""
            make = usual.cube.sketch if sketch else usual.cube.picture
            return self.truth.added_to(make(self.view, self.reference)), ""
        except MISTAKES as error:
            return self.truth.added_to(usual), _in_the_console(error)

    def point(self, cube: Cube) -> XY:
        return cube.grid.centre(*(self.pixel or (cube.shape[0] // 2, cube.shape[1] // 2)))

    def place(self, cube: Cube) -> Place:
        if self.scope == "region" and self.region and cube.shape != (1, 1):
            return (*self.region[0], *self.region[1])
        return self.point(cube) if self.scope == "pixel" else None

    def curves(self, picture: CubePicture) -> PlaceCurves:
        cube, place = picture.cube, self.place(picture.cube)
        material: Graph | str | None = None
        if self.wants_material or picture.image.size == 1:
            # The band and the gate of other views would only cut these curves short.
            gate_ps = self.view.gate_ps if self.view.kind.family == "material" or picture.image.size == 1 else None
            try:
                material = material_of(cube, changed(self.view, gate_ps=gate_ps, band_thz=None), self.reference, place)
            except MISTAKES as error:
                material = _in_the_console(error)
        late_ps = float(cube.field.removed_ps(cube.pixels_of(place)[0]).mean())
        return PlaceCurves(trace_graph(picture, place), spectrum_graph(picture, place), material, late_ps)

    def depth_slice(self, picture: CubePicture) -> DepthSlice:
        start, end = self.line or picture.grid.middle_line
        return depth_slice(picture, start, end, self.levelled)

    def delay_ps(self, picture: CubePicture) -> float:
        """Where the cursor in time stands."""
        return self.view.delay_ps or picture.view.delay_ps or sum(picture.cube.field.automatic_gate_ps) / 2

    def time_text(self, cube: Cube, delay_ps: float) -> str:
        depth_um = cube.depth_um(self.view, delay_ps)
        depth = "" if depth_um is None else f", {depth_um:.0f} µm {'deep' if self.view.index else 'optical'}"
        return f"{delay_ps:.2f} ps{depth}"


def slice_layer(cut: DepthSlice) -> Layer:
    """Its x is the distance along the line, and its y the delay."""
    shown = (cut.interest[0] <= cut.delays_ps) & (cut.delays_ps <= cut.interest[1])
    width, step_ps = float(np.ptp(cut.span)) / len(cut.distances), step_of(cut.delays_ps)
    corner = cut.span[0], float(cut.delays_ps[shown][0]) - step_ps / 2
    return Layer(
        cut.field[shown], "Field", cut.dataset.unit, cut.levels, "signed", corner, width, "sample", step_ps / width, ""
    )


def _in_the_console(error: Exception) -> str:
    if isinstance(error, AmbiguityError):
        return f"{error.choice.question} Set the {error.choice.option} on the View tab."
    return str(error).replace(" as --", " as the ").replace("give --", "choose the ")
