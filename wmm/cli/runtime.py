"""What a command sets up for its process, which the library must never do for a caller."""

import atexit
import gc
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

from platformdirs import user_cache_path

import wmm

YOUNG_OBJECTS = 100_000  # that are made between collections of garbage; Python's own is 700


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
    _keep_compilations()
    with ExitStack() as stack:
        stack.enter_context(warnings.catch_warnings())
        warnings.filterwarnings("ignore", "Error (reading|writing) persistent compilation cache")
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


def _keep_compilations() -> None:
    import jax

    folder = user_cache_path("wmm", appauthor=False)
    # Without a cache a command is only slower.
    with suppress(OSError):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        # JAX runs the code that it finds here, so nobody else may write it.
        folder.chmod(0o700)
        jax.config.update("jax_compilation_cache_dir", str(folder))
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
