"""The Stanford Research SR860, SR865 and SR865A lock-in amplifiers. Their indices differ from the SR830's."""

from typing import ClassVar, Literal

from pydantic import PositiveFloat

from maskraster.drivers.base_detector import Ending
from maskraster.drivers.lockin import SLOPES, LockIn, LockInSettings, ladder


class SR860Settings(LockInSettings):
    CHOICES: ClassVar = {
        "reference": ("RSRC", ("internal", "external", "dual", "chop")),
        "reference_edge": ("RTRG", ("sine", "rising", "falling")),
        "coupling": ("ICPL", ("ac", "dc")),
        "input": ("IVMD", ("voltage", "current")),
        "input_range_v": ("IRNG", (1.0, 0.3, 0.1, 0.03, 0.01)),
        "sensitivity_v": ("SCAL", ladder((1, 2, 5), 1e-9, 1)[::-1]),
        "slope_db": ("OFSL", SLOPES),
        "time_constant_s": ("OFLT", ladder((1, 3), 1e-6, 3e4)),
    }

    reference: Literal["external", "internal", "dual", "chop"] | None = None
    """Where the reference comes from: a chopper or Dicke switch is external."""
    input: Literal["voltage", "current"] | None = None
    """The signal input. Currents are read in amperes."""
    input_range_v: PositiveFloat | None = None
    """The range of the analogue input: 1, 0.3, 0.1, 0.03 or 0.01."""
    reply_ending: Ending = "LF"
    """How its replies end. On RS-232 this is a front-panel setting."""


class SR860(LockIn):
    NAME = "SR860 lock-in"
    Settings = SR860Settings
    IDENTITY = r"Stanford_Research_Systems,SR86[05]A?,.*"
    SNAP = "SNAP? 0,1"
    STATUS = ("LIAS?", "CUROVLDSTAT?")
    OVERLOAD_BITS = 0x13
    PLAIN_FILTER = ("ADVFILT 0",)
