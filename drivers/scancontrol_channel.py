"""A Qt WebChannel client for one object: JSON messages over a WebSocket."""

import json
import time
from contextlib import ExitStack
from enum import IntEnum
from typing import Any

from websockets.exceptions import WebSocketException
from websockets.sync.client import ClientConnection, connect

from maskraster.drivers.errors import DeviceError, ReplyError
from maskraster.drivers.traffic import TRAFFIC

_MAX_MESSAGE_BYTES = 16_000_000


class _Type(IntEnum):
    SIGNAL = 1
    PROPERTY_UPDATE = 2
    INIT = 3
    IDLE = 4
    CALL = 6
    SUBSCRIBE = 7
    UNSUBSCRIBE = 8
    RESPONSE = 10


class WebChannel:
    """Methods and signals are looked up by name, since their numbers differ between versions of a program."""

    def __init__(self, settings: Any, target: str) -> None:
        self.name, self._settings, self._target = f"ScanControl at {settings.address}", settings, target
        self._socket: ClientConnection | None = None
        self._closing = ExitStack()
        self._last_id = 0
        self._methods: dict[str, int] = {}
        self._signals: dict[str, int] = {}
        self._subscribed: int | None = None
        self.heard: list[Any] = []
        """The arguments of each signal since `subscribe`."""

    def open(self) -> None:
        self.close()
        try:
            self._socket = self._closing.enter_context(
                connect(
                    self._settings.address,
                    proxy=None,
                    compression=None,
                    ping_interval=None,
                    open_timeout=self._settings.reply_timeout_s,
                    close_timeout=0.2,
                    max_size=_MAX_MESSAGE_BYTES,
                )
            )
        except (OSError, ValueError, WebSocketException) as error:
            raise DeviceError(
                f"{self.name} cannot be reached: {error}. Check that it runs, the address and any cable."
            ) from None

    def close(self) -> None:
        self._socket = self._subscribed = None
        self._closing.close()

    def properties(self) -> dict[str, Any]:
        """As they are now. Updates are sent late and only on a change, so the whole description is asked for."""
        objects = self._request({"type": _Type.INIT})
        try:
            description = objects[self._target]
            self._methods, self._signals = dict(description["methods"]), dict(description["signals"])
            properties = {name: value for _, name, _, value in description["properties"]}
        except KeyError, TypeError, ValueError:
            raise ReplyError(f"{self.name} did not describe an object named {self._target}.") from None
        self._tell({"type": _Type.IDLE})
        return properties

    def call(self, method: str, *arguments: Any) -> None:
        index = self._index(self._methods, method)
        self._request({"type": _Type.CALL, "object": self._target, "method": index, "args": arguments})

    def subscribe(self, signal: str) -> None:
        self._subscribed, self.heard = self._index(self._signals, signal), []
        self._tell({"type": _Type.SUBSCRIBE, "object": self._target, "signal": self._subscribed})

    def unsubscribe(self) -> None:
        signal, self._subscribed = self._subscribed, None
        self._tell({"type": _Type.UNSUBSCRIBE, "object": self._target, "signal": signal})

    def _index(self, members: dict[str, int], name: str) -> int:
        if name not in members:
            raise ReplyError(f"{self.name} offers no {name}. Its version may be one that is not supported.")
        return members[name]

    def _request(self, request: dict[str, Any]) -> Any:
        """A late response has another id, so it cannot be taken for this one's."""
        self._last_id += 1
        self._tell(request | {"id": self._last_id})
        deadline = time.monotonic() + self._settings.reply_timeout_s
        while True:
            match self._receive(deadline):
                case {"type": _Type.RESPONSE, "id": self._last_id} as response:
                    return response.get("data")
                case {"type": _Type.SIGNAL, "object": self._target, "signal": self._subscribed, "args": arguments}:
                    self.heard.append(arguments)
                case {"type": _Type.PROPERTY_UPDATE}:
                    self._tell({"type": _Type.IDLE})

    def _receive(self, deadline: float) -> Any:
        try:
            if (left_s := deadline - time.monotonic()) <= 0:
                raise TimeoutError
            TRAFFIC.debug("%s < %.1000r", self.name, text := self._connection().recv(left_s))
            return json.loads(text)
        except TimeoutError:
            raise ReplyError(f"{self.name} did not answer. Check that it still runs, and any cable.") from None
        except ValueError:
            raise ReplyError(f"{self.name} sent a damaged message.") from None
        except OSError, WebSocketException:
            raise self._lost() from None

    def _tell(self, message: dict[str, Any]) -> None:
        TRAFFIC.debug("%s > %r", self.name, text := json.dumps(message))
        try:
            self._send(text)
        except OSError, WebSocketException:
            raise self._lost() from None

    def _send(self, text: str) -> None:
        self._connection().send(text)

    def _connection(self) -> ClientConnection:
        if self._socket is None:
            raise DeviceError(f"{self.name} is not connected. Connect it first.")
        return self._socket

    def _lost(self) -> ReplyError:
        """It may pass: the program drops its clients when it restarts."""
        return ReplyError(f"The connection to {self.name} was lost. Check that it still runs, and any cable.")
