"""The manual's examples run, its reference is whole, and its links lead somewhere.

Every fit is held to the least effort, so these tests show that the calls are right, and not that
the answers are good.
"""

import inspect
import re
import shlex
import shutil
import sys
from contextlib import nullcontext
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

import wmm
from experiments.gtm import tables
from tests.fits import LEAST_EFFORT
from tests.gtm.cases import QUICK
from tests.maps.cases import NEW, TABLE
from wmm.cli import comparing, figures, runtime
from wmm.cli.main import app, run
from wmm.estimators.base import Estimator

pytestmark = [
    pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning"),
    pytest.mark.xdist_group("plain"),
]

ROOT = Path(__file__).parents[1]
PAGES = {page.stem: page for page in sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])}
TEXTS = {name: page.read_text("utf-8") for name, page in PAGES.items()}
PYTHON = {name: re.findall(r"```python\n(.*?)```", text, re.S) for name, text in TEXTS.items()}
COMMAND = re.compile(r"^(?: {4})?(?:\$ )?wmm (.*)", re.M)
COMMANDS = {
    name: [shlex.split(line, comments=True) for line in COMMAND.findall(text)]
    for name, text in TEXTS.items()
}

# The shapes and sizes are those of other tests, whose compilations these share.
EFFORTS = {
    wmm.WarpedMixture: LEAST_EFFORT | {"warp": "none"},
    wmm.GPLVM: {"latent_dim": 2, "init": "pca", "max_iter": 2},
    wmm.BayesianGPLVM: {"latent_dim": 2, "init": "pca", "max_iter": 2, "n_inducing": 16},
    wmm.NeuroScale: {"max_iter": 2},
    wmm.GTM: QUICK,
    wmm.HierarchicalGTM: QUICK,
    wmm.TemporalGTM: QUICK,
}


@pytest.fixture(scope="module", autouse=True)
def least_effort():
    fit, usual = Estimator._fit, wmm.comparison.default_models

    def quick_fit(model, *given, **named):
        effort = {} if getattr(model, "method", None) == "quick" else EFFORTS.get(type(model), {})
        return fit(model.set_params(**effort), *given, **named)

    def quick_models(*given, **named):
        return {name: usual(*given, **named)[name] for name in ("PPCA", "KDE")}

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Estimator, "_fit", quick_fit)
        for module in wmm.comparison, comparing:
            patch.setattr(module, "default_models", quick_models)
        # The manual's scheduler is only an example, and must never be called.
        patch.setattr(wmm, "parallel", nullcontext)
        patch.setitem(sys.modules, "distributed", None)
        patch.setattr(runtime, "_keep_compilations", lambda: None)
        patch.setattr(figures, "save", lambda *_: None)
        patch.setattr(plt, "show", lambda: None)
        yield


def assumed_names(page):
    """What a page's examples take the reader to have."""
    if page == "gplvm":
        return {"table": TABLE, "frames": TABLE, "new_rows": NEW[:5]}
    table = wmm.datasets.example()[0]
    if page == "report":
        return {"table": pd.DataFrame(table), "model": wmm.PPCA().fit(table)}
    return {"commands": {"X": table}, "large-tables": {"table": table}}.get(page, {})


@pytest.mark.parametrize("page", [page for page in PAGES if PYTHON[page]])
@pytest.mark.slow
def test_the_python_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {"wmm": wmm} | assumed_names(page)
    for block in PYTHON[page]:
        exec(block, names)
    plt.close("all")


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("manual") / "wmm-demo"
    assert run(["demo", "--out", str(folder)]) == 0
    return folder


def supply_files(words, demo):
    """Make the tables and the tree that a command takes the reader to have."""
    if words[0] != "demo" and not Path("wmm-demo").exists():
        shutil.copytree(demo, "wmm-demo")
    for word in words[1:3]:
        if word.endswith(".csv") and not Path(word).exists():
            example = pd.read_csv(demo / "example.csv")
            example.rename(columns={"curve": "target"}).to_csv(word, index=False)
    if words[0] == "split":
        pd.DataFrame(tables.sheet(400, np.random.default_rng(0))).add_prefix("x").to_csv("tree.csv")
        out = "--out", str(Path(words[1]).parent), "--overwrite"
        assert run(["fit", "tree.csv", "--model=hierarchical-gtm", "--set=max_depth=0", *out]) == 0
        if node := int(words[words.index("--node") + 1]):
            points = [f"--at={x},0" for x in np.linspace(-0.5, 0.5, max(node, 2))]
            assert run(["split", words[1], *points, *out]) == 0


@pytest.mark.parametrize("page", [page for page in PAGES if COMMANDS[page]])
@pytest.mark.slow
def test_the_commands_run(page, demo, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for words in COMMANDS[page]:
        supply_files(words, demo)
        assert words == ["demo"] or run(words) == 0, words


def test_the_reference_names_every_command_and_public_name():
    for command in app.registered_commands:
        assert f"`wmm {command.callback.__name__}" in TEXTS["commands"]
    for name in wmm.__all__:
        assert re.search(rf"`(wmm\.)?{name}\b", TEXTS["library"]), name
    for name in wmm.plot.__all__:
        assert re.search(rf"[`.]{name}\b", TEXTS["plots"] + TEXTS["gplvm"] + TEXTS["gtm"]), name


@pytest.mark.parametrize("kind", [*EFFORTS, wmm.PPCA], ids=lambda kind: kind.__name__)
def test_the_reference_names_every_argument_and_method(kind):
    manual = "".join(TEXTS.values())
    methods = [
        name
        for name, method in inspect.getmembers(kind, inspect.isfunction)
        if method.__module__.startswith("wmm") and not name.startswith(("_", "set_"))
    ]
    for name in *kind().get_params(), *methods:
        assert re.search(rf"[`.]{name}\b", manual), name


def test_the_files_that_the_manual_names_exist():
    for text in TEXTS.values():
        for name in re.findall(r"`((?:wmm|models|inference|tests)/[\w/.]*)`", text):
            assert (ROOT / name).exists(), name


def test_the_modules_that_the_manual_names_exist():
    folders = "wmm", "models", "inference", "experiments", "tests"
    modules = [path.as_posix() for folder in folders for path in (ROOT / folder).rglob("*.py")]
    for text in TEXTS.values():
        for name in re.findall(r"`([\w/]+\.py)`", text):
            assert any(module.endswith(f"/{name}") for module in modules), name


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_to_files_and_headings(page):
    for name, anchor in re.findall(r"\]\(([\w./-]*)#?([\w-]*)\)", TEXTS[page]):
        target = PAGES[page].parent / name if name else PAGES[page]
        assert target.exists(), name
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
