import jax
import pytest

from wmm.inference import runtime

# The tests come back to the same small shapes, and would otherwise keep compiling them.
runtime.MOST_COMPILATIONS *= 2


@pytest.fixture
def float64():
    """Not autouse: other tests check that the caller's precision is left alone."""
    with jax.enable_x64(True):
        yield
