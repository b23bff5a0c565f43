import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from tests import support
from wmm.inference.runtime.compilation import compiled
from wmm.models.latent import normal_wishart
from wmm.models.latent.normal_wishart import Ellipsoids, NormalWishart
from wmm.models.linalg import log_determinant

LABELS = np.array([0, 2, 0, 0, 2, 0, 3])  # the second component is empty

every_dimension = pytest.mark.parametrize("latent", [1, 3])


def problem(latent):
    rng = np.random.default_rng(latent)
    root = rng.standard_normal((latent, latent + 2))
    prior = NormalWishart(np.zeros(latent), np.array(0.6), root @ root.T, np.array(latent + 0.7))
    return prior, 1 + rng.standard_normal((len(LABELS), latent))


@compiled
def algebra(prior, points, blur):
    seen = normal_wishart.statistics(points, jax.nn.one_hot(LABELS, 4), blur)
    shapes, dof = normal_wishart.predictive(normal_wishart.posterior(prior, seen))
    return normal_wishart.log_marginal(prior, seen), shapes.student_log_density(-points, dof)


@every_dimension
def test_marginal_is_the_product_of_one_step_predictions(latent):
    prior, points = problem(latent)
    expected = []
    for label in range(4):
        inside = points[label == LABELS]
        steps = [support.next_point(prior, inside[:n]).logpdf(x) for n, x in enumerate(inside)]
        expected.append(sum(steps))
    assert_allclose(algebra(prior, points, np.zeros(latent))[0], expected, atol=1e-10)


@every_dimension
def test_predictive_is_a_ratio_of_marginals(latent):
    prior, points = problem(latent)
    found = algebra(prior, points, np.zeros(latent))[1]
    for (row, label), log_density in np.ndenumerate(found):
        inside = points[label == LABELS]
        before = support.cluster_log_marginal(prior, inside) if len(inside) else 0
        after = support.cluster_log_marginal(prior, np.vstack([inside, -points[row]]))
        assert_allclose(log_density, after - before, atol=1e-10)


@every_dimension
def test_blurred_marginal_follows_bayes_rule(latent):
    (prior, points), blur = problem(latent), np.linspace(0.1, 0.5, latent)
    expected = [support.cluster_log_marginal(prior, points[c == LABELS], blur) for c in (0, 2, 3)]
    assert_allclose(algebra(prior, points, blur)[0][[0, 2, 3]], expected, atol=1e-10)


def test_normal_density_reads_the_root_as_that_of_a_precision():
    points, root = problem(3)[1], np.triu(np.arange(1.0, 10).reshape(3, 3)) / 4
    found = compiled(Ellipsoids.normal_log_density)(Ellipsoids(points[:1], root[None]), points)
    expected = stats.multivariate_normal(points[0], np.linalg.inv(root @ root.T)).logpdf(points)
    assert_allclose(found[:, 0], expected)


@pytest.mark.parametrize(
    ("present", "expected"), [([1, 1, 1, 1], [0, 0, 0, 3]), ([1, 0, 1, 1], [0, 1, 2, 3])]
)
def test_overlap_groups_link_through_present_components_only(present, expected):
    shapes = Ellipsoids(np.array([[0.0], [4.0], [8.0], [20.0]]), np.ones((4, 1, 1)))
    assert compiled(Ellipsoids.overlap_groups)(shapes, np.array(present, bool)).tolist() == expected


@every_dimension
def test_log_determinant_and_its_gradient(latent):
    matrix = problem(latent)[0].scatter
    found, gradient = compiled(jax.value_and_grad(lambda a: jnp.sum(log_determinant(a))))(matrix)
    assert_allclose(found, np.linalg.slogdet(matrix)[1])
    assert_allclose(gradient, np.linalg.inv(matrix))
