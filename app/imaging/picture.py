"""A reconstruction as the operator sees it: the right way up, calibrated where it can be, with axes and a unit."""

from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass, replace
from typing import ClassVar, Literal

import numpy as np

from maskraster.app.common.colour_scale import finite_median, value_range
from maskraster.app.common.notebook import ShownInline
from maskraster.app.common.pixel_grid import XY, PixelGrid, Place
from maskraster.app.datasets.dataset import Dataset
from maskraster.app.imaging import measuring, stored_levels
from maskraster.app.imaging.calibration_status import orientation_remark
from maskraster.app.imaging.graph import Curve, Graph, Panel
from maskraster.config.calibration import Levels
from maskraster.config.errors import UserError
from maskraster.config.model import changed
from maskraster.config.rig import OWN_OBJECT, Rig, valid_alignment
from maskraster.config.waves import WaveSetup
from maskraster.recon.arrays import Floats
from maskraster.recon.calibration.levels import Rescaling, TwoPointRescaling
from maskraster.recon.reconstruction import Reconstruction

_LEAST_SPAN = 4
"""Of the colour scale, in rms errors."""
_CAPTIONS = {"kelvin": ("Brightness temperature", "K"), "reflectance": ("Reflectance", "")}


def _difference(taken_on: Rig, rig: Rig) -> str | None:
    """What shows that these are two benches. Ports and alignment change, and a script may bring its own instrument."""
    pairs = {
        "name": (taken_on.name, rig.name),
        "stage": (taken_on.stage.driver, rig.stage.driver),
        "detector": (taken_on.detector.driver, rig.detector.driver),
        "plate pitch": (taken_on.plate.pitch_mm, rig.plate.pitch_mm),
    }
    return next(
        (f"{what} ({then}, not {now})" for what, (then, now) in pairs.items() if then not in (now, OWN_OBJECT)), None
    )


class Profile(Graph):
    """An image's values along a line. Lengths are in `axis_unit`."""

    @property
    def length(self) -> float:
        return float(self.axis.values[-1])

    @property
    def width(self) -> float | None:
        """At half height. None unless the line crosses a whole peak or dip."""
        return self.shaded[1] - self.shaded[0] if self.shaded else None


@dataclass(frozen=True, repr=False)
class Picture(ShownInline):
    """An image as the operator sees it. `reconstruction` has the same in the units of the readings."""

    is_complex: ClassVar[bool] = False
    """Whether it shows one part of a complex image."""
    image: Floats
    """First index down."""
    std: Floats | None
    probability: Floats | None
    label: str
    """What the values are, for a colour bar."""
    unit: str
    pixel_mm: float | None
    """A pixel's width. None where neither a rig nor the file gives it."""
    plane: Literal["mask", "sample"]
    corner_mm: tuple[float, float]
    """(x, y) of the top-left pixel's outer corner."""
    reconstruction: Reconstruction
    dataset: Dataset
    _: KW_ONLY
    corrections: tuple[str, ...] = ()
    """What the rig's geometry and calibration did to the scan and its image."""
    withheld: str | None = None
    """Why the rig's kelvin or reflectance calibration was not applied."""
    rescaling: Rescaling = Rescaling()  # noqa: RUF009 - frozen
    aspect: float = 1.0
    """A pixel's height against its width, which is `pixel_mm`."""
    blank: str = "too weak to time"
    """Why a pixel may have no value."""
    insets: tuple[Picture, ...] = ()
    """Zooms, which a figure draws in their places."""

    @classmethod
    def of(cls, dataset: Dataset, reconstruction: Reconstruction) -> Picture:
        """The picture of a dataset's reconstruction."""
        rig, scan, grid, upright = dataset.rig, dataset.scan, dataset.grid, dataset.upright
        levels, withheld = _levels_for(dataset)
        rescaling = stored_levels.rescaling_of(levels) if levels else Rescaling(rig.geometry.polarity if rig else 1)
        image, std, probability = reconstruction.image, reconstruction.std, reconstruction.probability
        if probability is not None and rescaling.reverses:
            probability = 1 - probability
        label, unit = _CAPTIONS[levels.quantity] if levels else ("Relative signal", dataset.unit)
        return cls(
            upright(rescaling.values(image)),
            None if std is None else upright(rescaling.std(image, std)),
            None if probability is None else upright(probability),
            label,
            unit,
            grid.step[0] if grid.plane else None,
            grid.plane or "mask",
            grid.corner if grid.plane else (0.0, 0.0),
            reconstruction,
            dataset,
            corrections=(*(_of_the_stage(scan.rig) if scan else ()), *_of_the_image(rescaling, levels, dataset.turned)),
            withheld=withheld,
            rescaling=rescaling,
            aspect=grid.step[1] / grid.step[0],
        )

    @property
    def grid(self) -> PixelGrid:
        shape = self.image.shape[0], self.image.shape[1]
        if not self.pixel_mm:
            return PixelGrid(shape)
        return PixelGrid(shape, self.corner_mm, (self.pixel_mm, self.pixel_mm * self.aspect), self.plane)

    @property
    def error_rms(self) -> float:
        """The estimated error of a typical pixel, in the picture's unit."""
        return float(np.median(self.rescaling.std(self.reconstruction.image, self.reconstruction.error_rms)))

    @property
    def error_budget(self) -> dict[str, float]:
        """The rms error from each of `ERROR_TERMS`, in the picture's unit. A calibration's own counts as placement."""
        result = self.reconstruction
        calibration = min(finite_median(self.rescaling.std(result.image, 0.0) + 0 * result.image), self.error_rms)
        variances = {name: share * (self.error_rms**2 - calibration**2) for name, share in result.error_shares.items()}
        return {name: (each + calibration**2 * (name == "placement")) ** 0.5 for name, each in variances.items()}

    @property
    def levels(self) -> tuple[float, float]:
        """The values at the ends of the colour scale. Contrast well below the error is not stretched to fill it."""
        low, high = value_range(self.image, *(inset.image for inset in self.insets))
        spare = 0 if self.std is None else max(_LEAST_SPAN * self.error_rms - (high - low), 0) / 2
        return low - spare, high + spare

    @property
    def unverified(self) -> str | None:
        """Says so if the readings are from a real rig whose orientation no alignment has verified."""
        dataset = self.dataset
        rig = dataset.scan.rig if dataset.scan else dataset.rig
        return orientation_remark(rig) if rig and not dataset.simulated else None

    @property
    def array(self) -> np.ndarray:
        """What an .npy file holds: the image in the units and the order of the readings' equation."""
        return self.reconstruction.image

    @property
    def other_parts(self) -> dict[str, Picture]:
        """Of a complex image, by name."""
        return {}

    def facts(self) -> list[tuple[str, str, dict[str, object]]]:
        """What is to be said of this kind of picture alone: a label, a text and the same for programs."""
        return []

    @property
    def gap_mm(self) -> float | None:
        """Across which the image was refocused, if it was."""
        return None

    @property
    def waves(self) -> WaveSetup:
        """What this picture knows of the waves, as a rig keeps it. The other fields are unset."""
        return WaveSetup(gap_mm=self.gap_mm and round(self.gap_mm, 2))

    def keeping_gap(self, rig: Rig) -> Rig:
        """The rig with this picture's `waves`. Raises `UserError` for another rig, or a gap that is not known well."""
        if self.gap_mm is None:
            raise UserError("This image was not refocused, so there is no gap to save. Give --wavelength or --gap.")
        if any(finding.kind in ("gap-unsure", "no-signal") for finding in self.reconstruction.findings):
            raise UserError("These readings hardly tell the gap, so it was not saved. Scan a sample with sharp edges.")
        if any(finding.kind == "wrong-gap" for finding in self.reconstruction.findings):
            raise UserError("The readings contradict this gap, so it was not saved. Let them find the gap first.")
        if self.dataset.simulated and not rig.simulated:
            raise UserError("What a dry run finds is not true of the real rig, so it is not saved.")
        own = self.dataset.scan.rig if self.dataset.scan else self.dataset.rig
        if own and (difference := _difference(own, rig)):
            raise UserError(f"These readings are from a rig with another {difference}, so their gap was not saved.")
        return changed(rig, waves=changed(rig.waves, **self.waves.model_dump(exclude_unset=True)))

    def as_shown(self, image: np.ndarray) -> Floats:
        """Another image in the units of the readings, such as the simulator's truth, treated as this one was."""
        return self.dataset.upright(self.rescaling.values(np.abs(image) if np.iscomplexobj(image) else image))

    def profile(self, start: XY | None = None, end: XY | None = None) -> Profile:
        """The values along a line, with its length and the width at half height.

        Parameters
        ----------
        start, end
            (x, y) in the image's axes: millimetres where it has them, and otherwise pixels. Left out, the middle row.

        Raises
        ------
        UserError
            If the line misses the image.
        """
        grid = self.grid
        line = (start, end) if start and end else grid.middle_line
        distances, values = measuring.values_along(self.image, grid, *line)
        if not grid.along(*line, 4)[2].any():
            raise grid.missed("The line misses the image")
        errors = None if self.std is None else measuring.values_along(self.std, grid, *line)[1]
        half = measuring.half_height(distances, values)
        width = (
            f"The width at half height is {half.width:.4g} {grid.unit}." if half else "It crosses no whole peak or dip."
        )
        return Profile(
            f"Profile from {grid.named(*line)}",
            self.dataset,
            Curve(f"distance_{grid.unit}", "Along the line", distances),
            grid.unit,
            (Panel(self.label, self.unit, (Curve("value", self.label, values),)),),
            further=() if errors is None else (Curve("value_error", "", errors),),
            shaded=(half.start, half.end) if half else None,
            notes=(f"The line is {distances[-1]:.4g} {grid.unit} long.", width),
        )

    def area_above(self, threshold: float, region: Place = None) -> float:
        """The area of the pixels whose value is above a threshold.

        Parameters
        ----------
        threshold
            In the picture's unit.
        region
            A rectangle (x0, y0, x1, y1) in the image's axes. Left out, the whole image.

        Returns
        -------
        Square millimetres, or pixels if the image has no scale.

        Raises
        ------
        UserError
            If the region holds no pixel.
        """
        return measuring.area_above(self.image, self.grid, threshold, region)

    def uncertainty_map(self) -> Picture:
        """Each pixel's standard deviation in the image's place. Raises `UserError` if the method gives none."""
        return self._map(self.std, self.reconstruction.std, "Uncertainty (1 σ)", self.unit, "uncertainty. Use auto")

    def probability_map(self) -> Picture:
        """Each pixel's chance of the brighter level. Raises `UserError` unless the method has two levels."""
        label = "Probability of the brighter level"
        return self._map(self.probability, self.reconstruction.probability, label, "", "probabilities. Use binary")

    def _map(self, shown: Floats | None, raw: Floats | None, label: str, unit: str, lack: str) -> Picture:
        if shown is None or raw is None:
            raise UserError(f"The method {self.reconstruction.method} gives no {lack}.")
        result = replace(self.reconstruction, image=raw)
        return replace(self, image=shown, std=None, probability=None, label=label, unit=unit, reconstruction=result)

    def __repr__(self) -> str:
        return f"<Picture of {self.dataset.name or 'an unnamed sample'!r}: {self.label}, {self.reconstruction!r}>"


def _levels_for(dataset: Dataset) -> tuple[Levels | None, str | None]:
    levels = dataset.rig.calibration.levels if dataset.rig else None
    if levels and (reason := stored_levels.misfit(levels, dataset)):
        return None, f"The {levels.quantity} calibration of {levels.date} was not applied: {reason}."
    return levels, None


def _of_the_stage(rig: Rig) -> Iterator[str]:
    geometry = rig.geometry
    if record := valid_alignment(rig):
        yield f"Aligned to the target on {record.date}, within {record.accuracy_cells:.2f} cell"
    if geometry.scale != (1, 1):
        yield "Stage travel scaled by {:g} and {:g}".format(*geometry.scale)
    if any(geometry.skew):
        yield "Stage axes skewed by {:g} and {:g}".format(*geometry.skew)
    if any(geometry.backlash_mm):
        yield "Backlash of {:g} and {:g} mm taken up".format(*geometry.backlash_mm)


def _of_the_image(rescaling: Rescaling, levels: Levels | None, turned: bool) -> Iterator[str]:
    if turned:
        yield "Turned by 180° for the lens"
    if not levels:
        if rescaling.reverses:
            yield "Sign reversed for the rig's polarity"
        return
    if levels.quantity == "kelvin":
        yield f"Kelvin from loads of {levels.low:g} K and {levels.high:g} K, measured on {levels.date}"
    else:
        yield f"Reflectance from a blank and a mirror of {levels.high:g}, measured on {levels.date}"
    assert isinstance(rescaling, TwoPointRescaling)
    if dark := np.count_nonzero(~rescaling.lit):
        yield f"{dark} pixels where the beam is too dim fade to {levels.low:g}, and their uncertainty says so"
