import functools

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import wmm
from tests.fits import LEAST_EFFORT, quietly

pytestmark = pytest.mark.xdist_group("saved")

FRAME = pd.DataFrame(wmm.datasets.circles(60)[0], columns=["width/2", "höhe"])


@functools.cache
def fitted(warp):
    return quietly(FRAME, warp=warp, priors=wmm.Priors.paper(), **LEAST_EFFORT)


@pytest.mark.parametrize("warp", ["gp", "none"])
def test_a_loaded_model_is_the_saved_one(warp, tmp_path):
    model = fitted(warp)
    model.save(tmp_path / "model.nc")
    loaded = wmm.load(tmp_path / "model.nc")
    assert loaded.get_params() == model.get_params()
    assert loaded.diagnostics_.verdict == model.diagnostics_.verdict
    pd.testing.assert_frame_equal(loaded.annotate(FRAME), model.annotate(), check_exact=True)
    pd.testing.assert_frame_equal(loaded.summary(), model.summary())
    np.testing.assert_array_equal(loaded.sample(9)[0], model.sample(9)[0])
    np.testing.assert_array_equal(loaded.coclustering(), model.coclustering())


def test_files_that_are_no_models_are_named_as_such(tmp_path):
    path = tmp_path / "model.nc"
    fitted("none").save(path)
    whole = xr.load_dataset(path, engine="h5netcdf")
    path.write_bytes(path.read_bytes()[:5000])
    with pytest.raises(ValueError, match="cut off"):
        wmm.load(path)
    for dataset, cause in [
        (xr.Dataset({"depth": 1.0}), "not a wmm model"),
        (whole.assign_attrs(wmm_format=99), "format 99"),
        (whole.drop_vars("training.embedding"), "damaged"),
    ]:
        dataset.to_netcdf(path, engine="h5netcdf")
        with pytest.raises(ValueError, match=cause):
            wmm.load(path)
