"""Any instrument that answers one query with a number, or with a pair of them. The rig file gives the commands."""

import math
import re
from typing import Annotated, Self

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt, StringConstraints, model_validator

from maskraster.drivers.base_detector import OVERLOAD, BaseDetector, DetectorSettings, Ending
from maskraster.drivers.detector import DetectorInfo, Sample

Command = Annotated[str, StringConstraints(strip_whitespace=True, pattern=r"^[ -~]+$", max_length=250)]


class ScpiSettings(DetectorSettings):
    query: Command
    """What asks for a fresh reading, such as READ? or MEAS:POW?."""
    setup: tuple[Command, ...] = ()
    """Commands sent on connecting, and again after a fault. They must get no reply."""
    identity: str = ""
    """Text that its answer to *IDN? must hold, such as its model number."""
    ieee488: bool = True
    """Whether it knows *IDN?, *CLS and *ESR?. Without them, a restart goes unnoticed."""
    field: PositiveInt = 1
    """Which of the reply's comma-separated numbers is the reading."""
    quadrature_field: PositiveInt | None = None
    """Which of them is its imaginary part, as from a network analyser at one frequency."""
    unit: str = Field("V", max_length=20)
    """The reading's unit."""
    full_scale: PositiveFloat | None = None
    """Readings of this size and above are flagged as overloaded."""
    settling_s: NonNegativeFloat = 0.1
    """How long its output needs to follow a step."""
    measuring_s: NonNegativeFloat = 0.0
    """How long it measures before it answers."""
    command_ending: Ending = "LF"
    """How commands must end."""
    reply_ending: Ending = "LF"
    """How its replies end."""

    @model_validator(mode="after")
    def _has_two_fields(self) -> Self:
        if self.quadrature_field == self.field:
            raise ValueError("field and quadrature_field are the same. Usually they are 1 and 2")
        return self


class Scpi(BaseDetector):
    NAME = "SCPI instrument"
    Settings = ScpiSettings

    def read(self) -> Sample:
        settings = self._settings
        self._link.require_quiet()
        self._send(settings.query)
        self._clock.sleep(settings.measuring_s)
        reply = self._link.read_line()
        fields = [field - 1 for field in (settings.field, settings.quadrature_field) if field]
        numbers = self._numbers(reply, max(reply.count(","), *fields) + 1, settings.query)
        if settings.ieee488:
            self._require_undisturbed()
        limit = settings.full_scale or OVERLOAD
        parts = [math.copysign(min(abs(numbers[field]), limit), numbers[field]) for field in fields]
        return Sample(complex(*parts) if settings.quadrature_field else parts[0], math.hypot(*parts) >= limit)

    def _identify(self) -> str:
        if not self._settings.ieee488:
            self._clock.sleep(self._settings.reply_timeout_s)  # with no identity to skip to, wait a late reply out
            self._link.discard()
            return f"Instrument that answers {self._settings.query}"
        self._send("*IDN?")
        return self._link.skip_to(rf"(?=.*{re.escape(self._settings.identity)})[A-Za-z]{{2}}.*", "*IDN?")

    def _configure(self, identity: str) -> DetectorInfo:
        settings = self._settings
        for command in (*settings.setup, *["*CLS"] * settings.ieee488):
            self._send(command)
        state = {"query": settings.query, "setup": list(settings.setup), "field": settings.field}
        state |= {"quadrature_field": settings.quadrature_field} if settings.quadrature_field else {}
        return DetectorInfo(
            identity,
            settings.unit,
            settings.settling_s,
            full_scale=settings.full_scale,
            settings=state,
            is_complex=settings.quadrature_field is not None,
        )
