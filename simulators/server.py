"""One thread that serves every emulator's sockets, on loopback only."""

import itertools
import selectors
import socket
import threading
from collections.abc import Callable
from contextlib import suppress

from maskraster.config.errors import UserError

HOST = "127.0.0.1"
_TICK_S = 0.01


class Server:
    """Callbacks run under `lock`, either on the server's thread or on one that calls `pump`."""

    def __init__(self, first_port: int = 0) -> None:
        self.lock = threading.RLock()
        self._selector = selectors.DefaultSelector()
        self._thread: threading.Thread | None = None
        self._closing = False
        self._ports = itertools.count(first_port, int(first_port > 0))

    def start(self, tick: Callable[[], None]) -> None:
        """`tick` is called before each batch of callbacks, and every few milliseconds when there are none."""
        self._thread = threading.Thread(target=self._run, args=(tick,), name="emulators", daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._closing = True
        if self._thread:
            self._thread.join()
        with self.lock:
            for key in list(self._selector.get_map().values()):
                self.drop(key.fileobj)  # type: ignore[arg-type]
            self._selector.close()

    def listen(self, on_client: Callable[[socket.socket], None]) -> int:
        """Open a TCP port and return its number. `on_client` gets each connection, to watch or to close."""
        port = next(self._ports)
        try:
            listener = socket.create_server((HOST, port))
        except (OSError, OverflowError) as error:
            raise UserError(f"Cannot serve an emulator on port {port}: {error}. Choose another port.") from None

        def accept() -> None:
            client, _ = listener.accept()
            client.setblocking(False)
            client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            on_client(client)

        self.watch(listener, accept)
        return listener.getsockname()[1]

    def watch(self, connection: socket.socket, on_readable: Callable[[], None]) -> None:
        connection.setblocking(False)
        with self.lock:
            self._selector.register(connection, selectors.EVENT_READ, on_readable)

    def drop(self, connection: socket.socket) -> None:
        """Stop watching a socket, and close it."""
        with self.lock, suppress(KeyError, ValueError):
            self._selector.unregister(connection)
        connection.close()

    def pump(self) -> None:
        """Handle all that has been sent so far, so that a jump of the clock cannot overtake it."""
        with self.lock:
            while not self._closing and (ready := self._selector.select(0)):
                self._handle(ready)

    def _run(self, tick: Callable[[], None]) -> None:
        while not self._closing:
            try:
                ready = self._selector.select(_TICK_S)
            except OSError, ValueError:  # on Windows, when another thread drops a socket being waited on
                continue
            with self.lock:
                tick()
                self._handle(ready)

    def _handle(self, ready: list[tuple[selectors.SelectorKey, int]]) -> None:
        for key, _ in ready:
            if self._selector.get_map().get(key.fd) is key:
                with suppress(BlockingIOError):  # another thread has read it meanwhile
                    key.data()
