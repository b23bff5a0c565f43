"""The NumPyro program defines the model; the sampler's collapsed target must be the same one."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from numpyro import handlers
from numpyro.infer.util import log_density
from scipy import stats

from tests import support
from tests.support import CORRELATIONS, FALSE_ALARM, PRIORS
from wmm.inference.runtime.compilation import compiled, pad
from wmm.models import LogNormal, Priors, warped_mixture
from wmm.models.joint import Position, State, conditional_log_density
from wmm.models.latent.dirichlet_process import DirichletProcess
from wmm.models.latent.standard_normal import StandardNormal
from wmm.models.likelihoods.gaussian import GaussianNoise
from wmm.models.likelihoods.student_t import StudentNoise
from wmm.models.program import generate

LATENT_PRIORS = {
    "process": DirichletProcess(truncation=3),
    "limited": DirichletProcess(limit=3.0),
    "normal": StandardNormal(),
}
LIKELIHOODS = {"gaussian": GaussianNoise(), "student": StudentNoise(3.5)}
LABELS = np.array([2, 0, 2, 2, 0, 2])

sampler_density = compiled(lambda target, at: conditional_log_density(target, at)(at.position))


@pytest.mark.parametrize("limit", [None, 3])
@pytest.mark.slow
def test_stick_breaking_gives_the_partition_prior(limit):
    priors = replace(PRIORS, concentration=LogNormal(1.4))
    options = {"priors": priors, "warp": False, "max_clusters": limit, "truncation": 25}
    sites = support.program_draws(6000, 5, 1, 1, **options)
    exact = [support.seating_probability(one, 1.4, limit) for one in support.every_partition(5)]
    counts = support.partition_counts(sites["labels"])
    assert support.counts_p_value(counts, np.array(exact)) > FALSE_ALARM


def assert_sampler_targets_the_program(target, points, rng):
    """p(X | z) = p(X, μ, R | z) / p(μ, R | X, z) at any μ and R, so one point settles it."""
    model, table, prior = target.model, target.table[:6], target.prior
    standard, precisions = rng.standard_normal(len(prior.log_sd)), rng.uniform(0.3, 2, 6)
    means, roots = rng.standard_normal((3, 2)), np.tril(rng.uniform(0.5, 1.5, (3, 2, 2)))
    values = prior.named(standard) | {"sticks": np.array([0.3, 0.6]), "labels": LABELS}
    values |= {"precision_roots": roots, "means": means, "latent": points, "precisions": precisions}

    @compiled
    def program(values, table):
        total, sites = log_density(generate, (model, 6, table), {}, values)
        summed_out = [sites[name] for name in ("sticks", "labels") if name in sites]
        return total - sum(site["fn"].log_prob(site["value"]).sum() for site in summed_out)

    # The sampler moves the hyperparameters' standardised logarithms, which brings a Jacobian.
    expected = float(program(values, table))
    expected += (np.log(prior.log_sd) + prior.log_median + prior.log_sd * standard).sum()
    if isinstance(model.latent, DirichletProcess):
        # The sticks and labels give way to the partition prior, which a test above ties to them.
        hypers, limit = support.hypers_at(prior, standard), model.latent.limit
        expected += np.log(support.seating_probability(LABELS, hypers.concentration, limit))
        for label, (mean, root) in enumerate(zip(means, roots, strict=True)):
            after = support.textbook_posterior(hypers.component, points[label == LABELS])
            expected -= support.normal_wishart_log_density(after, mean, root @ root.T)
            expected -= np.log(4 * root[0, 0] ** 2 * root[1, 1])  # the Jacobian of R = L Lᵀ

    position = Position(standard, None if model.warp is None else pad(points, 8))
    own = None if model.likelihood.initial(8) is None else np.append(precisions, [0.4, 3.0])
    state = State(position, pad(LABELS, 8), precisions=own)
    assert_allclose(sampler_density(target, state), expected, rtol=1e-9)


@pytest.mark.parametrize("likelihood", LIKELIHOODS)
@pytest.mark.parametrize("correlation", ["rbf", "matern52", "rational quadratic"])
@pytest.mark.parametrize("warp", ["exact", "fitc"])
@pytest.mark.parametrize("latent", LATENT_PRIORS)
@pytest.mark.slow
def test_the_samplers_density_is_numpyros(latent, warp, correlation, likelihood):
    rng, correlation = np.random.default_rng(0), CORRELATIONS[correlation][0]
    table, (points, inducing) = rng.normal(size=(6, 3)), np.split(rng.normal(size=(10, 2)), [6])
    target = support.make_target(
        table,
        2,
        padding=2,
        basis=support.make_basis(inducing, correlation) if warp == "fitc" else None,
        correlation=correlation,
        likelihood=LIKELIHOODS[likelihood],
    )
    model = target.model._replace(latent=LATENT_PRIORS[latent])
    assert_sampler_targets_the_program(target._replace(model=model), points, rng)


@pytest.mark.parametrize("latent", LATENT_PRIORS)
def test_the_samplers_density_is_numpyros_without_a_warp(latent):
    # The program has no blur, so the two agree only as the floor vanishes.
    rng, priors = np.random.default_rng(0), replace(PRIORS, noise_floor=1e-14)
    table = rng.normal(size=(6, 2))
    target = support.make_target(table, None, priors=priors, padding=2)
    model = target.model._replace(latent=LATENT_PRIORS[latent])
    assert_sampler_targets_the_program(target._replace(model=model), table, rng)


@pytest.mark.slow
def test_each_hyperparameter_has_a_site_with_its_own_prior():
    priors = replace(Priors(), linear=LogNormal(0.25))
    sites = support.program_draws(2000, 2, 3, 2, priors=priors, truncation=2)
    expected = {name: getattr(priors, name) for name in ("concentration", "mean_precision")}
    expected |= {name: getattr(priors, name) for name in ("extra_dof", "spread", "rbf")}
    expected |= {"excess_noise": priors.noise}
    expected |= {
        "axis_factors": (1, priors.axis_log_sd),
        "column_factors": (1, priors.column_log_sd),
    }
    for name, (median, log_sd) in expected.items():
        found = stats.kstest(sites[name].ravel(), stats.lognorm(log_sd, scale=median).cdf)
        assert found.pvalue > FALSE_ALARM / len(expected), name
    assert_allclose(sites["linear"], 0.25)
    assert (sites["truncated"] == (sites["labels"] == 1)).all()


def test_a_condition_on_a_named_site_reaches_the_model():
    @compiled
    def noise(excess):
        program = handlers.condition(warped_mixture, {"excess_noise": excess})
        return handlers.trace(handlers.seed(program, 0)).get_trace(2, 1, 1)["noise"]["value"]

    assert_allclose(noise(0.5), 0.5 + Priors().noise_floor)


def test_without_a_warp_the_latent_space_must_be_the_table():
    with pytest.raises(ValueError, match="latent_dim must be 3"):
        warped_mixture(5, 3, 2, warp=False)
