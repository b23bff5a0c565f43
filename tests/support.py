"""Tiny problems, slow formulas that share no code with the package, and Monte Carlo judges."""

import math
from collections import Counter
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from numpyro import handlers
from scipy import stats
from sklearn.gaussian_process import kernels

from wmm.inference.runtime.compilation import compiled, pad
from wmm.models import LogNormal, Priors, warped_mixture
from wmm.models.joint import Position, State, Target
from wmm.models.kernels.matern import Matern
from wmm.models.kernels.rational_quadratic import RationalQuadratic
from wmm.models.kernels.rbf import RBF
from wmm.models.latent.dirichlet_process import DirichletProcess
from wmm.models.likelihoods.gaussian import GaussianNoise
from wmm.models.model import Model
from wmm.models.priors import constrain, hyper_prior
from wmm.models.warps.exact import ExactGP
from wmm.models.warps.fitc import FITC

FALSE_ALARM = 1e-3  # the share of seeds on which right code may fail one statistical test
DAMNING = 1e-8  # a planted error must be this plain, so that no lucky seed is needed to see it

# Several clusters among a few rows, and noise at which every move is often accepted.
PRIORS = Priors(
    concentration=LogNormal(1.0, 0.3),
    mean_precision=LogNormal(0.4, 0.3),
    extra_dof=LogNormal(5.0, 0.3),
    spread=LogNormal(0.3, 0.3),
    rbf=LogNormal(1.0, 0.3),
    linear=LogNormal(0.2, 0.3),
    noise=LogNormal(0.15, 0.3),
    axis_log_sd=0.3,
    column_log_sd=0.3,
    bias=0.5,
)

# Each correlation function, with scikit-learn's.
CORRELATIONS = {
    "rbf": (RBF(), kernels.RBF()),
    "matern32": (Matern(np.array(1.5)), kernels.Matern(nu=1.5)),
    "matern52": (Matern(np.array(2.5)), kernels.Matern(nu=2.5)),
    "rational quadratic": (RationalQuadratic(np.array(0.8)), kernels.RationalQuadratic(alpha=0.8)),
}

hypers_at = compiled(constrain)


def make_target(
    table,
    latent_dim,
    *,
    priors=PRIORS,
    padding=0,
    limit=None,
    slots=12,
    basis=None,
    rounding=0.0,
    correlation=None,
    likelihood=None,
):
    """A target for `table`, with rows of padding added. It has no warp if `latent_dim` is None."""
    rows, columns = table.shape
    prior = hyper_prior(priors, latent_dim or columns, np.zeros(columns) + rounding)
    model = Model(
        DirichletProcess(float(limit or math.inf)),
        None if latent_dim is None else basis or ExactGP(),
        likelihood or GaussianNoise(),
        prior._replace(correlation=correlation or RBF()),
    )
    size = rows + padding
    return Target(model, pad(table, size), pad(np.ones(rows), size), np.arange(slots))


def make_state(standard, latent, labels):
    """A state from arrays that are already padded."""
    return State(Position(standard, latent), labels)


def make_basis(inducing, correlation=None):
    """The FITC warp at these points, without jitter."""
    gram = dense_correlations(inducing, inducing, correlation)
    return FITC(inducing, np.linalg.inv(np.linalg.cholesky(gram)).T)


def every_partition(rows):
    """All partitions, each numbered in order of first appearance: (partitions, rows)."""
    found = [[0]]
    for _ in range(rows - 1):
        found = [[*labels, label] for labels in found for label in range(max(labels) + 2)]
    return np.array(found)


def renumbered(labels):
    """(draws, rows) labels, numbered in order of first appearance."""
    first = (labels[:, :, None] == labels[:, None, :]).argmax(2)
    opens = first == np.arange(labels.shape[1])
    return np.take_along_axis(opens.cumsum(1) - 1, first, 1)


def partition_counts(labels):
    """How often each of `every_partition` occurs among (draws, rows) labels."""
    seen = Counter(map(tuple, renumbered(labels).tolist()))
    return np.array([seen[tuple(one)] for one in every_partition(labels.shape[1]).tolist()])


def seating_probability(labels, concentration, limit=None):
    """p(partition) from Pólya's urn, one row at a time."""
    share, probability, sizes = concentration / (limit or math.inf), 1.0, Counter()
    for row, label in enumerate(labels):
        fresh = 0 if len(sizes) == limit else max(concentration - share * len(sizes), 0)
        probability *= (sizes[label] + share if label in sizes else fresh) / (row + concentration)
        sizes[label] += 1
    return probability


def textbook_posterior(prior, points, blur=0.0):
    """m, r, S and ν after `points`, from their mean and their scatter about it."""
    count, latent = points.shape
    centre = points.sum(0) / max(count, 1)
    precision = prior.mean_precision + count
    scatter = prior.scatter + (points - centre).T @ (points - centre)
    scatter = scatter + prior.mean_precision * count / precision * np.outer(centre, centre)
    scatter = scatter + count * blur * np.eye(latent)
    return count * centre / precision, precision, scatter, prior.dof + count


def next_point(prior, points):
    """SciPy's distribution of a component's next point."""
    mean, precision, scatter, dof = textbook_posterior(prior, points)
    dof = dof - points.shape[1] + 1
    return stats.multivariate_t(mean, scatter * (precision + 1) / (precision * dof), df=dof)


def normal_wishart_log_density(parameters, mean, precision):
    """log p(μ, R) under m, r, S and ν."""
    centre, mean_precision, scatter, dof = parameters
    around = stats.multivariate_normal(centre, np.linalg.inv(mean_precision * precision))
    return around.logpdf(mean) + stats.wishart(float(dof), np.linalg.inv(scatter)).logpdf(precision)


def cluster_log_marginal(prior, points, blur=0.0):
    """log p(points) as likelihood × prior / posterior, which holds at any one μ and R."""
    count, latent = points.shape
    mean, precision = np.full(latent, 0.3), np.eye(latent) + 0.2
    likelihood = stats.multivariate_normal(mean, np.linalg.inv(precision)).logpdf(points).sum()
    likelihood -= 0.5 * count * (np.diag(precision) * blur).sum()
    after = textbook_posterior(prior, points, blur)
    return (
        likelihood
        + normal_wishart_log_density(prior, mean, precision)
        - normal_wishart_log_density(after, mean, precision)
    )


def partition_posterior(hypers, points, limit=None, blur=0.0):
    """The probability of each of `every_partition`, given the points."""
    weights = []
    for labels in every_partition(len(points)):
        parts = [points[labels == label] for label in np.unique(labels)]
        evidence = sum(cluster_log_marginal(hypers.component, part, blur) for part in parts)
        weights.append(seating_probability(labels, hypers.concentration, limit) * np.exp(evidence))
    return np.array(weights) / np.sum(weights)


def next_latent_terms(hypers, points, labels, at, limit=None):
    """p(x, cluster | X, z) at (n, latent) points, for each cluster and then a new one."""
    before, terms = seating_probability(labels, hypers.concentration, limit), []
    for label in range(labels.max() + 2):
        weight = seating_probability([*labels, label], hypers.concentration, limit) / before
        terms.append(weight * next_point(hypers.component, points[labels == label]).pdf(at))
    return np.column_stack(terms)


def dense_correlations(left, right, correlation=None):
    """κ between two sets of points. Another test ties each but the RBF to scikit-learn's."""
    squares = ((left[..., :, None, :] - right[..., None, :, :]) ** 2).sum(-1)
    return correlation.value(squares) if correlation else np.e ** (-0.5 * squares)


def dense_kernel(kernel, left, right, inducing=None, xp=np):
    """k(left, right), whose curved term passes through `inducing` if there are any."""
    between = partial(dense_correlations, correlation=kernel.correlation)
    smooth = between(left, right)
    if inducing is not None:
        inverse = xp.linalg.inv(between(inducing, inducing))
        smooth = between(left, inducing) @ inverse @ between(inducing, right)
    return kernel.rbf * smooth + kernel.linear * (left @ right.mT) + kernel.bias


def dense_variance(kernel, noise, points):
    """The prior variance of an output, which a finite basis leaves as it is."""
    return kernel.rbf + kernel.linear * (points**2).sum(-1, keepdims=True) + kernel.bias + noise


def dense_covariance(kernel, noise, points, inducing=None, xp=np):
    """The covariance of one column: the exact GP's, or FITC's if there are `inducing`."""
    across = dense_kernel(kernel, points, points, inducing, xp)
    return xp.where(xp.eye(points.shape[-2]) > 0, dense_variance(kernel, noise, points), across)


def dense_prediction(kernel, noise, points, outputs, at, inducing=None, xp=np):
    """The mean (n, columns) and variance (n,) of new outputs at (n, latent) points."""
    cross = dense_kernel(kernel, at, points, inducing, xp)
    gain = cross @ xp.linalg.inv(dense_covariance(kernel, noise, points, inducing, xp))
    return gain @ outputs, dense_variance(kernel, noise, at)[:, 0] - (gain * cross).sum(1)


def each_with_key(function, key, items):
    """`function(key, item)` for each item, with independent keys.

    The batches are small because a plain `vmap` over thousands can hang on a CPU with few cores,
    probably where XLA spreads large batches of factorisations over its thread pool.
    """
    keys = jax.random.split(key, len(items))
    return jax.lax.map(lambda pair: function(*pair), (keys, items), batch_size=20)


def program_draws(count, *sizes, **options):
    """`count` independent draws of every site of the NumPyro program."""

    def one(key, _):
        sites = handlers.trace(handlers.seed(warped_mixture, key)).get_trace(*sizes, **options)
        return {name: site["value"] for name, site in sites.items() if site["type"] != "plate"}

    def draw(seed):
        return each_with_key(one, jax.random.key(seed, impl="rbg"), jnp.arange(count))

    return compiled(draw)(0)


def margin(standard_error, checks=1):
    """How far any of `checks` Monte Carlo estimates may err, but for `FALSE_ALARM` of seeds."""
    return stats.norm.isf(FALSE_ALARM / (2 * checks)) * standard_error


def share_margin(share, draws, checks=1):
    """`margin` for the share of independent draws that have some property."""
    return margin(np.sqrt(share * (1 - share) / draws), checks)


def assert_labels_are_drawn_with_their_rows(model, rows, labels):
    """A drawn row has its likeliest cluster as often as its probabilities say, or a new one."""
    chances = model.predict_proba(rows[labels >= 0])
    misses = (chances.argmax(1) != labels[labels >= 0]).sum()
    # Misses are rare and independent, so their count is about Poisson.
    assert misses <= stats.poisson.isf(FALSE_ALARM, max((1 - chances.max(1)).sum(), 0.1))
    # A Dirichlet process opens a cluster for about one new row in as many as it has seen.
    opened = stats.binom.isf(FALSE_ALARM, len(rows), 1 / len(model.labels_))
    assert (labels < 0).sum() <= opened


def mean_p_value(values, expected=0.0):
    """Are these the means of the columns of independent draws? Bonferroni's bound over them."""
    errors = (values - expected).reshape(len(values), -1)
    scores = errors.mean(0) / stats.sem(errors)
    assert np.isfinite(scores).all()
    return 2 * stats.norm.sf(np.abs(scores).max()) * len(scores)


def counts_p_value(counts, probabilities):
    """Pearson's test, with the rarest cells pooled so that its approximation holds."""
    if counts[probabilities == 0].any():
        return 0.0
    order = np.argsort(probabilities)
    counts, expected = counts[order], probabilities[order] * counts.sum()
    pooled = max((expected < 10).sum(), (expected.cumsum() < 10).sum() + 1)
    starts = np.r_[0, pooled : len(order)]
    return stats.chisquare(*(np.add.reduceat(part, starts) for part in (counts, expected))).pvalue


class Enumerated:
    """Five rows and two of padding, whose posterior over partitions is known exactly."""

    points = np.array([[-0.9, 0.1], [-0.4, -0.5], [0.2, 0.4], [0.7, 0.9], [1.0, -0.3]])

    def __init__(self, *, warped=True, limit=None):
        blur = np.array([0.0, 0.0] if warped else [0.5, 0.05])
        table = np.ones((5, 2)) if warped else self.points
        self.target = make_target(
            table, 2 if warped else None, padding=2, limit=limit, rounding=blur
        )
        self.standard = np.linspace(0.8, -0.8, len(self.target.prior.log_sd))
        # Padding lies among the real rows, where it would matter if it were counted.
        self.latent = np.vstack([self.points, [[0.3, 0.3], [-0.6, 0.0]]]) if warped else None
        self.hypers = hypers_at(self.target.prior, self.standard)
        self.exact = partition_posterior(self.hypers, self.points, limit, blur)

    def exact_draws(self, count):
        """Padded draws from the posterior, in slots chosen at random."""
        rng = np.random.default_rng(0)
        slots = int(min(self.target.limit, len(self.target.slots)))
        labels = rng.choice(every_partition(5), count, p=self.exact)
        labels = np.hstack([labels, rng.integers(slots, size=(count, 2))])
        return np.take_along_axis(rng.random((count, slots)).argsort(1), labels, 1)

    def run(self, chains, starts, steps):
        """The real rows' labels after `steps` turns of `independent_chains`."""
        return chains(self.target, self.hypers, self.standard, self.latent, starts, steps)[:, :5]

    def p_value(self, labels):
        return counts_p_value(partition_counts(labels), self.exact)


def independent_chains(move):
    """Compile many chains of `move`, which maps a key, target, hypers and state to labels."""

    def run(target, hypers, standard, latent, starts, steps):
        def one(key, labels):
            return move(key, target, hypers, make_state(standard, latent, labels))

        def step(turn, labels):
            key = jax.random.fold_in(jax.random.key(1, impl="rbg"), turn)
            return each_with_key(one, key, labels)

        return jax.lax.fori_loop(0, steps, step, jnp.asarray(starts))

    return compiled(run)
