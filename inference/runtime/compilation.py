"""How compiled code is built and run: in float64, with few shapes and one BLAS thread a chain."""

import functools
import os
import threading
import weakref
from collections.abc import Callable
from typing import ParamSpec, TypeVar

import jax
import numpy as np

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

# A cold fit is mostly compilation, and the time of a run is mostly in BLAS, so cheap code
# generation wins. JAX 0.10 is the last series known to have its older, quicker emitters.
_COMPILER_OPTIONS: dict[str, int | bool] = {"xla_backend_optimization_level": 1}
if jax.__version_info__ < (0, 11):
    _COMPILER_OPTIONS["xla_cpu_use_fusion_emitters"] = False

# A fit compiles a dozen functions or more, each of which then holds about 12 MiB.
MOST_COMPILATIONS = 150
_compilations: list[str] = []
_jitted: weakref.WeakSet = weakref.WeakSet()


def make_room() -> None:
    """Before a fit: drop our compiled code, and not the caller's, if there is too much of it."""
    if len(_compilations) > MOST_COMPILATIONS:
        _compilations.clear()
        for function in list(_jitted):
            function.clear_cache()


def compiled(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Compile `function` to run in float64 from any thread, and to return NumPy arrays.

    JAX is not touched before the first call, so importing a module never starts its back end.
    """
    jitted, lock = None, threading.Lock()

    @functools.wraps(function)
    def traced(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        _compilations.append(function.__name__)
        return function(*args, **kwargs)

    @functools.wraps(function)
    def call(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        nonlocal jitted
        _refuse_fork()
        with lock:
            if jitted is None:
                options = _COMPILER_OPTIONS if jax.default_backend() == "cpu" else None
                _jitted.add(jitted := jax.jit(traced, compiler_options=options))
        with jax.enable_x64(True):
            return jax.tree.map(np.asarray, jitted(*args, **kwargs))

    return call


@functools.cache
def _first_process() -> int:
    return os.getpid()


def _refuse_fork() -> None:
    """A fork copies JAX's locks but not its threads, so compiled code would wait for ever."""
    if _first_process() != os.getpid():
        raise RuntimeError(
            "JAX hangs in a process that was forked after it had run: start processes with "
            'multiprocessing.get_context("spawn").'
        )


def new_seed(rng: np.random.Generator) -> np.ndarray:
    """Bits from which a compiled function makes its key with `as_key`."""
    return rng.integers(2**32, size=4, dtype=np.uint32)


def as_key(seed: np.ndarray) -> jax.Array:
    """A key of XLA's own generator, which compiles in half the time of JAX's default."""
    return jax.random.wrap_key_data(jax.numpy.asarray(seed), impl="unsafe_rbg")


def padded_size(count: int, least: int = 16) -> int:
    """`count` rounded up to one of four sizes an octave, so that compilations are shared."""
    step = max(least, 2 ** (count.bit_length() - 3))
    return int(-(-count // step) * step)


def pad(array: np.ndarray, size: int) -> np.ndarray:
    """`array` with zeros appended along its first axis up to `size`."""
    return np.pad(array, [(0, size - len(array))] + [(0, 0)] * (array.ndim - 1))
