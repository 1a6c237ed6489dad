"""Keeps BLAS on one thread while an image is made.

The matrices are small, and on a busy computer BLAS threads spin while they wait for one another: a solve of one
second has taken a hundred. The other cores are better left to the scan and the console.
"""

import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import cache
from typing import Any

from threadpoolctl import ThreadpoolController

_controller = cache(ThreadpoolController)


class SharedSetting:
    """A setting of the whole process. The first of several overlapping users makes it, and the last one undoes it."""

    def __init__(self, make: Callable[[], AbstractContextManager[Any]]) -> None:
        self._make, self._lock, self._made, self._users = make, threading.Lock(), ExitStack(), 0

    @contextmanager
    def __call__(self) -> Iterator[None]:
        with self._lock:
            if not self._users:
                self._made.enter_context(self._make())
            self._users += 1
        try:
            yield
        finally:
            with self._lock:
                self._users -= 1
                if not self._users:
                    self._made.close()


one_blas_thread = SharedSetting(lambda: _controller().limit(limits=1, user_api="blas"))
