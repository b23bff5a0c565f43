"""The benchmark of every method and command runs, and leaves none out. No time is asserted."""

import inspect

import pandas as pd

import wmm
from experiments.interfaces import commands, inputs, library, tables
from tests.quick_fits import quick
from wmm.cli.main import app
from wmm.estimators.base import Estimator


def test_the_quick_form_measures_each_call_twice_and_resumes(tmp_path, monkeypatch):
    # A fresh process would import everything again, and this one's compilations are shared.
    monkeypatch.setattr(tables, "isolated", lambda measure, _: measure())
    monkeypatch.setattr(library.jax, "clear_caches", lambda: None)
    words = ["--quick", "--out", str(tmp_path)]
    calls = tables.main(words)
    assert {"fit", "transform", "impute", "load", "plot.embedding", "help"} <= set(calls.call)
    assert calls.groupby("call").state.agg(set).map({"cold", "warm"}.__eq__).all()
    assert (calls.wall > 0).all() and (calls.peak_mib > 1).all()
    assert calls.cpu[calls.call == "help"].min() > 0
    assert "| `wmm help` |" in (tmp_path / "interfaces-quick.md").read_text("utf-8")
    pd.testing.assert_frame_equal(tables.main(words), calls)


def test_every_call_on_a_mixture_is_given_the_arguments_that_it_needs(tmp_path):
    size = inputs.Size(240, 4, 9, tmp_path, True)
    for name, call in library.calls(quick(), size, inputs.tables_of(size)).items():
        needed = inspect.signature(call).parameters.values()
        assert not [each for each in needed if each.default is each.empty], name


def test_every_estimator_plot_and_command_is_listed():
    public = {name: getattr(wmm, name) for name in wmm.__all__}
    models = {name for name, kind in public.items() if Estimator in getattr(kind, "__mro__", ())}
    assert set(library.ESTIMATORS) == models
    # The command of that name draws the prior.
    assert {*library.PLOTS, "prior"} == set(wmm.plot.__all__)
    assert set(commands.COMMANDS) == {"help"} | {
        command.callback.__name__ for command in app.registered_commands
    }
