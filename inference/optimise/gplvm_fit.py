"""Optimising a GP-LVM on rows that are all held at once: race the starts, then climb on."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from scipy.special import logit

from wmm.inference.modes import embeddings
from wmm.inference.modes.inducing import place
from wmm.inference.optimise import back_constraints
from wmm.inference.optimise.back_constraints import Inputs, Mapping, Weights
from wmm.inference.optimise.lbfgs import ROUND, Climb, ascend
from wmm.inference.runtime.compilation import compiled, pad, padded_size
from wmm.inference.runtime.workers import Workers
from wmm.models import gplvm
from wmm.models.arrays import Array
from wmm.models.gplvm import Setting, Unknowns, Values
from wmm.models.kernels import Kernel
from wmm.models.kernels.matern import Matern
from wmm.models.mappings import Neighbours, Network, tearing
from wmm.models.warps.elbo import Cells

STARTS: dict[str, Callable[[np.ndarray, int], np.ndarray]] = {
    "isomap": embeddings.unroll,
    "tsne": embeddings.keep_neighbours,
    "pca": embeddings.principal_components,
}
_OFF, _ON = np.array(1e-30), np.array(1.0)  # the root of an exact zero has no gradient
KERNELS = {
    "rbf": Kernel(_ON, _OFF, _OFF),
    "matern32": Kernel(_ON, _OFF, _OFF, Matern(np.array(1.5))),
    "matern52": Kernel(_ON, _OFF, _OFF, Matern(np.array(2.5))),
    "linear": Kernel(_OFF, _ON, _OFF),
}
MIN_ROWS = 64  # to which small tables are padded, so that they share their compilations
REACH, NOISE, BLUR = 2.0, 0.1, 0.003  # at the start: |stretch|, σ² and the variances of q(u)
HEAT = 300  # iterations for each start; Isomap's often trails for the first two hundred
REHEATS, COOLING = 3, 200  # of a Bayesian fit, and the iterations after each
HOT_NOISE, HOT_BLUR = 0.3, 0.1  # σ², and the variances of q(x) in squared length scales
SHAKE = 0.7  # of the points, in standard deviations of that q(x)
TOLERANCE = 1e-5  # nats a cell that an iteration must gain
TEAR_COST = 0.03  # of a tear, against a residual of the same length


@dataclass(frozen=True)
class Options:
    """The model that the user asked for, and how long to work on it."""

    latent_dim: int
    kernel: str
    starts: tuple[str, ...]
    basis_size: int  # zero for the exact GP
    max_iter: int
    joint_rows: int  # how many of the table's first rows are optimised together
    is_bayesian: bool = False
    constraint: back_constraints.Kind | None = None
    stiffness: float = 1.0


class Account(NamedTuple):
    """What the optimiser did."""

    objective: float  # the log likelihood or its bound, without a back constraint's penalties
    start: str
    failures: int  # starts that failed numerically
    iterations: int
    converged: bool


class Optimum(NamedTuple):
    """The result, on latent axes that are in order of relevance."""

    values: Values
    relevances: np.ndarray  # (latent,): the prior variance of x, in squared length scales
    mapping: Mapping | None
    account: Account


class _Tether(NamedTuple):
    """What holds back-constrained points."""

    inputs: Inputs
    neighbours: Neighbours
    tear_cost: float


def cells_of(table: np.ndarray) -> Cells:
    """The padded cells of a table in which NaN is missing."""
    size, seen = padded_size(len(table), MIN_ROWS), 1.0 - np.isnan(table)
    return Cells(pad(np.nan_to_num(table), size), pad(seen[:, :1] if seen.all() else seen, size).T)


def optimise(
    table: np.ndarray, floor: float, options: Options, workers: Workers, rng: np.random.Generator
) -> Optimum:
    """Fit a centred table of about unit variance, with a noise variance of at least `floor`."""
    setting = Setting(cells_of(table), KERNELS[options.kernel], np.array(floor))
    filler = back_constraints.filler_for(table)
    filled, tolerance = filler.fill(table), TOLERANCE * np.count_nonzero(~np.isnan(table))

    def should_stop(climb: Climb) -> bool:
        workers.report("Optimising", 0.2 + 0.55 * climb.iterations / options.max_iter)
        return workers.spent() > 0.75

    workers.report("Racing starts", 0.0)
    free = partial(free_objective, setting=setting)
    heats: list[tuple[Unknowns, Climb[Unknowns]]] = []
    for name in options.starts:
        if workers.spent() < 0.4 or all(climb.value == -math.inf for _, climb in heats):
            start = _start(name, filled, options, len(setting.cells.outputs), rng)
            most = min(HEAT, options.max_iter)
            climb = ascend(free, Climb(start), most, tolerance, lambda _: workers.spent() > 0.75)
            heats.append((start, climb))
    best = int(np.argmax([climb.value for _, climb in heats]))
    (start, climb), mapping = heats[best], None
    if climb.value == -math.inf:
        raise FloatingPointError("Every start failed numerically. Try scale=True.")
    if options.constraint is None:
        for _ in range(REHEATS if options.is_bayesian else 0):
            if climb.iterations + COOLING > options.max_iter or should_stop(climb):
                break
            hot = Climb(_reheated(climb.point, rng), iterations=climb.iterations)
            cooled = ascend(free, hot, hot.iterations + COOLING, tolerance, should_stop)
            climb = max(climb, cooled, key=lambda other: other.value)
        climb = ascend(free, climb, options.max_iter, tolerance, should_stop)
        unknowns = climb.point
    else:
        size = len(start.points)
        constraint = back_constraints.constraint_for(options.constraint, filled, size, rng)
        # The free fit's noise says whether neighbours differ by signal, which must not be torn.
        noise = float(_constrain(setting, climb.point).noise)
        cost = options.stiffness * TEAR_COST / noise
        tether = _Tether(constraint.inputs, back_constraints.neighbours_of(filled, size), cost)
        pair = constraint.imitate(np.asarray(start.points)), start._replace(points=np.zeros(1))
        tied = ascend(
            partial(_tethered, setting=setting, tether=tether),
            Climb(pair),
            options.max_iter,
            tolerance,
            should_stop,
        )
        mapping = Mapping(filler, constraint.network(tied.point[0]), 1.0)
        unknowns = tied.point[1]._replace(points=pad(mapping.locate(table), size))
        climb = Climb(unknowns, float(free(unknowns)[0]), tied.iterations, tied.converged)
    failures = sum(other.value == -math.inf for _, other in heats)
    account = Account(
        climb.value, options.starts[best], failures, climb.iterations, climb.converged
    )
    return _on_ordered_axes(_constrain(setting, unknowns), unknowns, len(table), mapping, account)


def readjust(values: Values, cells: Cells, floor: float, kernel: str) -> Values:
    """Free points after one more round on other `cells`, which lets them forget the old ones."""
    setting = Setting(cells, KERNELS[kernel], np.array(floor))
    signal = max(float(values.kernel.rbf), float(values.kernel.linear)) / gplvm.MAX_SIGNAL
    hypers = logit(min(signal, 0.999)), np.log(max(float(values.noise) - floor, 1e-3 * floor))
    unit = np.zeros(values.points.shape[1])
    start = Unknowns(values.points, unit, np.array(hypers[0]), np.array(hypers[1]), values.inducing)
    climb = ascend(partial(free_objective, setting=setting), Climb(start), ROUND, 0)
    return _constrain(setting, climb.point)


def _start(
    name: str, filled: np.ndarray, options: Options, size: int, rng: np.random.Generator
) -> Unknowns:
    """The unknowns at one of the `STARTS`, padded to `size` rows."""
    points = STARTS[name](filled, options.latent_dim)
    # An axis with no spread at all would get no gradient either.
    points = points - points.mean(0) + 1e-3 * points.std() * rng.standard_normal(points.shape)
    spreads = points.std(0)
    stretch = REACH * spreads / np.linalg.norm(spreads)
    points, inducing = pad(points / spreads, size), None
    if options.basis_size:
        # At half the length scale, greedy placement covers the points more than their margins.
        shown, correlation = (
            2 * stretch * points[: len(filled)],
            KERNELS[options.kernel].correlation,
        )
        inducing = place(shown, options.basis_size, correlation, rng)[0].inducing / (2 * stretch)
    blurs = np.full(points.shape, math.log(BLUR)) if options.is_bayesian else None
    signal, noise = np.array(logit(1 / gplvm.MAX_SIGNAL)), np.array(math.log(NOISE))
    return Unknowns(points, np.log(stretch), signal, noise, inducing, blurs)


def _reheated(unknowns: Unknowns, rng: np.random.Generator) -> Unknowns:
    """Shaken, with wide q(u) and much noise, which lets rows out of the embedding's folds."""
    assert unknowns.log_variances is not None
    blurs = np.minimum(math.log(HOT_BLUR) - 2 * unknowns.log_stretch, 0)
    shake = SHAKE * np.exp(blurs / 2) * rng.standard_normal(unknowns.points.shape)
    return unknowns._replace(
        points=unknowns.points + shake,
        log_noise=np.maximum(unknowns.log_noise, math.log(HOT_NOISE)),
        log_variances=np.maximum(unknowns.log_variances, blurs),
    )


def _on_ordered_axes(
    values: Values, unknowns: Unknowns, rows: int, mapping: Mapping | None, account: Account
) -> Optimum:
    """Sort the axes by relevance. Point estimates have no prior, so theirs are principal axes."""
    stretch, points = np.exp(unknowns.log_stretch), np.asarray(values.points)
    kernel, centre, variances = values.kernel, np.zeros_like(stretch), values.variances
    if variances is not None:
        order = np.argsort(-stretch)
        relevances, turn = stretch[order] ** 2, np.eye(len(order))[:, order]
        variances = variances[:, order]
    else:
        size = 1.0
        if kernel.linear > kernel.rbf:
            size, kernel = math.sqrt(kernel.linear), kernel._replace(linear=_ON)
        else:
            centre = points[:rows].mean(0)
        offsets = size * (points[:rows] - centre)
        spreads, axes = np.linalg.eigh(offsets.T @ offsets / rows)
        relevances, turn = spreads[::-1], size * axes[:, ::-1]
    if mapping is not None:
        network = mapping.network.then(stretch[:, None] * turn, centre / stretch)
        mapping = mapping._replace(network=network)
    points, inducing = jax.tree.map(lambda at: (at - centre) @ turn, (points, values.inducing))
    values = Values(kernel, values.noise, points, inducing, variances)
    return Optimum(values, np.maximum(relevances, 1e-12), mapping, account)


_constrain = compiled(gplvm.constrain)
free_objective = compiled(jax.value_and_grad(gplvm.objective))


@compiled
@jax.value_and_grad
def _tethered(pair: tuple[Weights, Unknowns], setting: Setting, tether: _Tether) -> Array:
    points, cost = back_constraints.points_of(pair[0], tether.inputs)
    unknowns = pair[1]._replace(points=points)
    if isinstance(pair[0], Network):
        # Hidden units add up, so each gets its share of the prior variance.
        cost *= len(pair[0].hidden.weights)
    tears = tearing(points * jnp.exp(unknowns.log_stretch), tether.neighbours)
    return gplvm.objective(unknowns, setting) - cost - tether.tear_cost * tears
