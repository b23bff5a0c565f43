"""The NumPyro program of any model, which defines what every sampler here targets."""

import math
from typing import Any

import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist

from wmm.models.arrays import Array
from wmm.models.latent.dirichlet_process import DirichletProcess
from wmm.models.likelihoods.gaussian import GaussianNoise
from wmm.models.model import Model
from wmm.models.priors import HyperPrior, Hypers, Priors, constrain, hyper_prior
from wmm.models.warps.exact import ExactGP


def generate(model: Model, n_rows: int, observed: Array | None = None) -> Array:
    """`model` as a NumPyro program, conditioned on any `observed` (rows, columns). Use float64.

    The sites are the hyperparameters of `HyperPrior.places`, then those of the latent prior and the
    likelihood, and last ``table``, which is (columns, rows).
    """
    hypers = _hyperparameters(model.prior)
    latent = model.latent.sample(hypers, n_rows, observed if model.warp is None else None)
    if model.warp is None:
        return latent
    precisions = model.likelihood.sample(n_rows)
    variances = hypers.noise / (jnp.ones(n_rows) if precisions is None else precisions)
    scales = hypers.column_scale[:, None]
    column = dist.TransformedDistribution(
        model.warp.distribution(hypers.kernel, variances, latent).expand([len(scales)]),
        dist.transforms.AffineTransform(0.0, scales),
    )
    with numpyro.plate("columns", len(scales)):
        table = numpyro.sample("table", column, obs=None if observed is None else observed.T)
    return jnp.asarray(table).T


def _hyperparameters(prior: HyperPrior) -> Hypers:
    """A log-normal site for each, or a deterministic one where it is fixed."""
    sites: dict[str, Any] = {}
    for name, place in prior.places().items():
        log_median, log_sd = prior.log_median[place], prior.log_sd[place]
        if log_sd.any():
            sites[name] = numpyro.sample(name, dist.LogNormal(log_median, log_sd).to_event())
        else:
            numpyro.deterministic(name, jnp.exp(log_median))
    standard = numpyro.deterministic("hyperparameters", prior.standardised(sites))
    hypers = constrain(prior, jnp.asarray(standard))
    numpyro.deterministic("noise", hypers.noise)
    return hypers


def warped_mixture(
    n_rows: int,
    n_columns: int,
    latent_dim: int = 2,
    *,
    observed: Array | None = None,
    priors: Priors | None = None,
    warp: bool = True,
    max_clusters: int | None = None,
    truncation: int = 50,
) -> Array:
    """The infinite warped mixture model, as a NumPyro program. Run it in float64.

    ::

        v_c ~ Beta(1, η)    π = stick-breaking(v)    R_c ~ Wishart(ν, S⁻¹)    μ_c ~ N(0, (r R_c)⁻¹)
        z_n ~ π             x_n ~ N(μ_z, R_z⁻¹)      y_:d ~ N(0, w_d² (K(X) + σ² I))

    Parameters
    ----------
    n_rows, n_columns, latent_dim
        N, D and Q.
    observed
        The (rows, columns) table to condition on.
    priors
        The priors of η, r, ν, S, the kernel, σ² and w. Each has a site of its own, and the
        deterministic site ``hyperparameters`` holds them all as one standard normal vector.
    warp
        Without the warp the rows are the latent points, which is the infinite Gaussian mixture.
    max_clusters
        With a limit k, the weights are Dirichlet(η/k, …, η/k), in size-biased order.
    truncation
        The number of components when there is no limit. The site ``truncated`` says whether any
        row fell in the last one, which stands for all that follow it.
    """
    if not warp and latent_dim != n_columns:
        raise ValueError(f"Without a warp latent_dim must be {n_columns}, not {latent_dim}.")
    latent = DirichletProcess(max_clusters or math.inf, truncation)
    prior = hyper_prior(priors or Priors(), latent_dim, np.zeros(n_columns))
    model = Model(latent, ExactGP() if warp else None, GaussianNoise(), prior)
    return generate(model, n_rows, observed)
