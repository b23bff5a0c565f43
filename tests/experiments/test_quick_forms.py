"""Every experiment's quick form, on stand-ins that need no network."""

import numpy as np
import pytest
from matplotlib.image import imread

from experiments import (
    calibration,
    clustering,
    density,
    few_labels,
    figures,
    known_density,
    local_models,
    missing_cells,
    mixed_cells,
    novelty,
    ranks,
)
from experiments.runner import QUICK_ROWS
from tests.quick_fits import specimens

pytestmark = pytest.mark.slow


@pytest.fixture
def quick(tmp_path):
    return ["--quick", "--out", str(tmp_path)]


def cells(file, row):
    """The cells of each Markdown line that begins with `row`."""
    lines = [line.strip("| ").split(" | ") for line in file.read_text("utf-8").splitlines()]
    return [line[1:] for line in lines if line[0] == row]


def test_density_scores_every_method_and_runs_two_latent_dimensions_once(quick, tmp_path):
    results = density.main(quick).set_index("method")
    assert results.index[0] == "default"
    assert set(results.index) == set(density.METHODS) - {"wm_qd", "iwmm_qd"}
    assert results.log_density.between(-10, 5).all()
    assert results.clusters["wm_q2"] == 1 and results.warp["igmm"] == "none"
    report = tmp_path / "density-quick.md"
    expected = [f"{results.log_density['iwmm_q2']:.2f} (1)"]
    assert cells(report, "iwmm_q2")[0] == cells(report, "iwmm_qd")[0] == expected
    assert cells(report, "*iwmm_q2, thesis*") == [["-0.90"]]
    assert "Not the authors' file" in report.read_text("utf-8")


def test_clustering_records_indices_and_verdicts(quick, tmp_path):
    results = clustering.main([*quick, "--only", "two_circle"]).set_index("method")
    assert list(results.index) == ["default", "igmm", "iwmm_q2"]
    assert (results.adjusted_rand <= results.rand).all() and results.rand.between(0.4, 1).all()
    # Eight draws are too few to trust.
    assert not results.ok.any() and results.verdict.notna().all()
    assert cells(tmp_path / "clustering-quick.md", "*igmm, thesis*") == [["0.83"]]


def test_no_method_beats_the_true_density(quick, tmp_path):
    results = known_density.main(quick).set_index("method")
    assert (results.shortfall > -3 * results.standard_error).all() and (results.shortfall < 5).all()
    share = results.shortfall["default"] / results.shortfall["kde"]
    assert cells(tmp_path / "known_density-quick.md", "kde")[1] == [f"{share:.2f}"]


def test_calibration_ranks_each_quantity_and_tallies_each_row(quick):
    found = calibration.main(quick)
    drawn = found["sampler"][list(ranks.QUANTITIES)].to_numpy()
    assert len(drawn) == 2 and np.isin(drawn, range(ranks.DRAWS + 1)).all() and drawn.std() > 0
    assert found["probabilities"].filter(like="rows_").sum(axis=None) == QUICK_ROWS


def test_missing_cells_are_imputed_by_every_method(quick):
    results = missing_cells.main(quick).set_index("method")
    assert results.rms_error.drop("whole").between(0.1, 2).all()
    assert 0.6 < results.coverage["default"] <= 1


def test_words_and_numbers_are_imputed_better_than_by_their_mode_and_mean():
    frame = specimens(90).drop(columns="mass")
    ours, plain, iterative = (mixed_cells.measure(frame, name, 0) for name in mixed_cells.METHODS)
    for error in "rms_error", "wrong_words":
        assert max(ours[error], iterative[error]) < 0.7 * plain[error]


def test_few_labels_are_scored_beside_the_peers_best_setting(quick, tmp_path):
    results = few_labels.main(quick)
    assert cells(tmp_path / "few_labels-quick.md", "default")[0][0] == f"{results.default[0]:.2f}"


def test_local_models_are_scored_beside_a_global_one(quick, tmp_path):
    results = local_models.main(quick)
    assert results[["global", "local"]].stack().between(0.7, 1).all()
    shown = cells(tmp_path / "local_models-quick.md", "iris†")
    assert [row[1] for row in shown] == [f"{score:.2f}" for score in results.local]


def test_few_fresh_rows_are_false_alarms(quick):
    assert 0 <= novelty.main(quick).percent_flagged[0] < 15


def test_every_figure_but_the_faces_is_drawn(quick, tmp_path):
    results = figures.main(quick)
    assert results.error.isna().all() and len(results) == len(figures.FIGURES) - 1
    for name in results.file:
        assert np.ptp(imread(tmp_path / name)[..., :3], axis=2).max() > 0.3, f"{name} has no colour"
