"""The four estimators on a curve whose truth is known."""

import json

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.linalg import subspace_angles
from scipy.spatial.distance import pdist
from scipy.stats import multivariate_normal, spearmanr
from sklearn.exceptions import ConvergenceWarning

import wmm
from tests.maps.cases import (
    ALONG,
    DENSITIES,
    MODELS,
    NEW,
    NOISE,
    TABLE,
    UNITS,
    curve,
    fit,
    fitted,
    holed,
)
from wmm.estimators import preparation
from wmm.inference.modes.embeddings import principal_components
from wmm.inference.optimise import gplvm_fit, variational
from wmm.inference.optimise.back_constraints import neighbours_of
from wmm.inference.predictive import gplvm_predictor
from wmm.inference.runtime.compilation import compiled
from wmm.models.mappings import tearing

pytestmark = pytest.mark.xdist_group("maps")

every_model = pytest.mark.parametrize("name", MODELS)
every_density = pytest.mark.parametrize("name", DENSITIES)
STANDARD = (TABLE - TABLE.mean(0)) / TABLE.std(0)


@every_model
def test_a_row_is_placed_alike_alone_among_others_and_after_saving(name, tmp_path):
    model, rows = fitted(name), holed(NEW[::10])
    model.save(tmp_path / "model.nc")
    loaded = wmm.load(tmp_path / "model.nc")
    assert_allclose(model.transform(TABLE), model.embedding_, atol=1e-8)
    assert_allclose(model.transform(rows[3:4]), model.transform(rows)[3:4], atol=1e-8)
    assert_array_equal(loaded.annotate(rows), model.annotate(rows))
    assert json.loads(json.dumps(loaded.describe())) == model.describe()


@every_model
def test_the_order_of_the_rows_does_not_matter(name):
    assert_allclose(fit(name, TABLE[::-1]).embedding_[::-1], fitted(name).embedding_, atol=1e-8)


@every_density
def test_a_far_row_has_a_finite_low_density(name):
    densities = fitted(name).score_samples(TABLE[:2] + np.array([[50], [1e9]]) * UNITS)
    assert np.isfinite(densities).all()
    assert densities.max() < fitted(name).held_out_log_density_.min() - 50


@pytest.mark.parametrize("name", ["ppca", "constrained", "bayesian"])
def test_a_single_cells_density_is_normalised_and_is_that_of_the_samples(name):
    grid, rows = np.linspace(-3, 17, 400), np.full((400, 5), np.nan)
    rows[:, 0] = grid
    masses = np.exp(fitted(name).score_samples(rows)) * (grid[1] - grid[0])
    drawn = fitted(name).sample(4000)[0][:, 0]
    assert masses.sum() == pytest.approx(1, abs=0.08)
    assert masses[grid < 7.5].sum() / masses.sum() == pytest.approx((drawn < 7.5).mean(), abs=0.05)


def test_the_bayesian_model_switches_off_an_axis_and_finds_the_curve_and_the_noise():
    model = fitted("bayesian")
    assert model.relevances_[1] < 1e-3 * model.relevances_[0]
    assert abs(spearmanr(model.embedding_[:, 0], ALONG)[0]) > 0.99
    assert model.noise_variance_ == pytest.approx(np.mean((NOISE * UNITS / TABLE.std(0)) ** 2), 0.3)
    assert model.score(NEW) > fitted("ppca").score(NEW) + 3
    assert np.abs((model.inverse_transform(model.transform(NEW)) - NEW) / UNITS).mean() < NOISE


@every_density
def test_held_out_densities_are_lower_than_the_rows_own_and_near_those_of_new_rows(name):
    model = fitted(name)
    assert model.held_out_log_density_.mean() < model.log_density_.mean()
    fresh = np.median(model.score_samples(NEW))
    assert np.median(model.held_out_log_density_) == pytest.approx(fresh, abs=0.8)


@pytest.mark.parametrize("name", ["gplvm", "constrained", "bayesian"])
def test_a_small_tables_held_out_rows_come_from_fits_that_never_saw_them(name, monkeypatch):
    sizes, optimise = [], gplvm_predictor.optimise

    def counting(table, *others):
        sizes.append(len(table))
        if len(sizes) == 2:
            raise FloatingPointError
        return optimise(table, *others)

    monkeypatch.setattr(gplvm_predictor, "optimise", counting)
    kind, given = MODELS[name]
    with pytest.warns(ConvergenceWarning):
        model = kind(**given | {"init": "pca", "max_iter": 5}, random_state=0).fit(TABLE[:56])
    assert sizes == [56] + 8 * [49] and np.isfinite(model.held_out_log_density_).all()


@pytest.mark.parametrize("name", ["ppca", "bayesian"])
def test_a_point_is_less_certain_the_fewer_cells_its_row_has(name):
    rows = np.tile(NEW[100], (3, 1))
    rows[1, 1:], rows[2] = np.nan, np.nan
    points, doubts = fitted(name).transform(rows, return_std=True)
    assert_array_equal(points, fitted(name).transform(rows))
    assert doubts[0, 0] < doubts[1, 0] < doubts[2, 0]
    prior = 1 if name == "ppca" else np.sqrt(fitted(name).relevances_[0])
    assert doubts[2, 0] == pytest.approx(prior, rel=0.2)


@pytest.mark.parametrize("name", ["gplvm", "bayesian"])
def test_a_table_with_gaps_is_fitted_and_filled(name):
    table, gaps = holed(TABLE), np.isnan(holed(TABLE))
    linear, curved = (fit(kind, table).impute(table) for kind in ("ppca", name))
    errors = [np.abs((filled.values - TABLE) / UNITS)[gaps].mean() for filled in (linear, curved)]
    assert errors[1] < 0.6 * errors[0]


def test_the_linear_kernel_is_dual_ppca():
    model = fit("gplvm", STANDARD, kernel="linear", scale=False)
    axes, lengths, _ = np.linalg.svd(STANDARD, full_matrices=False)
    values = lengths**2 / 5
    noise = values[2:].sum() / (len(TABLE) - 2)
    covariance = axes[:, :2] * (values[:2] - noise) @ axes[:, :2].T + noise * np.eye(len(TABLE))
    best = multivariate_normal(cov=covariance).logpdf(STANDARD.T).sum()
    assert model.objective_ == pytest.approx(best, abs=0.01)
    assert subspace_angles(model.embedding_, axes[:, :2]).max() < 1e-3


def test_unscaled_units_move_the_objective_and_the_density_by_their_jacobian():
    near, far = (fit("bayesian", STANDARD * size + 1e6, scale=False) for size in (1, 1000))
    assert far.objective_ == pytest.approx(near.objective_ - TABLE.size * np.log(1000), abs=1)
    assert far.log_density_.mean() == pytest.approx(near.log_density_.mean() - 34.54, abs=0.1)


def test_the_mean_magnification_is_that_of_inverse_transform():
    model = fitted("gplvm")
    points = model.embedding_[::7]
    ends = [[model.inverse_transform(points + s * way) for way in np.eye(2)] for s in (1e-5, -1e-5)]
    slopes = (np.subtract(*ends) / 2e-5 / TABLE.std(0)).swapaxes(0, 1)
    expected = np.sqrt(np.linalg.det(slopes @ slopes.mT))
    assert_allclose(model.magnification(points, "mean"), expected, rtol=1e-4)
    parts = model.metric(points, "mean") + model.metric(points, "covariance")
    assert_allclose(model.magnification(points), np.sqrt(np.linalg.det(parts)))
    assert model.uncertainty([[99, 99]]) > 5 * model.uncertainty(points).max()


def test_a_stiffer_back_constraint_pulls_neighbours_less_far_apart():
    neighbours, measure = neighbours_of(STANDARD, len(TABLE)), compiled(tearing)
    models = (
        fit("constrained", stiffness=0),
        fitted("constrained"),
        fit("constrained", stiffness=30),
    )
    tears = [measure(model.embedding_, neighbours) for model in models]
    assert tears[0] > 1.5 * tears[1] > 2 * tears[2]


@pytest.mark.parametrize("name", ["ppca", "gplvm", "bayesian"])
def test_units_move_the_density_by_their_jacobian(name, monkeypatch):
    # Other values are shuffled otherwise, and a long climb could end at another optimum by chance.
    monkeypatch.setattr(preparation, "row_hashes", lambda table: np.arange(len(table)))
    brief = {} if name == "ppca" else {"init": "pca", "max_iter": 20}
    model = fit(name, TABLE * [1e6, 1e-6, 1e3, 1, 1] + [0, 0, 0, 0, 1e9], **brief)
    expected = fit(name, **brief).log_density_.mean() - np.log(1e3)
    assert model.log_density_.mean() == pytest.approx(expected, abs=0.01)


def test_a_perceptron_puts_the_rows_where_the_warp_explains_them():
    model = fit("constrained", back_constraint="mlp")
    assert np.abs((model.inverse_transform(model.embedding_) - TABLE) / UNITS).mean() < NOISE
    assert_allclose(np.cov(model.embedding_.T, bias=True), np.diag(model.relevances_), atol=1e-8)


@pytest.mark.parametrize(("mapping", "stress"), [("kernel", "sammon"), ("mlp", "mds")])
def test_neuroscale_reports_its_stress_and_beats_pca(mapping, stress):
    def measure(points):
        lengths = pdist(5 * STANDARD)
        weights = 1 / lengths if stress == "sammon" else np.ones_like(lengths)
        return weights @ (lengths - pdist(points)) ** 2 / (weights @ lengths**2)

    model = fit("neuroscale", 5 * STANDARD, mapping=mapping, stress=stress, scale=False)
    assert model.stress_ == pytest.approx(measure(model.embedding_), rel=1e-4)
    assert model.stress_ < 0.7 * measure(principal_components(5 * STANDARD, 2))


def test_minibatches_with_gaps_improve_on_the_joint_rows(monkeypatch):
    monkeypatch.setattr(variational, "MAX_STEPS", 10)
    table = holed(curve(9000, 2)[0])
    few, all_rows = (fit("bayesian", rows, max_joint_rows=60) for rows in (table[::150], table))
    assert all_rows.score(NEW) > few.score(NEW)
    truth = np.mean((NOISE * UNITS / np.nanstd(table, 0)) ** 2)
    assert all_rows.noise_variance_ == pytest.approx(truth, rel=0.15)


def test_a_start_that_fails_is_counted_and_left_out(monkeypatch):
    monkeypatch.setitem(gplvm_fit.STARTS, "pca", lambda rows, dim: rows[:, :dim] * np.nan)
    model = fit("gplvm", max_iter=5)
    assert model.init_ != "pca" and model.notes_ == ["1 start(s) failed and were left out."]
    with pytest.raises(FloatingPointError, match="Every start failed"):
        fit("gplvm", init="pca")


@pytest.mark.parametrize("kind", [wmm.PPCA, wmm.GPLVM, wmm.NeuroScale])
def test_a_time_limit_gives_a_usable_fit_and_a_warning(kind):
    with pytest.warns(ConvergenceWarning, match="max_time"):
        model = kind(max_time=1e-6, random_state=0).fit(holed(TABLE))
    assert model.n_iter_ <= 2 and np.isfinite(model.embedding_).all()


@pytest.mark.parametrize(
    ("kind", "settings"),
    [
        (wmm.PPCA, {"latent_dim": 6}),
        (wmm.PPCA, {"max_iter": 0}),
        (wmm.GPLVM, {"kernel": "matern"}),
        (wmm.GPLVM, {"back_constraint": True}),
        (wmm.GPLVM, {"stiffness": 2}),
        (wmm.GPLVM, {"stiffness": -1, "back_constraint": "mlp"}),
        (wmm.GPLVM, {"n_inducing": 9, "kernel": "linear"}),
        (wmm.GPLVM, {"n_inducing": None, "max_joint_rows": 50}),
        (wmm.GPLVM, {"init": "tsne", "latent_dim": 4}),
        (wmm.BayesianGPLVM, {"n_inducing": 201}),
        (wmm.BayesianGPLVM, {"max_joint_rows": 2}),
        (wmm.NeuroScale, {"mapping": None}),
        (wmm.NeuroScale, {"stress": "kruskal"}),
    ],
)
def test_arguments_that_cannot_be_honoured_are_refused(kind, settings):
    with pytest.raises(ValueError, match=next(iter(settings))):
        kind(**settings).fit(TABLE)


def test_a_row_that_is_not_fitted_is_not_in_the_objective(tmp_path):
    table = np.random.default_rng(0).normal(size=(60, 3))
    wmm.PPCA().fit(np.vstack([table, [1e5, 0, 0]])).save(tmp_path / "model.nc")
    objective = wmm.load(tmp_path / "model.nc").describe()["objective"]
    assert objective == pytest.approx(wmm.PPCA().fit(table).score_samples(table).sum())
