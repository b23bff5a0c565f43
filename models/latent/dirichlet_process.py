"""The warped mixture's latent prior: a Dirichlet process mixture of Gaussians."""

import math
from typing import NamedTuple

import jax.numpy as jnp

from wmm.models.arrays import Array
from wmm.models.latent import classes, normal_wishart, partition
from wmm.models.latent.normal_wishart import Statistics
from wmm.models.priors import Hypers


class DirichletProcess(NamedTuple):
    """It meets `model.LatentPrior`.

    ::

        v_c ~ Beta(1, η)    π = stick-breaking(v)    R_c ~ Wishart(ν, S⁻¹)    μ_c ~ N(0, (r R_c)⁻¹)
        z_n ~ π             x_n ~ N(μ_z, R_z⁻¹)

    With a `limit` k, the weights are Dirichlet(η/k, …, η/k), in size-biased order. Without one, the
    program stops at `truncation` components, and its site ``truncated`` says whether a row fell in
    the last, which stands for all that follow it.
    """

    limit: float = math.inf
    truncation: int = 50

    def sample(self, hypers: Hypers, rows: int, observed: Array | None) -> Array:
        import numpyro
        import numpyro.distributions as dist

        is_endless, base = math.isinf(self.limit), hypers.component
        size = self.truncation if is_endless else int(self.limit)
        alpha, beta = partition.stick_parameters(hypers.concentration, self.limit, size - 1)
        sticks = numpyro.sample("sticks", dist.Beta(alpha, beta).to_event()) if size > 1 else beta
        weights = numpyro.deterministic("weights", partition.break_sticks(jnp.asarray(sticks)))
        with numpyro.plate("components", size):
            wishart = dist.WishartCholesky(base.dof, rate_matrix=base.scatter)
            roots = jnp.asarray(numpyro.sample("precision_roots", wishart))
            precisions = roots @ roots.mT
            around_zero = dist.MultivariateNormal(
                base.mean, precision_matrix=base.mean_precision * precisions
            )
            means = jnp.asarray(numpyro.sample("means", around_zero))
        with numpyro.plate("rows", rows):
            labels = jnp.asarray(numpyro.sample("labels", dist.Categorical(weights)))
            numpyro.deterministic("truncated", (labels == size - 1) & is_endless)
            spreads = jnp.linalg.cholesky(jnp.linalg.inv(precisions))
            cluster = dist.MultivariateNormal(means[labels], scale_tril=spreads[labels])
            return jnp.asarray(numpyro.sample("latent", cluster, obs=observed))

    def log_density(self, hypers: Hypers, seen: Statistics) -> Array:
        """log p(X, partition), with π, μ and R integrated out."""
        of_partition = partition.log_probability(seen.size, hypers.concentration, self.limit)
        return of_partition + normal_wishart.log_marginal(hypers.component, seen).sum()


class GivenPoints(NamedTuple):
    """The same density as a function of the partition alone, with that of any known labels."""

    limit: float
    hypers: Hypers
    points: Array  # (rows, latent)
    blur: Array  # (latent,), as `normal_wishart.statistics` takes it
    known: Array | None  # (rows, classes), as `classes` takes it

    def log_prior(self, sizes: Array) -> Array:
        """log p(partition) for clusters of these sizes."""
        return partition.log_probability(sizes, self.hypers.concentration, self.limit)

    def log_marginal(self, membership: Array) -> Array:
        """log p(its rows) for each cluster of (rows, clusters) memberships."""
        seen = normal_wishart.statistics(self.points, membership, self.blur)
        marginals = normal_wishart.log_marginal(self.hypers.component, seen)
        if self.known is None:
            return marginals
        return marginals + classes.log_marginal(membership.T @ self.known)

    def log_fits(self, membership: Array) -> Array:
        """Roughly, log p(row | cluster) under the same: (rows, clusters)."""
        seen = normal_wishart.statistics(self.points, membership, self.blur)
        after = normal_wishart.posterior(self.hypers.component, seen)
        return normal_wishart.predictive(after)[0].normal_log_density(self.points)
