"""A Gibbs update of the rows' noise precisions under Student-t noise.

This is the data augmentation of Geweke (1993), "Bayesian treatment of the independent Student-t
linear model". The noise ε is drawn given the precisions λ, then λ given ε, and ε is discarded.
"""

import jax
import jax.numpy as jnp

from wmm.inference.mcmc.gibbs import log_gamma_draws
from wmm.models.arrays import Array
from wmm.models.likelihoods.student_t import StudentNoise
from wmm.models.model import Likelihood, Warp
from wmm.models.warps.regression import Regression


def transition(key: Array, warp: Warp, likelihood: Likelihood, given: Regression) -> Array:
    """New (rows,) precisions, which are one in padding."""
    assert isinstance(likelihood, StudentNoise)
    noise_key, gamma_key = jax.random.split(key)
    shapes, rates = likelihood.posterior(warp.draw_noise(noise_key, given) / jnp.sqrt(given.noise))
    return jnp.where(given.mask > 0, jnp.exp(log_gamma_draws(gamma_key, shapes)) / rates, 1.0)
