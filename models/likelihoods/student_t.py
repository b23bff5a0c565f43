"""Student-t noise, under which a row may lie far from the warp without bending it."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax.scipy.special import digamma, gammaln
from jax.scipy.stats import gamma
from scipy.special import gammaincinv

from wmm.models.arrays import Array


class StudentNoise(NamedTuple):
    """λ_n ~ Gamma(ν/2, ν/2), so a row's noise is multivariate t. It meets `model.Likelihood`."""

    dof: float = 4.0  # ν

    def initial(self, rows: int) -> Array:
        return np.ones(rows)

    def sample(self, rows: int) -> Array:
        import numpyro
        import numpyro.distributions as dist

        with numpyro.plate("rows", rows):
            return jnp.asarray(numpyro.sample("precisions", dist.Gamma(self.dof / 2, self.dof / 2)))

    def quantile(self, share: float) -> float:
        return gammaincinv(self.dof / 2, share) / (self.dof / 2)

    def log_density(self, precisions: Array, mask: Array) -> Array:
        return mask @ gamma.logpdf(precisions, self.dof / 2, scale=2 / self.dof)

    def entropy(self, precisions: Array, mask: Array, columns: int) -> Array:
        # The entropy of log λ does not depend on the rate, and E log λ is the Jacobian's part.
        shape = (self.dof + columns) / 2
        return mask @ (gammaln(shape) + shape * (1 - digamma(shape)) + jnp.log(precisions))

    def posterior(self, standardised: Array) -> tuple[Array, Array]:
        """The shapes and rates of λ | ε, given ε/σ as (rows, columns)."""
        rows, columns = standardised.shape
        return jnp.full(rows, (self.dof + columns) / 2), (self.dof + (standardised**2).sum(1)) / 2
