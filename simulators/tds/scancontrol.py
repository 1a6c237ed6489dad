"""Menlo's ScanControl: one Qt WebChannel object behind a WebSocket."""

import json
from base64 import b64encode
from contextlib import suppress
from typing import Any

import numpy as np
from websockets.frames import Frame, Opcode
from websockets.http11 import Request
from websockets.protocol import State
from websockets.server import ServerProtocol

from maskraster.simulators.emulator import Emulator
from maskraster.simulators.faults import Fault
from maskraster.simulators.server import HOST
from maskraster.simulators.tds.program import ProgramEmulator

_OBJECT = "scancontrol"
_METHODS = dict(enumerate(("start", "stop", "resetAveraging", "setDesiredAverages", "setBegin", "setEnd"), 30))
_SIGNALS = dict(enumerate(("pulseReady", "displayPulseReady"), 20))
_FIRST_NOTIFIER = 5
_IDLE, _ACQUIRING, _ERROR = 2, 3, 5


class ScanControlEmulator(ProgramEmulator):
    """Both pulse signals carry the sliding average. A lost reference is an error state, which voids the average."""

    def power_on(self) -> None:
        self.spectrometer.power_on()
        self._hang_up()

    def connected(self) -> None:
        self._websocket = ServerProtocol()
        self._subscribed: set[int] = set()
        self._client_is_idle = False
        self._told: dict[str, Any] = {}
        self._follow_sweeps()

    def inject(self, fault: Fault, duration_s: float | None) -> None:
        super().inject(fault, duration_s)
        if fault is Fault.LOST_REFERENCE and duration_s is not None:
            self.clock.at(self.clock.time + duration_s, self.spectrometer.restart_average)

    def unsolicited(self) -> None:
        for signal in _SIGNALS:
            self._send_pulse(signal, self.average())

    def deliver(self, message: bytes) -> None:
        if self._client and self._websocket.state is State.OPEN:
            self._websocket.send_text(message.decode("latin-1").encode())
            self._send_frames()

    def handle(self, frame: bytes) -> None:
        self._websocket.receive_data(frame)
        for event in self._websocket.events_received():
            if isinstance(event, Request):
                self._websocket.send_response(self._websocket.accept(event))
            elif isinstance(event, Frame) and event.opcode is Opcode.TEXT:
                with suppress(ValueError, TypeError, OverflowError):  # Qt ignores what it cannot understand
                    self._obey(json.loads(bytes(event.data)))
        self._send_frames()

    def _frame_length(self, data: bytes) -> int:
        return len(data)

    def _settings_for(self, port: int) -> dict[str, Any]:
        return {"address": f"ws://{HOST}:{port}"}

    def _send_frames(self) -> None:
        for data in self._websocket.data_to_send():
            if data:
                Emulator._write(self, data)
            else:
                self._hang_up()

    def _obey(self, message: Any) -> None:
        match message:
            case {"type": 3, "id": number}:
                self._tell(type=10, id=number, data={_OBJECT: self._description()})
            case {"type": 4}:
                self._client_is_idle = True
            case {"type": 6, "id": number, "object": "scancontrol", "method": int(method), "args": list(arguments)}:
                self._call(_METHODS.get(method), arguments)
                self._tell(type=10, id=number, data=None)
            case {"type": 7, "object": "scancontrol", "signal": int(signal)}:
                self._subscribed.add(signal)
            case {"type": 8, "object": "scancontrol", "signal": int(signal)}:
                self._subscribed.discard(signal)

    def _call(self, method: str | None, arguments: list[Any]) -> None:
        spectrometer = self.spectrometer
        begin_ps, end_ps, running = spectrometer.begin_ps, self._properties()["end"], spectrometer.running
        match method, arguments:
            case (("start" | "stop"), []):
                running = method == "start"
            case "resetAveraging", []:
                spectrometer.restart_average()
                return
            case "setDesiredAverages", [count] if 1 <= count <= 30_000:
                spectrometer.averages = int(count)
            case "setBegin", [delay_ps] if end_ps - 2000 <= delay_ps <= end_ps - 1:
                begin_ps = float(delay_ps)
            case "setEnd", [delay_ps] if begin_ps + 1 <= delay_ps <= begin_ps + 2000:
                end_ps = float(delay_ps)
        spectrometer.begin_ps, spectrometer.range_ps = begin_ps, end_ps - begin_ps
        spectrometer.start()
        spectrometer.running = running
        self._follow_sweeps()

    def _properties(self) -> dict[str, Any]:
        """All but the long time axis."""
        spectrometer = self.spectrometer
        return {
            "status": _ERROR if self.suffers(Fault.LOST_REFERENCE) else _ACQUIRING if spectrometer.running else _IDLE,
            "rate": 1 / spectrometer.sweep_s,
            "begin": spectrometer.begin_ps,
            "end": spectrometer.begin_ps + spectrometer.range_ps,
            "range": spectrometer.range_ps,
            "desiredAverages": spectrometer.averages,
            "currentAverages": spectrometer.averaged,
        }

    def _with_axis(self, properties: dict[str, Any]) -> list[tuple[int, tuple[str, Any]]]:
        return list(enumerate((properties | {"timeAxis": self._encoded(self.spectrometer.delays_ps)}).items()))

    def _description(self) -> dict[str, Any]:
        self._told = self._properties()
        return {
            "methods": [[name, index] for index, name in _METHODS.items()],
            "signals": [[name, index] for index, name in _SIGNALS.items()],
            "properties": [
                [index, name, [1, _FIRST_NOTIFIER + index], value]
                for index, (name, value) in self._with_axis(self._told)
            ],
        }

    def _follow_sweeps(self) -> None:
        self.cancel_pending()
        self.when(self.spectrometer.sweep_ends_s(), self._sweep_ended)

    def _sweep_ended(self) -> None:
        if not self._client:
            return
        now = self._properties()
        if self._client_is_idle and now != self._told:
            same_axis = all(now[name] == self._told.get(name) for name in ("begin", "end"))
            known = self._told | ({"timeAxis": self._encoded(self.spectrometer.delays_ps)} if same_axis else {})
            news = {index: value for index, (name, value) in self._with_axis(now) if known.get(name) != value}
            notifiers = {_FIRST_NOTIFIER + index: [value] for index, value in news.items()}
            self._tell(type=2, data=[{"object": _OBJECT, "signals": notifiers, "properties": news}])
            self._told, self._client_is_idle = now, False
        if now["status"] == _ACQUIRING:
            for signal in self._subscribed & _SIGNALS.keys():
                self._send_pulse(signal, self.average())
        self.when(self.spectrometer.sweep_ends_s(), self._sweep_ended)

    def _send_pulse(self, signal: int, trace: np.ndarray) -> None:
        pulse = {"amplitude": [self._encoded(trace)], "timestamp": round(self.clock.time * 1000), "flags": 0}
        self._tell(type=1, object=_OBJECT, signal=signal, args=[pulse])

    def _tell(self, **message: Any) -> None:
        self.say(json.dumps(message))

    def _encoded(self, numbers: np.ndarray) -> str:
        return b64encode(numbers.astype(">f8" if self.settings.get("byte_order") == "big" else "<f8").data).decode()
