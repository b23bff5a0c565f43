"""L-BFGS in rounds, EM for probabilistic PCA, and minibatches with gaps."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize
from sklearn.decomposition import PCA

import wmm
from tests.maps.cases import NEW, TABLE, fit, holed
from wmm.inference.optimise import gplvm_fit, variational
from wmm.inference.optimise.lbfgs import Climb, ascend
from wmm.inference.optimise.ppca import closed_form, em_step, leading_axes
from wmm.inference.predictive.predictors import NEARLY_NORMAL, Predictor, StudentMixture
from wmm.inference.runtime.workers import working
from wmm.models.latent.normal_wishart import Ellipsoids
from wmm.models.linear import Factors

pytestmark = pytest.mark.xdist_group("map densities")

STANDARD = (NEW - NEW.mean(0)) / NEW.std(0)


def bowl(point):
    curvatures = {"stiff": 1e4 * np.arange(1, 9), "slack": 1e-1 * np.arange(1, 9)}
    value = -0.5 * sum(curvatures[name] @ (point[name] - 1) ** 2 for name in point)
    return value, {name: -curvatures[name] * (point[name] - 1) for name in point}


def test_arrays_of_unlike_curvature_are_climbed_together():
    climb = ascend(bowl, Climb({"stiff": np.zeros(8), "slack": np.zeros(8)}), 30, 0)
    assert_allclose(climb.point["slack"], 1, atol=0.01)
    assert_allclose(climb.value, bowl(climb.point)[0], atol=1e-9)


def test_a_climb_backs_away_from_where_the_objective_fails():
    def cliff(x):
        return (-np.cosh(x - 3).sum(), -np.sinh(x - 3)) if x < 3.1 else (np.nan, x * np.nan)

    climb = ascend(cliff, Climb(np.zeros(1)), 300, 1e-9)
    assert climb.converged
    assert_allclose(climb.point, 3, atol=1e-3)
    assert ascend(cliff, Climb(np.full(1, 4.0)), 300, 1e-9)[1:] == (-np.inf, 0, False)


def test_a_climb_stops_when_told():
    start = Climb({"stiff": np.zeros(8), "slack": np.zeros(8)})
    assert ascend(bowl, start, 99, 0, lambda climb: climb.iterations >= 2)[2:] == (2, False)


@pytest.mark.parametrize("matrix", [STANDARD, STANDARD.T], ids=["tall", "wide"])
def test_leading_axes_are_singular_vectors(matrix):
    values, axes = leading_axes(matrix, 3)
    _, singular, right = np.linalg.svd(matrix, full_matrices=False)
    assert_allclose(values, singular[:3] ** 2)
    assert_allclose(np.abs(right[:3] @ axes), np.eye(3), atol=1e-8)


@pytest.mark.parametrize("latent_dim", [1, 3])
def test_ppca_has_the_density_of_scikit_learns(latent_dim):
    table = STANDARD * [1, 2, 3, 4, 5] + 100
    model, peer = wmm.PPCA(latent_dim, scale=False).fit(table), PCA(latent_dim).fit(table)
    assert_allclose(model.score_samples(table + 1), peer.score_samples(table + 1), rtol=1e-9)
    covariance = model.components_.T @ model.components_ + model.noise_variance_ * np.eye(5)
    assert_allclose(covariance, peer.get_covariance(), atol=1e-9)


@pytest.mark.slow
def test_reheating_leaves_poor_optima_and_never_ends_in_a_worse_one(monkeypatch):
    rng = np.random.default_rng(0)
    sheets = np.sin(rng.normal(size=(3, 60, 2)) @ rng.normal(0, 0.7, (3, 2, 5)) + np.arange(5))

    def objectives():
        return [fit("bayesian", sheet, init="pca", max_iter=900).objective_ for sheet in sheets]

    reheated = objectives()
    monkeypatch.setattr(gplvm_fit, "REHEATS", 0)
    gains = np.subtract(reheated, objectives())
    assert gains.min() > -0.1
    assert gains.max() > 1


def test_em_never_loses_and_ends_where_a_general_optimiser_does():
    table, factors, values = holed(STANDARD, 0.3), closed_form(TABLE, 2, 1e-6), []
    for _ in range(300):
        factors, value = em_step(factors, table, 1e-6)
        values.append(value)
    assert (np.diff(values) > -1e-8).all()

    def loss(x):
        return -Factors(x[:5], x[5:15].reshape(2, 5), np.exp(x[15])).given(table).log_density.sum()

    best = minimize(loss, np.random.default_rng(0).normal(size=16))
    assert_allclose(values[-1], -best.fun, atol=1e-3)


def test_minibatches_without_a_warp_draw_the_gaps_from_their_conditional(monkeypatch):
    monkeypatch.setattr(variational, "MAX_STEPS", 8)
    covariance, rng, seen = np.array([[1, 0.8], [0.8, 1]]), np.random.default_rng(0), []
    table = rng.multivariate_normal(np.zeros(2), covariance, 4096)
    table[table[:, 0] > 0, 1] = np.nan
    shape = Ellipsoids(np.zeros((1, 2)), np.linalg.inv(np.linalg.cholesky(covariance)).T[None])
    truth = StudentMixture(np.zeros(1), shape, np.full(1, NEARLY_NORMAL))

    def latent_prior(statistics):
        seen.append(statistics)
        return truth

    with working() as workers:
        fixed = variational.Fixed(None, np.zeros(2))
        variational.take_steps(Predictor(truth, None), fixed, latent_prior, table, workers, rng)
    assert_allclose(seen[-1].total, [[0, 0]], atol=0.05)
    assert_allclose(seen[-1].squares[0], covariance, atol=0.07)
