"""Models that were saved in formats 1 and 2 open whole."""

import json

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose

import wmm
from tests.estimators.old_formats import MODELS, answers
from wmm.cli.catalogue import MODELS as COMMAND_LINE_MODELS

pytestmark = pytest.mark.xdist_group("saved")

every_file = pytest.mark.parametrize("path", MODELS, ids=lambda p: f"{p.parent.name}/{p.stem}")


@pytest.mark.parametrize("folder", ["format_1", "format_2"])
def test_every_estimator_has_a_file(folder):
    held = {path.stem.split("-")[0] for path in MODELS if path.parent.name == folder}
    assert held == {estimator for estimator, _ in COMMAND_LINE_MODELS.values()}


@every_file
def test_an_old_model_gives_its_old_answers(path):
    model, expected = wmm.load(path), json.loads(path.with_suffix(".json").read_text())
    assert type(model).__name__ == path.stem.split("-")[0] and model.describe()
    found = answers(model, pd.DataFrame(expected.pop("rows")))
    for name, values in expected.items():
        if np.asarray(values).dtype.kind == "f":
            assert_allclose(found[name], values, rtol=1e-6, atol=1e-6, err_msg=name)
        else:
            assert found[name] == values, name


@every_file
def test_an_old_model_is_drawn_explained_and_reported(path, tmp_path):
    model = wmm.load(path)
    draw = wmm.plot.embedding
    if isinstance(model, wmm.WarpedMixture):
        draw = wmm.plot.clusters
    elif hasattr(model, "grid_"):
        draw = wmm.plot.topography
    axes = Figure().subplots()
    draw(model, axes)
    assert axes.collections
    assert all(note in " ".join(wmm.explain(model).split()) for note in model.notes_)
    wmm.report.save(model, tmp_path / "report.html")
    assert "40 rows" in (tmp_path / "report.html").read_text(encoding="utf-8")
