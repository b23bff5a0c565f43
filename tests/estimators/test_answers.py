"""What a default fit says, against what is known of the table."""

import arviz
import numpy as np
import pytest
from scipy.stats import chi2, sem
from sklearn.metrics import adjusted_rand_score

import wmm
from tests.fits import curves, quietly
from tests.support import FALSE_ALARM, assert_labels_are_drawn_with_their_rows, margin

pytestmark = pytest.mark.xdist_group("curves")


def test_curves_are_found_with_a_good_verdict():
    _, truth, model = curves()
    assert adjusted_rand_score(truth, model.labels_) > 0.95
    assert (model.warp_, model.method_, model.n_clusters_) == ("gp", "basis", 3)
    assert model.cluster_dims_.tolist() == [1, 1, 1]
    assert model.n_clusters_distribution_[3] > 0.9
    assert model.diagnostics_.ok, model.diagnostics_.verdict
    assert (np.diff(np.bincount(model.labels_)) <= 0).all()


def test_the_density_integrates_to_one_and_matches_a_histogram_of_samples():
    table, _, model = curves()
    margin, cells, bins, count = 0.15 * np.ptp(table, axis=0), 144, 12, 4000
    edges = np.linspace(table.min(0) - margin, table.max(0) + margin, cells + 1).T
    middles = (edges[:, 1:] + edges[:, :-1]) / 2
    grid = np.stack(np.meshgrid(*middles, indexing="ij"), -1).reshape(-1, 2)
    mass = np.exp(model.score_samples(grid)) * np.diff(edges)[:, 0].prod()
    assert mass.sum() == pytest.approx(1, abs=0.02)

    seen = np.histogram2d(*model.sample(count)[0].T, bins=edges[:, :: cells // bins])[0]
    expected = count * mass.reshape(bins, -1, bins, cells // bins).sum((1, 3))
    full = expected > 5
    assert chi2.sf(((seen - expected) ** 2 / expected)[full].sum(), full.sum()) > FALSE_ALARM


def test_samples_come_with_their_clusters():
    model = curves()[2]
    rows, labels = model.sample(300)
    assert_labels_are_drawn_with_their_rows(model, rows, labels)
    assert not np.array_equal(rows, model.sample(300, random_state=1)[0])


def test_the_training_rows_get_their_fitted_answers_again():
    table, _, model = curves()
    probabilities = model.predict_proba(table)
    np.testing.assert_allclose(probabilities.sum(1), 1)
    np.testing.assert_array_equal(probabilities.argmax(1), model.labels_)
    np.testing.assert_allclose(model.transform(table), model.embedding_)
    np.testing.assert_allclose(model.annotate(table).astype(float), model.annotate().astype(float))


@pytest.mark.parametrize("method", ["predict_proba", "score_samples", "transform"])
def test_a_row_gets_the_same_answer_alone_or_among_others(method):
    table, _, model = curves()
    ask, rows = getattr(model, method), model.sample(40)[0]
    together = ask(np.vstack([table[:7], rows[::-1]]))[:6:-1]
    np.testing.assert_allclose(ask(rows), together, atol=1e-8)
    np.testing.assert_allclose(ask(rows[[21]]), together[[21]], atol=1e-8)


def test_the_map_leads_back_to_the_rows():
    table, _, model = curves()
    errors = (model.inverse_transform(model.embedding_) - table) / [30.0, 0.2]
    assert np.sqrt((errors**2).sum(1).mean()) < 0.02  # the noise across the curves is 0.015
    assert model.map_.shape == (len(table), 2)


@pytest.mark.parametrize("distance", [30, 1e4, 1e200])
def test_a_far_row_has_a_finite_low_density(distance):
    table, _, model = curves()
    row = table.mean(0, keepdims=True) + distance * table.std(0)
    assert -np.inf < model.score_samples(row)[0] < model.log_density_.min() - 5
    assert model.predict_proba(row).sum() == pytest.approx(1)


def test_coclustering_follows_the_true_classes():
    _, truth, model = curves()
    together = model.coclustering()
    assert np.abs(together - (truth[:, None] == truth)).mean() < 0.02
    np.testing.assert_allclose(model.coclustering([5, 2, 90]), together[np.ix_(*[[5, 2, 90]] * 2)])


def test_evaluations_are_summarised_by_arviz():
    _, truth, model = curves()
    held_out = model.sample(50)[0]
    scores = wmm.evaluate(model, truth=truth, held_out=held_out)
    means = arviz.summary(scores, kind="stats", round_to="none")["mean"].astype(float)
    assert 0.95 < means["adjusted_rand_index"] <= means["rand_index"]
    losses = model.score_samples(held_out) - model.score_draws(held_out).mean(1)
    assert 0 < losses.mean() < 0.3 + margin(sem(losses))
    expected = model.score(held_out) - losses.mean()
    assert means["held_out_log_density"] == pytest.approx(expected, abs=1e-6)
    # How many draws a good verdict takes is a matter of chance, but each of them is scored.
    sizes = wmm.evaluate(model, truth=truth).sizes
    assert (sizes["chain"], sizes["draw"]) == model.fitted_.posterior.trace.lp.shape


@pytest.mark.slow
def test_a_curve_and_a_sheet_have_their_own_dimensions():
    rng = np.random.default_rng(0)
    along, across = rng.normal(size=70), rng.normal(size=(2, 120))
    curve = np.column_stack([along, np.sin(1.5 * along), 4 + 0.3 * along**2])
    sheet = np.column_stack([*across, 0.6 * np.sin(1.5 * across[0]) - 0.2 * across[1] ** 2])
    model = quietly(np.vstack([curve, sheet]) + 0.02 * rng.normal(size=(190, 3)), n_draws=40)
    assert adjusted_rand_score([0] * 70 + [1] * 120, model.labels_) > 0.95
    assert model.cluster_dims_.tolist() == [2, 1]


def test_one_blob_is_one_cluster_and_needs_no_warp():
    model = quietly(np.random.default_rng(0).normal(size=(190, 2)))
    assert (model.n_clusters_, model.warp_, model.diagnostics_.ok) == (1, "none", True)
    assert "n_clusters" in model.diagnostics_.constant
    assert model.summary().loc["n_clusters", "constant"]


def test_one_warped_gaussian_is_a_setting():
    model = quietly(curves()[0], max_clusters=1, latent_dim=1, n_warmup=20, n_draws=10)
    assert (model.n_clusters_, model.n_clusters_distribution_) == (1, {1: 1.0})


def test_a_fit_cut_short_says_so_and_still_answers():
    table = curves()[0]
    with pytest.warns(match="cut short"):
        model = wmm.WarpedMixture(max_time=0.01, random_state=0).fit(table)
    assert model.diagnostics_.cut_short
    assert not model.diagnostics_.ok
    assert np.isfinite(model.score(table))


@pytest.mark.parametrize("method", ["exact", "variational"])
@pytest.mark.slow
def test_every_method_gives_the_same_answer(method):
    table, truth, model = curves()
    other = quietly(table, method=method, latent_dim=1, n_warmup=100, n_draws=30)
    held_out = wmm.datasets.semicircles(400, noise=0.015, random_state=1)[0] * [30, 0.2] + [
        1000,
        -5,
    ]
    assert other.method_ == method
    assert adjusted_rand_score(truth, other.labels_) > 0.95
    assert other.score(held_out) == pytest.approx(model.score(held_out), abs=0.1)
