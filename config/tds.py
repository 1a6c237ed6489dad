"""THz time-domain settings: what every spectrometer shares, and the simulated sample in front of it."""

from typing import Annotated, Literal

from pydantic import Field, NonNegativeFloat, PositiveFloat

from maskraster.config.model import Model

Share = Annotated[float, Field(ge=0, le=1)]


class SpectrometerSettings(Model):
    averages: Annotated[int, Field(ge=1, le=30_000)] = 20
    """Sweeps of the delay line in one reading."""
    begin_ps: float | None = None
    range_ps: Annotated[float, Field(gt=0, le=2000)] | None = None
    """The time window. Left out, it stays as it is set on the instrument."""
    arrangement: Literal["reflection", "transmission"] = "reflection"
    """Whether a pulse's delay means surface height or optical thickness."""
    incidence_deg: Annotated[float, Field(ge=0, lt=85)] = 0.0
    """The beam's angle to the sample's normal, in reflection."""
    reply_timeout_s: PositiveFloat = 3.0
    """How long a reply may take before it counts as missing."""


class Layer(Model):
    thickness_um: Annotated[float, Field(gt=0, le=5000)]
    index: Annotated[float, Field(ge=1, le=12)]
    absorption_per_cm_thz: NonNegativeFloat = 2.0
    """Of power, rising in proportion to frequency."""


class TdsBench(Model):
    """The scene is a pattern under a stack of layers. An all-white scene is a bare mirror, or the open beam."""

    layers: tuple[Layer, ...] = (Layer(thickness_um=800, index=1.6),)
    """From the top down."""
    reflectance: tuple[Share, Share] = (0.3, 0.8)
    """Of the field, where the scene is darkest and brightest. In transmission, the share that the pattern passes."""
    height_um: Annotated[float, Field(ge=0, le=2000)] = 20.0
    """How far the sample is warped, from its lowest point to its highest."""
    beam_edge: Annotated[float, Field(gt=0, le=1)] = 1.0
    """Behind a mask: the Gaussian beam's strength at the middle of the image's edges, against its centre."""
    water_path_m: Annotated[float, Field(ge=0, le=10)] = 0.3
    """The beam's path through room air. 0 is a purged set-up."""
    peak_na: PositiveFloat = 400.0
    """The pulse from a mirror, with no mask."""
    noise: NonNegativeFloat = 5e-4
    """Of each sample of a single sweep, against that peak."""
    jitter_fs: NonNegativeFloat = 5.0
    gain_noise: Annotated[float, Field(ge=0, le=0.2)] = 0.01
    """How much delay and gain differ from one reading to the next, rms."""
    drift_fs_per_hour: float = 30.0
