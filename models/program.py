"""The generative program, which defines the model that every sampler here targets."""

import math

import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist

from wmm.models.arrays import Array
from wmm.models.latent.partition import break_sticks, stick_parameters
from wmm.models.priors import Priors, constrain, hyper_prior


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
        The priors of η, r, ν, S, the kernel, σ² and w. The site ``hyperparameters`` holds them all
        as one standard normal vector.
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
    components = max_clusters or truncation
    prior = hyper_prior(priors or Priors(), latent_dim, np.zeros(n_columns))
    standard = numpyro.sample(
        "hyperparameters", dist.Normal(jnp.zeros_like(prior.log_sd)).to_event()
    )
    concentration, base, kernel, noise, column_scale = constrain(prior, jnp.asarray(standard))
    numpyro.deterministic("noise", noise)

    alpha, beta = stick_parameters(concentration, max_clusters or math.inf, components - 1)
    fractions = numpyro.sample("sticks", dist.Beta(alpha, beta).to_event()) if len(beta) else beta
    weights = numpyro.deterministic("weights", break_sticks(jnp.asarray(fractions)))
    with numpyro.plate("components", components):
        wishart = dist.WishartCholesky(base.dof, rate_matrix=base.scatter)
        roots = jnp.asarray(numpyro.sample("precision_roots", wishart))
        precisions = roots @ roots.mT
        around_zero = dist.MultivariateNormal(
            base.mean, precision_matrix=base.mean_precision * precisions
        )
        means = jnp.asarray(numpyro.sample("means", around_zero))

    with numpyro.plate("rows", n_rows):
        labels = jnp.asarray(numpyro.sample("labels", dist.Categorical(weights)))
        numpyro.deterministic("truncated", (labels == components - 1) & (max_clusters is None))
        spreads = jnp.linalg.cholesky(jnp.linalg.inv(precisions))
        cluster = dist.MultivariateNormal(means[labels], scale_tril=spreads[labels])
        latent = jnp.asarray(numpyro.sample("latent", cluster, obs=None if warp else observed))
    if not warp:
        return latent

    root = jnp.linalg.cholesky(kernel.gram(latent, latent) + noise * jnp.eye(n_rows))
    column = dist.TransformedDistribution(
        dist.MultivariateNormal(jnp.zeros((n_columns, n_rows)), scale_tril=root),
        dist.transforms.AffineTransform(0.0, column_scale[:, None]),
    )
    with numpyro.plate("columns", n_columns):
        table = numpyro.sample("table", column, obs=None if observed is None else observed.T)
    return jnp.asarray(table).T
