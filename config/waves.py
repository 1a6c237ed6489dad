"""A coherent wave across a gap: what a rig knows of it, and what the simulated bench really does."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, NonNegativeFloat

from maskraster.config.model import Model
from maskraster.config.tds import Share


def _as_typed(typed: Any) -> Any:
    if not isinstance(typed, str):
        return typed
    return typed.lower().replace(",", ".").replace("−", "-").strip().removesuffix("mm").strip()


Length = Annotated[float, Field(ge=0.001, le=1000), BeforeValidator(_as_typed)]
Gap = Annotated[float, Field(ge=-10_000, le=10_000)]


class Pitch(Model):
    """Of another program's readings."""

    pitch_mm: Length


class WaveSetup(Model):
    """Empty for a radiometer, whose light is not coherent."""

    wavelength_mm: Length | None = None
    """Of a coherent source. It makes the image complex. A spectrometer needs none."""
    gap_mm: Annotated[Gap | Literal["auto"], BeforeValidator(_as_typed)] | None = None
    """From the sample to the plate or to the spot, or auto. With a wavelength, it is auto if left out."""
    y_sense: Literal[1, -1] = 1
    """-1 if a longer path lowers the phase of X + iY. The readings overrule it where they can."""
    phase_zero_deg: float | None = None
    """The phase that images show as 0. Left out, that of each sample's mean."""


class WaveBench(Model):
    """With a wavelength here or in the rig, a coherent source takes the radiometer's place."""

    wavelength_mm: Length | None = None
    gap_mm: Gap | None = None
    """Left out, these two are what the rig believes. For a rig that finds its gap, that is 20 mm."""
    transmission: tuple[Share, Share] = (0.05, 1.0)
    """Of the field, where the scene is darkest and brightest."""
    delay_rad: float = 0.0
    """How much later the brightest part passes the wave than the darkest. It makes a phase object."""
    aperture: bool = True
    """Whether the sample is dark around the field of view. Otherwise its edges continue outwards."""
    snr_db: Annotated[float, Field(ge=0, le=200)] = 90.0
    """Of the open beam, after one second of averaging."""
    phase_deg: float = 40.0
    """What the path and the cables add."""
    y_sense: Literal[1, -1] = -1
    """-1 if a longer path lowers the phase of X + iY."""
    phase_drift_rad: NonNegativeFloat = 3e-4
    """As `gain_drift`."""
    standing_wave: Annotated[float, Field(ge=0, le=0.5)] = 0.02
    """The share of the field from the plate's closed cells that the sample sends back to the plate."""
