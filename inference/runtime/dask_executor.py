"""A Dask cluster as an executor that fails in one line, and never waits for ever."""

import math
import threading
import time
import warnings
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, Executor, Future
from contextlib import contextmanager
from functools import partial
from typing import Any

try:
    from distributed import Client, KilledWorker
    from distributed.versions import VersionMismatchWarning
except ImportError as error:
    raise ImportError("A scheduler needs Dask: install wmm with its dask extra.") from error

CONNECT_TIMEOUT = 10.0  # seconds to wait for the scheduler, and then for its first worker
WORKER_TIMEOUT = 60.0  # seconds that tasks wait for a worker to come back
POLL_INTERVAL = 0.5  # seconds between counts of the workers
# Pickled tasks and Dask's messages can be read only by the versions that wrote them.
MUST_MATCH = ("python", "dask", "distributed", "wmm")
SHOULD_MATCH = ("jax", "numpy", "pandas", "scikit-learn", "scipy")


@contextmanager
def connected(address: str) -> Iterator["Cluster"]:
    """The cluster of the scheduler at `address`, once it has a worker that can run our tasks."""
    with warnings.catch_warnings():
        # This is a whole table, of which `check_versions` says what matters.
        warnings.simplefilter("ignore", VersionMismatchWarning)
        client = Client(address, timeout=CONNECT_TIMEOUT, set_as_default=False)
    with client, Cluster(client, client.get_executor(pure=False)) as cluster:
        try:
            client.wait_for_workers(1, timeout=CONNECT_TIMEOUT)
        except TimeoutError:
            raise cluster.without_workers() from None
        check_versions(client.get_versions(packages=["wmm", *SHOULD_MATCH]))
        yield cluster


def check_versions(versions: Any) -> None:
    """Given `Client.get_versions`, refuse what cannot work, and warn of what may not."""
    machines = {"The scheduler": versions["scheduler"]}
    machines |= {f"The worker {address}": one for address, one in versions["workers"].items()}
    for name in MUST_MATCH + SHOULD_MATCH:
        ours = _version(versions["client"], name)
        for machine, theirs in ((where, _version(one, name)) for where, one in machines.items()):
            if ours is not None and theirs != ours:
                found = f"{name} {theirs}" if theirs else f"no {name}"
                message = f"{machine} has {found}, but this machine has {ours}: make them alike."
                if name in MUST_MATCH:
                    raise ConnectionError(message)
                warnings.warn(message, VersionMismatchWarning, stacklevel=2)
                break


def _version(machine: Any, name: str) -> str | None:
    version = machine["packages"].get(name)
    return ".".join(version.split(".")[:2]) if name == "python" else version


class Cluster(Executor):
    """Dask's own executor, given only as many tasks at a time as its workers have threads.

    Dask's futures never say that they are running, and `cancel` succeeds on one that is: the result
    is lost and the worker stays busy. A task that waits here can truly be cancelled, and one that
    has been sent cannot, as `concurrent.futures` promises.
    """

    def __init__(self, client: Client, executor: Executor) -> None:
        self._client, self._executor = client, executor
        self._address = client.scheduler.address
        self._waiting: deque[tuple[Future, Callable[[], Future]]] = deque()
        self._sent: dict[Future, Future] = {}  # our futures, by Dask's
        self._threads, self._is_open = 1, True
        self._counted, self._staffed = -math.inf, time.monotonic()
        self._wake = threading.Event()
        self._dispatcher = threading.Thread(target=self._dispatch, daemon=True)
        self._dispatcher.start()

    @property
    def has_workers(self) -> bool:
        """Whether there were any at the last count."""
        return self._threads > 0

    def without_workers(self) -> ConnectionError:
        """The error with which to give up waiting for them."""
        return ConnectionError(
            f"The scheduler has no workers: start some with `dask worker {self._address}`."
        )

    def submit(self, fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future:
        """Queue a call, to be sent once a worker is free."""
        future: Future = Future()
        self._waiting.append((future, partial(self._executor.submit, fn, *args, **kwargs)))
        self._wake.set()
        return future

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        """Abandon whatever is unfinished, since there may be no worker left to finish it."""
        self._is_open = False
        self._wake.set()
        self._dispatcher.join()

    def _dispatch(self) -> None:
        while self._is_open:
            self._wake.wait(POLL_INTERVAL)
            self._wake.clear()
            try:
                self._collect()
                self._count_workers()
                self._send()
            except Exception as error:
                self._fail_all(error)
        self._fail_all(CancelledError())

    def _collect(self) -> None:
        for remote in [remote for remote in self._sent if remote.done()]:
            future = self._sent.pop(remote)
            try:
                future.set_result(remote.result())
            except KilledWorker:
                cause = "A task killed every worker that ran it, probably for lack of memory"
                future.set_exception(ChildProcessError(f"{cause}: see the workers' logs."))
            except BaseException as error:
                future.set_exception(error)

    def _count_workers(self) -> None:
        now, is_busy = time.monotonic(), bool(self._sent or self._waiting)
        if is_busy and now - self._counted > POLL_INTERVAL:
            self._threads, self._counted = sum(self._client.nthreads().values()), now
        if self.has_workers or not is_busy:
            self._staffed = now
        if now - self._staffed > WORKER_TIMEOUT:
            raise self.without_workers()

    def _send(self) -> None:
        # A cluster that scales itself starts a worker only once it has a task.
        while self._waiting and len(self._sent) < max(self._threads, 1):
            future, send = self._waiting.popleft()
            if future.set_running_or_notify_cancel():
                try:
                    remote = send()
                except Exception as error:
                    future.set_exception(error)
                else:
                    self._sent[remote] = future
                    remote.add_done_callback(lambda _: self._wake.set())

    def _fail_all(self, error: BaseException) -> None:
        while self._waiting:
            if (future := self._waiting.popleft()[0]).set_running_or_notify_cancel():
                future.set_exception(error)
        while self._sent:
            remote, future = self._sent.popitem()
            future.set_exception(error)
            remote.cancel()
