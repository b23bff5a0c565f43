import numpy as np
import pytest
from sklearn.neighbors import NearestNeighbors

import wmm


def test_a_prior_draw_is_a_smooth_image_of_clustered_points():
    draw = wmm.sample_prior(200, 3, random_state=0)
    assert (draw.table.shape, draw.latent.shape) == ((200, 3), (200, 2))
    assert 1 < draw.labels.max() + 1 == len(set(draw.labels))
    nearest = NearestNeighbors(n_neighbors=1).fit(draw.latent).kneighbors()[1][:, 0]
    assert np.median(np.abs(draw.table - draw.table[nearest])) < 0.2 * draw.table.std(0).mean()
    np.testing.assert_array_equal(wmm.sample_prior(200, 3, random_state=0).table, draw.table)


def test_the_truncation_never_binds():
    crowded = wmm.Priors(concentration=wmm.LogNormal(60.0))
    # The expected number of clusters is 60 log(1 + 200/60) = 88, above the first truncation of 64.
    assert 70 < wmm.sample_prior(200, priors=crowded, random_state=0).labels.max() < 106


def test_sizes_past_the_limit_are_refused():
    with pytest.raises(ValueError, match="at most 2,000 rows"):
        wmm.sample_prior(10**6)
