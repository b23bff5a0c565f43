"""The sentences that say where a mixture's number of clusters is in doubt."""

from pathlib import Path

import numpy as np
import pytest

import wmm

LABELS = np.repeat([0, 1, 2], [20, 10, 10])
SPLIT, JOINED = np.where(np.arange(40) < 8, 3, LABELS), np.minimum(LABELS, 1)
STRAY = np.where(np.arange(40) < 1, 3, LABELS)


@pytest.mark.parametrize(
    ("draws", "doubts"),
    [
        ([LABELS, 2 - LABELS, STRAY, 3 - SPLIT], " Cluster 0 is two in 25% of the draws."),
        ([LABELS, JOINED], " Clusters 1 and 2 are one in 50% of the draws."),
        ([LABELS] * 19 + [SPLIT], ""),
    ],
)
def test_the_headline_names_the_clusters_that_the_draws_split_or_join(draws, doubts):
    model = wmm.load(Path(__file__).parent / "estimators" / "format_1" / "WarpedMixture.nc")
    posterior = model.fitted_.posterior._replace(clusters=np.array([draws]))
    model.fitted_ = model.fitted_._replace(posterior=posterior, drawn_rows=np.arange(40))
    model.labels_, model.n_clusters_distribution_ = LABELS, {9: 1.0}
    assert wmm.explain(model).splitlines()[0].endswith(f"9 (100%).{doubts}")
