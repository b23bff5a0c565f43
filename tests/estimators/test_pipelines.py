"""Pipelines that end in one of our models, and new rows that lie far from all the others."""

import numpy as np
import pandas as pd
import pytest
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

import wmm
from tests.gtm.cases import QUICK
from tests.report.cases import blobs, fitted

TABLE = pd.DataFrame(blobs(120, 4).round(3), range(100, 220), ["a", "b", "c", "d"])


@pytest.fixture(scope="module")
def pipeline():
    last = wmm.WarpedMixture(method="quick", random_state=0)
    return make_pipeline(StandardScaler(), PCA(3), last).fit(TABLE)


def test_explain_names_the_columns_that_the_steps_made(pipeline):
    assert "pca0" in wmm.explain(pipeline) and not hasattr(pipeline[-1], "feature_names_in_")
    nameless = make_pipeline(FunctionTransformer(np.arcsinh), wmm.PPCA()).fit(TABLE.to_numpy())
    assert wmm.explain(nameless) == wmm.explain(nameless[-1])
    with pytest.raises(TypeError, match="not PCA"):
        wmm.explain(pipeline[:-1])


def test_a_detector_takes_the_rows_that_its_pipeline_does():
    steps, new = make_pipeline(StandardScaler(), wmm.PPCA(random_state=0)), TABLE[:5] + 0.1
    new.loc[100, "c"] += 40
    detector = wmm.NoveltyDetector(steps).fit(TABLE)
    found = detector.annotate(new)
    assert not hasattr(steps[-1], "fitted_") and list(detector.feature_names_in_) == list(TABLE)
    assert found.index.equals(new.index) and found.to_blame[100] == "c"
    plain = wmm.NoveltyDetector(wmm.PPCA()).fit(TABLE)
    np.testing.assert_allclose(found.p_value, plain.p_values(new), atol=0.05)
    ready = wmm.NoveltyDetector(steps.fit(TABLE)).fit()
    steps.fit(10 * TABLE)
    np.testing.assert_allclose(ready.p_values(new), found.p_value)


def test_the_report_shows_a_pipelines_input_and_tests_none_of_it(pipeline, tmp_path):
    table = TABLE.assign(age=np.arange(120.0), id=[f"S{at}" for at in range(120)])
    wmm.report.save(pipeline, tmp_path / "page.html", table, outcomes=["age", "a"])
    page = (tmp_path / "page.html").read_text("utf-8")
    assert "pca0, pca1, pca2" in page and "S119" in page
    found = wmm.report.characteristics(pipeline, table, outcomes=["age", "a"])
    assert found.variable.tolist() == ["rows", *TABLE, "age"] and (found.p != "").sum() == 1
    with pytest.raises(ValueError, match="same order"):
        wmm.report.save(pipeline, tmp_path / "other.html", table[::-1])


@pytest.mark.parametrize(
    "model", [wmm.GTM(**QUICK), wmm.PPCA(), wmm.WarpedMixture(method="quick", random_state=0)]
)
def test_a_far_row_is_off_the_map_or_not_on_it_and_ordinary_rows_stay(model):
    rows = blobs(400, 4)
    model = fitted(model, rows[:150])
    far = rows[:30] + 60 * np.random.default_rng(1).normal(size=(30, 4))
    # This one is far only in a direction that a linear map does not show.
    shown = np.linalg.lstsq(rows[:150] - rows[:150].mean(0), model.map_)[0]
    far[0] = rows[0] + 100 * np.linalg.svd(shown)[0][:, -1]
    points = model.annotate(far)[["map_1", "map_2"]].to_numpy()
    assert not ((points >= model.map_.min(0)) & (points <= model.map_.max(0))).all(1).any()
    assert np.isnan(points[0]).all() and np.isfinite(model.transform(far)).all()
    rows[200::3, 1] = np.nan
    assert model.annotate(rows[150:]).map_1.notna().all()
