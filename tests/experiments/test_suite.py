"""The scoreboard, on stand-ins and on small files of its own."""

import numpy as np
import pandas as pd
import pytest

from experiments.suite import cases, command, entrants, scores
from tests.experiments.test_quick_forms import cells

GENERATOR = """
import numpy as np

def table(seed, clusters=None):
    labels = np.arange(60) % (clusters or 1 + seed % 3)
    return np.random.default_rng(seed).normal(size=(60, 2)) + 30 * labels[:, None], labels
"""


@pytest.fixture
def generator(tmp_path):
    (tmp_path / "generator.py").write_text(GENERATOR)
    return tmp_path / "generator.py"


def test_the_quick_form_scores_each_method(tmp_path):
    methods = ["quick", "default", "hdbscan"]
    results = command.main(["--quick", "--out", str(tmp_path), "--methods", *methods])
    assert list(results.method) == methods and results.error.isna().all()
    [means] = cells(tmp_path / "suite-quick.md", "adjusted Rand index")
    assert means == [f"{index:.3f}" for index in results.adjusted_rand]


def test_every_other_table_is_for_tuning():
    half = cases.halves(["d", "diabetes", "b", "a", "e", "f"])
    assert {name for name in half if half[name] == "tuning"} == {"a", "d", "diabetes", "e"}


def test_a_half_hides_the_other_even_when_the_file_holds_it(tmp_path):
    given = ["--out", str(tmp_path), "--suites", "shapes", "--methods", "hdbscan"]
    both, report = command.main(given), tmp_path / "suite.md"
    assert cells(report, "fits") == [["2", "2", "4"]]
    tuning = command.main([*given, "--half", "tuning"])
    assert set(tuning.dataset) == {"pinwheel", "two_circle"}
    assert "untuned" not in report.read_text("utf-8")
    # Nothing was run again.
    assert set(tuning.seconds) < set(both.seconds)


def test_files_keep_their_words_and_only_the_shapes_have_noise(tmp_path):
    frame = pd.DataFrame({"x": [1, None, 3], "word": ["a", "b", "a"], "label": [0, 1, 2]})
    classic = (f"{name}.csv" for name in cases.CLASSIC)
    for name in "field/wards.csv", "shapes/own_rings.csv", *classic:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        frame.to_csv(tmp_path / name, index=False)
    (tmp_path / "field-sources.csv").write_text("name,kind\nwards,mixed\n")
    wards, [rings] = cases.of_suite("real", tmp_path)[0], cases.of_suite("shapes", tmp_path)
    assert (wards.kind, rings.kind) == ("mixed", "own")
    pd.testing.assert_frame_equal(wards.frame, frame[["x", "word"]])
    assert list(wards.labels) == [0, 1, 2] and list(rings.labels) == [-1, 1, 2]
    np.testing.assert_allclose(entrants.for_peers(wards), [[-1, 1.4, 0], [0, 0, 1.4], [1, 1.4, 0]])


def test_fresh_samples_share_their_fits(generator, tmp_path):
    counts = ["--several", "3", "--one", "1", "--generated", "2", "--first-seed", "30"]
    given = ["--out", str(tmp_path), "--suites", "fresh", "--fresh", str(generator), *counts]
    results = command.main(given)
    assert list(results.dataset) == ["one_30", "fresh_30", "fresh_31", "fresh_32", "fresh_34"]
    assert cells(tmp_path / "suite.md", "fits") == [["2", "1", "3"]]
    assert (results.told_k == 1).all()


def test_a_refusal_scores_zero():
    case = cases.Case(
        "flat", "real", "small", ("tuning",), pd.DataFrame(np.ones((9, 2))), np.ones(9)
    )
    row = entrants.measure(case, "quick", 0, False, None)
    assert row["adjusted_rand"] == 0 and "rows are equal" in row["verdict"]


def test_only_a_clear_answer_far_behind_the_best_peer_is_confidently_wrong():
    names = ["behind", "doubted", "close"]
    found = [cases.Case(name, "real", "small", ("tuning",), None, None) for name in names]
    ours = {"method": "quick", "adjusted_rand": [0.2, 0.2, 0.7], "clear": [1, 0, 1], "seconds": 1.0}
    sketch = {"method": "sketch", "adjusted_rand": 0.5, "seconds": [1.0, 2.0, 4.0]}
    results = pd.concat(pd.DataFrame({"dataset": names, "error": None} | r) for r in (ours, sketch))
    board = scores.board(results, found, pd.DataFrame({"best_peer": 0.9}, names))
    summary = board["real: summary"]["quick, tuning"]
    assert summary["clear, yet over 0.3 behind the best peer"] == "1 of 3"
    assert summary["wall time against the sketch, the same"] == pytest.approx(0.5)
    by_kind = board["real, tuning: adjusted Rand index by kind"]["small (3)"]
    assert by_kind.to_dict() == pytest.approx({"quick": 1.1 / 3, "sketch": 0.5, "*best_peer*": 0.9})
