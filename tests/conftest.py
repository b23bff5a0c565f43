import jax
import pytest


@pytest.fixture
def float64():
    """Not autouse: other tests check that the caller's precision is left alone."""
    with jax.enable_x64(True):
        yield
