"""Holding BLAS and OpenMP to one thread, since the matrices are small and tasks fill the cores."""

import functools
import sys
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

from threadpoolctl import ThreadpoolController


class _SharedLimit:
    """A limit that the first thread to enter sets, and the last to leave lifts."""

    def __init__(self) -> None:
        self._lock, self._holders, self._undo = threading.Lock(), 0, ExitStack()

    def __enter__(self) -> ThreadpoolController:
        with self._lock:
            if not self._holders:
                self._libraries = _loaded_libraries(len(sys.modules))
                # threadpoolctl needs a limit to be lifted by the same thread that set it.
                keeper = self._undo.enter_context(ThreadPoolExecutor(1))
                limit = keeper.submit(self._libraries.limit, limits=1).result()
                self._undo.callback(keeper.submit, limit.restore_original_limits)
            self._holders += 1
            return self._libraries

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._holders -= 1
            if not self._holders:
                self._undo.close()


_shared_limit = _SharedLimit()


@contextmanager
def single_threaded() -> Iterator[None]:
    """Limit the libraries within this block, which may overlap with others in other threads.

    Some libraries have one limit for the process, as OpenBLAS does, and some have one for each
    thread, as OpenMP does. So this takes a share in the first kind, and sets the second itself.
    """
    with _shared_limit as libraries, libraries.limit(limits=1):
        yield


@functools.lru_cache(maxsize=1)
def _loaded_libraries(modules: int) -> ThreadpoolController:
    """The search is slow, so it is made again only if an import may have loaded another."""
    return ThreadpoolController()
