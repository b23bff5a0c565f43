"""What one call costs, the first time and the second."""

import resource
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from threading import Event

import psutil

from experiments.runner import Row

Cost = dict[str, float]

PAUSE = 0.02  # seconds between looks at the memory


def cold_and_warm(name: str, measure: Callable[[], Cost]) -> Row:
    """Fields such as ``NAME|cold|wall``, from two measurements."""
    return {
        f"{name}|{state}|{quantity}": value
        for state in ("cold", "warm")
        for quantity, value in measure().items()
    }


def of_call(action: Callable[[], object]) -> Cost:
    """Wall and CPU seconds, and this process's peak memory meanwhile."""
    with watching(psutil.Process(), resource.RUSAGE_SELF) as cost:
        action()
    return cost


@contextmanager
def watching(process: psutil.Process, who: int) -> Iterator[Cost]:
    """Yield a cost that is filled in as the block ends. `who` is as for `resource.getrusage`."""
    cost, done = Cost(), Event()
    with ThreadPoolExecutor(1) as watcher:
        peak = watcher.submit(_peak_bytes, process, done)
        wall, cpu = time.perf_counter(), _cpu_seconds(who)
        try:
            yield cost
            cost.update(wall=time.perf_counter() - wall, cpu=_cpu_seconds(who) - cpu)
        finally:
            done.set()
    cost["peak_mib"] = peak.result() / 2**20


def _cpu_seconds(who: int) -> float:
    usage = resource.getrusage(who)
    return usage.ru_utime + usage.ru_stime


def _peak_bytes(process: psutil.Process, done: Event) -> int:
    """By looking, since the system's own peak never falls, and a child inherits its parent's."""
    peak = 0
    with suppress(psutil.NoSuchProcess):
        peak = process.memory_info().rss
        while not done.wait(PAUSE):
            peak = max(peak, process.memory_info().rss)
    return peak
