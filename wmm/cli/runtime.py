"""What a command sets up for its process, which the library must never do for a caller."""

import atexit
import gc
import re
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from itertools import accumulate
from pathlib import Path

from platformdirs import user_cache_path

import wmm

YOUNG_OBJECTS = 100_000  # that are made between collections of garbage; Python's own is 700
MAX_CACHE_BYTES = 256 * 2**20
CACHE_ERROR = r"Error (reading|writing) persistent compilation cache entry for '([^']+)'"


@contextmanager
def collecting_seldom() -> Iterator[None]:
    """Avoid searching the libraries' objects for garbage, both as they load and at exit."""
    before = gc.get_threshold()
    gc.set_threshold(YOUNG_OBJECTS)
    atexit.register(gc.freeze)
    try:
        yield
    finally:
        gc.set_threshold(*before)


@contextmanager
def computing(scheduler: str | None = None) -> Iterator[None]:
    """Keep compiled code between runs, and send the block's work to `scheduler` if there is one."""
    with ExitStack() as stack:
        stack.enter_context(warnings.catch_warnings())
        if folder := _keep_compilations():
            stack.callback(_trim, folder)
            warnings.filterwarnings("always", CACHE_ERROR)
            warnings.showwarning = partial(_mend_or_show, folder, warnings.showwarning)
        if scheduler is not None:
            _connect(scheduler, stack)
        yield


def _connect(scheduler: str, stack: ExitStack) -> None:
    try:
        return stack.enter_context(wmm.parallel(scheduler))
    except (OSError, ValueError) as error:
        cause = str(error)
    # A Dask client that failed to start must go now: at exit it hangs, then prints a traceback.
    gc.collect()
    raise ConnectionError(f"cannot use the scheduler {scheduler}: {cause}")


def _keep_compilations() -> Path | None:
    """Turn on JAX's cache and return its folder, unless that cannot be made."""
    import jax

    folder = user_cache_path("wmm", appauthor=False)
    # Without a cache a command is only slower.
    with suppress(OSError):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        # JAX runs the code that it finds here, so nobody else may write it.
        folder.chmod(0o700)
        jax.config.update("jax_compilation_cache_dir", str(folder))
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
        return folder
    return None


def _mend_or_show(folder: Path, show: Callable[..., None], message: object, *rest: object) -> None:
    """Delete the entries that JAX warns of, since it never writes over one that is damaged."""
    if error := re.match(CACHE_ERROR, str(message)):
        _delete(folder.glob(f"{error[2]}-*-cache"))
    else:
        show(message, *rest)


def _trim(folder: Path) -> None:
    """Delete the entries that were used longest ago, down to `MAX_CACHE_BYTES`.

    JAX's own limit stops all writing once any entry lacks its time stamp, as after a full disk.
    """
    # Another command may be trimming too.
    with suppress(OSError):
        stats = {entry: entry.stat() for entry in folder.glob("*-cache")}
        newest = sorted(stats, key=lambda entry: stats[entry].st_atime, reverse=True)
        totals = accumulate(stats[entry].st_size for entry in newest)
        _delete(one for one, total in zip(newest, totals, strict=True) if total > MAX_CACHE_BYTES)


def _delete(entries: Iterable[Path]) -> None:
    for entry in entries:
        with suppress(OSError):
            entry.unlink()
