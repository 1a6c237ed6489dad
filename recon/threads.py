"""Keeps BLAS on one thread while an image is made, and shares out whole solves instead.

The matrices are small, and on a busy computer BLAS threads spin while they wait for one another: a solve of one
second has taken a hundred.
"""

import os
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import cache
from typing import Any

from threadpoolctl import ThreadpoolController

_controller = cache(ThreadpoolController)
_MOST_THREADS = 4


def in_parallel[T, R](work: Callable[[T], R], items: Iterable[T]) -> list[R]:
    """The results in the items' order. It pays for work that spends its time in NumPy or in the network."""
    if len(items := list(items)) < 2:
        return list(map(work, items))
    with ThreadPoolExecutor(min(os.cpu_count() or 1, _MOST_THREADS)) as pool:
        return list(pool.map(work, items))


@contextmanager
def meanwhile[R](work: Callable[[], R]) -> Iterator[Future[R]]:
    """Do the work on another core while the block runs, and wait for it at the end."""
    with ThreadPoolExecutor(1) as pool:
        yield pool.submit(work)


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
