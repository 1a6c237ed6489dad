"""Kelvin from a hot and a cold load, and reflectance from a blank and a mirror. Both also map background and beam."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field, NonNegativeFloat, model_validator

from maskraster.app.calibration.procedure import Proposal, Step, day_of, require_single_values, require_taken_on
from maskraster.app.common.formatting import quantity
from maskraster.app.datasets.dataset import Dataset
from maskraster.app.files.scan import Scan
from maskraster.app.imaging import stored_levels
from maskraster.app.imaging.picture import Picture
from maskraster.config.calibration import Calibration, Levels, Quantity
from maskraster.config.errors import UserError
from maskraster.config.model import Model, changed
from maskraster.config.recipe import Amount, Recipe, Region
from maskraster.config.rig import Rig, valid_alignment
from maskraster.recon.calibration.references import Reference, beam_between, reference_of
from maskraster.recon.calibration.stray_light import stray_light

_RASTER_READINGS = "24"


@dataclass(frozen=True)
class _Pair:
    quantity: Quantity
    low: float
    high: float
    names: tuple[str, str]


class _TwoReferences(Model):
    readings: Amount | None = None
    """For each reference. Left out: 177 with a mask, enough for a smooth beam, and 24 in raster mode."""
    region: Region | None = None
    """Calibrates raster mode, on references that cover this region."""

    def _step(self, rig: Rig, sample: str, instruction: str, bench: dict[str, Any]) -> Step:
        require_single_values(rig, "This calibration")
        readings = self.readings or (_RASTER_READINGS if self.region else "177")
        return Step(instruction, Recipe(sample=sample, readings=readings, settling="full", region=self.region), bench)


class TwoLoads(_TwoReferences):
    hot_k: NonNegativeFloat = 295.0
    cold_k: NonNegativeFloat = 77.0

    @model_validator(mode="after")
    def _hot_is_hotter(self) -> Self:
        if self.hot_k <= self.cold_k:
            raise ValueError("the hot load must be hotter than the cold one, and both are given in kelvin")
        return self

    def steps(self, rig: Rig) -> list[Step]:
        loads = rig.simulation and changed(rig.simulation.radiometer, dark_k=self.cold_k, bright_k=self.hot_k)
        return [
            self._step(
                rig,
                f"{name.capitalize()} load",
                f"Fill the whole field of view with the {name} load, at {kelvin:g} K. Take the sample out first.",
                {"scene": name, "radiometer": loads},
            )
            for name, kelvin in (("cold", self.cold_k), ("hot", self.hot_k))
        ]

    def propose(self, rig: Rig, scans: Sequence[Scan]) -> Proposal:
        return _propose(rig, scans, _Pair("kelvin", self.cold_k, self.hot_k, ("cold load", "hot load")))


class BlankAndMirror(_TwoReferences):
    mirror_reflectance: Annotated[float, Field(gt=0, le=1)] = 1.0

    def steps(self, rig: Rig) -> list[Step]:
        blank = "Take the sample out and leave its holder empty, or fill the field of view with absorber."
        mirror = "Put a flat mirror where the sample's surface will be, square to the beam and filling the field."
        return [
            self._step(rig, "Blank", blank, {"scene": "blank"}),
            self._step(rig, "Mirror", mirror, {"scene": "mirror"}),
        ]

    def propose(self, rig: Rig, scans: Sequence[Scan]) -> Proposal:
        return _propose(rig, scans, _Pair("reflectance", 0.0, self.mirror_reflectance, ("blank", "mirror")))


def _propose(rig: Rig, scans: Sequence[Scan], pair: _Pair) -> Proposal:
    for scan in scans:
        require_taken_on(rig, scan)
        require_single_values(scan.rig, "This calibration")
    first, second = scans
    conditions = stored_levels.conditions_of(first)
    if reason := stored_levels.difference(conditions, stored_levels.conditions_of(second)):
        raise UserError(
            f"The {pair.names[0]}'s scan does not go with the {pair.names[1]}'s: {reason}. Scan both again."
        )
    datasets = [Dataset.of_scan(scan) for scan in scans]
    low, high = (reference_of(dataset.measurements) for dataset in datasets)
    beam = beam_between(low, high, pair.names)
    polarity = 1 if beam.mean() > 0 else -1
    if polarity != rig.geometry.polarity and valid_alignment(rig):
        raise UserError(
            f"The {pair.names[1]} reads darker than the {pair.names[0]}, by the polarity that alignment found. Either "
            "the two were exchanged, the target's openings were not as bright or dark as stated, the detector's phase "
            "has changed since, or the plate is the negative of its file."
        )
    levels = Levels(
        quantity=pair.quantity,
        date=day_of(second),
        low=pair.low,
        high=pair.high,
        background=stored_levels.packed(low.image, low.error),
        beam=stored_levels.packed(beam, high.error),
        errors=(low.error, high.error),
        stray_light=(_stray_light(first), _stray_light(second)),
        conditions=conditions,
    )
    calibrated = rig.with_settings(geometry={"polarity": polarity}, calibration={"levels": levels})
    notes = []
    if polarity != rig.geometry.polarity:
        notes.append(
            f"Bright and dark will change places. That is right only if the {pair.names[0]} was scanned first."
        )
    if (before := rig.calibration.levels) and (before.quantity, before.conditions) != (pair.quantity, conditions):
        notes.append(f"Saving replaces the {before.quantity} calibration of {before.date}.")
    caption = "The beam's profile" if second.plate else "A focused spot has no profile to show."
    picture = _beam_picture(datasets[1], calibrated, high, beam) if second.plate else None
    return Proposal(calibrated, _facts(levels, low, high, second.unit), tuple(notes), picture, caption=caption)


def _stray_light(scan: Scan) -> float:
    if not scan.plate:
        return 0.0
    readings = scan.usable_readings()
    positions = np.round([(reading.row, reading.col) for reading in readings]).clip(0, np.subtract(scan.shape, 1))
    return stray_light(scan.plate, positions.astype(int), np.array([reading.value for reading in readings]))


def _facts(levels: Levels, low: Reference, high: Reference, unit: str) -> dict[str, str]:
    rescaling, beam = stored_levels.rescaling_of(levels), np.abs(stored_levels.unpacked(levels.beam))
    kelvin, span = levels.quantity == "kelvin", levels.high - levels.low
    response, error = (high.level - low.level) / span, np.median(np.abs(rescaling.gain)) * max(levels.errors)
    facts = {
        "Response": f"{quantity(response, unit)} for {'each kelvin' if kelvin else 'a reflectance of 1'}",
        "Background": f"the {'cold load' if kelvin else 'blank'} reads {quantity(low.level, unit)}",
        "Error": f"the calibration adds up to {error:.2g}{' K' * kelvin} rms to a pixel",
    }
    if levels.conditions.plate:
        facts["Beam"] = (
            f"lights {rescaling.lit.mean():.0%} of the pixels, the dimmest at {beam.min() / beam.max():.0%} of its peak"
        )
    return facts


def _beam_picture(dataset: Dataset, rig: Rig, high: Reference, beam: np.ndarray) -> Picture:
    assert high.reconstruction
    profile = replace(high.reconstruction, image=beam / np.abs(beam).max(), std=None)
    picture = Picture.of(replace(dataset, rig=changed(rig, calibration=Calibration())), profile)
    return replace(picture, label="Beam, against its peak", unit="")
