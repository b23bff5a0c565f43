"""The paths of a mixture's one-dimensional clusters, and each row's place along its own."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from wmm.estimators import checks
from wmm.estimators.frames import indexed_like
from wmm.estimators.scaling import Scaling, rounding_variance
from wmm.inference.curves.arcs import POINTS, cross_sections
from wmm.inference.curves.paths import MAX_ROWS, MIN_ROWS, Paths, fit_paths
from wmm.inference.runtime.blas import single_threaded
from wmm.wording import counted, listed

# The spread of a curve's rows about its path, as a share of their whole spread. A cluster that the
# model takes to be one-dimensional may have half as much again.
MAX_THICKNESS = 0.2
POSITIONS = ["position", "position_lower", "position_upper"]


class Curve(NamedTuple):
    """A cluster's path, in the table's units.

    Attributes
    ----------
    path : (points, columns)
        The posterior mean, indexed by ``position``: the share of the arc length, from 0 to 1.
        Columns of categories are left out.
    lower, upper : (points, columns)
        The ends of each cell's central credible interval.
    closed
        Whether the path is a loop. Its last point is then its first.
    draws : (draws, points, columns)
        Whole paths from the posterior.
    """

    path: pd.DataFrame
    lower: pd.DataFrame
    upper: pd.DataFrame
    closed: bool
    draws: np.ndarray


class CurvesMixin:
    """Curves, from a clustering's labels and the training rows that it keeps.

    Each is sampled when it is first asked for, with a seed of its own, so none need be saved.
    """

    def curves(self: Any) -> list[int]:
        """The clusters that are curves: thin about a path that does not fold to fill them."""
        check_is_fitted(self)
        return [at for at in range(self.n_clusters_) if _paths(self, at, False) is not None]

    def curve(self: Any, cluster: int, *, coverage: float = 0.9, force: bool = False) -> Curve:
        """The path of one of the `curves`, with a pointwise credible band.

        The posterior is that of a Gaussian-process path through the cluster's rows. It is
        conditional on which rows those are, and on whether the path is closed.

        Parameters
        ----------
        coverage
            The probability that each of the band's intervals holds.
        force
            Whether to fit a path through a cluster that is too thick to count as a curve.
        """
        check_is_fitted(self)
        checks.check_count("cluster", cluster, least=0, most=self.n_clusters_ - 1)
        checks.check_share("coverage", coverage)
        if (sampled := _paths(self, cluster, force)) is None:
            raise ValueError(_refusal(self, cluster))
        (paths, units), names = sampled, self.column_names()
        standard = np.zeros((*paths.draws.shape[:2], len(units.kept)))
        standard[..., _is_measured(self)] = cross_sections(paths.draws, paths.closed)
        numbers = [at for at, name in enumerate(names) if name not in self.categories_]
        draws = units.undo(standard.reshape(-1, len(units.kept))).reshape(-1, POINTS, len(names))
        if (angles := units.coordinates.angles) is not None:
            draws = angles.centred(draws.swapaxes(0, 1)).swapaxes(0, 1)
        draws = draws[..., numbers]
        index = pd.Index(np.arange(POINTS) / (POINTS - 1), name="position")
        parts = draws.mean(0), *np.quantile(draws, [0.5 - coverage / 2, 0.5 + coverage / 2], 0)
        path, lower, upper = (pd.DataFrame(one, index, np.take(names, numbers)) for one in parts)
        return Curve(path, lower, upper, paths.closed, draws)

    def position(
        self: Any, X: ArrayLike | None = None, *, coverage: float = 0.9, force: bool = False
    ) -> pd.DataFrame:
        """Where each row of `X`, or else each training row, lies along its own ``cluster``.

        ``position`` is the share of the path's arc length, as in `curve`, and ``position_lower``
        and ``position_upper`` are its credible interval. Around a loop they may pass 0 or 1. All
        three are NaN in a cluster that is not one of the `curves`, unless `force`.
        """
        check_is_fitted(self)
        checks.check_share("coverage", coverage)
        table, answers = self.training_rows() if X is None else self.encode(X), self.annotate(X)
        found = _positions(self, table, answers, coverage, force)
        return indexed_like(answers[["cluster"]].assign(**dict(found.items())), X)


def with_positions(model: Any, answers: pd.DataFrame, X: ArrayLike) -> pd.DataFrame:
    """The `answers` of any model's ``annotate`` for `X`, with `POSITIONS` if it has curves."""
    if not (isinstance(model, CurvesMixin) and model.curves()):
        return answers
    return answers.assign(**dict(_positions(model, model.encode(X), answers).items()))  # type: ignore[attr-defined]


def _positions(
    model: Any, table: np.ndarray, answers: pd.DataFrame, coverage: float = 0.9, force: bool = False
) -> pd.DataFrame:
    """The `POSITIONS` of encoded rows, for which the model's ``annotate`` gave these `answers`."""
    found = np.full((len(table), len(POSITIONS)), np.nan)
    labels = answers.cluster.to_numpy()
    for cluster in np.unique(labels).tolist():
        if (sampled := _paths(model, cluster, force)) is not None:
            rows = _standard(model, sampled.units, table[labels == cluster])
            is_blank = np.isnan(rows).all(1, keepdims=True)
            places = sampled.paths.positions(rows, coverage)
            found[labels == cluster] = np.where(is_blank, np.nan, places)
    return pd.DataFrame(found, answers.index, POSITIONS)


class _Sampled(NamedTuple):
    """One cluster's paths, and the units that they are in."""

    paths: Paths
    units: Scaling


def _paths(model: Any, cluster: int, force: bool) -> _Sampled | None:
    """A copy from `cut`, or a model that is fitted again, has other labels and so starts afresh."""
    labels, known = vars(model).get("_sampled_paths", (None, {}))
    if labels is not model.labels_:
        model._sampled_paths = model.labels_, (known := {})
    own = MAX_THICKNESS * (1.5 if model.cluster_dims_[cluster] == 1 else 1)
    for thickest in (own, np.inf) if force else (own,):
        if (cluster, thickest) not in known:
            known[cluster, thickest] = _sample(model, _members(model, cluster), thickest)
        if (found := known[cluster, thickest]) is not None:
            return found
    return None


def _sample(model: Any, table: np.ndarray, thickest: float) -> _Sampled | None:
    """With the fit's log scales or without them, by evidence: a bend alone can skew a column."""
    fitted, trials = model.training_.scaling, []
    # A path passes between the whole values of a count, and ties need no widening along it.
    smooth = fitted.supports._replace(counts=None, levels=None)
    logged = fitted._replace(spikes=None, supports=smooth)
    for units in [logged] if logged.skews is None else [logged, logged._replace(skews=None)]:
        if not _can_hold_a_path(rows := _standard(model, units, table)):
            return None
        # Cells are jittered as much as they were rounded, or a path from one value of a flag to the
        # other would seem to fit that column without any noise.
        jitter = np.random.default_rng(0).normal(size=rows.shape) * rounding_variance(rows) ** 0.5
        # The matrices are small, and threads would only wait for one another.
        with single_threaded():
            paths = fit_paths(rows + jitter, np.random.default_rng(0), thickest)
        if paths is not None:
            jacobian = units.log_jacobian(units.apply(table)).sum()
            trials.append((paths.evidence + jacobian, _Sampled(paths, units)))
    return max(trials, key=lambda trial: trial[0])[1] if trials else None


def _members(model: Any, cluster: int) -> np.ndarray:
    """A sample of the cluster's rows, since those that the model keeps are in random order."""
    kept = model.training_.shown_rows
    table = model.training_rows(kept[(model.labels_[kept] == cluster) & ~model.strays_[kept]])
    return table[~np.isnan(_standard(model, model.training_.scaling, table)).all(1)][:MAX_ROWS]


def _can_hold_a_path(rows: np.ndarray) -> bool:
    """In a single column, a row's position would only repeat its value."""
    distinct = len(np.unique(np.nan_to_num(rows), axis=0))
    return rows.shape[1] > 1 and distinct >= MIN_ROWS and not np.isnan(rows).all(0).any()


def _refusal(model: Any, cluster: int) -> str:
    if not _can_hold_a_path(
        rows := _standard(model, model.training_.scaling, _members(model, cluster))
    ):
        return (
            f"A path needs {MIN_ROWS} distinct rows, two columns of numbers and a value in each "
            f"column. Cluster {cluster} has {counted(len(rows), 'row')} of "
            f"{counted(rows.shape[1], 'such column')}."
        )
    return (
        f"Cluster {cluster} does not lie along a thin path (the curves are: "
        f"{listed(map(str, model.curves())) or 'none'}). Pass force=True for a path through it."
    )


def _is_measured(model: Any) -> np.ndarray:
    names = model.column_names()
    return np.array([names[at] not in model.categories_ for at in model.training_.scaling.kept])


def _standard(model: Any, units: Scaling, table: np.ndarray) -> np.ndarray:
    return units.apply(table)[:, _is_measured(model)]
