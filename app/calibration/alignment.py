"""Alignment: one scan of the target gives the axes, origin, pitch, backlash, polarity and resolution."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from math import degrees

import numpy as np

from maskraster.app.acquisition.positions import count_readings
from maskraster.app.calibration.geometry import corrected, positions_and_directions, require_within_travel
from maskraster.app.calibration.procedure import Proposal, Series, Step, day_of, require_taken_on
from maskraster.app.common.formatting import readable_unit
from maskraster.app.datasets.dataset import Dataset
from maskraster.app.files.rigs import plate_of
from maskraster.app.files.scan import Scan
from maskraster.app.imaging.picture import Picture
from maskraster.app.pipeline import picture_of
from maskraster.config.calibration import AlignmentRecord, Calibration
from maskraster.config.errors import UserError
from maskraster.config.geometry import Geometry
from maskraster.config.model import Model, changed
from maskraster.config.recipe import Amount, Recipe
from maskraster.config.rig import Rig, geometry_checksum
from maskraster.recon.arrays import Floats, Ints
from maskraster.recon.calibration.alignment import GOOD_ACCURACY, Alignment, fit_alignment, require_alignable
from maskraster.recon.sensing import PlateSensing

_REPEAT_EVERY = 12
"""Repeats measure the noise, and so tell a noisy scan of the target from a clean scan of something else."""
_SAME_SIZE = 0.02
"""A target that appears within this of its drawn size confirms the magnification."""
_LEVELS_SURVIVE = 1.0
"""Cells of correction, beyond which a beam profile measured before no longer lies where it did."""


@dataclass(frozen=True, kw_only=True)
class AlignmentProposal(Proposal):
    found: Alignment


class TargetAlignment(Model):
    readings: Amount = "353"
    bright_openings: bool = False
    """Whether the openings are brighter than the sheet, as with a source behind it. Before a cold load they are not."""

    def steps(self, rig: Rig) -> list[Step]:
        plate = plate_of(rig)
        require_alignable(plate, count_readings(self.readings, plate.shape, "progressive"))
        instruction = (
            "Put the alignment target where the sample goes, centred to within a tenth of the window. Seen from the "
            "side where the F on the plate's rim reads correctly, its F must read correctly too, and be upright."
        )
        recipe = Recipe(sample="Alignment target", readings=self.readings, settling="full")
        bench: dict[str, object] = {"scene": "target"}
        if rig.simulation and self.bright_openings:
            usual = rig.simulation.radiometer
            bench["radiometer"] = changed(usual, dark_k=usual.bright_k, bright_k=usual.dark_k)
        return [Step(instruction, recipe, bench, _with_repeats)]

    def propose(self, rig: Rig, scans: Sequence[Scan]) -> AlignmentProposal:
        (scan,) = scans
        require_taken_on(rig, scan)
        if not scan.plate or scan.recipe.motion != "step":
            raise UserError("Alignment needs a mask scan that stops at each position. Let it take its own scan.")
        dataset, (believed, directions) = Dataset.of_scan(scan), positions_and_directions(scan)
        if dataset.has_traces:
            # A trace's peak to peak moves with gain and delay. These readings of its strongest echo do not.
            dataset = picture_of(dataset, live=True).dataset
        found = fit_alignment(scan.plate, believed, directions, dataset.measurements.as_real())
        placed, accuracy = corrected(scan, found.fit.misalignment, found.accuracy)
        fitted = self._optics(placed, found)
        # Readings drawn from traces have an arbitrary sign, which says nothing about the rig.
        geometry = changed(fitted, polarity=rig.geometry.polarity) if dataset.has_traces else fitted
        require_within_travel(scan, geometry)
        record = AlignmentRecord(
            date=day_of(scan),
            accuracy_cells=round(accuracy, 3),
            resolution_cells=round(found.resolution, 2),
            geometry_checksum=geometry_checksum(changed(rig, geometry=geometry)),
            simulated=rig.simulated,
        )
        levels = rig.calibration.levels
        kept = found.largest_error < _LEVELS_SURVIVE and geometry.polarity == rig.geometry.polarity
        calibration = Calibration(alignment=record, levels=levels if kept else None)
        aligned = changed(rig, geometry=geometry, calibration=calibration)
        if rig.simulation and not rig.simulation.geometry:
            # The simulated bench would otherwise move along with its own correction.
            aligned = aligned.with_settings(simulation={"geometry": scan.rig.geometry})
        notes = list(_notes(rig.geometry, geometry, found))
        if levels and not kept:
            notes.append(f"The {levels.quantity} calibration was made with the old alignment, so saving removes it.")
        return AlignmentProposal(
            aligned,
            _facts(scan, geometry, found, accuracy),
            tuple(notes),
            _picture(dataset, changed(aligned, geometry=fitted), found.fit.misalignment.true(believed, directions)),
            _series(found, scan.unit),
            "The target as the aligned rig will show it, and its readings against the fit",
            found=found,
        )

    def _optics(self, geometry: Geometry, found: Alignment) -> Geometry:
        placement, magnification = found.fit.placement, geometry.magnification
        if abs(placement.size - 1) > max(_SAME_SIZE, found.accuracy / 3):
            magnification = round((magnification or 1) / placement.size, 3)
        polarity = 1 if found.fit.openings_raise_reading == self.bright_openings else -1
        return changed(geometry, inverted=placement.inverted, polarity=polarity, magnification=magnification)


def _with_repeats(positions: Ints) -> Ints:
    return positions.repeat(1 + (np.arange(len(positions)) % _REPEAT_EVERY == _REPEAT_EVERY // 2), axis=0)


def _facts(scan: Scan, new: Geometry, found: Alignment, accuracy: float) -> dict[str, str]:
    old, pitch_mm = scan.rig.geometry, scan.geometry.pitch_mm
    moved = np.subtract(new.to_stage(0, 0, pitch_mm), old.to_stage(0, 0, pitch_mm))
    pixel_mm, plane = pitch_mm * (new.magnification or 1), "sample" if new.magnification else "mask"
    size = f", magnification {new.magnification:g}" if new.magnification else ""
    return {
        "Origin": "moves by {:+.2f} mm in X and {:+.2f} mm in Y".format(*moved),
        "Axes": _wiring(new) + (" (unchanged)" if _wiring(new) == _wiring(old) else f" (was: {_wiring(old)})"),
        "Pitch": "X is driven {:+.2%} and Y {:+.2%} from nominal".format(*np.subtract(new.scale, 1)),
        "Skew": "{:+.2f}° in X and {:+.2f}° in Y".format(*map(degrees, new.skew)) if any(new.skew) else "negligible",
        "Backlash": "{:.2f} mm in X and {:.2f} mm in Y".format(*new.backlash_mm),
        "Polarity": f"a brighter pixel {'raises' if new.polarity > 0 else 'lowers'} the reading",
        "Image": ("turned by 180°" if new.inverted else "upright") + size,
        "Resolution": f"{found.resolution * pixel_mm:.2f} mm at the {plane} ({found.resolution:.1f} cells, FWHM)",
        "Plate": f"was up to {found.largest_error:.2f} cells off; will be within {accuracy:.2f} (1 σ)",
        "Fit": f"explains {found.explained:.1%} of the readings' variance",
    }


def _wiring(geometry: Geometry) -> str:
    x, y = (f"{'+' if sense > 0 else '−'}{name}" for sense, name in ((geometry.x_sense, "X"), (geometry.y_sense, "Y")))
    return "columns along {}, rows along {}".format(*((y, x) if geometry.swap_axes else (x, y)))


def _notes(old: Geometry, new: Geometry, found: Alignment) -> Iterator[str]:
    if new.inverted != old.inverted:
        yield "Images will be turned by 180° from what they were. That is right only if the target stood upright."
    if new.polarity != old.polarity:
        yield "Bright and dark will change places. That is right only if the openings were as bright or dark as stated."
    if new.magnification != old.magnification:
        yield "The magnification changes. That is right only if the target was cut to this rig's drawing."
    if found.largest_error > 2:
        yield "The stage will travel over other positions than before, so check that its way is clear."
    if found.accuracy > GOOD_ACCURACY:
        yield "The plate was far off, so this is a first correction. Save it, and align once more."


def _picture(dataset: Dataset, aligned: Rig, true: Floats) -> Picture | None:
    """The target as the corrected rig would show it: the same readings, at the positions that the fit gives them."""
    assert dataset.scan and dataset.scan.plate
    plate = dataset.scan.plate
    on_plate = np.clip(true, 0, np.subtract(plate.shape, 1))
    kept = np.flatnonzero(np.abs(on_plate - true).max(axis=1) < 0.1)
    if len(kept) < len(true) / 2:
        return None
    measurements = replace(dataset.measurements.take(kept), sensing=PlateSensing.settled(plate, on_plate[kept]))
    return picture_of(Dataset(dataset.name, measurements, aligned, None, dataset.simulated, dataset.unit), live=True)


def _series(found: Alignment, unit: str) -> Series:
    size, name = readable_unit(float(np.std(found.fit.predicted)), unit)
    predicted = found.fit.predicted / size
    ends = np.array([predicted.min(), predicted.max()])
    points = predicted, predicted + found.fit.residuals / size
    return Series(f"Predicted by the fit ({name})", f"Read, without drift ({name})", points, (ends, ends))
