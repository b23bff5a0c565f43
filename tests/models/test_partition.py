import math

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose

from tests import support
from wmm.inference.runtime.compilation import compiled
from wmm.models.latent import partition

log_probabilities = compiled(jax.vmap(partition.log_probability, (0, None, None)))
next_weights = compiled(partition.next_weights)


@pytest.mark.parametrize("limit", [None, 1, 3, 40])
@pytest.mark.parametrize("concentration", [0.02, 2.5])
def test_prior_is_the_urn_and_sums_to_one(concentration, limit):
    partitions = support.every_partition(6)
    # Empty slots lie before, between and after the clusters.
    counts = (partitions[:, :, None] == np.array([9, 3, 0, 9, 1, 5, 2, 4, 9])).sum(1).astype(float)
    found = np.exp(log_probabilities(counts, concentration, float(limit or math.inf)))
    expected = [support.seating_probability(one, concentration, limit) for one in partitions]
    assert len(partitions) == 203
    assert_allclose(found, expected, rtol=1e-10)
    assert_allclose(found.sum(), 1)


@pytest.mark.parametrize("limit", [None, 2, 5])
def test_next_weights_are_ratios_of_the_prior(limit):
    labels = [0, 2, 0, 0]
    after = [support.seating_probability([*labels, label], 0.7, limit) for label in range(3)]
    expected = np.array([*after, 0]) / support.seating_probability(labels, 0.7, limit)
    found = next_weights(np.array([3.0, 0, 1, 0]), 0.7, float(limit or math.inf))
    assert_allclose(found, expected, atol=1e-12)


def test_the_last_weight_is_what_the_sticks_leave():
    assert_allclose(compiled(partition.break_sticks)(np.array([0.5, 0.2])), [0.5, 0.1, 0.4])
