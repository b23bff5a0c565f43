"""Kernels, likelihoods, bounds and metrics, against dense formulas and Monte Carlo."""

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from sklearn.gaussian_process import kernels as reference

from tests.maps.cases import holed
from tests.support import CORRELATIONS
from wmm.inference.optimise import gplvm_fit
from wmm.inference.optimise.gplvm_fit import cells_of
from wmm.inference.runtime.compilation import compiled, pad
from wmm.models import geometry, gplvm
from wmm.models.linear import Factors
from wmm.models.mappings import SLACK, Neighbours, tearing
from wmm.models.warps import elbo

pytestmark = pytest.mark.xdist_group("map densities")

ROWS, NOISE = 12, np.array(0.1)
POINTS, CENTRES, PROBES = np.split(np.random.default_rng(0).normal(size=(20, 2)), [ROWS, 17])
VARIANCES = np.random.default_rng(1).uniform(0.05, 0.3, POINTS.shape)
WHOLE = np.random.default_rng(2).normal(size=(ROWS, 3))
QUADRATIC = gplvm_fit.KERNELS["rbf"]._replace(correlation=CORRELATIONS["rational quadratic"][0])
KERNELS = gplvm_fit.KERNELS | {"rational quadratic": QUADRATIC}
REFERENCES = {name: pair[1] for name, pair in CORRELATIONS.items()}
REFERENCES["linear"] = reference.DotProduct(0)
log_likelihood, condition = compiled(gplvm.log_likelihood), compiled(gplvm.condition)
tables = pytest.mark.parametrize("table", [WHOLE, holed(WHOLE, 0.3)], ids=["whole", "gaps"])


def values(kernel="rbf", centres=None, variances=None):
    padded = None if variances is None else pad(variances, 64)
    return gplvm.Values(KERNELS[kernel], NOISE, pad(POINTS, 64), centres, padded)


def seen_parts(table):
    return [(~np.isnan(column), column[~np.isnan(column)]) for column in table.T]


def dense_log_likelihood(gram, table):
    return sum(
        stats.multivariate_normal(cov=gram[seen][:, seen] + NOISE * np.eye(len(y))).logpdf(y)
        for seen, y in seen_parts(table)
    )


@pytest.mark.parametrize("kernel", KERNELS)
def test_the_likelihood_is_the_normal_density_of_the_seen_cells(kernel):
    table = holed(WHOLE, 0.3)
    expected = dense_log_likelihood(REFERENCES[kernel](POINTS), table)
    assert_allclose(log_likelihood(values(kernel), cells_of(table)), expected, rtol=1e-10)


@pytest.mark.parametrize("centres", [None, POINTS[:5]], ids=["exact", "inducing at rows"])
def test_the_gradient_under_a_matern_kernel_is_that_of_finite_differences(centres):
    setting = gplvm.Setting(cells_of(WHOLE), KERNELS["matern32"], np.array(1e-3))
    at = gplvm.Unknowns(pad(POINTS, 64), np.array([0.3, -0.2]), np.array(-4.0), -NOISE, centres)
    task, rng = compiled(jax.value_and_grad(gplvm.objective)), np.random.default_rng(0)
    way = jax.tree.map(lambda part: 1e-6 * rng.normal(size=part.shape), at)
    up, down = (task(jax.tree.map(move, at, way), setting)[0] for move in (np.add, np.subtract))
    slope = sum(jax.tree.leaves(jax.tree.map(np.vdot, task(at, setting)[1], way)))
    assert_allclose(slope, (up - down) / 2, rtol=1e-4)


@tables
@pytest.mark.parametrize("name", ["matern52", "rational quadratic"])
def test_the_bound_is_titsias_formula_and_lies_below_the_likelihood(table, name):
    kernel = REFERENCES[name]
    among = kernel(CENTRES) + elbo.JITTER * np.eye(len(CENTRES))
    nystrom = kernel(POINTS, CENTRES) @ np.linalg.solve(among, kernel(CENTRES, POINTS))
    missed = (1 - np.diag(nystrom)) @ (~np.isnan(table)).sum(1)
    found = log_likelihood(values(name, CENTRES), cells_of(table))
    assert_allclose(found, dense_log_likelihood(nystrom, table) - missed / NOISE / 2, rtol=1e-9)
    assert found < dense_log_likelihood(kernel(POINTS), table)


@tables
def test_the_expected_statistics_are_those_of_quadrature(table):
    nodes, weights = np.polynomial.hermite_e.hermegauss(30)
    grid, shares = np.dstack(np.meshgrid(nodes, nodes)).reshape(-1, 2), np.outer(weights, weights)
    drawn = POINTS[:, None] + np.sqrt(VARIANCES)[:, None] * grid
    bumps = np.exp(-0.5 * ((drawn[:, :, None] - CENTRES) ** 2).sum(3))
    weighted, cells = bumps * shares.reshape(-1, 1) / shares.sum(), cells_of(table)
    kernel, _, points, _, variances = values(variances=VARIANCES)
    found = compiled(elbo.sums)(kernel, CENTRES, points, variances, cells)
    second = np.einsum("pn,ngi,ngj->pij", cells.seen[:, :ROWS], weighted, bumps)
    assert_allclose(found.second[:, :5, :5], second, atol=1e-9)
    assert_allclose(np.hstack(found.cross)[:5], weighted.sum(1).T @ np.nan_to_num(table), atol=1e-9)


def test_the_bayesian_objective_pays_for_the_divergence_of_the_real_rows():
    cells = cells_of(WHOLE)
    setting, signal = gplvm.Setting(cells, KERNELS["rbf"], np.zeros(())), -np.log(99)
    logs = pad(np.log(VARIANCES), 64) - 3 * (1 - cells.seen.T)
    at = gplvm.Unknowns(pad(POINTS, 64), np.zeros(2), signal, np.log(NOISE), CENTRES, logs)
    entropy = stats.norm.entropy(scale=np.sqrt(VARIANCES))
    divergence = -(entropy + stats.norm.logpdf(POINTS) - VARIANCES / 2).sum()
    expected = log_likelihood(values("rbf", CENTRES, VARIANCES), cells) - divergence
    assert_allclose(compiled(gplvm.objective)(at, setting), expected, rtol=1e-10)


@pytest.mark.parametrize("centres", [None, POINTS], ids=["exact", "inducing at all rows"])
def test_each_columns_mean_is_conditioned_on_its_own_cells(centres):
    table, kernel = holed(WHOLE, 0.3), REFERENCES["rbf"]
    warp = condition(values("rbf", centres), cells_of(table))
    expected = [
        kernel(PROBES, POINTS[seen])
        @ np.linalg.solve(kernel(POINTS[seen]) + NOISE * np.eye(len(y)), y)
        for seen, y in seen_parts(table)
    ]
    assert_allclose(compiled(type(warp).moments)(warp, PROBES)[0].T, expected, atol=1e-3)


@pytest.mark.parametrize("name", KERNELS)
def test_the_metric_is_the_mean_over_sampled_warps(name):
    kernel, scales, step, draws = REFERENCES[name], np.array([1.0, 2.0, 0.5]), 1e-3, 20_000
    warp = condition(values(name), cells_of(WHOLE))
    metric = compiled(geometry.expected_metric)(warp, scales, PROBES)
    stencil = PROBES[0] + step / 2 * np.vstack([np.eye(2), -np.eye(2)])
    gain = np.linalg.solve(kernel(POINTS) + NOISE * np.eye(ROWS), kernel(POINTS, stencil)).T
    covariance = kernel(stencil) - gain @ kernel(POINTS, stencil)
    noise = np.random.default_rng(0).multivariate_normal(np.zeros(4), covariance, (draws, 3))
    warps = (gain @ WHOLE + noise.mT) * scales
    slopes = (warps[:, :2] - warps[:, 2:]) / step
    sampled = slopes @ slopes.mT
    gaps = np.abs(metric.mean[0] + metric.covariance[0] - sampled.mean(0))
    assert (gaps < 4 * sampled.std(0) / np.sqrt(draws)).all()
    assert_allclose(geometry.magnification(slopes[0]), np.sqrt(np.linalg.det(sampled[0])))


def test_a_linear_models_beliefs_are_those_of_the_joint_normal():
    loadings, table = POINTS[:3].T, holed(WHOLE, 0.2)
    beliefs = Factors(np.arange(3.0), loadings, 0.1).given(table)
    for row, (density, mean, covariance) in zip(table, zip(*beliefs, strict=True), strict=True):
        seen = ~np.isnan(row)
        part, offset = loadings[:, seen], (row - np.arange(3))[seen]
        joint = part.T @ part + 0.1 * np.eye(seen.sum())
        assert_allclose(density, stats.multivariate_normal(cov=joint).logpdf(offset))
        assert_allclose(mean, part @ np.linalg.solve(joint, offset))
        assert_allclose(covariance, np.eye(2) - part @ np.linalg.solve(joint, part.T))


def test_only_a_map_that_pulls_neighbours_apart_is_torn():
    chain = Neighbours(np.array([[1], [2], [3], [2]]), np.ones((4, 1)))
    line = np.arange(4.0)[:, None]
    assert compiled(tearing)(50 * line, chain) == 0
    line[0] = -4
    assert_allclose(compiled(tearing)(line, chain), (5 / 2 - SLACK) ** 2)
