import errno
import functools
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import wmm
from tests.estimators.old_formats import MODELS as OLD_MODELS
from tests.estimators.old_formats import new_rows
from tests.fits import LEAST_EFFORT, quietly
from wmm.inference.predictive.compaction import compact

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


def test_damage_anywhere_in_a_file_is_found(tmp_path):
    path = tmp_path / "model.nc"
    fitted("none").save(path)
    whole = path.read_bytes()
    for at in [*range(0, len(whole), 97), *range(len(whole) - 80, len(whole), 8)]:
        path.write_bytes(whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :])
        with pytest.raises(ValueError, match="damaged"):
            wmm.load(path)


def test_xarray_reads_a_file_by_its_named_dimensions(tmp_path):
    model = fitted("gp")
    model.save(tmp_path / "model.nc")
    dataset = xr.load_dataset(tmp_path / "model.nc", engine="h5netcdf")
    assert dataset.attrs["wmm_format"] == 3
    assert dataset["model.posterior.partitions"].dims == ("chain", "draw", "partition_row")
    assert dataset["model.probabilities"].dims == ("row", "cluster")
    np.testing.assert_array_equal(dataset["model.probabilities"], model.probabilities_)


@pytest.mark.parametrize("method", ["exact", "basis", "variational"])
def test_a_compact_ensemble_gives_the_same_answers_from_a_smaller_file(method, tmp_path):
    old = next(path for path in OLD_MODELS if path.stem == f"WarpedMixture-{method}")
    model = wmm.load(old)
    rows, posterior = new_rows(model), model.fitted_.posterior
    before, metric = model.annotate(rows), model.metric(model.embedding_)
    posterior = posterior._replace(ensemble=compact(posterior.ensemble))
    model.fitted_ = model.fitted_._replace(posterior=posterior)
    pd.testing.assert_frame_equal(model.annotate(rows), before, atol=1e-3)
    np.testing.assert_allclose(model.metric(model.embedding_), metric, atol=1e-6)
    model.save(tmp_path / "model.nc")
    assert (tmp_path / "model.nc").stat().st_size < 0.75 * old.stat().st_size


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no limit on a file's size")
def test_a_full_disk_gives_one_error_and_keeps_the_earlier_file(tmp_path):
    path = tmp_path / "model.nc"
    fitted("none").save(path)
    earlier = path.read_bytes()
    script = """
import resource, sys, wmm
model = wmm.load(sys.argv[1])
resource.setrlimit(resource.RLIMIT_FSIZE, (5000, 5000))
try:
    model.save(sys.argv[1], overwrite=True)
except OSError as error:
    print(error.errno)
"""
    done = subprocess.run([sys.executable, "-c", script, path], capture_output=True, text=True)
    assert (done.returncode, done.stdout.split(), done.stderr) == (0, [str(errno.EFBIG)], "")
    assert list(tmp_path.iterdir()) == [path] and path.read_bytes() == earlier
