"""Where work runs, how long it may take, and who hears of its progress."""

import functools
import math
import os
import signal
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import TypeVar, cast

from threadpoolctl import ThreadpoolController

FIRST_FEW = 6  # tasks that run even when compilation has used up the time

Item = TypeVar("Item")
Result = TypeVar("Result")
Progress = Callable[[str, float], None]
"""Takes the stage's name and the share of the whole fit that is done."""


def cores() -> int:
    """The number of cores that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@dataclass
class Stop:
    """A flag by which one thread uses up the time budget of fits in others."""

    is_asked: bool = False


@dataclass
class Workers:
    """An executor with a time budget.

    Every task is a pure function of its argument, so the result is the same on any executor, and
    one that loses a worker may simply run its tasks again.
    """

    executor: Executor
    max_time: float = math.inf
    progress: Progress | None = None
    stop: Stop = field(default_factory=Stop)
    began: float = field(default_factory=time.monotonic)
    interrupted: bool = False

    def spent(self) -> float:
        """The share of the time budget that is used; all of it after Ctrl-C."""
        if self.interrupted or self.stop.is_asked:
            return 1.0
        return (time.monotonic() - self.began) / self.max_time

    def report(self, stage: str, done: float) -> None:
        """Tell the listener, if there is one."""
        if self.progress is not None:
            self.progress(stage, min(max(done, self.spent()), 1.0))

    def map(
        self, task: Callable[[Item], Result], items: Iterable[Item], *, until: float = math.inf
    ) -> list[Result]:
        """Run `task` on each item, and return the results in order.

        Once the share `until` of the budget is spent, tasks that have not begun are dropped,
        unless they are among the `FIRST_FEW`.
        """
        if not isinstance(self.executor, ThreadPoolExecutor):
            task = functools.partial(_run, task)
        futures = [self.executor.submit(task, item) for item in items]
        try:
            for future in futures:
                if self.spent() > until:
                    break
                future.result()
            begun = [future for future in futures[FIRST_FEW:] if not future.cancel()]
            return [future.result() for future in futures[:FIRST_FEW] + begun]
        finally:
            for future in futures:
                future.cancel()


_chosen: ContextVar[Executor | None] = ContextVar("executor", default=None)
_heeded: ContextVar[Stop | None] = ContextVar("stop", default=None)


@contextmanager
def heeding(stop: Stop) -> Iterator[None]:
    """Within this block, fits settle for what they have once `stop` is asked."""
    token = _heeded.set(stop)
    try:
        yield
    finally:
        _heeded.reset(token)


@contextmanager
def parallel(executor: Executor | str) -> Iterator[None]:
    """Within this block, run starts, chains and chunks of prediction on `executor`.

    Parameters
    ----------
    executor
        Any `concurrent.futures.Executor`, or the address of a Dask scheduler. The results are the
        same as on local threads.
    """
    with ExitStack() as stack:
        if isinstance(executor, str):
            try:
                from distributed import Client
            except ImportError as error:
                raise ImportError(
                    "A scheduler needs Dask: install wmm with its dask extra."
                ) from error
            client = stack.enter_context(Client(executor, timeout=10, set_as_default=False))
            executor = cast(Executor, client.get_executor(pure=False))
        stack.callback(_chosen.reset, _chosen.set(executor))
        yield


@contextmanager
def working(max_time: float | None = None, progress: Progress | None = None) -> Iterator[Workers]:
    """`Workers` on the executor that `parallel` chose, or else on a thread for each core."""
    with ExitStack() as stack:
        # The matrices are small and the chains already fill the cores.
        stack.enter_context(_thread_pools().limit(limits=1))
        executor = _chosen.get() or stack.enter_context(ThreadPoolExecutor(cores()))
        yield Workers(executor, max_time or math.inf, progress, _heeded.get() or Stop())


@contextmanager
def interruptible(workers: Workers) -> Iterator[None]:
    """Let a first Ctrl-C use up the time budget, and only a second one raise."""
    in_main_thread = threading.current_thread() is threading.main_thread()
    if not in_main_thread or signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
        yield
        return

    def stop_soon(*_: object) -> None:
        workers.interrupted = True
        signal.signal(signal.SIGINT, signal.default_int_handler)

    signal.signal(signal.SIGINT, stop_soon)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, signal.default_int_handler)


@functools.cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()


def _run(task: Callable[[Item], Result], item: Item) -> Result:
    """Run `task` on one BLAS thread, in a worker process that `working` cannot reach."""
    _thread_pools().limit(limits=1)
    return task(item)
