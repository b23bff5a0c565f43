"""Conjugate algebra of a Gaussian component: R ~ Wishart(ν, S⁻¹), μ ~ N(m, (r R)⁻¹)."""

from typing import NamedTuple

import jax.numpy as jnp
from jax.scipy.special import gammaln

from wmm.models.arrays import Array
from wmm.models.linalg import inverse_root, invert_triangle, log_determinant, log_diagonal


class NormalWishart(NamedTuple):
    """m, r, S and ν, for one component or with a leading axis of components."""

    mean: Array  # (..., latent)
    mean_precision: Array  # (...)
    scatter: Array  # (..., latent, latent)
    dof: Array  # (...)


class Statistics(NamedTuple):
    """n, Σ x and Σ x xᵀ of each component's points."""

    size: Array  # (components,)
    total: Array  # (components, latent)
    squares: Array  # (components, latent, latent)


class Ellipsoids(NamedTuple):
    """Locations μ and triangular roots U of precisions R = U Uᵀ."""

    mean: Array  # (components, latent)
    root: Array  # (components, latent, latent)

    def distances(self, points: Array) -> Array:
        """(x − μ)ᵀ R (x − μ) for (n, latent) points: (n, components)."""
        shift = jnp.einsum("cq,cqr->rc", self.mean, self.root)
        white = jnp.einsum("nq,qrc->nrc", points, self.root.transpose(1, 2, 0)) - shift
        return (white**2).sum(1)

    def normal_log_density(self, points: Array) -> Array:
        """log N(x; μ, R⁻¹): (n, components)."""
        constant = log_diagonal(self.root) - 0.5 * points.shape[1] * jnp.log(2 * jnp.pi)
        return constant - 0.5 * self.distances(points)

    def scatter(self, chosen: Array, noise: Array) -> Array:
        """μ + U⁻ᵀ ε for the `chosen` components, given (n, latent) standard noise ε."""
        return self.mean[chosen] + (invert_triangle(self.root)[chosen] * noise[:, :, None]).sum(1)

    def overlap_groups(self, present: Array) -> Array:
        """One number for all the `present` components that overlap, directly or through others."""
        reach = 1 / jnp.sqrt(self.distances(self.mean) + 1e-300)
        # Two means are within five standard deviations, as the two components see it on average.
        linked = (reach + reach.T > 2 / 5) & present & present[:, None]
        linked = (linked | jnp.eye(len(present), dtype=bool)).astype(float)
        return jnp.linalg.matrix_power(linked, 8).astype(bool).argmax(1)

    def student_log_density(self, points: Array, dof: Array) -> Array:
        """log Student-t(x; μ, R⁻¹, dof): (n, components)."""
        return log_diagonal(self.root) + student(self.distances(points), dof, points.shape[1])


def student(squared_length: Array, dof: Array | float, dimension: Array | int) -> Array:
    """Log density of the standard multivariate Student-t at a point of given squared length."""
    half = 0.5 * (dof + dimension)
    constant = gammaln(half) - gammaln(0.5 * dof) - 0.5 * dimension * jnp.log(dof * jnp.pi)
    return constant - half * jnp.log(1 + squared_length / dof)


def statistics(points: Array, membership: Array, blur: Array) -> Statistics:
    """Sufficient statistics of (rows, latent) points under (rows, components) memberships.

    Each point counts as a cloud with variances `blur` (latent,), so that tied values cannot buy a
    component unbounded density.
    """
    (rows, latent), size = points.shape, membership.sum(0)
    # Both ways give Σ m x xᵀ; the time goes in building the larger factor.
    if membership.shape[1] < latent:
        squares = (membership[:, :, None] * points[:, None]).reshape(rows, -1).T @ points
    else:
        squares = membership.T @ (points[:, :, None] * points[:, None]).reshape(rows, -1)
    squares = squares.reshape(-1, latent, latent) + size[:, None, None] * jnp.diag(blur)
    return Statistics(size, membership.T @ points, squares)


def posterior(prior: NormalWishart, seen: Statistics) -> NormalWishart:
    """Each component's posterior, from a prior whose mean is zero."""
    precision = prior.mean_precision + seen.size
    mean = seen.total / precision[:, None]
    scatter = prior.scatter + seen.squares - seen.total[:, :, None] * mean[:, None, :]
    return NormalWishart(mean, precision, scatter, prior.dof + seen.size)


def log_normaliser(belief: NormalWishart) -> Array:
    """The log of each component's normalising constant, up to powers of π and 2."""
    latent = belief.mean.shape[-1]
    return (
        gammaln(0.5 * (belief.dof[:, None] - jnp.arange(latent))).sum(1)
        - 0.5 * belief.dof * log_determinant(belief.scatter)
        - 0.5 * latent * jnp.log(belief.mean_precision)
    )


def log_marginal(prior: NormalWishart, seen: Statistics) -> Array:
    """log p(a component's points), with μ and R integrated out: (components,). Zero if empty."""
    # The posterior of an added empty component is the prior, so one call normalises both.
    padded = Statistics(*(jnp.concatenate([part, jnp.zeros_like(part[:1])]) for part in seen))
    logs = log_normaliser(posterior(prior, padded))
    return logs[:-1] - logs[-1] - 0.5 * len(prior.mean) * seen.size * jnp.log(jnp.pi)


def predictive(after: NormalWishart) -> tuple[Ellipsoids, Array]:
    """The Student-t distribution of each component's next point, and its degrees of freedom."""
    dof = after.dof - after.mean.shape[-1] + 1
    sharpness = dof * after.mean_precision / (after.mean_precision + 1)
    root = inverse_root(after.scatter) * jnp.sqrt(sharpness)[:, None, None]
    return Ellipsoids(after.mean, root), dof
