"""A model is a value: a latent prior × a warp × a likelihood, with priors on their hyperparameters.

`program.generate` runs any such value as a NumPyro program, and `joint` gives the density that the
sampler targets. A part is a named tuple that meets one of the protocols here, so a model passes
through compiled code like any other tree of arrays. A part imports NumPyro only inside the method
that needs it: a fit never runs the program, and need not wait for NumPyro to load.
"""

from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from wmm.models.arrays import Array
from wmm.models.kernels import Kernel
from wmm.models.latent.normal_wishart import Statistics
from wmm.models.priors import HyperPrior, Hypers
from wmm.models.warps.posterior import WarpPosterior
from wmm.models.warps.regression import Regression

if TYPE_CHECKING:
    from numpyro.distributions import Distribution


class LatentPrior(Protocol):
    """The distribution of the latent points X, and of their partition if they have one."""

    def sample(self, hypers: Hypers, rows: int, observed: Array | None) -> Array:
        """Its NumPyro sites. Returns the last, ``latent``: (rows, latent)."""

    def log_density(self, hypers: Hypers, seen: Statistics) -> Array:
        """log p(X, partition), from the statistics of each cluster's points."""


class Warp(Protocol):
    """The distribution of the outputs Y given X, with the function between them integrated out."""

    def covariance(self, kernel: Kernel, variances: Array, points: Array) -> Array:
        """That of one column at (n, latent) points whose noises have (n,) variances: (n, n)."""

    def distribution(self, kernel: Kernel, variances: Array, points: Array) -> "Distribution":
        """NumPyro's distribution of that column."""

    def log_likelihood(self, given: Regression) -> Array:
        """log p(Y | X). It may be differentiated by `given`, and not by the warp's own fields."""

    def condition(self, given: Regression) -> WarpPosterior:
        """The warp given the unmasked rows."""

    def draw_noise(self, key: Array, given: Regression) -> Array:
        """A draw of ε | X, Y: (rows, columns)."""


class Likelihood(Protocol):
    """The noise, as a scale mixture of Gaussians: ε_n ~ N(0, σ²/λ_n I).

    Given the precisions λ, every warp can be integrated out. They are (rows,), or None where all
    are one, and a `mask` says which rows count.
    """

    def initial(self, rows: int) -> Array | None:
        """The λ from which a chain starts."""

    def sample(self, rows: int) -> Array | None:
        """Its NumPyro sites. Returns λ."""

    def quantile(self, share: float) -> float:
        """The λ below which this share of the prior lies."""

    def log_density(self, precisions: Any, mask: Array) -> Array:
        """log p(λ)."""

    def entropy(self, precisions: Any, mask: Array, columns: int) -> Array:
        """The entropy of λ | ε, estimated at one draw. The evidence needs it."""


class Model(NamedTuple):
    """Without a warp the rows are the latent points, and the likelihood has no part to play."""

    latent: LatentPrior
    warp: Warp | None
    likelihood: Likelihood
    prior: HyperPrior
