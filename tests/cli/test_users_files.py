"""No command changes a file that is not its own, and Ctrl-C costs no finished result."""

import io
import json
import os
import random
import shutil
import signal
import sys
from pathlib import Path

import pandas as pd
import pytest

import wmm
from tests.cli.cases import HALVES, PPCA, TREE, patients
from tests.cli.running import assert_refused, command, contents
from wmm.cli import catalogue, drawing, results
from wmm.estimators.base import Estimator
from wmm.io.outputs import write_csv
from wmm.io.ownership import RECORD

pytestmark = pytest.mark.usefixtures("sketches")


@pytest.fixture(autouse=True)
def table(working_directory):
    patients().to_csv("table.csv", index=False)


def test_files_that_bear_the_names_of_other_models_results_are_kept():
    shutil.copy("table.csv", "profiles.csv")
    Path("density.png").write_text("mine")
    before = contents(Path())
    for _ in range(2):
        outcome = command("fit", "profiles.csv", *PPCA, "--out", ".", "--overwrite")
        assert outcome.status == 0 and "density.png" not in outcome.out
    assert contents(Path()).items() > before.items()


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("fit out/clusters.csv --out out", "is an input"),
        ("fit link.csv --out out", "is an input"),
        ("fit - --out out", "is an input"),
        ("fit table.csv --out mine", "will not replace mine/model.nc"),
        ("fit table.csv --out edited", "will not replace edited/summary.json"),
        ("fit table.csv --out linked", "will not replace linked/report.html"),
        ("demo --out mine", "will not replace mine/example.csv"),
        ("prior --out .", "will not replace table.csv"),
        ("predict out/model.nc table.csv --out table.csv", "is an input"),
        ("predict out/model.nc out/clusters.csv --out link.csv", "is an input"),
        ("impute out/model.nc table.csv --out out/model.nc", "is an input"),
        ("sample out/model.nc --out out/model.nc", "is an input"),
        ("sample out/model.nc --out table.csv", "will not replace table.csv"),
    ],
)
def test_a_collision_is_refused_before_the_work(words, cause, monkeypatch):
    command("fit", "table.csv", *PPCA, "--out", "out")
    shutil.copytree("out", "edited")
    Path("edited/summary.json").write_text("my notes")
    Path("link.csv").symlink_to("out/clusters.csv")
    for folder in "mine", "linked":
        Path(folder).mkdir()
    Path("linked/report.html").symlink_to("nowhere")
    for name in "model.nc", "example.csv":
        Path("mine", name).write_text("mine")
    before = contents(Path())
    monkeypatch.setattr(Estimator, "_fit", lambda *_: pytest.fail("the work started"))
    with open("out/clusters.csv") as redirected:
        monkeypatch.setattr(sys, "stdin", redirected)
        assert_refused(command(*words.split(), "--overwrite"), cause)
    assert contents(Path()) == before


def test_a_file_that_appears_during_the_work_is_kept(monkeypatch):
    save = Estimator.save

    def save_meanwhile(model, path):
        Path("map.png").write_text("mine")
        save(model, path)

    monkeypatch.setattr(Estimator, "save", save_meanwhile)
    assert_refused(command("fit", "table.csv", *PPCA, "--out", ".", "--overwrite"), "map.png")
    assert Path("map.png").read_text() == "mine"


def test_a_file_of_ours_or_an_empty_one_is_replaced():
    command("fit", "table.csv", *PPCA, "--out", "out")
    Path("rows.csv").touch()
    for rows in 3, 4:
        words = "sample", "out/model.nc", "-n", rows, "--out", "rows.csv", "--overwrite"
        assert command(*words).status == 0
        assert len(Path("rows.csv").read_text().splitlines()) == rows + 1


@pytest.mark.parametrize(
    "since", ["nothing", "a picture added", "an edit", "a late page", "a copy"]
)
def test_results_without_a_record_are_replaced_only_if_they_are_as_they_were_written(since):
    command("fit", "table.csv", *PPCA, "--truth", "ward", "--out", "out")
    Path("out", RECORD).unlink()
    if since == "a picture added":
        Path("out/density.png").write_text("mine")
    if since == "an edit":
        Path("out/clusters.csv").write_text(Path("out/clusters.csv").read_text() + "a note\n")
    if since == "a late page":
        os.utime("out/report.html", (0, Path("out/report.html").stat().st_mtime + 3600))
    if since == "a copy":
        for file in Path("out").iterdir():
            os.utime(file, (1e9, 1e9))
    outcome = command("fit", "table.csv", *PPCA, "--out", "out", "--overwrite")
    is_replaced = since in ("nothing", "a picture added")
    assert (outcome.status == 0) == is_replaced != Path("out/truth.png").exists()
    assert ("will not replace" in outcome.err) != is_replaced
    assert Path("out/density.png").exists() == (since == "a picture added")


@pytest.fixture
def ctrl_c(monkeypatch):
    """Arms a Ctrl-C, which comes as each later fit or split starts work."""
    before, working = signal.signal(signal.SIGINT, signal.default_int_handler), Estimator._working

    def interrupted(model):
        signal.raise_signal(signal.SIGINT)
        return working(model)

    yield lambda: monkeypatch.setattr(Estimator, "_working", interrupted)
    assert signal.signal(signal.SIGINT, before) is signal.default_int_handler


@pytest.mark.parametrize(
    ("out", "spare"), [("out", "out-interrupted"), (".", "wmm-interrupted")], ids=["beside", "in"]
)
def test_a_cut_short_answer_never_replaces_a_finished_one(out, spare, ctrl_c):
    options = "--out", out, "--overwrite"
    fit = "fit", "table.csv", *TREE, *options
    assert command(*fit).status == 0
    before = contents(Path())
    ctrl_c()
    split = "split", f"{out}/model.nc", *HALVES, *options
    for words, folder, earlier_steps in (fit, spare, 0), (split, f"{spare}-2", 5):
        outcome = command(*words)
        assert outcome.status == 130
        assert outcome.err == f"wmm: interrupted; the answer so far is in {folder}\n"
        assert json.loads(Path(folder, "summary.json").read_text())["interrupted"]
        assert wmm.load(Path(folder, "model.nc")).n_iter_ < earlier_steps + 5
        assert f"{folder}/model.nc" in Path(folder, "report.html").read_text()
    assert contents(Path()).items() > before.items()


def test_a_cut_short_answer_goes_to_a_new_folder_as_asked(ctrl_c):
    ctrl_c()
    assert command("fit", "table.csv", *TREE, "--out", "out").status == 130
    assert Path("out/report.html").exists() and not Path("out-interrupted").exists()


@pytest.mark.parametrize("seed", [0, *(pytest.param(s, marks=pytest.mark.slow) for s in (1, 2))])
def test_commands_in_any_order_leave_the_users_files_unchanged(seed, monkeypatch):
    quick = {"method": "quick", "random_state": 0}
    monkeypatch.setitem(catalogue.MODELS, "warped-mixture", ("WarpedMixture", quick))
    rng, folders = random.Random(seed), [".", "a", "b", "c"]
    names = [*results.RESULTS, *drawing.NAMES, "example.csv", "answers.csv", "notes.txt"]
    rows = Path("table.csv").read_bytes()
    mine = {Path("table.csv"): rows}

    def anywhere(pattern):
        return rng.choice(sorted(Path().rglob(pattern)))

    def the_user_writes(path, text):
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(text)
        mine[path] = text

    def any_command(kind):
        table, model = anywhere("[tc][al][bu]*.csv"), anywhere("model.nc")
        folder, file = rng.choice(folders), Path(rng.choice(folders), rng.choice(names))
        file = rng.choice([file, file, table, model, anywhere("*.csv")])
        mixture = anywhere("levels.csv").with_name("model.nc")
        fit = ["fit", table, "--columns", "x,y", "--out", folder]
        return {
            "ppca": [*fit, *PPCA],
            "tree": [*fit, *TREE],
            "demo": ["demo", "--quiet", "--out", folder],
            "prior": ["prior", "-n", 7, "--out", folder],
            "split": ["split", model, *HALVES, "--out", rng.choice([folder, model.parent])],
            "cut": ["cut", mixture, 2, "--out", rng.choice([folder, mixture.parent])],
            "predict": ["predict", model, table, "--out", file],
            "impute": ["impute", model, table, "--out", file],
            "sample": ["sample", model, "-n", 5, "--out", file],
        }[kind]

    assert command("fit", "table.csv", *TREE, "--out", "a").status == 0
    assert command("fit", "table.csv", "--quiet", "--out", "c").status == 0
    shutil.copytree("a", "kept")
    shutil.copytree("c", "kept/mixture")
    mine |= contents(Path("kept"))
    for name in rng.sample(names, 5):
        the_user_writes(Path(rng.choice([".", "b"]), name), rows)
    kinds = ["demo", *["ppca", "tree", "prior", "split", "predict", "impute", "sample"] * 3]
    kinds += ["cut"] * 2
    statuses = []
    for kind in rng.sample(kinds, len(kinds)):
        if rng.random() < 0.15:
            # A result that the user has edited is the user's.
            edited = anywhere("[!.]*.[cjp]*")
            the_user_writes(edited, edited.read_bytes() + b"\n")
        words = any_command(kind) + ["--overwrite"] * (rng.random() < 0.9)
        if "kept" in str(words[words.index("--out") + 1]):
            continue
        tables = [
            word for word in words[1:3] if isinstance(word, Path) and kind not in ("split", "cut")
        ]
        before, outcome = contents(Path()), command(*words)
        after = contents(Path())
        assert after.items() >= mine.items(), words
        assert all(after[path] == before[path] for path in tables), words
        assert outcome.status == 0 or after == before, words
        statuses.append(outcome.status)
    assert statuses.count(0) >= 3 and statuses.count(1) >= 3


def test_a_negative_amount_is_written_as_it_was_typed_and_a_formula_is_not():
    write_csv(pd.DataFrame({"change": ["-5%", "-$5", "-5%+A1", "-5 kg"]}), handle := io.StringIO())
    assert handle.getvalue().splitlines()[1:] == ["-5%", "-$5", "'-5%+A1", "'-5 kg"]
