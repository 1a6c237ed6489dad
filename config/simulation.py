"""The simulated bench behind a rig: what is really there, as opposed to what the rig believes."""

from typing import Literal

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat

from maskraster.config.geometry import Geometry
from maskraster.config.model import Model
from maskraster.config.tds import TdsBench
from maskraster.config.typed import Name
from maskraster.config.waves import WaveBench


class Mechanics(Model):
    """The stage as its controller is set up at power-on. The defaults are GRBL's."""

    speed_mm_s: PositiveFloat = 500 / 60
    acceleration_mm_s2: PositiveFloat = 10.0
    travel_mm: PositiveFloat | None = None
    """Of each axis. Left out, enough for the scan."""


class Radiometer(Model):
    """A balanced Dicke radiometer and what it looks at. The defaults are a sample backed by liquid nitrogen."""

    dark_k: NonNegativeFloat = 77.0
    """The brightness temperature where the scene is black."""
    bright_k: NonNegativeFloat = 295.0
    """The brightness temperature where the scene is white."""
    room_k: NonNegativeFloat = 295.0
    """What closed cells and the surroundings emit."""
    reference_k: NonNegativeFloat = 318.0
    """The load that the Dicke switch compares with."""
    system_k: NonNegativeFloat = 2000.0
    """The system noise temperature. 0 gives no noise."""
    bandwidth_hz: PositiveFloat = 7.5e9
    volts_per_kelvin: PositiveFloat | None = None
    """As the detector shows it. Left out, whatever suits the detector's range."""
    beam_edge: float = Field(1.0, gt=0, le=1)
    """The Gaussian beam's strength at the middle of the image's edges, relative to its centre. 1 is flat."""


class Imperfections(Model):
    """The defaults are a sound rig just after calibration."""

    gain_drift: NonNegativeFloat = 3e-4
    """The gain's relative wander (rms) in each decade of a 1/f spectrum, for periods from 20 s to 6 hours."""
    warm_up: float = Field(0.005, gt=-1)
    """How far above its final value the gain starts."""
    warm_up_s: PositiveFloat = 900.0
    interruption_step: NonNegativeFloat = 0.002
    """The gain's relative step (rms) after a reconnection or a minute's pause."""
    spike_share: float = Field(0.005, ge=0, le=1)
    """The share of readings hit by interference."""
    spike_size: NonNegativeFloat = 50.0
    """A typical spike, in multiples of the noise."""
    offset_cells: tuple[float, float] = (0.02, -0.03)
    """How far the plate sits from its true geometry, in rows and columns."""
    pitch_error: float = Field(0.0005, gt=-1)
    """How much further than commanded the plate moves."""
    rotation_deg: float = 0.02
    """Between the plate's rows and the stage's axes."""
    backlash_mm: NonNegativeFloat = 0.01
    """The play of each axis, on top of any in the true geometry."""
    stray_light: float = Field(0.02, ge=0, le=1)
    """The share of the scene's edge that leaks through the ring of cells around the field stop."""
    blur_mm: NonNegativeFloat = 0.5
    """The standard deviation of the optics' blur, or of the focused spot."""
    detector_delay_s: NonNegativeFloat = 0.005
    """How old the signal is when it reaches the detector's filter."""


_NONE = Imperfections.model_validate(
    dict.fromkeys(Imperfections.model_fields.keys() - {"warm_up_s"}, 0.0) | {"offset_cells": (0.0, 0.0)}
)


class Simulation(Model):
    scene: str = "scissors"
    """A built-in scene or a picture file."""
    speed: PositiveFloat | Literal["max"] = 50.0
    """Bench seconds for each real second."""
    seed: NonNegativeInt = 0
    ideal: bool = False
    """Switches every imperfection off. Noise, the detector's filter and the stage's pace remain."""
    geometry: Geometry | None = None
    """The true geometry. Left out, the rig's belief is right."""
    sample_shift_cells: tuple[float, float] = (0.0, 0.0)
    """How far the sample lies down and across from the middle of the field of view."""
    sample_turn_deg: float = 0.0
    """How far it is turned anticlockwise."""
    mechanics: Mechanics = Mechanics()
    radiometer: Radiometer = Radiometer()
    imperfections: Imperfections = Imperfections()
    tds: TdsBench = TdsBench()
    waves: WaveBench = WaveBench()
    effects: dict[Literal["contrast", "blur"], Name] = {}  # noqa: RUF012 - pydantic copies it
    """The further setting that raises the sample's contrast, and the one that blurs it away from its middle value."""
    link_latency_s: NonNegativeFloat = 0.002
    """What each reply takes on top of its bytes' time on the wire."""

    @property
    def flaws(self) -> Imperfections:
        """The imperfections in force."""
        return _NONE if self.ideal else self.imperfections
