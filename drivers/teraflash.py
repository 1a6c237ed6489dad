"""TOPTICA TeraFlash, through the remote control of its pro or OEM host program."""

import re
from collections import deque
from typing import Annotated, ClassVar, Literal

from pydantic import AfterValidator, Field

from maskraster.config.clock import Clock
from maskraster.config.tds import SpectrometerSettings
from maskraster.drivers.base_spectrometer import BaseSpectrometer, url_of
from maskraster.drivers.detector import Sample
from maskraster.drivers.errors import DeviceError, ReplyError
from maskraster.drivers.teraflash_link import HostLink, parse_frame

Port = Annotated[int, Field(ge=0, le=65535)]
_NUMBER = re.compile(r"[-+]?\d{1,9}([.,]\d*)?([eE][-+]?\d{1,2})?")
_FASTEST_SWEEP_S = 0.01
_STATES = {"ON": True, "OFF": False}
_SETTINGS = {"begin_ps": ("BEGIN", "%.1f"), "range_ps": ("RANGE", "%d"), "averages": ("AVERAGE", "%d")}
"""The program wants the format sent as it stands, before the value."""


class _UnknownQueryError(ReplyError):
    """The host program does not know what was asked for."""


class TeraFlash(BaseSpectrometer):
    class Settings(SpectrometerSettings):
        ON_RECONNECTING: ClassVar = {"switch_on": False}

        address: Annotated[str, AfterValidator(url_of("udp"))]
        """Where the host program takes commands, such as udp://127.0.0.1:61234."""
        source_port: Port = 61237
        reply_port: Port = 61235
        trace_port: Port = 6007
        channel: Literal[1, 2] = 1
        begin_ps: Annotated[float, Field(ge=0, le=3000)] | None = None
        range_ps: Annotated[int, Field(ge=5, le=200)] | None = None
        """The time window. Left out, it stays as it is set in the host program."""
        switch_on: bool = False
        """Whether to switch the laser and the emitter's bias on when first connecting. They are never switched off."""

    NAME = "TOPTICA TeraFlash"
    SPARE_SWEEPS = 1
    _link: HostLink

    def __init__(self, settings: Settings, clock: Clock) -> None:
        super().__init__(settings, clock, "nA")
        self._link = HostLink(settings)
        self._bias = f"VOLT{settings.channel}"
        self._may_switch_on, self._began_lit = settings.switch_on, False

    def arm(self) -> None:
        self._began_lit = self._is_lit()
        super().arm()

    def _restart_average(self) -> None:
        self._command("RC-WAIT : OFF")
        self._command("RC-AUTO : ON")

    def _fetch(self) -> Sample:
        self._await(lambda: self._is_on("WAIT"))
        frame = self._link.fetch_frame(self._sweep_s)
        dark = not (self._began_lit and self._is_lit())
        if self._number("AVERAGE") != self._wanted["averages"]:
            raise ReplyError("The TeraFlash's number of averages was changed during a reading.")
        self._command("RC-WAIT : OFF")
        return self._sample(*parse_frame(frame, self._settings.channel), unlocked=dark)

    def _restore(self) -> None:
        self._drop_stale_replies()
        may_switch_on, self._may_switch_on = self._may_switch_on, False
        self._require_on("LASER", "laser", may_switch_on)
        try:
            self._require_on(self._bias, "emitter's bias", may_switch_on)
        except _UnknownQueryError:
            if self._settings.channel != 1:
                raise DeviceError("This TeraFlash has no second emitter. Set channel = 1.") from None
            self._bias = "VOLTAGE" if self._bias == "VOLT1" else "VOLT1"  # the OEM host program's name, or the pro's
            self._require_on(self._bias, "emitter's bias", may_switch_on)
        for setting in _SETTINGS:
            self._apply(setting)
        self._command("RC-TRANSFER : SLIDING")
        self._command("RC-WAIT : OFF")
        if not self._is_on("RUN"):
            self._command("RC-RUN : ON")
        self._sweep_s = max(self._number("TAC.TIME") / self._wanted["averages"], _FASTEST_SWEEP_S)

    def _require_on(self, source: str, name: str, may_switch_on: bool) -> None:
        if may_switch_on and not self._is_on(source):
            self._command(f"RC-{source} : ON")
        if not self._is_on(source):
            raise DeviceError(f"The TeraFlash's {name} is off. Switch it on in the host program once that is safe.")

    def _apply(self, setting: str) -> None:
        name, form = _SETTINGS[setting]
        found = self._number(name)
        text = form % self._wanted.get(setting, found)
        if found != float(text):
            if name == "RANGE":
                self._command("RC-RUN : OFF")
            self._command(f"RC-{name} {form} {text}")
            if (found := self._number(name)) != float(text):
                raise DeviceError(f"The TeraFlash was asked for {setting} = {text} but has {found:g}. Choose that.")
        self._wanted[setting] = int(found) if form == "%d" else found

    def _drop_stale_replies(self) -> None:
        """There is no identity to ask for. Two numbers and then a state come in a row from this one place."""
        for query in ("RD-BEGIN", "RD-RANGE", "RD-RUN"):
            self._link.send(query)
        replies: deque[str] = deque(["", "", ""], maxlen=3)
        for _ in range(100):
            if (reply := self._link.receive()) is None:
                break
            replies.append(_value(reply))
            if _NUMBER.fullmatch(replies[0]) and _NUMBER.fullmatch(replies[1]) and replies[2] in _STATES:
                return
        raise self._link.silent()

    def _command(self, command: str) -> None:
        reply = self._link.ask(command)
        if reply == "ERROR":
            raise DeviceError(f"The TeraFlash refused {command}. Check its state in the host program.")
        if not reply.startswith("OK"):
            raise ReplyError(f"The TeraFlash answered {command} with {reply[:40]!r}.")

    def _is_lit(self) -> bool:
        return self._is_on("LASER") and self._is_on(self._bias)

    def _is_on(self, name: str) -> bool:
        if (reply := _value(self._link.ask(f"RD-{name}"))) not in _STATES:
            kind = _UnknownQueryError if reply == "ERROR" else ReplyError
            raise kind(f"The TeraFlash answered RD-{name} with {reply[:40]!r}, not ON or OFF.")
        return _STATES[reply]

    def _number(self, name: str) -> float:
        """Asked twice: replies have no ending, so a number cut short looks like any other."""
        reply, again = (_value(self._link.ask(f"RD-{name}")) for _ in range(2))
        if reply != again or not _NUMBER.fullmatch(reply):
            raise ReplyError(f"The TeraFlash answered RD-{name} with {reply[:40]!r}, then {again[:40]!r}.")
        return float(reply.replace(",", "."))


def _value(reply: str) -> str:
    """Sources differ on whether OK comes before it."""
    return reply.removeprefix("OK").strip(" :")
