"""What is known of a gap beforehand, what the readings say of it, and the complex image that results."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from maskraster.recon.arrays import Floats, InputError, Shape
from maskraster.recon.measurements import Measurements
from maskraster.recon.reconstruction import Finding, Reconstruction

Part = Literal["amplitude", "phase", "real", "imaginary"]
_WIDEST_RAD = np.pi / 3**0.5
"""The standard deviation of a phase about which nothing is known."""
_CLEARLY = 2.0
"""Standard errors between a gap that was given and the one that was found."""
_VAGUE = 0.2


@dataclass(frozen=True)
class Waves:
    """A coherent wave on its way from the sample to the plate, or to the focused spot.

    Raises
    ------
    InputError
        If the pitch or the wavelength is not a positive length, or the gap is not finite.
    """

    pitch_mm: float
    wavelength_mm: float
    gap_mm: float | None = None
    """None if it is to be found from the readings."""
    sense: int = 1
    """-1 if a longer path lowers the phase of X + iY. The readings overrule it where they can."""
    phase_zero_deg: float | None = None
    """The phase that is shown as 0, after `sense`. Left out, that of the sample's mean."""
    aspect: float = 1.0
    """In raster mode: a pixel's height against its width."""

    def __post_init__(self) -> None:
        if not (0 < self.pitch_mm < np.inf and 0 < self.wavelength_mm < np.inf and np.isfinite(self.gap_mm or 0)):
            raise InputError("The pitch and the wavelength must be positive lengths, and the gap must be finite.")

    @property
    def depth_of_focus_mm(self) -> float:
        """The gap that turns the finest detail by 45°. Detail finer than the waves crosses no gap at all."""
        return max(self.pitch_mm, self.wavelength_mm / 2) ** 2 / self.wavelength_mm

    def subpixel_share(self, gap_mm: float) -> float:
        """The variance of the detail within pixels that this gap spreads over others, against the squared Laplacian.

        No model of pixels holds it. To second order, hard-edged pixels differ from smooth ones by a twelfth of that.
        """
        return min(abs(gap_mm) / self.depth_of_focus_mm, 1) / 12**2

    def widest_gap_mm(self, shape: Shape) -> float:
        """Beyond it, hardly any detail reaches the field of view."""
        return 2 * max(shape) * self.depth_of_focus_mm

    def resolution_mm(self, shape: Shape, gap_mm: float) -> float:
        """The narrowest lines in the middle of the field of view whose light still reaches it: Abbe's limit."""
        half_width = min(shape[0] * self.aspect, shape[1]) * self.pitch_mm / 2
        return max(self.pitch_mm, self.wavelength_mm / 2 * float(np.hypot(half_width, gap_mm)) / half_width)


@dataclass(frozen=True)
class Focus:
    """The gap that explains the readings best."""

    gap_mm: float
    error_mm: float
    sense: int = 1

    @property
    def trusted_mm(self) -> float:
        """The gap to refocus across: 0 unless there clearly is one, since a guess would only blur the image."""
        return self.gap_mm if abs(self.gap_mm) > _CLEARLY * self.error_mm else 0.0

    def in_words(self, used_mm: float) -> str:
        """The gap that an image was made for, beside this one."""
        found = f"{self.gap_mm:.1f} ± {self.error_mm:.1f} mm"
        return (
            f"{found}, found from the readings"
            if used_mm == self.gap_mm
            else f"{used_mm:g} mm; the readings say {found}"
        )

    def findings(self, given_mm: float | None, depth_mm: float) -> tuple[Finding, ...]:
        """Why an image that was made for the gap `given_mm`, or else for this one, may be out of focus."""
        found = f"{self.gap_mm:.1f} ± {self.error_mm:.1f} mm"
        if given_mm is None and self.error_mm > max(_VAGUE * abs(self.gap_mm), depth_mm):
            message = (
                f"The readings hardly tell the gap: {found}. Measure it and give it, or find it once with a flat "
                "sample that has sharp edges."
            )
            return (Finding("gap-unsure", message),)
        if self.contradicts(given_mm, depth_mm):
            message = (
                f"The gap is given as {given_mm:g} mm, but the readings say {found}, so the image is out of focus. "
                "Use that gap, or check the wavelength and the pitch."
            )
            return (Finding("wrong-gap", message),)
        return ()

    def contradicts(self, given_mm: float | None, depth_mm: float) -> bool:
        """Whether that gap is surely wrong, and by enough to blur the image."""
        return given_mm is not None and abs(given_mm - self.gap_mm) > max(_CLEARLY * self.error_mm, depth_mm / 4)


@dataclass(frozen=True, repr=False)
class Field:
    """A complex image, in the units of the readings' equation. A longer path raises its phase."""

    image: np.ndarray
    variances: Floats
    """(2, rows, cols): of each pixel's error along `axis`, and at right angles to it."""
    axis: complex
    whole: Reconstruction
    """All that is said of the image. Its error figures are those of the complex values."""
    readings: Measurements
    """The stronger part of X + iY, to which drift, noise and spikes refer."""
    one_phase: bool = False
    """Whether held-out readings preferred a sample whose contrast has one phase."""
    waves: Waves | None = None
    """With the gap, sense and phase zero that were used. None if no gap was allowed for."""
    focus: Focus | None = None
    """None if the gap was not looked for."""
    zero_deg: float = 0.0
    """The phase of the readings, after `sense`, that is 0 in the image."""

    @property
    def sense(self) -> int:
        """-1 if the image is made of the conjugate readings."""
        return self.waves.sense if self.waves else 1

    @property
    def mean_phase_deg(self) -> float:
        """Counted as `zero_deg` is."""
        return float(np.angle(self.image.mean() * np.exp(1j * np.radians(self.zero_deg)), deg=True))

    def part(self, name: Part) -> Reconstruction:
        """One real number for each pixel, with its own error. The phase is in radians."""
        size, phase = np.abs(self.image), np.angle(self.image)
        values, direction = {
            "amplitude": (size, phase),
            "phase": (phase, phase + np.pi / 2),
            "real": (self.image.real, 0),
            "imaginary": (self.image.imag, np.pi / 2),
        }[name]
        along = np.cos(direction - np.angle(self.axis)) ** 2
        # What a sample of one phase seems to lack across that phase is known no better than the rest.
        std = np.sqrt(self.variances[0] * along + self.variances[0 if self.one_phase else 1] * (1 - along))
        if name == "phase":
            std = _WIDEST_RAD * std / np.maximum(np.hypot(std, _WIDEST_RAD * size), 1e-300)
        assert self.whole.std is not None
        scale = np.sqrt(np.mean(std**2) / (np.mean(self.whole.std**2) or 1))
        return replace(self.whole, image=values, std=std, error_rms=float(scale * self.whole.error_rms))

    def referred(self, zero_deg: float | None) -> Field:
        """With this phase of the readings as 0, or else that of the image's mean."""
        zero_deg = self.mean_phase_deg if zero_deg is None else zero_deg
        turn = np.exp(1j * np.radians(self.zero_deg - zero_deg))
        waves = self.waves and replace(self.waves, phase_zero_deg=zero_deg)
        return replace(self, image=self.image * turn, axis=self.axis * turn, waves=waves, zero_deg=zero_deg)

    def counted_as(self, other: Field) -> Field:
        """With the zero and the sense of another field from the same detector, so that their phases compare."""
        if other.sense == self.sense:
            return self.referred(other.zero_deg)
        field = self.referred(-other.zero_deg)
        waves = self.waves and replace(self.waves, sense=other.sense, phase_zero_deg=other.zero_deg)
        image, axis = field.image.conj(), field.axis.conjugate()
        return replace(field, image=image, axis=axis, waves=waves, zero_deg=other.zero_deg)

    def with_doubt(self, variance: Floats, findings: tuple[Finding, ...] = ()) -> Field:
        """With a further squared error in each pixel, which counts as one of placement."""
        whole, shares = self.whole, np.array([1, 0] if self.one_phase else [0.5, 0.5])[:, None, None]
        assert whole.std is not None
        error = float(np.sqrt(whole.error_rms**2 + variance.mean()))
        kept = (whole.error_rms / error) ** 2 if error else 1.0
        causes = {name: kept * share + (1 - kept) * (name == "placement") for name, share in whole.error_shares.items()}
        whole = replace(
            whole,
            std=np.sqrt(whole.std**2 + variance),
            error_rms=error,
            psnr_db=max(whole.psnr_db + 10 * float(np.log10(max(kept, 1e-30))), 0),
            error_shares=causes,
            findings=whole.findings + findings,
        )
        return replace(self, whole=whole, variances=self.variances + shares * variance)

    def __repr__(self) -> str:
        return repr(self.whole).replace("Reconstruction", "Field")
