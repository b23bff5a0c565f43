"""Positions and bands on generated curves and loops, against the truth and against Isomap."""

import warnings
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.interpolate import make_interp_spline
from scipy.spatial import KDTree
from scipy.stats import rankdata, spearmanr
from sklearn.manifold import Isomap

import wmm
from experiments import runner, tables
from wmm.estimators.curves import Curve
from wmm.inference.curves.arcs import arc_lengths, by_arc_length

KINDS = "curve", "loop", "spiral", "uneven curve", "uneven loop"
FIRST_SEED = 2000  # lower seeds are for development
NEIGHBOURS = 5, 10, 20  # Isomap is given each, and 10 is the one that it is judged by
FINE = 2001  # points of a true path


class Case(NamedTuple):
    """Rows about one true path."""

    rows: np.ndarray
    along: np.ndarray  # each row's parameter, from 0 to 1
    path: Callable[[np.ndarray], np.ndarray]
    closed: bool


def generate(kind: str, rng: np.random.Generator, columns: int) -> Case:
    """A random smooth path, with round noise. Nothing keeps it from crossing itself."""
    count, closed = int(rng.choice([60, 120, 250, 500])), "loop" in kind
    along = rng.beta(2, 2, count) if kind == "uneven curve" else rng.random(count)
    if kind == "uneven loop":
        along = rng.vonmises(0, 0.7, count) / (2 * np.pi) % 1
    slopes, phases = rng.normal(size=(2, columns)), rng.uniform(0, 2 * np.pi, columns)
    plane, turns = np.linalg.qr(rng.normal(size=(columns, 2)))[0].T, rng.uniform(1, 2)

    def path(at: np.ndarray) -> np.ndarray:
        at = at[:, None]
        if "curve" in kind:
            line = 2 * at - 1
            return (
                2 * line * slopes[0] + 3 * np.sin(1.5 * line * slopes[1] + phases)
            ) / columns**0.5
        angle = 2 * np.pi * at * (1 if closed else turns)
        circle = np.hstack([np.cos(angle), np.sin(angle)]) @ plane
        if closed:
            return 2 * circle + 0.5 * slopes[0] * np.sin(2 * angle + phases) / columns**0.5
        return (1 + 1.5 * turns * at) * circle

    noise = rng.uniform(0.05, 0.2) * rng.normal(size=(count, columns))
    return Case(path(along) + noise, along, path, closed)


def rank_correlation(found: np.ndarray, truth: np.ndarray, closed: bool) -> float:
    """Spearman's, or for a loop Fisher and Lee's circular one, whichever way the path runs."""
    if not closed:
        return float(abs(spearmanr(found, truth).statistic))
    first, second = (2j * np.pi * rankdata(each) / len(each) for each in (found, truth))
    same, opposed = (abs(np.exp(first + sign * second).mean()) ** 2 for sign in (-1, 1))
    return float(abs(same - opposed))


def isomap(rows: np.ndarray, closed: bool, neighbours: int) -> np.ndarray:
    """Its coordinate, or its angle, since it is told which paths are loops."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # It says so when it has to join the graph's pieces.
        model = Isomap(n_neighbors=neighbours, n_components=2, eigen_solver="dense")
        across, up = model.fit_transform(rows).T
    return np.arctan2(up, across) if closed else across


def covered(case: Case, curve: Curve) -> float:
    """The share of the true path's cells that are in the band, where the curve passes nearest.

    An open path is taken from its first row to its last, also where the curve stops short of that.
    """
    ends, spreads = (
        (0, 1) if case.closed else (case.along.min(), case.along.max()),
        case.rows.std(0),
    )
    truth = by_arc_length(case.path(np.linspace(ends[0], ends[1], FINE)) / spreads)
    path, lower, upper = (
        make_interp_spline(curve.path.index, np.asarray(part) / spreads, k=1) for part in curve[:3]
    )
    places = np.linspace(0, 1, 10 * FINE)
    feet = places[KDTree(path(places)).query(truth)[1]]
    return float(((lower(feet) <= truth) & (truth <= upper(feet))).mean())


def placed(case: Case, found: pd.DataFrame) -> float:
    """The share of rows whose true share of the arc length is in their interval.

    The path's direction and a loop's origin are conventions, and are taken as they fit best.
    """
    ends = (0, 1) if case.closed else (case.along.min(), case.along.max())
    places = np.linspace(ends[0], ends[1], FINE)
    lengths = arc_lengths(case.path(places) / case.rows.std(0))
    truth = np.interp(case.along, places, lengths / lengths[-1])
    errors = [one - found.position for one in (truth, 1 - truth)]
    if case.closed:
        turns = [np.exp(2j * np.pi * one) for one in errors]
        errors = [np.angle(one / one.mean()) / (2 * np.pi) for one in turns]
    best = found.position + min(errors, key=lambda one: np.nanmean(one**2))
    return float(best.between(found.position_lower, found.position_upper).mean())


def measure(kind: str, seed: int, method: str) -> runner.Row:
    """One true cluster, in columns of any units, through the public methods."""
    rng = np.random.default_rng([seed, KINDS.index(kind)])
    columns = int(rng.choice([2, 3, 5, 10, 30]))
    case, units = generate(kind, rng, columns), rng.lognormal(0, 2, columns)
    model = wmm.WarpedMixture(method=method, n_clusters=1, random_state=seed)  # type: ignore[arg-type]
    model.fit(case.rows * units)
    curve, found = model.curve(0, force=True), model.position(case.rows * units, force=True)
    curve = curve._replace(
        **{name: getattr(curve, name) / units for name in ("path", "lower", "upper")}
    )
    score = partial(rank_correlation, truth=case.along, closed=case.closed)
    standard = case.rows / case.rows.std(0)
    return {
        "rows": len(found),
        "columns": columns,
        "recognised": float(model.curves() == [0]),
        "shape": float(curve.closed == case.closed),
        "ours": score(found.position.to_numpy()),
        **{f"isomap {k}": score(isomap(standard, case.closed, k)) for k in NEIGHBOURS},
        "ceiling": score(KDTree(case.path(np.linspace(0, 1, FINE))).query(case.rows)[1]),
        "covered": covered(case, curve),
        "placed": placed(case, found),
    }


def summary(results: pd.DataFrame) -> pd.Series:
    """Of some tables. The ceiling puts each row at the nearest point of the true path."""
    best = results[[f"isomap {k}" for k in NEIGHBOURS]].max(axis=1)
    scores = {"ours": results.ours, "Isomap": results["isomap 10"], "its best": best}
    scores["ceiling"] = results.ceiling
    return pd.Series(
        {name: f"{values.mean():.3f}" for name, values in scores.items()}
        | {
            "ours ≥ 0.98": tables.share(results.ours >= 0.98),
            "ceiling ≥ 0.98": tables.share(results.ceiling >= 0.98),
            "ours ≥ Isomap": tables.share(results.ours >= results["isomap 10"]),
            "band covers": f"{results.covered.mean():.1%}",
            "interval covers": f"{results.placed.mean():.1%}",
            "found as a curve": tables.share(results.recognised),
            "open or closed": tables.share(results["shape"]),
        }
    )


def main(arguments: Sequence[str] | None = None) -> pd.DataFrame:
    """Run what is missing, write the table, and return the results."""
    parser = runner.parser(__doc__)
    parser.add_argument("--method", default="quick", help="that of the mixture; default: quick")
    parser.add_argument("--tables", type=int, default=30, help="of each kind; default: 30")
    parser.add_argument("--seed", type=int, default=FIRST_SEED, help="that of the first table")
    options = parser.parse_args(arguments)
    tasks = [
        runner.Task({"kind": kind, "seed": seed}, partial(measure, kind, seed, options.method))
        for kind in runner.cases(KINDS, options)
        for seed in range(options.seed, options.seed + (1 if options.quick else options.tables))
    ]
    results = runner.run(name := f"curves-{options.method}", tasks, options)
    done = results[results.error.isna()]
    groups = {**dict(list(done.groupby("kind", sort=False))), "all": done}
    table = pd.DataFrame({kind: summary(own) for kind, own in groups.items()}).T
    runner.report(name, {"Rank correlation and coverage": table}, results, options)
    return results


if __name__ == "__main__":
    main()
