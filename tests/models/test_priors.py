import math

import numpy as np
import pytest
from numpy.testing import assert_allclose

from tests.support import PRIORS, hypers_at
from wmm.models import LogNormal, Priors
from wmm.models.priors import hyper_prior


@pytest.mark.parametrize(
    ("name", "value", "error"),
    [
        ("noise", 0.1, TypeError),
        ("rbf", (1.0, 0.5), TypeError),
        ("rbf", LogNormal(-1.0), ValueError),
        ("linear", LogNormal(1.0, -0.1), ValueError),
        ("noise", LogNormal(math.nan), ValueError),
        ("bias", math.inf, ValueError),
        ("axis_log_sd", -1.0, ValueError),
        ("concentration", LogNormal(0.0), ValueError),
        ("mean_precision", LogNormal(0.0), ValueError),
        ("extra_dof", LogNormal(0.0), ValueError),
        ("spread", LogNormal(0.0), ValueError),
        ("noise_floor", 0.0, ValueError),
    ],
)
def test_a_bad_prior_is_refused_by_name(name, value, error):
    with pytest.raises(error, match=rf"Priors\.{name}"):
        Priors(**{name: value})


def test_each_entry_of_the_standard_vector_moves_its_own_hyperparameter():
    standard = np.linspace(-1, 1, 12)
    factors = np.exp(0.3 * standard)
    hypers = hypers_at(hyper_prior(PRIORS, 2, np.zeros(3)), standard)
    component, scale = hypers.component, factors[9:] / factors[9:].prod() ** (1 / 3)
    assert_allclose(hypers.concentration, factors[0])
    assert_allclose(component.mean_precision, 0.4 * factors[1])
    assert_allclose(component.dof, 5 * factors[2] + 1)
    assert_allclose(component.scatter / component.dof, np.diag(0.3 * factors[3] * factors[7:9]))
    assert_allclose(hypers.kernel[:3], [factors[4], 0.2 * factors[5], 0.5])
    assert_allclose(hypers.noise, 0.15 * factors[6] + 1e-6 / scale.min() ** 2)
    assert_allclose(hypers.column_scale, scale)


def test_noise_stays_above_the_rounding_of_every_column():
    rounding = np.array([0.0, 0.02, 0.05])
    prior = hyper_prior(Priors(noise=LogNormal(0.0)), 2, rounding)
    hypers = hypers_at(prior, np.linspace(-3, 3, 12))
    assert_allclose((hypers.noise * hypers.column_scale**2 / prior.noise_floor).min(), 1)
    assert_allclose(prior.noise_floor, [1e-6, 0.02, 0.05])


def test_the_papers_priors_fix_what_the_paper_fixes():
    hypers = hypers_at(hyper_prior(Priors.paper(), 2, np.zeros(3)), np.linspace(-3, 3, 12))
    component = hypers.component
    assert_allclose([hypers.concentration, component.mean_precision, component.dof], [1, 1, 2])
    assert_allclose(component.scatter / component.scatter[0, 0], np.eye(2))
    assert_allclose(hypers.kernel[1:3], 0, atol=1e-20)
    assert_allclose(hypers.column_scale, 1)
    assert hypers.noise > 1e-3
