"""Menlo Systems TeraSmart and TERA K15, through ScanControl. It has no command for the laser or the bias."""

from base64 import b64decode
from collections.abc import Callable
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import AfterValidator, BaseModel, FiniteFloat, ValidationError

from maskraster.config.clock import Clock
from maskraster.config.tds import SpectrometerSettings
from maskraster.drivers.detector import DetectorInfo, Sample
from maskraster.drivers.errors import DeviceError, ReplyError
from maskraster.drivers.scancontrol_channel import WebChannel
from maskraster.drivers.traces import TraceChecker, url_of

_IDLE, _ACQUIRING = 2, 3
_NOT_READY = {0: "has not been initialised", 1: "is still initialising", 5: "reports an error"}
_SETTLE_S = 10.0
"""How long the delay line may take to start, or to reach a new window."""
_POLL_S = 0.1


class _State(BaseModel):
    status: int
    rate: FiniteFloat
    begin: FiniteFloat
    end: FiniteFloat
    desiredAverages: int
    currentAverages: int
    timeAxis: str | None

    @property
    def settings(self) -> dict[str, Any]:
        range_ps = round(self.end - self.begin, 2)
        return {"averages": self.desiredAverages, "begin_ps": round(self.begin, 2), "range_ps": range_ps}


class ScanControl:
    class Settings(SpectrometerSettings):
        address: Annotated[str, AfterValidator(url_of("ws"))]
        """Such as ws://127.0.0.1:8002."""
        signal: Literal["pulseReady", "displayPulseReady"] = "pulseReady"
        """The one that carries the average. Public clients differ: compare a reading's noise with the display's."""
        byte_order: Literal["little", "big"] = "little"
        unit: str = "a.u."

    def __init__(self, settings: Settings, clock: Clock) -> None:
        self._settings, self._clock = settings, clock
        self._wanted = settings.model_dump(include={"averages", "begin_ps", "range_ps"}, exclude_none=True)
        self._traces = TraceChecker("ScanControl")
        self._open_channel: WebChannel | None = None
        self._ready_at: float | None = None
        self._sweep_s = 0.0

    def connect(self) -> DetectorInfo:
        self.close()
        self._open_channel = WebChannel(self._settings.address, "scancontrol", self._settings.reply_timeout_s)
        try:
            self._restore()
        except DeviceError:
            self.close()
            raise
        reading_s = self._average_s + 2 * self._sweep_s
        return DetectorInfo(
            "Menlo Systems ScanControl",
            self._settings.unit,
            reading_s=reading_s,
            gives_traces=True,
            settings=dict(self._wanted),
        )

    def close(self) -> None:
        if self._open_channel:
            self._open_channel.close()
        self._open_channel = self._ready_at = None

    def arm(self) -> None:
        """The sweep under way began before the mask was in place, so it must end before the average restarts."""
        self._ready_at = None
        self._clock.sleep(self._sweep_s)
        self._channel.call("resetAveraging")
        self._ready_at = self._clock.now() + self._average_s

    def read(self) -> Sample:
        """Both the clock and the counter must say that the average is whole. Only a pulse after that is taken."""
        if self._ready_at is None:
            self.arm()
        assert self._ready_at is not None
        ready_at, self._ready_at = self._ready_at, None
        self._clock.sleep(ready_at - self._clock.now())
        self._await(lambda state: state.currentAverages >= state.desiredAverages)
        self._channel.subscribe(self._settings.signal)
        self._state()  # its answer confirms the subscription
        self._clock.sleep(self._sweep_s)
        state = self._await(lambda _: bool(self._channel.heard))
        self._channel.unsubscribe()
        try:
            delays_ps, trace = self._numbers(state.timeAxis), self._numbers(self._channel.heard[0][0]["amplitude"][0])
        except (LookupError, TypeError, ValueError):
            raise ReplyError("ScanControl sent a damaged trace.") from None
        return self._traces.sample(delays_ps, trace)

    def resynchronise(self) -> None:
        """A new connection has no old messages or subscriptions."""
        self.connect()

    @property
    def _channel(self) -> WebChannel:
        if self._open_channel is None:
            raise DeviceError("ScanControl is not connected.")
        return self._open_channel

    @property
    def _average_s(self) -> float:
        return self._wanted["averages"] * self._sweep_s

    def _state(self) -> _State:
        try:
            state = _State.model_validate(self._channel.properties())
        except ValidationError as error:
            raise ReplyError(f"ScanControl gave no usable {error.errors()[0]['loc'][0]}.") from None
        if state.status in _NOT_READY:
            raise DeviceError(f"ScanControl {_NOT_READY[state.status]}. See to it in its own window.")
        return state

    def _await(self, reached: Callable[[_State], bool]) -> _State:
        deadline = self._clock.now() + self._average_s + self._settings.reply_timeout_s
        while True:
            overdue, state = self._clock.now() > deadline, self._state()
            if state.status != _ACQUIRING or state.settings != self._wanted:
                raise ReplyError("ScanControl was stopped, or its settings were changed, during a reading.")
            if reached(state):
                return state
            if overdue:
                raise ReplyError(f"ScanControl gave no finished average on {self._settings.signal}.")
            self._clock.sleep(self._sweep_s)

    def _restore(self) -> None:
        """A setting that the rig leaves out is kept as it was first found."""
        state = self._state()
        wanted = self._wanted = state.settings | {name: round(value, 2) for name, value in self._wanted.items()}
        if state.settings != wanted:
            window = [("setBegin", wanted["begin_ps"]), ("setEnd", wanted["begin_ps"] + wanted["range_ps"])]
            # In this order the beginning never passes the end.
            for method, value in window if wanted["begin_ps"] < state.end else window[::-1]:
                self._channel.call(method, value)
            self._channel.call("setDesiredAverages", wanted["averages"])
        if state.status == _IDLE:
            self._channel.call("start")
        deadline = self._clock.now() + _SETTLE_S
        while (state := self._state()).status != _ACQUIRING or state.settings != wanted or state.rate <= 0:
            if self._clock.now() > deadline:
                fault = f"has {state.settings}, not {wanted}" if state.settings != wanted else "does not start"
                raise DeviceError(f"ScanControl {fault}. Check the rig's window against its own.")
            self._clock.sleep(_POLL_S)
        self._sweep_s = 1 / state.rate

    def _numbers(self, encoded: Any) -> np.ndarray:
        kind = np.dtype(float).newbyteorder(self._settings.byte_order)
        return np.frombuffer(b64decode(encoded, validate=True), kind).astype(float)
