"""Where work runs, how long it may take, and who hears of its progress."""

import math
import os
import signal
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future, ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, TypeVar

from wmm.inference.runtime.blas import single_threaded

FIRST_FEW = 6  # tasks that run even when compilation has used up the time
POLL_INTERVAL = 0.25  # seconds between looks at the time budget, while waiting for a task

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
    threads: Executor  # of this process, which is `executor` itself unless that is elsewhere
    max_time: float = math.inf
    progress: Progress | None = None
    stop: Stop = field(default_factory=Stop)
    began: float = field(default_factory=time.monotonic)

    def spent(self) -> float:
        """The share of the time budget that is used; all of it after Ctrl-C."""
        if self.stop.is_asked:
            return 1.0
        return (time.monotonic() - self.began) / self.max_time

    def report(self, stage: str, done: float) -> None:
        """Tell the listener, if there is one."""
        if self.progress is not None:
            self.progress(stage, min(max(done, self.spent()), 1.0))

    def map(
        self,
        task: Callable[[Item], Result],
        items: Iterable[Item],
        *,
        until: float = math.inf,
        locally: bool = False,
    ) -> list[Result]:
        """Run `task` on each item, and return the results in order.

        Once the share `until` of the budget is spent, tasks that have not begun are dropped,
        unless they are among the `FIRST_FEW`. Run them `locally` if their items would cost more to
        send than to work on.
        """
        executor = self.threads if locally else self.executor
        futures = [executor.submit(_run, task, item) for item in items]
        try:
            for future in futures:
                self._wait(future, until)
            begun = [future for future in futures[FIRST_FEW:] if not future.cancel()]
            for future in (kept := futures[:FIRST_FEW] + begun):
                self._wait(future, math.inf)
            return [future.result() for future in kept]
        finally:
            for future in futures:
                future.cancel()

    def _wait(self, future: Future, until: float) -> None:
        """Wait until the task ends or that share of the budget is spent, and raise if it failed."""
        while not future.done() and self.spent() <= until:
            if self.spent() >= 1 and not getattr(self.executor, "has_workers", True):
                raise ConnectionError("The time is up, and the scheduler has no workers left.")
            with suppress(TimeoutError):
                future.exception(POLL_INTERVAL)
        if future.done():
            future.result()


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
        Any `concurrent.futures.Executor` that does not fork, or the address of a Dask scheduler.
        The results are the same as on local threads.
    """
    with ExitStack() as stack:
        stack.callback(_chosen.reset, _chosen.set(stack.enter_context(_opened(executor))))
        yield


def _opened(executor: Any) -> AbstractContextManager[Executor]:
    if isinstance(executor, str):
        from wmm.inference.runtime.dask_executor import connected

        return connected(executor)
    # Neither Dask's executor nor the process pool shows in public what it runs on.
    if type(executor).__module__ == "distributed.cfexecutor":
        from wmm.inference.runtime.dask_executor import Cluster

        return Cluster(executor._client, executor)
    context: Any = isinstance(executor, ProcessPoolExecutor) and executor._mp_context
    if context and context.get_start_method() == "fork":
        raise ValueError(
            "JAX hangs in a forked process: give the ProcessPoolExecutor "
            'mp_context=multiprocessing.get_context("spawn").'
        )
    return nullcontext(executor)


@contextmanager
def working(max_time: float | None = None, progress: Progress | None = None) -> Iterator[Workers]:
    """`Workers` on the executor that `parallel` chose, or else on a thread for each core."""
    with single_threaded(), ThreadPoolExecutor(cores()) as own:
        executor = _chosen.get() or own
        threads = executor if isinstance(executor, ThreadPoolExecutor) else own
        yield Workers(executor, threads, max_time or math.inf, progress, _heeded.get() or Stop())


@contextmanager
def interruptible(stop: Stop) -> Iterator[None]:
    """Let a first Ctrl-C ask for `stop`, and only a second one raise."""
    in_main_thread = threading.current_thread() is threading.main_thread()
    if not in_main_thread or signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
        yield
        return

    def stop_soon(*_: object) -> None:
        stop.is_asked = True
        signal.signal(signal.SIGINT, signal.default_int_handler)

    signal.signal(signal.SIGINT, stop_soon)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, signal.default_int_handler)


def _run(task: Callable[[Item], Result], item: Item) -> Result:
    with single_threaded():
        return task(item)
