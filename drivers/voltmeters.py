"""SCPI voltmeters on a fixed DC range: the 34401A, the Truevolt 3446x and the Keithley 2000."""

import math
import statistics
from typing import ClassVar, Literal

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from maskraster.drivers.base_detector import OVERLOAD, BaseDetector, DetectorSettings, Ending
from maskraster.drivers.detector import DetectorInfo, Sample
from maskraster.drivers.errors import DeviceError
from maskraster.drivers.link import Framing, Handshake

_CHARACTERS_A_SAMPLE = 16


class VoltmeterSettings(DetectorSettings):
    range_v: PositiveFloat = Field(10.0, le=1000)
    """The DC range, fixed for the whole scan. The meter rounds it up to one that it has."""
    nplc: PositiveFloat = Field(10.0, le=100)
    """The integration time in mains cycles."""
    samples: PositiveInt = Field(1, le=500)
    """How many conversions are averaged into one reading."""
    mains_hz: Literal[50, 60] = 50
    """The mains frequency."""
    settling_s: NonNegativeFloat = 0.0
    """How long the detector and any amplifier in front of the meter need to follow a step."""


class HP34401ASettings(VoltmeterSettings):
    baud: PositiveInt = 9600
    """The RS-232 speed, as set on the front panel. Use a null-modem cable."""
    framing: Framing = "8N2"
    """Data bits and parity as on the front panel (from the factory, 7E2). It always has two stop bits."""
    handshake: Handshake = "dtr-dsr"
    """The serial port's flow control."""


class Keithley2000Settings(VoltmeterSettings):
    baud: PositiveInt = 4800
    """The RS-232 speed, as set on the front panel."""
    nplc: PositiveFloat = Field(10.0, ge=0.01, le=10)
    """The integration time in mains cycles."""
    reply_ending: Ending = "LF"
    """How its replies end. On RS-232 this is a front-panel setting."""


class Voltmeter(BaseDetector):
    PREPARATION: ClassVar[tuple[str, ...]] = ()

    def read(self) -> Sample:
        settings = self._settings
        # Autozero doubles the time. READ? always triggers anew, whereas FETCH? can repeat an old value.
        converting_s = settings.samples * (2 * settings.nplc / settings.mains_hz + 0.001)
        sending_s = settings.samples * _CHARACTERS_A_SAMPLE * 11 / settings.baud if settings.on_rs232 else 0.0
        self._link.require_quiet()
        self._send("READ?")
        self._clock.sleep(converting_s)
        reply = self._link.read_line(self._link.deadline(converting_s + sending_s))
        values = self._numbers(reply, settings.samples, "READ?")
        self._require_undisturbed()
        if beyond := [value for value in values if abs(value) >= OVERLOAD]:
            return Sample(math.copysign(1.2 * settings.range_v, beyond[0]), overloaded=True)
        return Sample(statistics.fmean(values))

    def _wake(self) -> None:
        if self._settings.on_rs232:
            self._link.write(b"\x03")  # drops a measurement in progress and its pending reply

    def _configure(self, identity: str) -> DetectorInfo:
        settings = self._settings
        for command in (
            "*CLS",
            f":CONF:VOLT:DC;:VOLT:DC:RANG {settings.range_v:g}",
            f":VOLT:DC:NPLC {settings.nplc:g}",  # after CONF, which resets it
            *self.PREPARATION,
            f":TRIG:SOUR IMM;:SAMP:COUN {settings.samples}",
        ):
            self._send(command)
        error = self._link.ask(b":SYST:ERR?\n", r'[-+]?\d+,"[ -~]*"')
        if int(error.partition(",")[0]):
            raise DeviceError(f"The {self._link.name} refused its settings: {error}. Check range_v, nplc and samples.")
        range_v, nplc = (float(self._link.ask(f":VOLT:DC:{name}?\n".encode())) for name in ("RANG", "NPLC"))
        state = {"range_v": range_v, "nplc": nplc, "samples": settings.samples}
        return DetectorInfo(identity, settling_s=settings.settling_s, full_scale=range_v, settings=state)


class HP34401A(Voltmeter):
    NAME = "34401A voltmeter"
    Settings = HP34401ASettings
    IDENTITY = r"[A-Z][\w -]+,34401A,.*"

    def _wake(self) -> None:
        super()._wake()
        if self._settings.on_rs232:
            self._send("SYST:REM")  # otherwise READ? stays silent

    def _release(self) -> None:
        if self._settings.on_rs232:
            self._send("SYST:LOC")


class Truevolt(Voltmeter):
    NAME = "3446x voltmeter"
    Settings = VoltmeterSettings
    IDENTITY = r"[A-Z][\w -]+,344[67]\dA,.*"


class Keithley2000(Voltmeter):
    NAME = "Keithley 2000 voltmeter"
    Settings = Keithley2000Settings
    IDENTITY = r"KEITHLEY[^,]*,MODEL 2000,.*"
    PREPARATION = (":INIT:CONT OFF", ":FORM:DATA ASCII;:FORM:ELEM READ")
