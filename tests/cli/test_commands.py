import io
import json
import os
import shutil
import socket
import stat
import subprocess
import sys
import warnings
from pathlib import Path

import jax
import numpy as np
import pandas as pd
import pytest
from jax.experimental.compilation_cache import compilation_cache

import wmm
from tests.cli.running import assert_refused, command, contents, in_a_process
from wmm.cli import catalogue, predicting, results, runtime

QUICK = ["--model", "gaussian-mixture", "--warmup", "20", "--draws", "20"]
NAMES = ["[bold]x[/]", r"y $\nonsense{$"]
ANSWERS = ["cluster", "probability", "log_density", "map_1", "map_2", "stray"]
ANSWERS += ["p_value", "novel", "to_blame"]


@pytest.fixture(scope="module", autouse=True)
def cache(tmp_path_factory):
    """A temporary compilation cache, for commands run here and in child processes."""
    home = tmp_path_factory.mktemp("cache")
    names = "jax_compilation_cache_dir", "jax_persistent_cache_min_compile_time_secs"
    before = {name: getattr(jax.config, name) for name in names}
    compilation_cache.reset_cache()
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(home))
        patch.setattr(runtime, "user_cache_path", lambda *_, **__: home / "wmm")
        yield home / "wmm"
    for name, value in before.items():
        jax.config.update(name, value)
    compilation_cache.reset_cache()


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    groups = np.arange(60) % 2
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 2)) + 12 * groups[:, None])
    frame = frame.set_axis(NAMES, axis="columns").round(3)
    frame = frame.assign(id=[f"{at:03}" for at in range(60)], kind=np.array(["=a", "b"])[groups])
    frame.loc[0, "kind"] = ""
    path = tmp_path_factory.mktemp("input") / "blobs.csv"
    frame.to_csv(path, index=False)
    return path


@pytest.fixture(scope="module")
def fitted(table, cache):
    """What one quick fit printed, and its folder."""
    with pytest.MonkeyPatch.context() as patch, warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        patch.chdir(table.parent)
        outcome = command("fit", table, "--truth", "KIND", *QUICK)
    assert outcome.status == 0, outcome.err
    assert not [warning for warning in caught if "too few" in str(warning.message)]
    return outcome, table.parent / "wmm-blobs"


@pytest.fixture
def model(fitted):
    return fitted[1] / "model.nc"


def test_fit_says_what_it_read_and_then_the_answer(fitted):
    (_, out, err), _ = fitted
    lines = out.splitlines()
    assert lines[0].startswith("Read as UTF-8 text")
    assert lines[1] == f"Fitting 60 rows of 2 columns: {', '.join(NAMES)}."
    assert lines[2] == "Set aside: id (identifiers), kind (true classes)."
    assert lines[4].startswith("The answer is clear: 2 clusters")
    assert "adjusted Rand index 1.000" in out
    assert (out + err).count("too few to judge: raise --draws") == 1
    assert "Sampling" in err and "Sampling" not in out


def test_fit_writes_rows_a_strict_summary_a_model_and_pictures(fitted):
    outcome, folder = fitted
    names = {path.name for path in folder.glob("[!.]*")}
    assert names == set(outcome.out.split("Written to wmm-blobs: ")[1].splitlines()[0].split(", "))
    assert len(names - {"levels.csv", "tree.png"}) == 12 and names <= set(results.RESULTS)
    rows = pd.read_csv(folder / "clusters.csv", dtype={"id": str})
    assert list(rows.columns) == [*NAMES, "id", "kind", *ANSWERS]
    assert (rows.id[7], rows.kind[2]) == ("007", "'=a")
    np.testing.assert_array_equal(rows.cluster, wmm.load(folder / "model.nc").labels_)
    facts = json.loads((folder / "summary.json").read_text(), parse_constant=pytest.fail)
    assert [cluster["rows"] for cluster in facts["clusters"]] == [30, 30]
    assert (facts["seed"], facts["truth"]["rows"], facts["diagnostics"]["ok"]) == (0, 59, False)
    assert all(path.read_bytes().startswith(b"\x89PNG") for path in folder.glob("*.png"))


def test_overwrite_drops_stale_results_keeps_other_files_and_the_decimal_mark(table, fitted):
    Path("commas.csv").write_text(table.read_text().replace(",", ";").replace(".", ","))
    shutil.copytree(fitted[1], "out")
    Path("out/mine.png").write_text("old")
    options = "--out", "out", "--overwrite", "--quiet", "--chains", 1
    outcome = command("fit", "commas.csv", *options, *QUICK)
    assert (outcome.status, outcome.err) == (0, "")
    assert "use --chains 2 or more" in outcome.out
    assert Path("out/mine.png").read_text() == "old" and not Path("out/truth.png").exists()
    assert json.loads(Path("out/summary.json").read_text())["diagnostics"]["r_hat"] is None
    assert pd.read_csv("out/clusters.csv", sep=";", decimal=",").probability.min() > 0.5


@pytest.mark.slow
def test_demo_fits_the_example_that_it_writes(monkeypatch):
    quick = {"warp": "none", "search": False, "n_warmup": 20, "n_draws": 20}
    monkeypatch.setitem(catalogue.MODELS, "warped-mixture", ("WarpedMixture", quick))
    assert "Against curve" in command("demo", "--quiet").out
    example = pd.read_csv("wmm-demo/example.csv")
    pd.testing.assert_frame_equal(pd.read_csv("wmm-demo/clusters.csv")[example.columns], example)
    assert_refused(command("demo"), "--overwrite")


def test_predict_streams_and_matches_columns_by_name(fitted, model, table, monkeypatch):
    monkeypatch.setattr(predicting, "MOST_CHUNK_ROWS", 25)
    pd.read_csv(table, dtype=str).iloc[:, ::-1].to_csv("new.csv", index=False)
    printed = command("predict", model, "new.csv")
    written = command("predict", model, "new.csv", "--out", "answers.csv")
    assert Path("answers.csv").read_text() == printed.out
    expected = pd.read_csv(fitted[1] / "clusters.csv")[ANSWERS]
    pd.testing.assert_frame_equal(pd.read_csv("answers.csv")[ANSWERS], expected)
    count = f"60 rows, {expected.novel.sum()} novel (about 0.6 would be by chance)"
    assert written == (0, f"Written to answers.csv: {count}.\n", "")


def test_a_model_without_names_takes_the_numeric_columns_in_order(model, table):
    nameless = wmm.load(model)
    del nameless.feature_names_in_
    nameless.save("nameless.nc")
    assert command("predict", "nameless.nc", table) == command("predict", model, table)
    assert command("sample", "nameless.nc").out.startswith("column_1,column_2,cluster\n")
    Path("narrow.csv").write_text("a\n1.5\n2.5\n")
    assert_refused(command("predict", "nameless.nc", "narrow.csv"), "2 columns without names")


def test_a_fault_in_a_late_chunk_leaves_the_old_file(model, table, monkeypatch):
    monkeypatch.setattr(predicting, "MOST_CHUNK_ROWS", 25)
    Path("new.csv").write_text(table.read_text() + "1.5,oops,060,b\n")
    command("sample", model, "--out", "answers.csv")
    old = Path("answers.csv").read_text()
    outcome = command("predict", model, "new.csv", "--out", "answers.csv", "--overwrite")
    assert_refused(outcome, "line 62")
    assert Path("answers.csv").read_text() == old


@pytest.mark.slow
def test_gaps_are_fitted_and_known_classes_come_back_as_they_were_typed(table):
    frame = pd.read_csv(table, dtype=str).assign(sort=["007", "=x"] + [""] * 58)
    frame.loc[10:14, NAMES[0]] = ["", "NA", "NaN", "n/a", "?"]
    frame.to_csv("gaps.csv", index=False)
    outcome = command("fit", "gaps.csv", "--known", "sort", *QUICK)
    assert "Integrating out 5 empty cells." in outcome.out and "(class 007)" in outcome.out
    rows = pd.read_csv("wmm-gaps/clusters.csv", dtype={"predicted_class": str})
    assert rows.predicted_class.tolist() == ["007", "'=x"] * 30
    profiles = pd.read_csv("wmm-gaps/profiles.csv")
    np.testing.assert_allclose(sorted(profiles["mean"]), [0, 0, 12, 12], atol=0.5)


def test_impute_fills_only_the_gaps_and_keeps_the_decimal_mark(model):
    Path("new.csv").write_text(f"id;{NAMES[1]};{NAMES[0]}\n007;12,50;\n008;0,1;0,25\n009;;-0,5\n")
    printed = io.StringIO(command("impute", model, "new.csv").out)
    rows = pd.read_csv(printed, sep=";", dtype=str).set_index("id")
    assert rows[NAMES[1]][:2].tolist() == ["12,50", "0,1"]
    lower, value, upper = (
        float(rows.loc["007", NAMES[0] + end].replace(",", ".")) for end in ("_lower", "", "_upper")
    )
    assert 9 < lower < 11 < value < 13 < upper < 15
    assert rows.loc["008"].isna().sum() == 4


def test_predict_flags_a_strange_row_and_names_the_column(model):
    pd.DataFrame([[0.0, 0.1], [12.0, 25.0]], columns=NAMES).to_csv("new.csv", index=False)
    rows = pd.read_csv(io.StringIO(command("predict", model, "new.csv").out))
    assert rows.novel.tolist() == rows.stray.tolist() == [False, True]
    assert rows.p_value[0] > 0.5 and rows.to_blame[1] == NAMES[1]


def test_sample_can_be_given_a_column(model):
    rows = pd.read_csv(io.StringIO(command("sample", model, "--given", f"{NAMES[0]}=12").out))
    assert (rows[NAMES[0]] == 12).all() and rows[NAMES[1]].median() == pytest.approx(12, abs=0.5)


@pytest.mark.parametrize(
    ("name", "settings", "pictures"),
    [
        ("ppca", [], {"relevances"}),
        ("gplvm", ["max_iter=5", "init=pca"], {"magnification", "relevances"}),
        ("neuroscale", ["max_iter=5"], set()),
        ("hierarchical-gtm", ["grid_size=6", "max_iter=9"], {"curvature", "tree"}),
        ("gtm", ["grid_size=6", "max_iter=9", "saliency=True"], {"curvature", "saliency"}),
    ],
)
def test_every_family_is_fitted_drawn_and_asked_again(name, settings, pictures, table):
    words = [f"--set={setting}" for setting in settings]
    outcome = command("fit", table, "--model", name, "--truth", "kind", "--out", "out", *words)
    assert outcome.status == 0 and "Verdict: The fit " in outcome.out and "Against" in outcome.out
    assert {path.stem for path in Path("out").glob("*.png")} == {"map", "truth", *pictures}
    again = pd.read_csv(io.StringIO(command("predict", "out/model.nc", table).out))
    pd.testing.assert_frame_equal(again, pd.read_csv("out/clusters.csv"))
    assert ("p_value" in again) == (name != "neuroscale")


def test_a_column_of_words_is_fitted_imputed_and_sampled_as_words(table):
    options = "--model", "gtm", "--noise", "kind=categorical", "--set", "grid_size=6"
    assert "3 columns" in command("fit", table, *options, "--out", "out").out
    filled = pd.read_csv(io.StringIO(command("impute", "out/model.nc", table).out))
    assert filled.kind.tolist() == ["'=a", "b"] * 30
    rows = pd.read_csv(io.StringIO(command("sample", "out/model.nc", "--given", "kind=b").out))
    assert set(rows.kind) == {"b"} and rows[NAMES[0]].median() > 10


def test_a_sequence_is_predicted_in_chunks_as_it_is_whole(table, monkeypatch):
    pd.read_csv(table, dtype=str).assign(run=["p"] * 20 + ["q"] * 40).to_csv(
        "runs.csv", index=False
    )
    options = "--model", "temporal-gtm", "--sequence", "run", "--set", "grid_size=6"
    assert command("fit", "runs.csv", *options, "--out", "out").status == 0
    model = wmm.load("out/model.nc")
    assert model.lengths_.tolist() == [20, 40]
    monkeypatch.setattr(predicting, "MOST_CHUNK_ROWS", 25)
    rows = pd.read_csv(io.StringIO(command("predict", "out/model.nc", table).out))
    np.testing.assert_allclose(rows.log_density, model.score_samples(rows[NAMES]))
    # One sequence starts inside a chunk, one at its start, and one runs on through empty cells.
    runs = ["p"] * 20 + ["q"] * 5 + ["p"] * 24 + [""] * 11
    pd.read_csv(table, dtype=str).assign(run=runs).to_csv("runs.csv", index=False)
    printed = command("predict", "out/model.nc", "runs.csv", "--sequence", "run").out
    expected = model.score_samples(rows[NAMES], lengths=[20, 5, 35])
    np.testing.assert_allclose(pd.read_csv(io.StringIO(printed)).log_density, expected)


def test_a_column_that_was_fitted_as_booleans_is_read_as_true_and_false(table):
    frame = pd.read_csv(table)[NAMES].assign(flag=np.arange(60) % 2 == 0)
    model = wmm.GTM(grid_size=6, random_state=0).fit(frame)
    model.save("flags.nc")
    frame.assign(flag=["True", "FALSE"] * 29 + ["1", "0"]).to_csv("new.csv", index=False)
    rows = pd.read_csv(io.StringIO(command("predict", "flags.nc", "new.csv").out))
    np.testing.assert_allclose(rows.log_density, model.log_density_)
    assert rows.flag[1] == "FALSE"


def test_sample_is_seeded(model):
    first = command("sample", model, "-n", 40)
    rows = pd.read_csv(io.StringIO(first.out))
    assert list(rows.columns) == [*NAMES, "cluster"] and len(rows) == 40
    assert command("sample", model, "-n", 40) == first
    assert command("sample", model, "-n", 40, "--seed", 1) != first


@pytest.mark.slow
def test_prior_writes_a_draw_and_its_picture():
    assert command("prior", "-n", 30, "--n-columns", 3, "--latent-dim", 1).status == 0
    assert pd.read_csv("wmm-prior/table.csv").shape == (30, 4)
    assert pd.read_csv("wmm-prior/latent.csv").shape == (30, 2)
    assert Path("wmm-prior/prior.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("fitt", "fitt"),
        ("fit", "TABLE"),
        ("fit absent.csv", "absent.csv: No such file"),
        ("fit good.csv --nonsense", "--nonsense"),
        ("fit good.csv --seed -1", "--seed"),
        ("fit good.csv --draws many", "--draws"),
        ("fit good.csv --model som", "warped-mixture"),
        ("fit good.csv --model gtm --warp gp", "takes no --warp"),
        ("fit good.csv --model ppca --known kind", "takes no --known"),
        ("fit good.csv --noise kind=categorical", "takes no --noise"),
        ("fit good.csv --model gtm --set grid=5", "has only alpha"),
        ("fit good.csv --model gtm --set grid_size=many", "grid_size must be"),
        ("compare good.csv --model neuroscale", "no density"),
        ("split model.nc --at 0,0 --at 1,1", "only a hierarchy"),
        ("fit good.csv --max-time 0", "max_time must be a positive number"),
        ("fit good.csv --latent-dim 3", "above the limit of 2"),
        ("fit good.csv --model gaussian-mixture --warp gp", "cannot go with --warp gp"),
        ("fit good.csv --model warped-density --max-clusters 2", "means --max-clusters 1"),
        ("fit good.csv --truth [/red]", "no column '[/red]'"),
        ("fit good.csv --columns id,absent", "no column 'absent'"),
        ("fit good.csv --ignore absent", "no column 'absent'"),
        ("fit good.csv --out old", "--overwrite"),
        ("fit good.csv --out good.csv --overwrite", "is a file"),
        ("fit gap.csv --out old --overwrite --method exact", "missing cells"),
        ("fit good.csv --known absent", "no column 'absent'"),
        ("predict model.nc good.csv --false-alarm-rate 5", "between 0 and 1"),
        ("impute model.nc good.csv --sequence kind", "takes no --sequence"),
        ("impute model.nc good.csv --coverage 90", "between 0 and 1"),
        ("sample model.nc --given width", "NAME=VALUE"),
        ("sample model.nc --given [bold]x[/]=wide", "must be a number"),
        ("sample model.nc --given width=1", "the columns are"),
        ("fit short.csv --out old --overwrite", "at least 3 rows"),
        ("predict absent.nc good.csv", "absent.nc: No such file"),
        ("predict cut.nc good.csv", "cut off"),
        ("predict good.csv good.csv", "not a wmm model"),
        ("predict model.nc short.csv", "no column"),
        ("sample model.nc -n 0", "-n"),
        ("sample model.nc --out good.csv", "will not replace good.csv"),
        ("sample model.nc --out old/clusters.csv", "pass --overwrite"),
        ("fit good.csv --show absent", "no column 'absent'"),
        ("fit good.csv --show id --no-rows", "cannot go with --no-rows"),
        ("fit good.csv --known kind --ignore kind", "cannot be ignored"),
        ("prior -n 100000", "at most"),
    ],
)
def test_bad_input_gets_one_line_and_changes_nothing(words, cause, table, model, tmp_path):
    Path("good.csv").write_text(table.read_text())
    Path("gap.csv").write_text("a,b\n1.5,2\n2.5,\n3.5,1\n0.5,7\n")
    Path("short.csv").write_text("a,b\n1.5,2.5\n2.5,0.5\n")
    Path("model.nc").write_bytes(model.read_bytes())
    Path("cut.nc").write_bytes(model.read_bytes()[:3000])
    shutil.copytree(model.parent, "old")
    before, entries = contents(tmp_path), set(tmp_path.iterdir())
    assert_refused(command(*words.split()), cause)
    assert contents(tmp_path) == before and set(tmp_path.iterdir()) == entries


@pytest.mark.slow
def test_an_unreachable_scheduler_is_named(model, table):
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{reserved.getsockname()[1]}"
        assert_refused(in_a_process("predict", model, table, "--scheduler", address), address)


@pytest.mark.slow
def test_a_scheduler_without_a_port_is_named(table):
    assert_refused(in_a_process("fit", table, "--scheduler", "127.0.0.1"), "missing port")


def test_a_closed_pipe_is_named(model):
    reader, writer = os.pipe()
    os.close(reader)
    outcome = in_a_process("sample", model, stdout=writer)
    os.close(writer)
    assert_refused(outcome, "pipe was closed")


def test_help_imports_nothing_heavy():
    script = "import sys, wmm.cli.main as main; main.run([]); print(*sys.modules)"
    out = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert "predict" in out
    assert not {"jax", "numpy", "pandas", "matplotlib", "sklearn"} & set(out.split())


@pytest.mark.slow
def test_the_cache_is_private_and_used(cache):
    cache.mkdir(exist_ok=True)
    cache.chmod(0o777)
    before = set(cache.iterdir())
    assert command("prior", "-n", 7).status == 0
    assert stat.S_IMODE(cache.stat().st_mode) == 0o700
    assert set(cache.iterdir()) > before


def test_a_cache_that_cannot_be_made_stops_nothing(model, table, monkeypatch):
    monkeypatch.setattr(runtime, "user_cache_path", lambda *_, **__: table / "under a file")
    outcome = command("sample", model)
    assert (outcome.status, outcome.err) == (0, "")
