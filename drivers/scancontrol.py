"""Menlo Systems TeraSmart and TERA K15, through ScanControl. It has no command for the laser or the bias."""

from base64 import b64decode
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import AfterValidator, BaseModel, FiniteFloat, ValidationError

from maskraster.config.clock import Clock
from maskraster.config.tds import SpectrometerSettings
from maskraster.drivers.base_spectrometer import BaseSpectrometer, url_of
from maskraster.drivers.detector import Sample
from maskraster.drivers.errors import DeviceError, ReplyError
from maskraster.drivers.scancontrol_channel import WebChannel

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


class ScanControl(BaseSpectrometer):
    class Settings(SpectrometerSettings):
        address: Annotated[str, AfterValidator(url_of("ws"))]
        """Such as ws://127.0.0.1:8002."""
        signal: Literal["pulseReady", "displayPulseReady"] = "pulseReady"
        """The one that carries the average. Public clients differ: compare a reading's noise with the display's."""
        byte_order: Literal["little", "big"] = "little"
        unit: str = "a.u."

    NAME = "Menlo Systems ScanControl"
    SPARE_SWEEPS = 2
    _link: WebChannel

    def __init__(self, settings: Settings, clock: Clock) -> None:
        super().__init__(settings, clock, settings.unit)
        self._link = WebChannel(settings, "scancontrol")

    def _restart_average(self) -> None:
        self._link.call("resetAveraging")

    def _fetch(self) -> Sample:
        """Only a pulse sent after the counter has reached its target is taken."""
        self._await(lambda: self._running_state().currentAverages >= self._wanted["averages"])
        self._link.subscribe(self._settings.signal)
        time_axis = self._running_state().timeAxis  # its answer also confirms the subscription
        self._clock.sleep(self._sweep_s)
        self._await(lambda: bool(self._running_state() and self._link.heard))
        self._link.unsubscribe()
        try:
            delays_ps, trace = self._numbers(time_axis), self._numbers(self._link.heard[0][0]["amplitude"][0])
        except LookupError, TypeError, ValueError:
            raise ReplyError("ScanControl sent a damaged trace.") from None
        return self._sample(delays_ps, trace)

    def _state(self) -> _State:
        try:
            state = _State.model_validate(self._link.properties())
        except ValidationError as error:
            raise ReplyError(f"ScanControl gave no usable {error.errors()[0]['loc'][0]}.") from None
        if state.status in _NOT_READY:
            raise DeviceError(f"ScanControl {_NOT_READY[state.status]}. See to it in its own window.")
        return state

    def _running_state(self) -> _State:
        if (state := self._state()).status != _ACQUIRING or state.settings != self._wanted:
            raise ReplyError("ScanControl was stopped, or its settings were changed, during a reading.")
        return state

    def _restore(self) -> None:
        state = self._state()
        wanted = self._wanted = state.settings | {name: round(value, 2) for name, value in self._wanted.items()}
        if state.settings != wanted:
            window = [("setBegin", wanted["begin_ps"]), ("setEnd", wanted["begin_ps"] + wanted["range_ps"])]
            # In this order the beginning never passes the end.
            for method, value in window if wanted["begin_ps"] < state.end else window[::-1]:
                self._link.call(method, value)
            self._link.call("setDesiredAverages", wanted["averages"])
        if state.status == _IDLE:
            self._link.call("start")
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
