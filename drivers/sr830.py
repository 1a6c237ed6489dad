"""The Stanford Research SR830 lock-in amplifier, on GPIB or RS-232."""

from typing import ClassVar, Literal

from pydantic import PositiveInt

from maskraster.drivers.lockin import SLOPES, LockIn, LockInSettings, ladder


class SR830Settings(LockInSettings):
    CHOICES: ClassVar = {
        "reference": ("FMOD", ("external", "internal")),
        "reference_edge": ("RSLP", ("sine", "rising", "falling")),
        "coupling": ("ICPL", ("ac", "dc")),
        "reserve": ("RMOD", ("high", "normal", "low-noise")),
        "sensitivity_v": ("SENS", ladder((1, 2, 5), 2e-9, 1)),
        "input": ("ISRC", ("a", "a-b", "current-1M", "current-100M")),  # after the sensitivity, which bounds the gain
        "slope_db": ("OFSL", SLOPES),
        "time_constant_s": ("OFLT", ladder((1, 3), 1e-5, 3e4)),  # last: the others bound it
    }

    baud: PositiveInt = 9600
    """The RS-232 speed, as set on the front panel."""
    reference: Literal["external", "internal"] | None = None
    """Where the reference comes from: a chopper or Dicke switch is external."""
    input: Literal["a", "a-b", "current-1M", "current-100M"] | None = None
    """The signal input: a voltage, a difference, or a current with its gain in ohms. Currents are read in amperes."""
    reserve: Literal["high", "normal", "low-noise"] | None = None
    """The dynamic reserve."""

    @property
    def on_rs232(self) -> bool:
        """It has no network port, so anything but GPIB is taken for a bridge to RS-232."""
        return "GPIB" not in self.address.upper() if self.rs232 is None else self.rs232


class SR830(LockIn):
    NAME = "SR830 lock-in"
    Settings = SR830Settings
    IDENTITY = r"Stanford_Research_Systems,SR830,.*"
    SNAP = "SNAP?1,2"
    OVERLOAD_BITS = 0x07

    def _reply_ending(self) -> bytes:
        return b"\r" if self._settings.on_rs232 else b"\n"

    def _wake(self) -> None:
        self._send(f"OUTX {0 if self._settings.on_rs232 else 1}")  # both ports listen, but only this one answers

    def _ask_each(self, *questions: str) -> list[str]:
        self._send(";".join(questions))
        return [self._link.read_line() for _ in questions]
