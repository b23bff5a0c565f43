"""The sentences that say how many clusters there are, and where that is in doubt."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import wmm
from tests.quick_fits import quick, specimens
from wmm.diagnostics import clarity
from wmm.estimators import profiles
from wmm.headline import headline

LABELS = np.repeat([0, 1, 2], [20, 10, 10])
SPLIT, JOINED = np.where(np.arange(40) < 8, 3, LABELS), np.minimum(LABELS, 1)
STRAY = np.where(np.arange(40) < 1, 3, LABELS)


@pytest.mark.parametrize(
    ("draws", "doubts"),
    [
        ([LABELS, 2 - LABELS, STRAY, 3 - SPLIT], "  Cluster 0 is two in 25% of the draws."),
        ([LABELS, JOINED], "  Clusters 1 and 2 are one in 50% of the draws."),
        ([LABELS] * 19 + [SPLIT], ""),
    ],
)
def test_the_headline_names_the_clusters_that_the_draws_split_or_join(draws, doubts):
    model = wmm.load(Path(__file__).parent / "estimators" / "format_1" / "WarpedMixture.nc")
    posterior = model.fitted_.posterior._replace(clusters=np.array([draws]))
    model.fitted_ = model.fitted_._replace(posterior=posterior, drawn_rows=np.arange(40))
    model.labels_, model.n_clusters_distribution_ = LABELS, dict.fromkeys(range(1, 11), 0.1)
    assert wmm.explain(model).splitlines()[1] == doubts


@pytest.mark.parametrize(
    ("belief", "shown", "has_tree", "expected"),
    [
        ({3: 0.97, 4: 0.03}, 3, True, "The answer is clear: 3 clusters, with probability 97%."),
        ({1: 1.0}, 1, False, "The answer is clear: 1 cluster, with posterior probability 100%."),
        (
            {1: 0.3, 2: 0.45, 3: 0.2, 4: 0.05},
            2,
            True,
            "The answer is not clear. The plausible numbers of clusters are 1 (30%), 2 (45%) and "
            "3 (20%). The likeliest, 2, is shown.",
        ),
        (
            {3: 0.97, 4: 0.03},
            5,
            True,
            "The 5 clusters asked for are not clear: that number has probability <1%. The "
            "plausible number of clusters is 3 (97%).",
        ),
        (
            {6: 0.53, 7: 0.4, 8: 0.07},
            8,
            False,
            "The answer is not clear. The plausible numbers of clusters, by posterior probability, "
            "are 6 (53%) and 7 (40%). The labels are those of the partition that best sums up the "
            "draws: it has 8 clusters, a number with posterior probability 7%.",
        ),
    ],
)
def test_the_headline_never_contradicts_its_distribution(belief, shown, has_tree, expected):
    facts = {"n_clusters_distribution": belief, "n_clusters": shown, "max_clusters": None}
    facts |= {"levels": [{}] * has_tree, "diagnostics": clarity(pd.Series(belief), shown)}
    assert headline(facts) == expected


def test_another_level_is_told_with_what_splits_there_in_a_terminal_and_a_notebook():
    model = quick().cut(2)
    lines, splits = wmm.explain(model).splitlines(), model.levels().splits
    assert lines[1] == f"  At 2 (<1%), {splits[1]}." and lines[2].endswith(f"{splits[2]}.")
    assert lines[2].startswith("  At 3 (") and splits[2] in model._repr_html_()
    assert "often site=" in splits[1] and "osterior" not in "".join(lines)


def test_a_limit_on_the_clusters_is_not_passed_off_as_a_finding():
    model = wmm.WarpedMixture(method="quick", max_clusters=1).fit(specimens())
    assert "No more than 1 could be chosen." in wmm.explain(model).splitlines()[0]


def test_columns_without_names_are_told_by_their_order():
    contrast = np.zeros(23)
    contrast[[0, 11, 22]] = 3, -2, 1
    words = profiles.set_apart_by(contrast, list(map(str, range(23))))
    assert words == ["high 1st column", "low 12th column", "high 23rd column"]
    assert profiles.set_apart_by(np.array([0, 3.0]), ["400", "1"]) == ["high 1"]


def test_the_moments_of_a_branch_are_those_of_its_rows():
    table, leaves = specimens().iloc[:, :3].to_numpy(copy=True), np.minimum(np.arange(240) // 3, 4)
    table[leaves == 1, 0] = np.nan
    found = profiles.pooled(
        profiles.measure(table, leaves, 6), [np.array([0, 1, 5]), np.array([3, 4])]
    )
    expected = profiles.measure(table, np.array([0, 0, -1, 1, 1])[leaves], 2)
    np.testing.assert_allclose(found, expected)
