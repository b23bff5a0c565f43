"""EM on monomials, against the textbook's formulas."""

import numpy as np
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import logsumexp, softmax
from sklearn.metrics import adjusted_rand_score

from wmm.inference.tree import gaussians
from wmm.inference.tree.gaussians import e_step, indicators, k_means, m_step, monomials

RNG = np.random.default_rng(0)
POINTS = RNG.normal(size=(40, 3)) @ RNG.normal(size=(3, 3)) + [1, -2, 3]
SHARES = RNG.dirichlet(np.ones(4), len(POINTS)).T


def test_log_terms_are_scipys():
    found = m_step(SHARES, monomials(POINTS), 3)
    expected = [
        np.log(weight) + stats.multivariate_normal(mean, covariance).logpdf(POINTS)
        for weight, mean, covariance in zip(*found, strict=True)
    ]
    assert_allclose(found.log_terms(monomials(POINTS)), expected)


def test_the_e_step_is_a_softmax_however_low_the_terms():
    terms = 300 * np.random.default_rng(0).normal(size=(4, 30)) - 1e4
    shares, log_density = e_step(terms.copy())
    assert_allclose(shares, softmax(terms, 0), atol=1e-40)
    assert_allclose(log_density, logsumexp(terms, 0))


def test_the_m_step_shrinks_weighted_covariances_to_their_mean():
    found, sizes = m_step(SHARES, monomials(POINTS), 3), SHARES.sum(1)
    assert_allclose(found.weights, sizes / 40)
    assert_allclose(found.means, [np.average(POINTS, 0, shares) for shares in SHARES])
    own = np.array([np.cov(POINTS.T, aweights=shares, ddof=0) for shares in SHARES])
    pooled, doubt = np.average(own, 0, sizes), 9 / (9 + 4 * 40)
    prior = (1 - doubt) * pooled + doubt * np.diag(np.diag(pooled))
    pull = (2.5 / (sizes + 2.5))[:, None, None]
    expected = (1 - pull) * own + pull * prior + gaussians.MIN_VARIANCE * np.eye(3)
    assert_allclose(found.covariances, expected)


def test_equal_rows_have_a_finite_density():
    features = monomials(np.ones((9, 2)))
    assert np.isfinite(m_step(np.ones((1, 9)), features, 2).log_terms(features)).all()


def test_k_means_finds_distant_groups_of_unequal_size():
    rng, truth = np.random.default_rng(0), np.repeat(range(4), [200, 50, 10, 5])
    points = rng.normal(size=(len(truth), 4)) + 200 * np.eye(4)[truth]
    assert adjusted_rand_score(truth, k_means(points, 4, rng)) == 1


def test_k_means_leaves_spare_labels_unused():
    labels = k_means(np.repeat([[0.0], [1.0]], 5, 0), 4, np.random.default_rng(0))
    assert sorted(indicators(labels).sum(1)) == [5, 5]
