"""The NumPyro program defines the model; the sampler's collapsed target must be the same one."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from numpyro import handlers
from scipy import stats

from tests import support
from tests.support import FALSE_ALARM, PRIORS
from wmm.inference.runtime.compilation import compiled, pad
from wmm.models import LogNormal, warped_mixture
from wmm.models.joint import conditional_log_density


@pytest.mark.parametrize("limit", [None, 3])
def test_stick_breaking_gives_the_partition_prior(limit):
    priors = replace(PRIORS, concentration=LogNormal(1.4))
    options = {"priors": priors, "warp": False, "max_clusters": limit, "truncation": 25}
    sites = support.program_draws(6000, 5, 1, 1, **options)
    exact = [support.seating_probability(one, 1.4, limit) for one in support.every_partition(5)]
    counts = support.partition_counts(sites["labels"])
    assert support.counts_p_value(counts, np.array(exact)) > FALSE_ALARM


@pytest.mark.parametrize("warp", [True, False])
def test_collapsed_target_is_the_program_with_components_integrated_out(warp):
    """p(X | z) = p(X, μ, R | z) / p(μ, R | X, z) at any μ and R, so one point settles it."""
    rng, labels = np.random.default_rng(0), np.array([2, 0, 2, 2, 0, 2])
    table = rng.standard_normal((6, 3 if warp else 2))
    points = rng.standard_normal((6, 2)) if warp else table
    # The program has no blur, so the two agree only as the floor vanishes.
    priors = replace(PRIORS, noise_floor=1e-3 if warp else 1e-14)
    target = support.make_target(table, 2, priors=priors, padding=2)
    standard = rng.standard_normal(len(target.prior.log_sd))
    means, roots = rng.standard_normal((3, 2)), np.tril(rng.uniform(0.5, 1.5, (3, 2, 2)))
    values = {"hyperparameters": standard, "sticks": np.array([0.3, 0.6]), "labels": labels}
    values |= {"precision_roots": roots, "means": means, "latent": points}

    @compiled
    def program(values, table):
        sites = handlers.trace(handlers.substitute(warped_mixture, values)).get_trace(
            *table.shape, observed=table, priors=priors, warp=warp, truncation=3
        )
        drawn = {name: site for name, site in sites.items() if site["type"] == "sample"}
        terms = {name: site["fn"].log_prob(site["value"]).sum() for name, site in drawn.items()}
        return terms, sites["truncated"]["value"]

    terms, truncated = program(values, table)
    hypers = support.hypers_at(target.prior, standard)
    # The sticks and labels give way to the partition prior, which the test above ties to them.
    expected = sum(term for name, term in terms.items() if name not in ("sticks", "labels"))
    expected += np.log(support.seating_probability(labels, hypers.concentration))
    for label, (mean, root) in enumerate(zip(means, roots, strict=True)):
        after = support.textbook_posterior(hypers.component, points[labels == label])
        expected -= support.normal_wishart_log_density(after, mean, root @ root.T)
        expected -= np.log(4 * root[0, 0] ** 2 * root[1, 1])  # the Jacobian of R = L Lᵀ

    state = support.make_state(standard, pad(points, 8) if warp else None, pad(labels, 8))
    collapsed = compiled(lambda target, at: conditional_log_density(target, at)(at.position))
    assert_allclose(collapsed(target, state), expected, rtol=1e-9)
    assert_allclose(terms["hyperparameters"], stats.norm.logpdf(standard).sum())
    assert truncated.tolist() == (labels == 2).tolist()


def test_without_a_warp_the_latent_space_must_be_the_table():
    with pytest.raises(ValueError, match="latent_dim must be 3"):
        warped_mixture(5, 3, 2, warp=False)
