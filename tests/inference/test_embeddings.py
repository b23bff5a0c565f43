import numpy as np
import pytest
from scipy.stats import spearmanr

from wmm.inference.modes import embeddings


@pytest.mark.parametrize("seed", range(3))
def test_a_ring_is_cut_open_into_a_line(seed):
    angles = np.sort(np.random.default_rng(seed).uniform(0, 2 * np.pi, 150))
    line = embeddings.unroll(np.column_stack([np.cos(angles), np.sin(angles)]), 1)[:, 0]
    assert (np.abs(np.diff(line, append=line[0])) > 1).sum() == 1
    assert np.ptp(line) == pytest.approx(2 * np.pi, rel=0.1)


def test_a_tight_coil_is_unrolled_in_order():
    angles = np.linspace(3, 20, 110)
    coil = angles[:, None] * np.column_stack([np.cos(angles), np.sin(angles)])
    assert abs(spearmanr(embeddings.unroll(coil, 1)[:, 0], angles)[0]) > 0.999


def test_pieces_with_one_centre_are_laid_apart():
    rng = np.random.default_rng(0)
    labels = np.repeat(range(5), 20)
    points = embeddings.lay_apart(rng.normal(size=(100, 2)), np.zeros((5, 2)), labels, rng)
    gaps = np.linalg.norm(points[:, None] - points, axis=2)[labels[:, None] != labels]
    assert gaps.min() > 0.9 * embeddings.CLEARANCE
