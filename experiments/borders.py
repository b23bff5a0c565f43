"""The weights of the evidence for a border, by maximum likelihood on the tuning tables.

The likelihood of a table is the tree's belief in the levels that score about as well as its best.
The weights also order the merges, so the trees are built again after each of a few rounds.
"""

import warnings
from argparse import ArgumentParser
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

import numpy as np
import pandas as pd
from scipy.optimize import minimize
from scipy.spatial.distance import pdist, squareform
from scipy.special import softmax
from sklearn.metrics import adjusted_rand_score

import wmm
from experiments.suite import cases
from wmm.estimators import mixture_fit
from wmm.inference.tree import agglomeration, borders, stage

MAX_LEVELS = 60
TOLERANCE = 0.03  # in the adjusted Rand index, within which a level is about as good as the best
RIGHT_NUMBER = 3.0  # how much more the level of the true number counts, where that is known
MISFIT = 0.005  # the likelihood of a table whose classes no weights could find
RIDGE = 1e-4
SHARES = {"real": 4.0, "shapes": 4.0, "fresh": 1.0}


class Example(NamedTuple):
    """A surveyed table with its true classes."""

    survey: agglomeration.Survey
    leaves: np.ndarray
    labels: np.ndarray  # −1 for rows that are not scored
    suite: str


class Levels(NamedTuple):
    """An example's tree from the top down, padded to `MAX_LEVELS` borders."""

    terms: np.ndarray  # (borders, weights)
    floors: np.ndarray  # (borders,)
    merits: np.ndarray  # (borders + 1,), and NaN beyond the last level


def example(case: cases.Case, seed: int) -> Example:
    """What a fit of the case hands to the agglomeration last."""
    with (
        patch.object(stage, "agglomerate", wraps=stage.agglomerate) as merged,
        patch.object(mixture_fit, "of_tree", wraps=mixture_fit.of_tree) as finished,
        patch.object(stage, "quick_model", wraps=stage.quick_model) as mixed,
        warnings.catch_warnings(action="ignore"),
    ):
        wmm.WarpedMixture(method="quick", random_state=seed).fit(case.frame)
    survey, leaves = merged.call_args.args
    order = finished.call_args.args[2].order[mixed.call_args.args[0].members]
    return Example(survey, leaves, case.labels[order], case.suite)


def wide(seed: int) -> cases.Case:
    """One to five round Gaussians in many columns, where the fresh tables have no such noise."""
    rng = np.random.default_rng(seed)
    count, columns = int(rng.choice([1, 1, 2, 3, 5])), int(rng.choice([20, 50, 200]))
    labels = rng.integers(count, size=int(rng.choice([60, 150, 400, 800])))
    noise = rng.normal(size=(len(labels), columns))
    centres = rng.normal(size=(count, columns)) * rng.uniform(7, 12) / np.sqrt(2 * columns)
    return cases.Case(
        f"wide_{seed}", "fresh", "", (), pd.DataFrame(noise + centres[labels]), labels
    )


def overlapping(seed: int) -> cases.Case:
    """Two to six Gaussians, the nearest of which overlap, as fresh tables' clusters hardly do."""
    rng = np.random.default_rng(seed)
    count, columns = int(rng.integers(2, 7)), int(rng.choice([2, 4, 7, 12]))
    labels = rng.integers(count, size=count * int(rng.choice([50, 100, 250])))
    centres = rng.normal(size=(count, columns)) * 0.6 ** np.arange(columns)
    nearest = np.sort(squareform(pdist(centres)))[:, 1]
    centres *= rng.uniform(3.2, 4.5) / np.quantile(nearest, 0.25)
    shapes = np.eye(columns) + 0.4 * rng.normal(size=(count, columns, columns)) / np.sqrt(columns)
    noise = np.einsum("nij,nj->ni", shapes[labels], rng.normal(size=(len(labels), columns)))
    turn = np.linalg.qr(rng.normal(size=(columns, columns)))[0]
    rows = (centres[labels] + noise) * 0.8 ** np.arange(columns) @ turn
    return cases.Case(f"overlapping_{seed}", "fresh", "", (), pd.DataFrame(rows), labels)


def levels(example: Example) -> Levels:
    """Under the present weights."""
    merges = agglomeration.merges(example.survey, example.leaves)
    groups, scores, scored = example.leaves.copy(), list[float](), example.labels >= 0
    for node, merge in enumerate([*merges, None], len(merges) + 1):
        if len(merges) - len(scores) <= MAX_LEVELS:
            scores.append(adjusted_rand_score(example.labels[scored], groups[scored]))
        else:
            scores.append(-1.0)
        if merge is not None:
            groups[np.isin(groups, merge.nodes)] = node
    merits = np.exp((np.array(scores[::-1][: MAX_LEVELS + 1]) - max(scores)) / TOLERANCE)
    if example.suite == "fresh":
        merits[example.labels.max() : example.labels.max() + 1] *= RIGHT_NUMBER
    top = merges[::-1][:MAX_LEVELS]
    spare = (0, MAX_LEVELS - len(top))
    terms = [[merge.evidence.terms()[name] for name in borders.WEIGHTS] for merge in top]
    return Levels(
        np.pad(np.array(terms), [spare, (0, 0)]),
        np.pad([merge.floor for merge in top], spare),
        np.pad(merits / merits.max(), spare, constant_values=np.nan),
    )


def fit(trees: Sequence[Levels], shares: np.ndarray, start: np.ndarray) -> np.ndarray:
    """The weights of greatest likelihood, in which each tree counts by its share."""
    terms, floors, merits = map(np.array, zip(*trees, strict=True))

    def loss(weights: np.ndarray) -> float:
        odds = np.pad(np.maximum(terms @ weights, floors).cumsum(1), [(0, 0), (1, 0)])
        belief = softmax(np.where(np.isnan(merits), -np.inf, odds), axis=1)
        likelihoods = np.nansum(belief * merits, 1) + MISFIT
        return -np.average(np.log(likelihoods), weights=shares) + RIDGE * weights[1:] @ weights[1:]

    # The terms of the warped posterior are zero in a quick fit, and keep their weights.
    return np.where(terms.any((0, 1)), minimize(loss, start).x, start)


def main(arguments: Sequence[str] | None = None) -> np.ndarray:
    """Print the weights after each round, and return the last."""
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the benchmark folder")
    parser.add_argument("--fresh", type=Path, required=True, help="the generator of fresh tables")
    parser.add_argument("--rounds", type=int, default=2)
    options = parser.parse_args(arguments)
    tuning = [
        case
        for suite in ("real", "shapes")
        for case in cases.of_suite(suite, options.data)
        if cases.TUNING in case.groups
    ]
    counts = {cases.SEVERAL: 150, cases.ONE: 400, cases.GENERATED: 0}
    examples = [example(case, seed) for case in tuning for seed in range(2)]
    examples += [example(case, 0) for case in cases.fresh(options.fresh, 0, counts)]
    examples += [example(wide(seed), 0) for seed in range(40)]
    examples += [example(overlapping(seed), 0) for seed in range(80)]
    shares, trees = np.array([SHARES[each.suite] for each in examples]), list[Levels]()
    for turn in range(options.rounds):
        # Earlier rounds' trees stay, which keeps the weights from swinging.
        trees += map(levels, examples)
        weights = fit(trees, np.tile(shares, turn + 1), np.array([*borders.WEIGHTS.values()]))
        borders.WEIGHTS.update(zip(list(borders.WEIGHTS), weights.round(2).tolist(), strict=True))
        print(borders.WEIGHTS, flush=True)
    return weights


if __name__ == "__main__":
    main()
