"""From a GP-LVM's optimum to a model of new rows: the mixture's predictor, with one component."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import jax
import numpy as np
from scipy.special import logsumexp

from wmm.inference.optimise import variational
from wmm.inference.optimise.back_constraints import Mapping
from wmm.inference.optimise.gplvm_fit import HEAT, Account, Options, cells_of, optimise, readjust
from wmm.inference.predictive.ensemble import Ensemble
from wmm.inference.predictive.generation import PICKS, moments_at
from wmm.inference.predictive.held_out import FOLDS
from wmm.inference.predictive.integrals import predict
from wmm.inference.predictive.predictors import Anchors, Predictor, StudentMixture, Warped, freeze
from wmm.inference.protocols import Answer
from wmm.inference.runtime.compilation import compiled, pad
from wmm.inference.runtime.workers import Workers, cores, working
from wmm.models import gplvm
from wmm.models.gplvm import Values
from wmm.models.latent.normal_wishart import Ellipsoids
from wmm.models.warps import elbo

TAILS = 30.0  # the latent prior's degrees of freedom; a Gaussian's underflow for far rows
DOUBT_ROUNDS = 8  # sets of importance samples behind a standard deviation
MAX_HELD_OUT_ROWS = 8192  # a larger table has far more rows than its warp has parameters
REFITTED = range(
    16, 257
)  # rows: enough for a fold to have an embedding, and few enough to be quick

Job = tuple[np.ndarray, np.random.Generator]
"""Which rows a fold keeps, and its random numbers."""

_condition, _basis_at = compiled(gplvm.condition), compiled(elbo.basis_at)


class LatentFit(NamedTuple):
    """A fitted GP-LVM, which meets `protocols.Generative`."""

    ensemble: Ensemble  # of one draw
    mapping: Mapping | None  # the back constraint
    relevances: np.ndarray  # (latent,)
    inducing: np.ndarray | None  # (basis, latent)
    account: Account

    def answer(self, rows: np.ndarray) -> Answer:
        """The density of each row's observed cells, and its latent point."""
        answer = self.ensemble.answer(rows)
        return answer if self.mapping is None else answer._replace(latent=self.locate(rows))

    def locate(self, rows: np.ndarray) -> np.ndarray:
        """Where the back constraint puts each row, or else its likeliest latent point."""
        return (self.mapping or self.ensemble).locate(rows)

    def doubt(self, rows: np.ndarray) -> np.ndarray:
        """The standard deviations of p(x | y), axis by axis."""
        draw, rng, drawn = self.ensemble.draw(0), np.random.default_rng(0), []
        assert draw.warped is not None
        for turn in range(DOUBT_ROUNDS):
            warped = draw.warped._replace(frozen=freeze(len(self.relevances), rng))
            uniform = np.tile(np.arange(PICKS) + (turn + 0.5) / DOUBT_ROUNDS, (len(rows), 1))
            drawn.append(predict(draw._replace(warped=warped), rows, uniform / PICKS).drawn)
        return np.hstack(drawn).std(1)

    def unlocate(self, latent: np.ndarray) -> np.ndarray:
        """The expected rows at (n, latent) points."""
        return self.ensemble.unlocate(latent)

    def sample(self, count: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """New rows, all of one cluster."""
        return self.ensemble.sample(count, rng)

    def complete(self, rows: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
        """Draws of each row given its observed cells: (rows, count, columns)."""
        return self.ensemble.complete(rows, count, rng)


def infer(
    table: np.ndarray, floor: float, options: Options, workers: Workers, rng: np.random.Generator
) -> tuple[LatentFit, np.ndarray]:
    """Fit a centred table, whose rows must be in random order, with a noise of at least `floor`.

    Returns the fit, and the log densities that the first rows would have if left out.
    """
    head = table[: options.joint_rows]
    spread = math.sqrt(np.nanmean(head**2)) or 1.0
    values, relevances, mapping, account = optimise(
        head / spread, floor / spread**2, options, workers, rng
    )
    jacobian = np.count_nonzero(~np.isnan(head)) * math.log(spread)
    account = account._replace(objective=account.objective - jacobian)
    mapping = mapping and mapping._replace(spread=spread)
    prior = _prior(relevances)
    draw = _predictor(prior, values, head, spread, np.ones(len(head), bool), rng)
    if len(table) > len(head):
        assert values.inducing is not None and draw.warped is not None
        basis = _basis_at(values.kernel, values.inducing)
        fixed = variational.Fixed(basis, np.full(table.shape[1], floor), mapping)
        draw, finished = variational.take_steps(draw, fixed, lambda _: prior, table, workers, rng)
        account = account._replace(converged=account.converged and finished)
    ensemble = Ensemble(jax.tree.map(lambda part: part[None], draw), np.ones((1, 1, 1)), 0)
    inducing = None if options.kernel == "linear" else values.inducing
    fit = LatentFit(ensemble, mapping, relevances, jax.tree.map(np.asarray, inducing), account)
    if len(table) > MAX_HELD_OUT_ROWS:
        return fit, np.zeros(0)

    workers.report("Holding out rows", 0.9)
    if len(table) > len(head) and draw.warped is not None:
        points = pad(fit.locate(table), len(cells_of(table).outputs))
        values = values._replace(noise=draw.warped.warp.noise, points=points, variances=None)
    folds = np.arange(len(table)) % FOLDS
    jobs = [(folds != fold, own) for fold, own in enumerate(rng.spawn(folds.max() + 1))]
    held_out = np.zeros(len(table))
    # Free point estimates lean on each other, so a fold's neighbours would remember it.
    leans = values.variances is None and mapping is None and len(table) == len(head)
    forget = partial(readjust, floor=floor / spread**2, kernel=options.kernel)
    task = partial(_score_others, prior, values, table, spread)
    score = partial(task, forget if leans and workers.spent() < 0.5 else None)
    found: list[np.ndarray] = []
    if len(table) == len(head) and len(table) in REFITTED and workers.spent() < 1 / FOLDS:
        again = replace(options, starts=(account.start,), max_iter=min(options.max_iter, HEAT))
        afresh = partial(_score_afresh, again, floor, table, spread, score)
        # A few at a time, since a fold's own fit sees neither the time limit nor Ctrl-C.
        while len(found) < len(jobs) and workers.spent() < 0.9:
            found += workers.map(afresh, jobs[len(found) :][: cores()])
    found += workers.map(score, jobs[len(found) :])
    held_out[np.argsort(folds, kind="stable")] = np.concatenate(found)
    return fit, held_out


def _prior(relevances: np.ndarray) -> StudentMixture:
    shape = Ellipsoids(np.zeros((1, len(relevances))), np.diag(relevances**-0.5)[None])
    return StudentMixture(np.zeros(1), shape, np.full(1, TAILS))


def _predictor(
    prior: StudentMixture,
    values: Values,
    table: np.ndarray,
    spread: float,
    kept: np.ndarray,
    rng: np.random.Generator,
) -> Predictor:
    """The predictor that knows the `kept` rows of the table."""
    warp = _condition(values, cells_of(table / spread).of(kept))
    rows = np.resize(np.flatnonzero(kept), len(values.points))
    points, shown = np.asarray(values.points)[rows], table[rows] / spread
    if np.isnan(shown).any():
        shown = np.where(np.isnan(shown), moments_at(warp, points)[0], shown)
    anchors = Anchors(points, shown, np.zeros(len(rows), int))
    scales = np.full(table.shape[1], spread)
    return Predictor(prior, Warped(warp, scales, anchors, freeze(points.shape[1], rng)))


def _score_others(
    prior: StudentMixture,
    values: Values,
    table: np.ndarray,
    spread: float,
    forget: Callable[[Values, elbo.Cells], Values] | None,
    job: Job,
) -> np.ndarray:
    """The log densities of the rows that are not kept. The warp forgets them."""
    kept, rng = job
    if forget is not None:
        values = forget(values, cells_of(table / spread).of(kept))
    draw = _predictor(prior, values, table, spread, kept, rng)
    return logsumexp(predict(draw, table[~kept]).log_terms, axis=1)


def _score_afresh(
    options: Options,
    floor: float,
    table: np.ndarray,
    spread: float,
    otherwise: Callable[[Job], np.ndarray],
    job: Job,
) -> np.ndarray:
    """The same under a new fit, since an embedding keeps the bends that reached its rarest rows."""
    kept, rng = job
    rows = table[kept]
    if np.isnan(rows).all(0).any():
        return otherwise(job)
    try:
        with working() as workers:
            values, relevances, *_ = optimise(
                rows / spread, floor / spread**2, options, workers, rng
            )
    except FloatingPointError:
        return otherwise(job)
    draw = _predictor(_prior(relevances), values, rows, spread, np.ones(len(rows), bool), rng)
    return logsumexp(predict(draw, table[~kept]).log_terms, axis=1)
