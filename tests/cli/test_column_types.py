"""Types, words and weights, through the commands."""

import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import wmm
from tests.cli.running import assert_refused, command
from tests.columns.cases import patients
from wmm.cli.inputs import Choice, choose
from wmm.io.tables import read_table

pytestmark = pytest.mark.usefixtures("sketches")

FIT = "fit", "table.csv", "--method", "quick", "--quiet", "--out", "out"
NUMBERS = ["balance", "copper", "saturation", "visits", "pain"]


@pytest.fixture(autouse=True)
def table(working_directory):
    frame, sick = patients(120)
    frame = frame.assign(label=np.where(sick, "ill", "well"), n=1 + 3 * sick)
    frame.to_csv("table.csv", index=False)


def chosen(**options):
    choice = Choice(**{"takes_words": True, "ignore": ["n"]} | options)
    return choose(read_table(Path("table.csv")), choice).measurements


def test_words_are_fitted_only_if_named_or_asked_for_or_numbers_are_few():
    values, set_aside = chosen()
    assert list(values) == NUMBERS
    assert "--categories" in set_aside["ward"] and "--categories" not in set_aside["label"]
    assert list(chosen(categories=True).values) == [*NUMBERS, "smokes", "stage", "ward"]
    assert list(chosen(types=["smokes=binary"]).values) == [*NUMBERS, "smokes"]
    assert list(chosen(columns="label,copper").values) == ["label", "copper"]
    assert list(chosen(ignore=[*NUMBERS, "n"]).values) == ["smokes", "stage", "ward"]


def test_types_and_weights_reach_the_model_and_its_answers():
    outcome = command(*FIT, "--categories", "--type", "pain=category", "--weights", "n")
    assert outcome.status == 0, outcome.err
    assert "Types: continuous (balance); positive (copper); share (saturation)" in outcome.out
    facts = json.loads(Path("out/summary.json").read_text())
    assert facts["column_types"]["pain"] == "category" and facts["relevance"]["balance"] > 0.5
    assert facts["set_aside"]["n"] == "weights"
    assert wmm.load("out/model.nc").fitted_.weights.sum() == 300
    drawn = pd.read_csv(io.StringIO(command("sample", "out/model.nc", "-n", 300).out))
    assert set(drawn.pain) <= {1, 2, 3, 4, 5} and set(drawn.ward) <= set("abc")
    drawn[:5].assign(smokes=None, pain=None).to_csv("new.csv", index=False)
    filled = pd.read_csv(io.StringIO(command("impute", "out/model.nc", "new.csv").out))
    assert filled.smokes.dtype == bool and set(filled.pain) <= {1, 2, 3, 4, 5}
    assert command("cut", "out/model.nc", 3, "--out", "cut").status == 0


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--type", "pain=likert"], "must be one of"),
        (["--type", "pain"], "--type takes NAME=VALUE"),
        (["--type", "pain=count", "--ignore", "pain"], "--type names 'pain', which is set aside"),
        (["--weights", "copper"], "line 2, column 'copper': --weights needs a count"),
    ],
)
def test_options_that_cannot_be_honoured_are_refused(options, cause):
    assert_refused(command(*FIT, *options), cause)


def test_other_models_take_no_types():
    outcome = command("fit", "table.csv", "--model", "ppca", "--type", "pain=count")
    assert_refused(outcome, "PPCA takes no --type")
