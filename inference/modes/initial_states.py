"""Turning a partition into a chain that is ready to run."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from wmm.inference.mcmc import missing
from wmm.inference.mcmc.chain import HELD_LABELS, Chain, warm_up, with_room
from wmm.inference.mcmc.linearise import linearise, log_joint
from wmm.inference.modes import embeddings, inducing
from wmm.inference.runtime.compilation import pad, padded_size
from wmm.models.joint import MissingCells, Position, Target, initial_state
from wmm.models.kernels import Correlation
from wmm.models.kernels.rbf import RBF
from wmm.models.latent.dirichlet_process import DirichletProcess
from wmm.models.likelihoods.gaussian import GaussianNoise
from wmm.models.model import Likelihood, Model
from wmm.models.priors import SCALARS, HyperPrior, Priors, hyper_prior
from wmm.models.warps.exact import ExactGP

SLOTS = 32
SEARCH_BASIS = 64
SCALES = (0.3, 0.7, 1.5, 3.5)  # length scales to a standard deviation of the table
NOISES = (0.2, 0.02, 0.002, 0.0001)
JITTER = 0.005


@dataclass(frozen=True)
class Problem:
    """A standardised table, and the model that the user asked for."""

    table: np.ndarray  # (rows, columns), with NaN for a missing cell
    rounding: np.ndarray  # (columns,): the variance of each column's rounding error
    priors: Priors
    max_clusters: int | None = None
    classes: np.ndarray | None = None  # (rows,): each row's known class from zero, or −1
    correlation: Correlation = field(default_factory=RBF)
    likelihood: Likelihood = field(default_factory=GaussianNoise)

    @cached_property
    def filled(self) -> np.ndarray:
        """The table with a guess in each missing cell."""
        return missing.first_guess(self.table)

    def head(self, rows: int) -> "Problem":
        """The same problem for the first rows, which are a random sample."""
        classes = None if self.classes is None else self.classes[:rows]
        return replace(self, table=self.table[:rows], classes=classes)

    def model(self, latent_dim: int | None) -> Model:
        """The model at a latent dimension, with the exact GP, or without a warp for None."""
        prior = hyper_prior(self.priors, latent_dim or self.table.shape[1], self.rounding)
        return Model(
            DirichletProcess(float(self.max_clusters or math.inf)),
            None if latent_dim is None else ExactGP(),
            self.likelihood,
            prior._replace(correlation=self.correlation),
        )

    def target(self, latent_dim: int | None) -> Target:
        """The padded target at a latent dimension, or without a warp for None."""
        rows, columns = self.table.shape
        size, holes, known = padded_size(rows), None, None
        if len(places := np.flatnonzero(np.isnan(self.table))):
            padding = np.full(padded_size(len(places)) - len(places), size * columns)
            holes = MissingCells(1.0 - pad(np.isnan(self.table), size), np.append(places, padding))
        if self.classes is not None:
            known = pad(1.0 * (self.classes[:, None] == np.arange(self.classes.max() + 1)), size)
        table, mask = pad(self.filled, size), pad(np.ones(rows), size)
        return Target(self.model(latent_dim), table, mask, np.arange(SLOTS), holes, known)


class Recipe(NamedTuple):
    """How to start a chain."""

    labels: np.ndarray
    latent_dim: int | None  # None for no warp
    layout: Literal["unrolled", "flat"] = "unrolled"


def start(problem: Problem, recipe: Recipe, rng: np.random.Generator) -> Chain:
    """A chain that has settled for a few sweeps with the recipe's labels held."""
    target = with_room(problem.target(recipe.latent_dim), recipe.labels)
    labels = pad(recipe.labels, len(target.mask))
    if recipe.latent_dim is None:
        standard = _standard(target.prior, spread=_spread(problem.filled, recipe.labels))
        state = initial_state(target, Position(standard, None), labels, target.table)
        chain = Chain(target, state, rng, step_size=0.4)
        return warm_up(chain, [8], HELD_LABELS)
    return warm_up(_best_layout(problem, recipe, target, rng), [4, 6], HELD_LABELS)


def _layouts(table: np.ndarray, recipe: Recipe, rng: np.random.Generator) -> Iterator[np.ndarray]:
    """The recipe's latent points at several sizes."""
    assert recipe.latent_dim is not None
    labels, unit = recipe.labels, np.sqrt(table.var(0).sum() / 2)
    if recipe.layout == "flat":
        points = embeddings.principal_components(table, recipe.latent_dim)
        points = points / unit + JITTER * rng.standard_normal(points.shape)
        yield from (scale * points for scale in SCALES)
        return
    offsets, centres = (part / unit for part in embeddings.pieces(table, labels, recipe.latent_dim))
    sizes = np.sqrt(np.bincount(labels, (offsets**2).sum(1)) / np.bincount(labels)) + JITTER
    offsets += JITTER * sizes[labels, None] * rng.standard_normal(offsets.shape)
    shapes = [offsets * scale for scale in SCALES]
    # A small ring bends as much as a large one, and so needs as many length scales.
    if sizes.max() > 2.5 * sizes.min():
        shapes += [offsets / sizes[labels, None] * size for size in (0.4, 0.9)]
    for shape in shapes:
        yield embeddings.lay_apart(shape, centres * shape.std() / offsets.std(), labels, rng)


def _best_layout(
    problem: Problem, recipe: Recipe, target: Target, rng: np.random.Generator
) -> Chain:
    """Try the layouts at several noise levels, and keep the one of most evidence."""
    size, padded, options = problem.filled.var(0).mean(), len(target.mask), []
    noises = [noise * size for noise in NOISES if noise * size > target.prior.noise_floor.max()]
    for points in _layouts(problem.filled, recipe, rng):
        basis = inducing.place(points, SEARCH_BASIS, problem.correlation, rng)[0]
        # A table no larger than the basis gains nothing from it but a way to draw missing cells.
        is_exact = len(points) <= SEARCH_BASIS and target.gaps is None
        target = target.with_basis(None if is_exact else basis)
        spread, linear = _spread(points, recipe.labels), 0.5 * size / points.var(0).sum()
        for noise in noises or [NOISES[0] * size]:
            standard = _standard(target.prior, rbf=size, linear=linear, noise=noise, spread=spread)
            position, labels = Position(standard, pad(points, padded)), pad(recipe.labels, padded)
            state = initial_state(target, position, labels, target.table)
            score = log_joint(target, state)[0] + linearise(target, state, basis).entropy
            evidence = float(np.nan_to_num(score, nan=-math.inf))
            options.append(Chain(target, state, rng, basis, evidence=evidence))
    return max(options, key=lambda option: option.evidence)


def _spread(points: np.ndarray, labels: np.ndarray) -> float:
    """The geometric mean over axes of the variance within clusters."""
    within = [points[labels == label].var(0) for label in np.unique(labels)]
    variances = np.average(within, axis=0, weights=np.unique(labels, return_counts=True)[1])
    return float(np.exp(np.log(variances + 1e-3 * variances.mean() + 1e-9).mean()))


def _standard(prior: HyperPrior, **values: float) -> np.ndarray:
    """The standard normal vector that gives these hyperparameters, and medians for the others."""
    standard = np.zeros_like(prior.log_sd)
    for name, value in values.items():
        at = SCALARS.index(name)
        if prior.log_sd[at] > 0:
            standard[at] = np.clip((np.log(value) - prior.log_median[at]) / prior.log_sd[at], -4, 4)
    return standard
