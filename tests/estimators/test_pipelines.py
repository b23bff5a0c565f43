"""Pipelines that end in one of our models."""

import numpy as np
import pandas as pd
import pytest
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

import wmm
from tests.report.cases import blobs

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
