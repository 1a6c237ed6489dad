"""What the set-up tools read: one point, with a spectrometer's trace and spectrum, or the points along a line."""

import cmath
import math
from dataclasses import dataclass

import numpy as np

from maskraster.app.common.formatting import readable_unit
from maskraster.app.common.pixel_grid import XY
from maskraster.app.datasets.dataset import Dataset
from maskraster.app.imaging.graph import Curve, Graph, Panel
from maskraster.app.imaging.measuring import half_height
from maskraster.app.imaging.picture import Profile
from maskraster.config.errors import UserError
from maskraster.config.geometry import Point
from maskraster.config.rig import Rig
from maskraster.drivers.detector import DetectorInfo, Sample
from maskraster.drivers.motion import describe
from maskraster.recon import Measurements, SpotSensing
from maskraster.recon.tds.quantities import spectra
from maskraster.recon.tds.traces import without_baseline

_SHOWN_THZ = 6.0
_PULSE_OVER_NOISE = 7.0
"""In standard deviations. The largest of a million samples of noise reaches five."""
_MEDIAN_OF_NOISE = 0.6745


@dataclass(frozen=True, repr=False)
class PointReading:
    """One reading of the detector, and where it was taken."""

    sample: Sample
    detector: DetectorInfo
    rig: Rig
    stage_mm: Point
    """In the controller's own axes."""
    at_mm: XY | None
    """(x, y) from the origin, as in a raster's image. None while the origin is not known."""

    @property
    def value(self) -> float:
        """A lock-in's X, a meter's reading, or a trace's peak to peak, in `unit`."""
        return self.sample.level

    @property
    def unit(self) -> str:
        return self.detector.unit

    @property
    def quadrature(self) -> float | None:
        """A lock-in's Y."""
        return float(self.sample.value.imag) if self.detector.is_complex else None

    @property
    def amplitude(self) -> float:
        return math.hypot(self.value, self.quadrature or 0)

    @property
    def phase_deg(self) -> float | None:
        """Of X + iY. Add it to the lock-in's phase to bring the whole signal into X."""
        return None if self.quadrature is None else math.degrees(cmath.phase(complex(self.value, self.quadrature)))

    @property
    def pulse_ps(self) -> float | None:
        """The delay of a trace's strongest pulse. None if nothing in the window stands out from the noise."""
        if self.sample.axis is None:
            return None
        field = np.abs(without_baseline(np.asarray(self.sample.value)))
        found = field.max() > _PULSE_OVER_NOISE * np.median(field) / _MEDIAN_OF_NOISE
        return float(self.sample.axis[field.argmax()]) if found else None

    @property
    def trouble(self) -> str:
        """Why the reading cannot be trusted, if it cannot."""
        if self.sample.overloaded or self.sample.unlocked:
            return "Overloaded" if self.sample.overloaded else "No reference"
        return "" if math.isfinite(self.value) else "Not a number"

    @property
    def figures(self) -> dict[str, str]:
        """What a meter shows, by name. The first is `value`."""
        size, unit = readable_unit(self.amplitude, self.unit)

        def shown(number: float) -> str:
            return f"{number / size:.{3 if self.amplitude < 100 * size else 2}f} {unit}".rstrip()

        if self.sample.axis is not None:
            pulse = "none in the window" if self.pulse_ps is None else f"{self.pulse_ps:.2f} ps"
            return {"Peak to peak": shown(self.value), "Pulse": pulse}
        if self.quadrature is None:
            return {"Reading": f"{self.value / size:#.5g} {unit}".rstrip()}
        parts = {"X": self.value, "Y": self.quadrature, "Amplitude": self.amplitude}
        return {name: shown(number) for name, number in parts.items()} | {"Phase": f"{self.phase_deg:.1f}°"}

    @property
    def place(self) -> str:
        return "x {:.3f} mm, y {:.3f} mm".format(*self.at_mm) if self.at_mm else f"stage {describe(self.stage_mm)}"

    def trace(self) -> Graph:
        """A spectrometer's field against delay. Raises `UserError` for another detector."""
        delays_ps, field = self._trace()
        panel = Panel("Field", self.unit, (Curve("field", "Field", field),))
        return Graph(f"Trace at {self.place}", _dataset(self), Curve("delay_ps", "Delay", delays_ps), "ps", (panel,))

    def spectrum(self) -> Graph:
        """That of the whole trace, in decibels against 1 in the field's unit times ps. It raises as `trace` does."""
        delays_ps, field = self._trace()
        thz, spectrum = spectra(without_baseline(field), delays_ps, (delays_ps[0], delays_ps[-1]))
        decibels = 20 * np.log10(np.maximum(np.abs(spectrum[1:]), 1e-30))
        return Graph(
            f"Spectrum at {self.place}",
            _dataset(self),
            Curve("frequency_thz", "Frequency", thz[1:]),
            "THz",
            (Panel("Amplitude", "dB", (Curve("amplitude_db", "Amplitude", decibels),)),),
            interest=(0.0, min(_SHOWN_THZ, float(thz[-1]))),
        )

    def _trace(self) -> tuple[np.ndarray, np.ndarray]:
        if self.sample.axis is None:
            raise UserError("This detector gives one number a reading. Only a spectrometer has a trace and a spectrum.")
        return self.sample.axis, np.asarray(self.sample.value, float)

    def __repr__(self) -> str:
        figures = ", ".join(f"{name} {text}" for name, text in self.figures.items())
        return f"At {self.place}: {figures}" + (f" ({self.trouble.lower()})" if self.trouble else "")


class LineScan:
    """Readings along a line. It keeps a few numbers of each, so that traces do not fill the memory."""

    def __init__(self, start: XY, end: XY, count: int) -> None:
        self.places = np.linspace(start, end, count)
        self.rows: list[dict[str, float]] = []
        self._last: PointReading | None = None

    def add(self, reading: PointReading) -> None:
        row = {"value": reading.value}
        if reading.quadrature is not None:
            row |= {"quadrature": reading.quadrature, "amplitude": reading.amplitude}
            row["phase_deg"] = reading.phase_deg or 0.0
        if reading.sample.axis is not None:
            row["pulse_ps"] = math.nan if reading.pulse_ps is None else reading.pulse_ps
        self._last = reading
        self.rows.append(row | {"flagged": bool(reading.trouble)})

    def profile(self) -> Profile:
        """The readings so far against their distance along the line. Raises `UserError` if there are none."""
        if not (rows := self.rows[:]) or not (last := self._last):
            raise UserError("The line has no readings yet.")
        columns = {name: np.array([row[name] for row in rows], float) for name in rows[0]}
        (x, y), values = self.places[: len(rows)].T, columns.pop("value")
        distances, flagged = np.hypot(x - x[0], y - y[0]), int(columns["flagged"].sum())
        notes = [f"The line has {len(rows)} of its {len(self.places)} points."] * (len(rows) < len(self.places))
        notes += [f"{flagged} of the readings are overloaded or have no reference."] * bool(flagged)
        half = None if flagged else half_height(distances, values)
        notes += [f"The width at half height is {half.width:.4g} mm."] if half else []
        label = next(iter(last.figures))
        return Profile(
            "Line from x {:g}, y {:g} to x {:g}, y {:g} mm".format(*self.places[0], *self.places[-1]),
            _dataset(last),
            Curve("distance_mm", "Along the line", distances),
            "mm",
            (Panel(label, last.unit, (Curve("value", label, values),)),),
            further=tuple(Curve(name, "", column) for name, column in ({"x_mm": x, "y_mm": y} | columns).items()),
            shaded=(half.start, half.end) if half else None,
            notes=tuple(notes),
        )


def _dataset(reading: PointReading) -> Dataset:
    measurements = Measurements(SpotSensing.settled((1, 1), np.zeros((1, 2), int)), np.nan_to_num([reading.value]))
    return Dataset(reading.rig.name, measurements, simulated=reading.rig.simulated, unit=reading.unit)
