"""The real problem that readings across a gap pose, and the complex image that its solution stands for."""

from dataclasses import dataclass, replace

import numpy as np

from maskraster.recon.measurements import Measurements
from maskraster.recon.preprocessing.preparation import Prepared
from maskraster.recon.problem import Problem
from maskraster.recon.reconstruction import Reconstruction
from maskraster.recon.sensing import Operator, QuadratureSensing
from maskraster.recon.waves.field import Field
from maskraster.recon.waves.parts import Parts


@dataclass(frozen=True)
class Setting:
    """All that the forward model needs besides the scan."""

    gap_mm: float
    optics: Operator
    sense: int
    axis: complex
    """The main phase of the sample's contrast."""
    misfit: float
    """The variance of what a Gaussian sample leaves unexplained, against that of the readings."""
    subpixel_share: float

    def sensed(self, values: np.ndarray) -> np.ndarray:
        """From the detector's sense of Y to the model's, or back."""
        return values if self.sense > 0 else values.conj()

    def fringes(self, parts: Parts) -> np.ndarray:
        """What the rim of the field of view adds to the field at the plate, in the detector's sense."""
        uniform = self.sensed(self.optics.forward(np.ones(parts.scan.shape)))
        return _level(parts.scan.forward(uniform), parts.values) * (uniform - uniform.mean())


class Model:
    """Of a sample whose contrast has one phase, or of any sample.

    `misfit` counts as noise, and so does detail within the pixels.
    """

    def __init__(self, parts: Parts, setting: Setting, one_phase: bool, misfit: float = 0.0) -> None:
        scan, self._parts, self._setting, self.one_phase = parts.scan, parts, setting, one_phase
        self._values = setting.sensed(parts.values)
        self._uniform = scan.forward(setting.optics.forward(np.ones(scan.shape)))
        # Both parts get the same scale. The learned prior finds out by itself where the second is empty.
        axes = (setting.axis,) if one_phase else (setting.axis, 1j * setting.axis)
        self._sensing = sensing = QuadratureSensing(scan, setting.optics, axes)
        power = float(parts.spectrum.mean())
        scale, spectrum = (power / len(axes)) ** 0.5, parts.spectrum.repeat(len(axes), axis=0) / power
        spectrum[: len(axes), 0] = spectrum.size
        down, across = (4 * np.sin(np.pi * np.arange(side) / (2 * side)) ** 2 for side in scan.shape)
        self._subpixel = setting.subpixel_share * float(np.mean(parts.spectrum * (down[:, None] + across) ** 2))
        self.problem = Problem(
            sensing,
            sensing.real_readings(self._values - _level(self._uniform, self._values) * self._uniform) / scale,
            (parts.noise_variance + (misfit * power + self._subpixel) / 2 * scan.gains).repeat(2) / scale**2,
            sensing.real_readings(setting.sensed(parts.drifts).T).T / scale,
            0.0,
            scale,
            spectrum,
        )

    def prepared(self) -> Prepared:
        """X and Y count as one reading each."""
        both, own_rows = self._parts.prepared, self._parts.rows[:, None]
        rows = np.where(own_rows < 0, -1, 2 * own_rows + np.arange(2)).ravel()
        values = np.column_stack([each.measurements.values for each in both]).ravel()
        inseparable = sum(each.inseparable_drift * each.problem.scale**2 for each in both)
        return replace(
            self._parts.stronger,
            measurements=Measurements(self._sensing.take(np.maximum(rows, 0)), values),
            problem=self.problem,
            rows=rows,
            noise_std=float(np.sqrt(np.mean([each.noise_std**2 for each in both]))),
            signal_log_odds=max(each.signal_log_odds for each in both),
            inseparable_drift=inseparable / self.problem.scale**2,
        )

    def field(self, solved: Reconstruction) -> Field:
        """From the reconstruction of `problem`."""
        parts, setting, contrast = self._parts, self._setting, self._sensing.sample(solved.image)
        misses = self._values - parts.scan.forward(setting.optics.forward(contrast))
        level = _level(self._uniform, misses)
        # What is neither in the image nor noise may be of the sample, or may have bent the image by as much.
        excess = np.mean((np.abs(misses - level * self._uniform) ** 2 - 2 * parts.noise_variance) / parts.scan.gains)
        assert solved.std is not None
        halves = (solved.std**2).reshape(-1, *contrast.shape)
        chance = solved.probability if self.one_phase else None
        whole = replace(
            solved,
            image=np.abs(contrast + level),
            std=np.sqrt(halves.sum(axis=0)),
            error_rms=solved.error_rms * len(halves) ** 0.5,
            psnr_db=max(solved.psnr_db - 10 * float(np.log10(len(halves))), 0),
            drift=parts.stronger.drift,
            rejected=parts.rows < 0,
            probability=1 - chance if chance is not None and (level / setting.axis).real < 0 else chance,
        )
        variances = np.vstack([halves, 0 * halves])[:2]
        field = Field(contrast + level, variances, setting.axis, whole, parts.stronger.measurements, self.one_phase)
        return field.with_doubt(np.full(contrast.shape, max(float(excess) - self._subpixel, 0)))


def _level(uniform: np.ndarray, values: np.ndarray) -> complex:
    """Of the uniform sample that fits these values best, given the readings of one whose level is 1."""
    return complex(np.vdot(uniform, values) / (np.vdot(uniform, uniform).real or 1))
