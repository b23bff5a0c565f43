import jax
import pytest

from wmm.estimators import base
from wmm.inference.runtime import compilation

# The tests come back to the same small shapes, and would otherwise keep compiling them.
compilation.MOST_COMPILATIONS *= 2


def pytest_addoption(parser):
    parser.addoption(
        "--seed-shift",
        type=int,
        default=0,
        metavar="N",
        help="Give every seeded fit other random numbers, as another machine's rounding would.",
    )


@pytest.fixture(autouse=True, scope="session")
def shifted_seeds(request):
    """The tables and the estimators' arguments stay as they are, and so do child processes."""
    shift, unshifted = request.config.getoption("--seed-shift"), base.generator

    def generator(seed):
        return unshifted(seed).spawn(shift)[-1] if shift else unshifted(seed)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(base, "generator", generator)
        yield


@pytest.fixture
def float64():
    """Not autouse: other tests check that the caller's precision is left alone."""
    with jax.enable_x64(True):
        yield
