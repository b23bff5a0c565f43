import copy
import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn.exceptions import NotFittedError

import wmm
from tests.quick_fits import quick, specimens
from tests.report.cases import IMAGE, SCRIPT, blobs, fitted, mixture
from wmm.plot.lifts import lifted_by_mixture
from wmm.report import checks, colours, inputs, maps, profiles, sample

pytestmark = pytest.mark.xdist_group("report")

MOST_BYTES = 10_000_000


def chosen(model, table=None):
    return sample.choose(model, inputs.from_model(model, table))


def notices(path):
    return " ".join(re.findall('<p class="notice">(.*?)</p>', path.read_text(encoding="utf-8")))


def test_a_long_table_with_long_awkward_cells_is_sampled_and_says_so(tmp_path):
    values = blobs(12_000)
    model = wmm.PPCA(random_state=0).fit(values)
    table = pd.DataFrame(values).assign(note="<'é\\>" * 150)
    wmm.report.save(model, path := tmp_path / "page.html", table)
    assert path.stat().st_size < MOST_BYTES
    assert re.search(r"a sample of [\d,]+ of the 12,000 rows", notices(path))


def test_a_wide_table_keeps_the_columns_that_follow_the_map(tmp_path):
    values = np.random.default_rng(0).normal(size=(80, 150))
    values[:, 120:] += blobs(80, 30)
    model = wmm.PPCA(random_state=0).fit(values)
    table = pd.DataFrame(np.hstack([values, np.zeros((80, 20))])).assign(id=np.arange(80))
    shown = chosen(model, table)
    assert len(shown.fitted) == 40 and len(set(shown.fitted) & set(range(120, 150))) >= 25
    assert shown.carried[0].name == "id" and shown.header.count(",") == 40 + 12 + 6
    assert [notice[:13] for notice in shown.notices] == ["Of 150 fitted", "Of 21 other c"]


def test_rows_that_were_not_fitted_are_shown_but_set_no_scale():
    values = blobs(200, 2)
    values[7], values[9, 0] = 1e5, np.nan
    model = wmm.PPCA(random_state=0).fit(values)
    shown = chosen(model, values)
    assert shown.notices == [] and shown.answers["novel"].cells[7] == "True"
    latent, columns = maps.maps_of(model, shown)
    assert len(latent.rows) == 200 and np.abs(columns.box).max() < 100 and 9 not in columns.rows
    without_table = chosen(model)
    assert without_table.answers["novel"].cells[7] == "True"
    assert np.isnan(without_table.values[7]).all() and "1 row are blank" in without_table.notices[0]


def test_backgrounds_and_generated_rows_are_the_models_own():
    values = blobs(60) + np.array([1e9, 0, 0])
    model = fitted(wmm.GPLVM(max_iter=5, init="pca", random_state=0), values)
    [one] = maps.maps_of(model, chosen(model))
    points = maps.Grid(np.array(one.box), one.generated["shape"]).points()
    low, step, codes = (one.generated[part] for part in ("low", "step", "codes"))
    error = low + step * codes.reshape(-1, 3) - model.inverse_transform(points)
    assert np.abs(error).max() < 1e-3
    images = {ground["name"]: ground["image"] for ground in one.backgrounds}
    truths = np.log(model.magnification(points)), model.uncertainty(points)
    for name, truth in zip(("magnification", "uncertainty"), truths, strict=True):
        assert np.corrcoef(images[name].ravel(), truth)[0, 1] > 0.99
    (left, right), (bottom, top) = one.box
    across, up = ((model.map_ - [left, bottom]) / [right - left, top - bottom] * 200).astype(int).T
    assert images["density"][up, across].mean() > 3 * images["density"].mean()


def test_a_point_of_a_mixtures_map_stands_for_the_latent_points_that_fall_there():
    rng, weights = np.random.default_rng(0), np.array([0.3, 0.7])
    means, roots = np.array([[-1.0, 0, 5], [1, 0, -5]]), rng.normal(size=(2, 3, 3))
    owners = rng.choice(2, 400_000, p=weights)
    drawn = means[owners] + np.einsum("nij,nj->ni", roots[owners], rng.normal(size=(400_000, 3)))
    points = np.array([[-1.0, 0], [-0.5, 0.1], [1, 0]])
    found = lifted_by_mixture(points, (weights, means, roots @ roots.mT), np.eye(3, 2))
    for point, latent in zip(points, found, strict=True):
        near = drawn[np.linalg.norm(drawn[:, :2] - point, axis=1) < 0.05, 2]
        assert abs(latent[2] - near.mean()) < 4 * near.std() / np.sqrt(len(near))


@pytest.mark.parametrize(
    "model, values",
    [
        (wmm.PPCA(), blobs(5, 1)),
        (wmm.PPCA(), np.tile([[0.1, 1], [0.3, 1], [0.1, 2], [0.3, 2]], (5, 1))),
        (wmm.NeuroScale(max_iter=3, random_state=0), blobs(60)),
        (
            wmm.GTM(grid_size=4, max_iter=3, random_state=0),
            pd.DataFrame(blobs(60, 2), columns=["map_1", "row"]).assign(kind=[IMAGE, "b"] * 30),
        ),
    ],
)
def test_other_models_and_odd_tables_get_a_page(model, values, tmp_path):
    wmm.report.save(fitted(model, values), path := tmp_path / "page.html")
    text = path.read_text(encoding="utf-8")
    assert f"<strong>{type(model).__name__}</strong>: A map of {len(values)} rows" in text
    assert IMAGE not in text
    assert ("map_1_input,row_input" in text) == isinstance(model, wmm.GTM)


def test_profiles_and_colourings_follow_the_fit():
    model, table = mixture()
    shown = chosen(model, table)
    means = [
        [cell[0] for cell in cells] for _, cells in profiles.profiles_of(model, shown).clusters
    ]
    expected = table.iloc[:, :3].groupby(model.labels_).mean()
    np.testing.assert_allclose(np.array(means, float), expected, atol=0.051)
    looks = {look.name: look.codes for look in colours.colourings(model, shown)}
    assert {"cluster", "certainty", "novelty", "predicted_class", *table} <= set(looks)
    assert looks["novelty"].argmin() == model.held_out_log_density_.argmin()
    assert (np.diff(looks[IMAGE][np.argsort(table[IMAGE])].astype(int)) >= 0).all()


def test_the_diagnostics_say_what_steady_means_and_name_no_noise_without_a_warp():
    steady = checks.numbers(mixture()[0])["too steady for an R-hat"]
    assert "number of clusters" in steady and "95%" in steady and "noise" not in steady


def test_a_held_parameter_is_listed_as_fixed_and_never_as_steady():
    model, held = copy.copy(mixture()[0]), ("column_scales", "log_noise")
    model.warp_, model.diagnostics_ = "gp", replace(model.diagnostics_, fixed=held, constant=held)
    numbers = checks.numbers(model)
    assert numbers["fixed"].startswith("the columns' relative scales, the noise")
    assert numbers["too steady for an R-hat"] == "nothing"


def test_a_quick_fits_page_claims_no_chains_and_profiles_a_category_by_its_shares(tmp_path):
    wmm.report.save(model := quick(), tmp_path / "page.html", specimens())
    assert checks.numbers(model) == {"chains": "none, since the method is quick"}
    found = profiles.profiles_of(model, chosen(model))
    assert found.names == ["mass", "length", "width", "site=east", "site=north", "site=south"]
    assert [cell[0] for cell in found.clusters[model.labels_[0]][1][3:]] == ["0%", "100%", "0%"]


def test_what_cannot_be_shown_is_refused_and_no_file_is_touched(tmp_path):
    table = pd.DataFrame(blobs(), columns=list("abc"))
    model, path = wmm.PPCA().fit(table), tmp_path / "page.html"
    path.write_text("mine")
    with pytest.raises(FileExistsError):
        wmm.report.save(model, path)
    for wrong, cause in (table[::-1], "Row 0"), (table[1:], "89 rows"), (table[["a"]], "'b'"):
        with pytest.raises(ValueError, match=cause):
            wmm.report.save(model, path, wrong, overwrite=True)
    with pytest.raises(NotFittedError):
        wmm.report.save(wmm.PPCA(), path, overwrite=True)
    assert list(tmp_path.iterdir()) == [path] and path.read_text() == "mine"
    wmm.report.save(model, path, table[["c", "a", "b"]].assign(pair=[(1, 2)] * 90), overwrite=True)
    assert path.read_text(encoding="utf-8").startswith("<!DOCTYPE html>")


def test_a_notebook_shows_a_fits_summary_and_otherwise_scikit_learns_display():
    model = mixture()[0]
    shown = model._repr_mimebundle_()
    assert shown == {"text/plain": repr(model), "text/html": model._repr_html_()}
    assert "2 clusters" in shown["text/html"] and model.diagnostics_.verdict in shown["text/html"]
    assert "&lt;/script&gt;" in shown["text/html"] and SCRIPT not in shown["text/html"]
    assert "noise variance" in wmm.PPCA().fit(blobs())._repr_html_()
    assert "sk-container" in wmm.PPCA()._repr_mimebundle_()["text/html"]
    with sklearn.config_context(display="text"):
        assert model._repr_mimebundle_() == {"text/plain": repr(model)}


def test_a_page_without_rows_keeps_the_answer_but_no_profile_of_a_few_rows(tmp_path):
    model, table = mixture()
    wmm.report.save(model, path := tmp_path / "page.html", table, rows=False)
    text = path.read_text(encoding="utf-8")
    assert "2 clusters" in text and "Cluster profiles" in text and "Download these" not in text
    tiny = copy.copy(model)
    moments = model.fitted_.moments._replace(cells=np.array([[45] * 3, [2] * 3]))
    tiny.fitted_ = model.fitted_._replace(moments=moments)
    for rows in True, False:
        (_, large), (_, small) = profiles.profiles_of(tiny, chosen(model), rows).clusters
        assert all(mean for mean, *_ in large)
        assert [bool(mean or sd) for mean, sd, _ in small] == [rows] * 3


def test_a_page_without_rows_has_the_tree_but_the_profiles_of_only_one_level(tmp_path):
    wmm.report.save(quick(), path := tmp_path / "page.html", rows=False)
    text = path.read_text(encoding="utf-8")
    assert 'id="tree"' in text and text.count("<th>site=north</th>") == 1
