"""What a view of a simulated time-domain scan should show."""

from contextlib import suppress
from dataclasses import replace
from itertools import accumulate

import numpy as np

from maskraster.app.mistakes import MISTAKES
from maskraster.app.tds.cube import Cube, CubePicture
from maskraster.config.tds import Layer
from maskraster.recon.stored_traces import StoredTraces
from maskraster.recon.tds.known_cube import KnownCube
from maskraster.simulators.tds.truth import true_cube


class Truth:
    """It keeps the true cube of the scan last asked about."""

    def __init__(self) -> None:
        self._kept: tuple[object, Cube] | None = None

    def added_to(self, picture: CubePicture) -> CubePicture:
        """The picture with its `truth`, if it is of a simulated scan whose sample has such a thing."""
        scan = picture.cube.dataset.scan
        if not (scan and scan.rig.simulation and "truth" in scan.arrays):
            return picture
        bench, mirror = scan.rig.simulation.tds, bool(np.allclose(scan.arrays["scene"], 1))
        if not self._kept or self._kept[0] is not scan.arrays["truth"]:
            cube = picture.cube
            through, read = cube.setup.arrangement == "transmission", None if scan.plate else cube.field.observed_pixels
            fetch, *delays = true_cube(
                bench, scan.arrays["truth"], cube.delays_ps, mirror=mirror, through=through, levelled_on=read
            )
            traces = StoredTraces(fetch, np.arange(picture.image.size), len(cube.delays_ps), np.dtype(np.float32))
            self._kept = scan.arrays["truth"], Cube(cube.dataset, KnownCube(cube.field, traces.held_if_few(), *delays))
        if picture.view.quantity == "echo" or picture.view.kind.family in ("amplitude", "timing"):
            with suppress(*MISTAKES):
                return replace(picture, truth=self._kept[1].picture(picture.view, picture.reference).image)
        elif (value := _as_built(picture, () if mirror else bench.layers)) is not None:
            return replace(picture, truth=np.full(picture.image.shape, value))
        return picture


def _as_built(picture: CubePicture, layers: tuple[Layer, ...]) -> float | None:
    """From the simulation's settings, and not from any fit."""
    view, through = picture.view, picture.view.arrangement == "transmission"
    assert view.band_thz
    if view.kind.family == "material":
        if len(layers) != 1 and (through or not layers):
            return None
        return layers[0].index if view.quantity == "index" else layers[0].absorption_per_cm_thz * sum(view.band_thz) / 2
    lengths = [layer.thickness_um * (1 if view.index else layer.index - through) for layer in layers]
    if through:
        return sum(lengths)
    lengths = lengths if view.quantity == "thickness" else list(accumulate(lengths))
    return lengths[view.layer - 1] if view.layer <= len(lengths) else None
