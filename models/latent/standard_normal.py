"""The GP-LVM's latent prior."""

from typing import NamedTuple

import jax.numpy as jnp

from wmm.models.arrays import Array
from wmm.models.latent.normal_wishart import Statistics
from wmm.models.priors import Hypers


class StandardNormal(NamedTuple):
    """x_n ~ N(0, I). It meets `model.LatentPrior`, and ignores the labels."""

    def sample(self, hypers: Hypers, rows: int, observed: Array | None) -> Array:
        import numpyro
        import numpyro.distributions as dist

        with numpyro.plate("rows", rows):
            normal = dist.Normal(hypers.component.mean).to_event()
            return jnp.asarray(numpyro.sample("latent", normal, obs=observed))

    def log_density(self, hypers: Hypers, seen: Statistics) -> Array:
        cells = seen.size.sum() * seen.total.shape[1]
        return -0.5 * (jnp.trace(seen.squares.sum(0)) + cells * jnp.log(2 * jnp.pi))

    def divergence(self, means: Array, log_variances: Array) -> Array:
        """KL(N(mean, diag(variances)) ‖ N(0, I)) for each of (rows, latent)."""
        return 0.5 * (means**2 + jnp.exp(log_variances) - log_variances - 1).sum(1)
