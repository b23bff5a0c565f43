"""Frames of every library are checked alike, and results keep the caller's index."""

import datetime

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pandas.testing import assert_frame_equal

import wmm
from tests.estimators.old_formats import MODELS as OLD_MODELS
from tests.estimators.old_formats import new_rows

pytestmark = [
    pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning"),
    pytest.mark.xdist_group("saved"),
]

FRAME = pd.DataFrame(np.random.default_rng(0).normal(size=(40, 3)), columns=list("abc"))


class Interchanged:
    """A frame that has only the dataframe interchange protocol."""

    def __init__(self, table):
        self.__dataframe__ = table.__dataframe__


@pytest.fixture(params=["polars", "arrow", "interchange"])
def foreign(request):
    """A function from a pandas frame to one of another library."""
    if request.param == "polars":
        return pytest.importorskip("polars").from_pandas
    wrap = Interchanged if request.param == "interchange" else pa.table
    return lambda frame: wrap(pa.Table.from_pandas(frame).replace_schema_metadata())


def test_dates_words_and_other_columns_are_refused(foreign):
    for model in wmm.PPCA(), wmm.GTM():
        with pytest.raises(ValueError, match="Column day holds dates"):
            model.fit(foreign(FRAME.assign(day=pd.date_range("2020-01-01", periods=40))))
    with pytest.raises(ValueError, match="Row 39 of column d is 'high'"):
        wmm.PPCA().fit(foreign(FRAME.assign(d=[*map(str, range(39)), "high"])))
    with pytest.raises(ValueError, match=r"Pass X\[\['a', 'b', 'c'\]\]"):
        wmm.PPCA().fit(FRAME).transform(foreign(FRAME[["c", "b", "a"]]))


@pytest.mark.parametrize("foreign", ["polars", "arrow"], indirect=True)
@pytest.mark.parametrize("cell", [datetime.date(2020, 1, 1), datetime.timedelta(1)], ids=str)
def test_plain_dates_and_durations_are_refused(foreign, cell):
    with pytest.raises(ValueError, match="Column when holds dates"):
        wmm.PPCA().fit(foreign(FRAME.assign(when=cell)))


def test_types_and_nulls_give_the_fit_of_the_pandas_frame(foreign):
    frame = FRAME.assign(
        flag=pd.array([True, False, None, True] * 10),
        eggs=pd.array([0, 3, 1, None, 2] * 8, "UInt8"),
        word=["x", "y"] * 20,
        kind=pd.Categorical(["p", "q", "r", None] * 10),
    )
    own, other = (
        wmm.GTM(4, basis_size=2, max_iter=5, random_state=0).fit(X) for X in (frame, foreign(frame))
    )
    assert other.noise_ == own.noise_ and other.noise_["eggs"] == "poisson"
    assert other.categories_ == own.categories_
    assert_frame_equal(other.annotate(foreign(frame)), own.annotate(frame))


@pytest.mark.parametrize("name", ["NeuroScale", "PPCA", "GTM", "WarpedMixture-unwarped"])
def test_results_keep_the_index(name):
    model = wmm.load(OLD_MODELS[-1].with_stem(name))
    plain = new_rows(model)
    rows = plain.set_axis(pd.Index(["d", "a", "a", "b"], name="id"))
    methods = [model.annotate]
    if hasattr(model, "score_samples"):
        detector = wmm.NoveltyDetector(model)
        methods += [detector.annotate, detector.blame]
        by_position = model.annotate(plain).log_density
        assert detector.annotate(rows, by_position).index.equals(by_position.index)
    for method in methods:
        assert_frame_equal(method(rows), method(plain).set_axis(rows.index))
    if hasattr(model, "decode"):
        filled = pd.DataFrame(model.impute(rows).values, rows.index)
        assert model.decode(filled).index.equals(rows.index)
