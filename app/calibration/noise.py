"""A short measurement with the sample in place: the SNR to expect, and the range and averaging to use."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from math import ceil, log10
from typing import Annotated

import numpy as np
from pydantic import Field, TypeAdapter

from maskraster.app.acquisition.planning import Planner
from maskraster.app.calibration.detector_ranges import DetectorSetting, averaging_setting, range_setting
from maskraster.app.calibration.plate_offer import WORTH_DESIGNING_BELOW_DB
from maskraster.app.calibration.procedure import Proposal, Series, Step, require_single_values, require_taken_on
from maskraster.app.common.formatting import duration, quantity, readable_unit
from maskraster.app.datasets.footprints import detector_response
from maskraster.app.files.scan import Scan
from maskraster.app.imaging import stored_levels
from maskraster.config.model import Model
from maskraster.config.recipe import Recipe, Region
from maskraster.config.rig import Rig
from maskraster.drivers.detector import DetectorInfo
from maskraster.drivers.stage import StageInfo
from maskraster.recon.arrays import Floats
from maskraster.recon.calibration.noise import FEWEST_PAIRS, NoiseEstimate, estimate_noise
from maskraster.recon.plate_design import LOWEST_SNR_DB

_HALF_A_STEP_DB = 2.5
"""Time constants go in steps of 5 dB, and the nearest one will do."""
_LONGEST_WAIT_S = 30.0
"""Beyond it, several passes do better than longer averaging, since they also average the drift."""
_WORTH_SAVING = 0.1
"""Shorter averaging must save this share of a scan's time to be worth its noise."""
_FURTHEST_DOWN = 10
"""Ripple at the chopper's frequency may appear under a shorter filter, so the measurement says no more than that."""


@dataclass(frozen=True, kw_only=True)
class NoiseProposal(Proposal):
    estimate: NoiseEstimate
    snr_db: float | None
    recommended_snr_db: float | None
    """With the settings measured, and with those proposed. None where the signal is lost in the noise."""
    plate_snr_db: float | None
    """To design a plate for, where the scene is so faint that one would gain."""


@dataclass(frozen=True)
class _Averaging:
    """A usual scan with some amount of averaging."""

    setting: float
    factor: float
    """Its averaging over that of the measurement."""
    dwell_s: float
    scan_s: float


class NoiseCheck(Model):
    positions: Annotated[int, Field(ge=FEWEST_PAIRS + 4, le=5000)] = 45
    """Each is read twice."""
    wanted_snr_db: Annotated[float, Field(ge=-20, le=80)] = 25.0
    """At 25 dB an image from 20 % of the positions is about 1 dB short of a noiseless one."""
    region: Region | None = None

    def steps(self, rig: Rig) -> list[Step]:
        require_single_values(rig, "The noise measurement")
        recipe = Recipe(sample="Noise measurement", readings=self.positions, settling="full", region=self.region)
        instruction = "Put the sample in place, or one like it, against the background that it will be scanned on."
        return [Step(instruction, recipe, replan=lambda positions: positions.repeat(2, axis=0))]

    def propose(self, rig: Rig, scans: Sequence[Scan]) -> NoiseProposal:
        (scan,) = scans
        require_taken_on(rig, scan)
        pairs, times_s = _pairs(scan)
        estimate = estimate_noise(pairs, times_s)
        ranging, averaging = range_setting(scan), averaging_setting(scan)
        now = _averaging(scan, averaging.value if averaging else 1, 1)
        chosen = self._best_averaging(scan, estimate, averaging) if averaging and estimate.signal else now
        facts = {"Noise": _noise_text(rig, scan, estimate), "SNR now": _snr_text(estimate, 1)}
        settings = {}
        if ranging:
            # A lock-in's ranges are named in volts even while it reads a current.
            units_per_step = (scan.instruments["detector"]["full_scale"] or ranging.value) / ranging.value
            settings[ranging.name] = best = _best_range(ranging, estimate.peak / units_per_step)
            change = _change(ranging, best, scan.unit, units_per_step)
            facts["Range"] = f"{change}, for readings up to {quantity(estimate.peak, scan.unit)}"
        if averaging:
            name, unit = ("Time constant", "s") if averaging.name == "time_constant_s" else ("Samples averaged", "")
            facts[name] = _change(averaging, chosen.setting, unit)
            if name == "Time constant" and self._leaves_the_filter_free(rig):
                facts[name] = (
                    f"each scan chooses its own; {quantity(chosen.setting, unit)} suits a stop at each position"
                )
            else:
                settings[averaging.name] = chosen.setting
        facts["Dwell"] = (
            f"{quantity(chosen.dwell_s, 's')} at each position; a stepped scan takes {duration(chosen.scan_s)}"
        )
        if chosen.factor != 1:
            facts["SNR then"] = _snr_text(estimate, chosen.factor)
        snr_db = _decibels(estimate.snr) if estimate.signal else None
        response = detector_response(scan.instruments["detector"])
        in_one_second = estimate.snr / (response.averaging_s or response.window_s or 1)
        stated = (
            {"mask_snr_db" if scan.plate else "raster_snr_db": round(_decibels(in_one_second), 1)}
            if estimate.signal
            else {}
        )
        plate_snr_db = _plate_snr_db(scan, estimate, chosen.factor)
        return NoiseProposal(
            rig.with_settings(detector=settings, **stated),
            facts,
            (*self._advice(estimate, chosen), *_plate_advice(scan, plate_snr_db)),
            series=_series(pairs, scan.unit),
            caption="Two readings at each position: the line is signal, the gaps are noise",
            estimate=estimate,
            snr_db=snr_db,
            recommended_snr_db=None if snr_db is None else snr_db + _decibels(chosen.factor),
            plate_snr_db=plate_snr_db,
        )

    def _leaves_the_filter_free(self, rig: Rig) -> bool:
        """An SNR that the operator asks for can only be kept by fixing the time constant."""
        return rig.detector.settings.get("time_constant_s") is None and self.wanted_snr_db == NoiseCheck().wanted_snr_db

    def _best_averaging(self, scan: Scan, estimate: NoiseEstimate, setting: DetectorSetting) -> _Averaging:
        """The least averaging that gives the wanted SNR, unless what is set does too and is next to as quick."""
        now = setting.value
        near = [step for step in setting.steps if now / _FURTHEST_DOWN <= step * 1.01 and step <= 1000 * now]
        choices = [_averaging(scan, step, step / now) for step in near or [now]]
        choices = [choice for choice in choices if choice.dwell_s <= _LONGEST_WAIT_S] or choices[:1]
        enough = next((choice for choice in choices if self._suffices(estimate, choice)), choices[-1])
        sufficient = choices[choices.index(enough) :]
        as_quick = [choice for choice in sufficient if choice.scan_s * (1 - _WORTH_SAVING) <= enough.scan_s]
        return min(as_quick, key=lambda choice: abs(log10(choice.factor)))

    def _suffices(self, estimate: NoiseEstimate, choice: _Averaging) -> bool:
        return estimate.snr * choice.factor >= 10 ** ((self.wanted_snr_db - _HALF_A_STEP_DB) / 10)

    def _advice(self, estimate: NoiseEstimate, choice: _Averaging) -> tuple[str, ...]:
        if not estimate.signal:
            return ("No signal stands out from the noise. Check the sample, or back it with a cold load or a source.",)
        if self._suffices(estimate, choice):
            return ()
        times = ceil(10 ** (self.wanted_snr_db / 10) / (estimate.snr * choice.factor))
        return (
            f"The SNR stays below {self.wanted_snr_db:g} dB, and {times} times as many readings would make up for "
            "that. A cold load or a source behind the sample is the quicker remedy.",
        )


def _plate_snr_db(scan: Scan, estimate: NoiseEstimate, factor: float) -> float | None:
    if not (scan.plate and scan.plate.is_s_matrix()):
        return None
    snr_db = round(_decibels(factor * (estimate.snr or estimate.snr_range[1])))
    return max(snr_db, LOWEST_SNR_DB) if snr_db < WORTH_DESIGNING_BELOW_DB else None


def _plate_advice(scan: Scan, snr_db: float | None) -> Iterator[str]:
    if snr_db is not None:
        command = f"maskraster mask {scan.shape[0]} --snr {snr_db:g} -o plate.csv"
        yield f"A plate designed for so faint a scene gives a better image in the same time: {command}"


def _best_range(setting: DetectorSetting, peak: float) -> float:
    """A narrower range gains little, and the next sample may be brighter: so a change leaves ample room."""
    return setting.value if 0.1 <= peak / setting.value <= 0.7 else setting.step_for(3 * peak)


def _pairs(scan: Scan) -> tuple[Floats, Floats]:
    twice = [
        (first.value, second.value, first.time_s)
        for first, second in pairwise(scan.usable_readings())
        if (first.row, first.col, first.segment) == (second.row, second.col, second.segment)
    ]
    table = np.reshape(twice, (-1, 3))
    return table[:, :2], table[:, 2]


def _averaging(scan: Scan, setting: float, factor: float) -> _Averaging:
    stage = TypeAdapter(StageInfo).validate_python(scan.instruments["stage"])
    detector = TypeAdapter(DetectorInfo).validate_python(scan.instruments["detector"])
    longer = ("time_constant_s", "settling_s") if detector.poles else ("reading_s",)
    detector = replace(detector, **{name: getattr(detector, name) * factor for name in longer})
    planner = Planner(
        scan.rig, Recipe(region=scan.recipe.region, motion="step", order="progressive"), scan.geometry, stage, detector
    )
    return _Averaging(setting, factor, planner.timing.rest_s + detector.reading_s, planner.plan().duration_s)


def _noise_text(rig: Rig, scan: Scan, estimate: NoiseEstimate) -> str:
    text, levels = f"{quantity(estimate.noise, scan.unit)} rms a reading", rig.calibration.levels
    if not levels or stored_levels.difference(levels.conditions, stored_levels.conditions_of(scan)):
        return text
    beam = stored_levels.unpacked(levels.beam) / (levels.high - levels.low)
    spread = float(np.sqrt(np.mean(beam**2) * (scan.plate.pixels * scan.plate.cells.var() if scan.plate else 1)))
    return f"{text}, as much as a contrast of {estimate.noise / spread:.2g}{' K' * (levels.quantity == 'kelvin')} rms"


def _snr_text(estimate: NoiseEstimate, factor: float) -> str:
    low, high = (bound * factor for bound in estimate.snr_range)
    if not estimate.signal:
        return f"below {_decibels(high):.0f} dB"
    return f"{_decibels(estimate.snr * factor):.0f} dB, between {_decibels(low):.0f} and {_decibels(high):.0f}"


def _change(setting: DetectorSetting, value: float, unit: str, scale: float = 1.0) -> str:
    before = "as now" if value == setting.value else f"now {quantity(setting.value * scale, unit)}"
    return f"{quantity(value * scale, unit)} ({before})"


def _decibels(power_ratio: float) -> float:
    return 10 * log10(power_ratio)


def _series(pairs: Floats, unit: str) -> Series:
    centred = pairs - np.median(pairs)
    size, name = readable_unit(float(np.std(centred)), unit)
    numbers = np.arange(1.0, len(pairs) + 1)
    points, line = (numbers.repeat(2), centred.ravel() / size), (numbers, centred.mean(axis=1) / size)
    return Series("Position, read twice", f"Reading less the median ({name})", points, line)
