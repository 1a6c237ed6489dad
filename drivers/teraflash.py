"""TOPTICA TeraFlash pro, through the remote control of its host program."""

import re
from collections import deque
from typing import Annotated, Literal
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field

from maskraster.config.clock import Clock
from maskraster.config.tds import SpectrometerSettings
from maskraster.drivers.detector import DetectorInfo, Sample
from maskraster.drivers.errors import DeviceError, ReplyError
from maskraster.drivers.teraflash_link import HostLink, parse_frame
from maskraster.drivers.traces import TraceChecker, url_of

Port = Annotated[int, Field(ge=0, le=65535)]
_NUMBER = re.compile(r"[-+]?\d{1,9}([.,]\d*)?([eE][-+]?\d{1,2})?")
_STATES = {"ON": True, "OFF": False}
_SETTINGS = {"begin_ps": ("BEGIN", "%.1f"), "range_ps": ("RANGE", "%d"), "averages": ("AVERAGE", "%d")}
"""The program wants the format sent as it stands, before the value."""


class TeraFlash:
    class Settings(SpectrometerSettings):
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

    def __init__(self, settings: Settings, clock: Clock) -> None:
        self._settings, self._clock = settings, clock
        self._wanted = settings.model_dump(include=set(_SETTINGS), exclude_none=True)
        self._may_switch_on = settings.switch_on
        self._sources = {"LASER": "laser", f"VOLT{settings.channel}": "emitter's bias"}
        self._traces = TraceChecker("The TeraFlash")
        self._open_link: HostLink | None = None
        self._ready_at: float | None = None
        self._average_s, self._began_lit = 0.0, False

    def connect(self) -> DetectorInfo:
        self.close()
        settings, address = self._settings, urlsplit(self._settings.address)
        assert address.hostname and address.port
        self._open_link = HostLink(
            address.hostname, address.port, settings.source_port, settings.reply_port, settings.reply_timeout_s
        )
        try:
            self.resynchronise()
        except DeviceError:
            self.close()
            raise
        reading_s = self._average_s + self._sweep_s
        return DetectorInfo(
            "TOPTICA TeraFlash (host program)",
            "nA",
            reading_s=reading_s,
            gives_traces=True,
            settings=dict(self._wanted),
        )

    def close(self) -> None:
        if self._open_link:
            self._open_link.close()
        self._open_link = None

    def arm(self) -> None:
        """The sweep under way began before the mask was in place, so it must end before the average restarts."""
        self._ready_at = None
        self._command("RC-WAIT : OFF")
        self._began_lit = self._is_lit()
        self._clock.sleep(self._sweep_s)
        self._command("RC-AUTO : ON")
        self._ready_at = self._clock.now() + self._average_s

    def read(self) -> Sample:
        if self._ready_at is None:
            self.arm()
        self._await_average()
        frame = self._link.fetch_frame(self._settings.trace_port, self._settings.reply_timeout_s + self._sweep_s)
        dark = not (self._began_lit and self._is_lit())
        if self._number("AVERAGE") != self._wanted["averages"]:
            raise ReplyError("The TeraFlash's number of averages was changed during a reading.")
        self._command("RC-WAIT : OFF")
        return self._traces.sample(*parse_frame(frame, self._settings.channel), unlocked=dark)

    def resynchronise(self) -> None:
        self._ready_at = None
        self._drop_stale_replies()
        may_switch_on, self._may_switch_on = self._may_switch_on, False
        for source, name in self._sources.items():
            if may_switch_on and not self._is_on(source):
                self._command(f"RC-{source} : ON")
            if not self._is_on(source):
                raise DeviceError(f"The TeraFlash's {name} is off. Switch it on in the host program once that is safe.")
        for setting in _SETTINGS:
            self._restore(setting)
        self._command("RC-TRANSFER : SLIDING")
        self._command("RC-WAIT : OFF")
        if not self._is_on("RUN"):
            self._command("RC-RUN : ON")
        self._average_s = self._number("TAC.TIME")

    @property
    def _link(self) -> HostLink:
        if self._open_link is None:
            raise DeviceError("The TeraFlash is not connected.")
        return self._open_link

    @property
    def _sweep_s(self) -> float:
        return max(self._average_s / self._wanted["averages"], 0.01)

    def _await_average(self) -> None:
        """WAIT is not asked before an average can be complete, so a stray ON cannot end one early."""
        assert self._ready_at is not None
        ready_at, self._ready_at = self._ready_at, None
        self._clock.sleep(ready_at - self._clock.now())
        while True:
            overdue = self._clock.now() > ready_at + self._average_s + self._settings.reply_timeout_s
            if self._is_on("WAIT"):
                return
            if overdue or not self._is_on("RUN"):
                raise ReplyError("The TeraFlash did not finish its average. Check that its measurement is running.")
            self._clock.sleep(self._sweep_s)

    def _restore(self, setting: str) -> None:
        """A setting that the rig leaves out is kept as it was first found."""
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
            if (reply := self._link.receive(self._settings.reply_timeout_s)) is None:
                break
            replies.append(_value(reply))
            if _NUMBER.fullmatch(replies[0]) and _NUMBER.fullmatch(replies[1]) and replies[2] in _STATES:
                return
        raise ReplyError(f"{self._link.name} does not answer. Check that it runs, with remote control on.")

    def _command(self, command: str) -> None:
        reply = self._link.ask(command)
        if reply == "ERROR":
            raise DeviceError(f"The TeraFlash refused {command}. Check its state in the host program.")
        if not reply.startswith("OK"):
            raise ReplyError(f"The TeraFlash answered {command} with {reply[:40]!r}.")

    def _is_lit(self) -> bool:
        return all(map(self._is_on, self._sources))

    def _is_on(self, name: str) -> bool:
        if (reply := _value(self._link.ask(f"RD-{name}"))) not in _STATES:
            raise ReplyError(f"The TeraFlash answered RD-{name} with {reply[:40]!r}, not ON or OFF.")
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
