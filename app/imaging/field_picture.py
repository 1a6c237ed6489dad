"""A complex image as the operator sees it: one part of it at a time."""

from dataclasses import dataclass, fields, replace
from typing import ClassVar, get_args

import numpy as np

from maskraster.app.datasets.dataset import Dataset
from maskraster.app.imaging.picture import Picture
from maskraster.config.calibration import Calibration
from maskraster.config.errors import UserError
from maskraster.config.waves import WaveSetup
from maskraster.recon.arrays import Floats
from maskraster.recon.waves.field import Field, Part
from maskraster.recon.waves.refocus import refocused

PARTS: dict[Part, str] = dict(zip(get_args(Part), ("Amplitude", "Phase", "Real part", "Imaginary part"), strict=True))
_BRIGHT = 0.25
"""Of the greatest amplitude. The phase of fainter pixels has no say in the colour scale."""


def checked_part(name: str | None) -> Part | None:
    """Raises `UserError` unless it is one of `PARTS`, or None."""
    if name is not None and name not in PARTS:
        raise UserError(f"A complex image has no view {name!r}. Choose one of {', '.join(PARTS)}.")
    return name


@dataclass(frozen=True, repr=False)
class FieldPicture(Picture):
    """`dataset` holds the stronger part of the readings, and `source` their X + iY."""

    is_complex: ClassVar[bool] = True
    field: Field
    source: Dataset
    part: Part | None
    """None shows the amplitude, and stands for the whole where a file can hold that."""

    @classmethod
    def of_field(cls, source: Dataset, field: Field, part: Part | None = None) -> FieldPicture:
        # The phase's zero takes the place of the polarity, and two real references say nothing of a complex field.
        rig = source.rig and source.rig.with_settings(geometry={"polarity": 1}, calibration=Calibration())
        dataset = replace(source, measurements=field.readings)
        plain = Picture.of(replace(dataset, rig=rig), field.part(part or "amplitude"))
        levels = source.rig and source.rig.calibration.levels
        withheld = f"The {levels.quantity} calibration was not applied: the image is complex." if levels else None
        label, unit = PARTS[part or "amplitude"], "rad" if part == "phase" else plain.unit
        plain = replace(plain, label=label, unit=unit, dataset=dataset, withheld=withheld)
        return cls(**vars(plain), field=field, source=source, part=part)

    def showing(self, part: str | None) -> FieldPicture:
        """Another part of the same image: amplitude, phase, real or imaginary. Raises `UserError` for any other."""
        return self if part == self.part else self.of_field(self.source, self.field, checked_part(part))

    def sketched_at(self, gap_mm: float) -> FieldPicture:
        """At once, and roughly, what another gap would give. It is for the eye alone."""
        field, waves = self.field, self.field.waves
        if not waves or waves.gap_mm is None or gap_mm == waves.gap_mm:
            return self
        moved = refocused(field.image, waves, gap_mm - waves.gap_mm)
        return self.of_field(self.source, replace(field, image=moved, waves=replace(waves, gap_mm=gap_mm)), self.part)

    @property
    def gap_mm(self) -> float | None:
        return self.field.waves.gap_mm if self.field.waves else None

    @property
    def complex_image(self) -> np.ndarray:
        """The right way up, as `image` is."""
        return self.dataset.upright(self.field.image)

    @property
    def waves(self) -> WaveSetup:
        """The zero is the phase that the user chose, or else this sample's mean phase, and never one saved earlier."""
        if not (used := self.field.waves):
            return WaveSetup()
        zero_deg = self.field.mean_phase_deg if self.source.phase_deg is None else self.field.zero_deg
        return WaveSetup.model_validate(
            {
                "wavelength_mm": used.wavelength_mm,
                "gap_mm": round(used.gap_mm or 0, 2),
                "y_sense": used.sense,
                "phase_zero_deg": round(zero_deg, 1),
            }
        )

    @property
    def array(self) -> np.ndarray:
        return self.reconstruction.image if self.part else self.field.image

    @property
    def other_parts(self) -> dict[str, Picture]:
        return {part: self.showing(part) for part in PARTS if part != (self.part or "amplitude")}

    @property
    def levels(self) -> tuple[float, float]:
        if self.part != "phase":
            return super().levels
        sizes = np.abs(self.complex_image)
        reach = np.max(np.abs(self.image) + 2 * np.asarray(self.std), where=sizes >= _BRIGHT * sizes.max(), initial=0)
        return -min(float(reach), np.pi), min(float(reach), np.pi)

    def as_shown(self, image: np.ndarray) -> Floats:
        """Its phase is first matched to this image's."""
        matched = image * np.exp(1j * np.angle(np.vdot(image, self.field.image)))
        return self.dataset.upright(replace(self.field, image=matched).part(self.part or "amplitude").image)

    def facts(self) -> list[tuple[str, str, dict[str, object]]]:
        if not (waves := self.field.waves):
            return []
        focus, gap_mm = self.field.focus, waves.gap_mm or 0.0
        text = f"{waves.wavelength_mm:g} mm waves across {focus.in_words(gap_mm) if focus else f'{gap_mm:g} mm'}"
        sense = "raises" if waves.sense > 0 else "lowers"
        kind = "; the sample's contrast has one phase" * self.field.one_phase
        resolution_mm = waves.resolution_mm(self.field.image.shape, gap_mm)
        limit = "the pixels" if resolution_mm == waves.pitch_mm else "the wavelength and the gap"
        found = {"gap_found_mm": focus.gap_mm, "gap_error_mm": focus.error_mm} if focus else {}
        return [
            ("Gap", text, {"wavelength_mm": waves.wavelength_mm, "gap_mm": gap_mm, **found}),
            (
                "Phase",
                f"Zero at {waves.phase_zero_deg:.1f}°; a longer path {sense} that of the readings{kind}",
                {"phase_zero_deg": waves.phase_zero_deg, "y_sense": waves.sense, "one_phase": self.field.one_phase},
            ),
            (
                "Resolution",
                f"Lines {resolution_mm:.2g} mm wide at best, limited by {limit}",
                {"resolution_mm": resolution_mm},
            ),
        ]

    def _map(self, shown: Floats | None, raw: Floats | None, label: str, unit: str, lack: str) -> Picture:
        plain = Picture(**{each.name: getattr(self, each.name) for each in fields(Picture)})
        return plain._map(shown, raw, label, unit, lack)
