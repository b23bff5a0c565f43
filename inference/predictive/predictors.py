"""One draw, reduced to what new rows need of it. `integrals.py` does their integrals."""

from typing import Literal, NamedTuple

import jax.numpy as jnp
import numpy as np
from scipy.special import gammaincinv, ndtri
from scipy.stats import qmc

from wmm.inference.mcmc.gibbs import Mixture, draw_mixture
from wmm.inference.runtime.compilation import as_key, compiled, pad, padded_size
from wmm.inference.summaries.partitions import by_size, evenly
from wmm.models.arrays import Array
from wmm.models.joint import State, Target, cluster_statistics, completed, regression
from wmm.models.latent import missing, normal_wishart, partition
from wmm.models.latent.normal_wishart import Ellipsoids, student
from wmm.models.priors import constrain
from wmm.models.warps.posterior import WarpPosterior

Effort = Literal["quick", "averaged", "alone"]

PROPOSAL_DOF = 5
NEARLY_NORMAL = 1e6  # degrees of freedom
MAX_ANCHORS = 512


class StudentMixture(NamedTuple):
    """p(x | X, z), whose first empty slot stands for any new cluster."""

    log_weights: Array  # (slots,)
    shapes: Ellipsoids
    dof: Array  # (slots,)

    def log_terms(self, points: Array) -> Array:
        """log p(x, component): (n, slots)."""
        return self.log_weights + self.shapes.student_log_density(points, self.dof)

    def given(self, rows: Array) -> tuple[Array, missing.Conditionals]:
        """`log_terms` of the cells that are not NaN, and what follows for those that are."""
        seen = 1.0 - jnp.isnan(rows)
        known = missing.condition(self.shapes, jnp.nan_to_num(rows), seen)
        fits = student(known.distances, self.dof, seen.sum(1, keepdims=True))
        return self.log_weights + known.log_root + fits, known


class Frozen(NamedTuple):
    """Quasi-random standard Student-t points, and uniforms to pick the wide ones' components."""

    local: Array  # (pre-images, points, latent)
    wide: Array  # (points, latent)
    uniform: Array  # (points,)


class Anchors(NamedTuple):
    """Training rows from which the search for pre-images starts."""

    points: Array  # (anchors, latent)
    outputs: Array  # (anchors, columns)
    labels: Array  # (anchors,)


class Warped(NamedTuple):
    """What a `Predictor` needs beyond the mixture when there is a warp."""

    warp: WarpPosterior
    column_scale: Array
    anchors: Anchors
    frozen: Frozen


class Predictor(NamedTuple):
    """Everything about one draw that new rows need."""

    mixture: StudentMixture
    warped: Warped | None


def freeze(latent_dim: int, rng: np.random.Generator, effort: Effort = "alone") -> Frozen:
    """Random numbers for one draw's integrals.

    A draw that is "averaged" with others needs fewer than one that answers "alone", since their
    errors are independent.
    """
    starts, local, wide = 3, 16 if latent_dim < 3 else 32, 128
    if effort == "quick":
        starts, local, wide = 2, 8, 16
    elif effort == "averaged" and latent_dim <= 4:
        local //= 2

    def points(count: int) -> tuple[np.ndarray, np.ndarray]:
        cube = np.clip(qmc.Sobol(latent_dim + 2, rng=rng).random(count), 1e-9, 1 - 1e-9)
        radius = np.sqrt(0.5 * PROPOSAL_DOF / gammaincinv(0.5 * PROPOSAL_DOF, cube[:, -2]))
        return ndtri(cube[:, :-2]) * radius[:, None], cube[:, -1]

    return Frozen(np.stack([points(local)[0] for _ in range(starts)]), *points(wide))


def student_mixture(
    target: Target, standard: Array, seen: normal_wishart.Statistics
) -> StudentMixture:
    """The mixture that the next latent point follows, given the statistics of those so far."""
    hypers = constrain(target.prior, standard)
    shapes, dof = normal_wishart.predictive(normal_wishart.posterior(hypers.component, seen))
    weights = partition.next_weights(seen.size, hypers.concentration, target.limit)
    return StudentMixture(jnp.log(weights), shapes, dof)


@compiled
def _summarise(
    target: Target, state: State, seed: np.ndarray
) -> tuple[StudentMixture, Mixture, tuple[WarpPosterior, Array, Array] | None]:
    target = completed(target, state)
    (standard, latent), seen = state.position, cluster_statistics(target, state)
    hypers = constrain(target.prior, standard)
    warped = None
    if latent is not None:
        warp = target.warp.condition(regression(target, hypers, state))
        warped = warp, hypers.column_scale, target.table
    drawn = draw_mixture(as_key(seed), target, hypers, seen)
    return student_mixture(target, standard, seen), drawn, warped


def slots_for(labels: np.ndarray) -> int:
    """Room for the components that `labels` use, and for a new one."""
    return padded_size(len(np.unique(labels)) + 1, least=8)


def predictor(
    target: Target,
    state: State,
    frozen: Frozen | None,
    *,
    slots: int = 0,
    seed: np.ndarray | None = None,
) -> Predictor:
    """The predictor of one draw, with its components numbered by size.

    `frozen` is needed when there is a warp, and `slots` where predictors must have one shape.
    With a `seed`, the weights and components are drawn too, and not integrated out.
    """
    labels = by_size(np.asarray(state.labels)[: int(target.mask.sum())])
    state = state._replace(labels=pad(labels, len(target.mask)))
    target = target._replace(slots=np.arange(max(slots, slots_for(labels))))
    mixture, drawn, warped = _summarise(
        target, state, np.zeros(4, np.uint32) if seed is None else seed
    )
    if seed is not None:
        mixture = StudentMixture(
            drawn.log_weights, drawn.components, np.full_like(mixture.dof, NEARLY_NORMAL)
        )
    if warped is None or frozen is None or state.position.latent is None:
        return Predictor(mixture, None)
    warp, column_scale, table = warped
    # Each predictor gives new rows one precision, so an average over predictors integrates it out.
    # The later digits of a uniform number serve as another.
    precision = target.model.likelihood.quantile(float(frozen.uniform[0] * 2**12 % 1) or 0.5)
    warp = warp._replace(noise=np.asarray(warp.noise / precision))
    # Repeats fill the place of padding, so that tables of like size share a compilation.
    rows = np.resize(
        evenly(int(target.mask.sum()), MAX_ANCHORS), min(len(target.mask), MAX_ANCHORS)
    )
    outputs = table[rows] / column_scale
    anchors = Anchors(state.position.latent[rows], outputs, state.labels[rows])
    return Predictor(mixture, Warped(warp, column_scale, anchors, frozen))
