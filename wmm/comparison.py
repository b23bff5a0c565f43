"""Comparing density models on the same held-out rows."""

import warnings
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.optimize import minimize_scalar
from scipy.spatial.distance import cdist
from sklearn.base import BaseEstimator, clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics.pairwise import nan_euclidean_distances
from sklearn.utils.validation import check_array

from wmm.estimators.base import Estimator, without_words
from wmm.estimators.checks import FEWEST_ROWS
from wmm.estimators.frames import as_pandas
from wmm.estimators.gplvm import GPLVM, BayesianGPLVM
from wmm.estimators.gtm.hierarchical import HierarchicalGTM
from wmm.estimators.gtm.plain import GTM
from wmm.estimators.missing_values import (
    MissingValues,
    check_missing_values,
    find_codes,
    notes_on,
    without_codes,
)
from wmm.estimators.ppca import PPCA
from wmm.estimators.preparation import wild_rows
from wmm.estimators.scaling import fit_scaling
from wmm.estimators.settings import MOST_UNWARPED_COLUMNS
from wmm.estimators.warped_mixture import WarpedMixture
from wmm.inference.mcmc.missing import first_guess
from wmm.inference.runtime.workers import Stop, heeding, parallel, working
from wmm.models.gtm.latent import exponentiate
from wmm.progress import progress_bar
from wmm.wording import counted, listed

WARPED, PLAIN = "warped mixture", "plain mixture"
CLEAR = 2.0  # standard errors
MOST_TUNING_ROWS = 1000  # that are left out in turn to choose a bandwidth


class KernelDensity(BaseEstimator):
    """A Gaussian kernel density estimate whose one bandwidth is chosen by leave-one-out.

    With `scale`, the bandwidth is in standard deviations of each column. Redundant columns are left
    out as `WarpedMixture` leaves them out, so that both give densities on the same space. Gaps in
    the training rows are filled from their neighbours, and those in scored rows integrated out.
    """

    def __init__(self, scale: bool = True) -> None:
        self.scale = scale

    def fit(self, X: np.ndarray, y: object = None) -> Self:
        """Keep the (rows, columns) table, and choose the bandwidth."""
        X = np.asarray(X)
        self.units_ = fit_scaling(X, [""] * X.shape[1], self.scale)[0]
        self.centres_ = first_guess(self.units_.apply(X))
        squares = cdist(self.centres_[:: 1 + len(X) // MOST_TUNING_ROWS], self.centres_) ** 2
        # A row's copies are left out with it, or they would drive the bandwidth to zero.
        bounds = 0.5 * np.log([squares[squares > 0].min() / X.shape[1], squares.max()])
        squares[squares == 0] = np.inf
        best = minimize_scalar(
            lambda log_width: (
                -_log_kernels(squares, np.exp(log_width), self.centres_.shape[1]).mean()
            ),
            bounds=bounds,
        )
        self.bandwidth_ = float(np.exp(best.x))
        return self

    def score_samples(self, X: np.ndarray) -> np.ndarray:
        """The log density of each row, in the table's units: (rows,)."""
        rows = self.units_.apply(np.asarray(X))
        seen = (~np.isnan(rows)).sum(1)
        # scikit-learn scales a distance up to all the columns, which is undone here.
        squares = np.nan_to_num(nan_euclidean_distances(rows, self.centres_, squared=True))
        squares *= seen[:, None] / rows.shape[1]
        return _log_kernels(squares, self.bandwidth_, seen) + self.units_.log_jacobian(rows)


def _log_kernels(squares: np.ndarray, width: float, columns: np.ndarray | int) -> np.ndarray:
    normaliser = np.log(squares.shape[1]) + 0.5 * columns * np.log(2 * np.pi * width**2)
    # This takes a fraction of the time of SciPy's logsumexp, and the search for a width repeats it.
    terms, peaks = exponentiate(squares * (-0.5 / width**2))
    return peaks + np.log(terms.sum(1)) - normaliser


@dataclass(frozen=True, eq=False)
class Comparison:
    """What `compare` found. Printing it gives the table and the verdict.

    Attributes
    ----------
    log_densities : (rows, models)
        Each row's log density when it was held out, indexed by its position in the table.
    doubtful_fits : (models,)
        The number of folds on which a model's own verdict was not good.
    wild_rows
        How many rows were left out for lying very far from all others.
    notes
        Sentences on the codes that were taken as missing cells.
    """

    log_densities: pd.DataFrame
    doubtful_fits: pd.Series
    wild_rows: int = 0
    notes: tuple[str, ...] = ()

    @property
    def table(self) -> pd.DataFrame:
        """Best first: the mean, the gap to the best, and the gap's paired standard error."""
        means = self.log_densities.mean().sort_values(ascending=False)
        differences = self.log_densities.sub(self.log_densities[means.index[0]], axis=0)
        columns = {
            "log_density": means,
            "difference": differences.mean(),
            "standard_error": differences.sem(),
            "doubtful_fits": self.doubtful_fits,
        }
        return pd.DataFrame(columns).loc[means.index]

    @property
    def verdict(self) -> str:
        """Whether the warp is worth having, and which model is best if it is neither mixture."""
        table = self.table
        best, others = table.index[0], table.iloc[1:]
        level = list(others.index[-others.difference <= CLEAR * others.standard_error])
        winner = f"The highest held-out density is that of {best}."
        if level:
            winner = (
                "No model is clearly best. These are within two standard errors of the highest "
                f"held-out density: {listed(map(str, [best, *level]))}."
            )
        if not {WARPED, PLAIN} <= set(self.log_densities):
            return winner
        gains = self.log_densities[WARPED] - self.log_densities[PLAIN]
        gain, error = gains.mean(), gains.sem()
        answer = "makes no clear difference"
        if abs(gain) > CLEAR * error:
            answer = "is worth having" if gain > 0 else "is not worth having"
        sentence = (
            f"The warp {answer}: it changes the log density of a held-out row by "
            f"{gain:+.2f} ± {error:.2f}."
        )
        return sentence if best in (WARPED, PLAIN) else f"{sentence} {winner}"

    def __str__(self) -> str:
        note = f"Left out for lying very far from all others: {counted(self.wild_rows, 'row')}.\n"
        table = self.table.to_string(float_format="{:.2f}".format)
        codes = "".join(f"Note: {sentence}\n" for sentence in self.notes)
        return f"{table}\n\n{codes}{note * bool(self.wild_rows)}{self.verdict}"


def default_models(random_state: int | None = 0, **arguments: Any) -> dict[str, BaseEstimator]:
    """The models that `compare` takes unless told. Both mixtures get the `arguments`."""
    # A probability of a count cannot be ranked against the other models' densities.
    arguments = {"column_types": "continuous"} | arguments
    return {
        WARPED: WarpedMixture(warp="gp", random_state=random_state, **arguments),
        PLAIN: WarpedMixture(warp="none", random_state=random_state, **arguments),
        "PPCA": PPCA(random_state=random_state),
        "GP-LVM": GPLVM(random_state=random_state),
        "Bayesian GP-LVM": BayesianGPLVM(random_state=random_state),
        "GTM": GTM(covariance="diagonal", random_state=random_state),
        "hierarchical GTM": HierarchicalGTM(random_state=random_state),
        "KDE": KernelDensity(),
    }


def compare(
    X: ArrayLike,
    models: Mapping[str, BaseEstimator] | None = None,
    *,
    n_folds: int = 5,
    max_rows: int = 5000,
    missing_values: MissingValues = "auto",
    random_state: int | None = 0,
    verbose: bool = False,
) -> Comparison:
    """Cross-validate density models on the same folds of the (rows, columns) table `X`.

    Each fit is one task for the executor of `wmm.parallel`, and runs on one core.

    Parameters
    ----------
    models
        Estimators by name, whose ``score_samples`` is a normalised log density. To add one to the
        usual ones, pass ``wmm.comparison.default_models() | {"mine": estimator}``.
    n_folds
        Each model is fitted this many times.
    max_rows
        A longer table is compared on a random sample of this size. If a model needs the rows in
        order, the first rows are taken, and each fold is a stretch of them.
    missing_values
        As for the estimators. The codes are found once, in the whole table, and take the place of
        each model's own, so that every model and fold is scored on the same cells.
    random_state
        The seed of the folds and of the default models.
    verbose
        Whether to show progress on standard error.
    """
    check_missing_values(missing_values)
    X = as_pandas(X)
    is_frame = isinstance(X, pd.DataFrame)
    table = check_array(
        without_words(X) if is_frame else X, dtype=np.float64, ensure_all_finite="allow-nan"
    )
    names = list(map(str, getattr(X, "columns", range(table.shape[1]))))
    codes = find_codes(table, missing_values, np.ones(len(names), bool))
    notes, table = notes_on(table, codes, names), without_codes(table, codes)
    models = default_models(random_state) if models is None else models
    if table.shape[1] > MOST_UNWARPED_COLUMNS:
        models = {name: model for name, model in models.items() if name != PLAIN}
    if not models:
        raise ValueError("models must hold at least one estimator.")
    for name, model in models.items():
        if not hasattr(model, "score_samples"):
            raise ValueError(f"{name} has no density, so it cannot be compared.")
    # One wild row would outweigh all the others in a mean.
    wild = wild_rows(table)
    rows = np.flatnonzero(~wild)
    if not any(getattr(model, "in_order", False) for model in models.values()):
        rows = np.random.default_rng(random_state).permutation(rows)
    rows = rows[: max(max_rows, 0)]
    if not 2 <= n_folds <= len(rows) or len(rows) * (n_folds - 1) // n_folds < FEWEST_ROWS:
        raise ValueError(
            f"Cannot split {counted(len(rows), 'row')} into {counted(n_folds, 'fold')}: there must "
            f"be at least 2 folds, each with a row to score and {FEWEST_ROWS} others to fit."
        )
    # A constant or copied column would give an infinite density to any model that kept it.
    kept = fit_scaling(table[rows], names, True)[0].kept
    table = table[rows][:, kept]
    if is_frame:
        # Types are dropped, or a GTM would give some columns probabilities and not densities.
        table = pd.DataFrame(table, columns=np.array(names)[kept].tolist())
    held_out = [np.arange(len(rows)) * n_folds // len(rows) == fold for fold in range(n_folds)]
    scores = {name: np.empty(len(rows)) for name in models}
    doubts, stop = dict.fromkeys(models, 0), Stop()
    with _without_verdicts(), progress_bar(verbose) as progress, working(None, progress) as workers:
        futures = {
            workers.executor.submit(_score, _fresh(model), table[~held], table[held], stop): (
                name,
                held,
            )
            for held in held_out
            for name, model in models.items()
        }
        try:
            workers.report(f"0 of {len(futures)} fits done", 0)
            for count, future in enumerate(as_completed(futures), 1):
                name, held = futures[future]
                scores[name][held], is_doubtful = future.result()
                doubts[name] += is_doubtful
                workers.report(f"{count} of {len(futures)} fits done", count / len(futures))
        finally:
            stop.is_asked = True
            for future in futures:
                future.cancel()
    return Comparison(
        pd.DataFrame(scores, index=rows).sort_index(),
        pd.Series(doubts),
        int(wild.sum()),
        tuple(notes),
    )


def _fresh(model: BaseEstimator) -> BaseEstimator:
    """An unfitted copy, which takes no more codes as missing."""
    return (
        clone(model).set_params(missing_values=()) if isinstance(model, Estimator) else clone(model)
    )


def _score(
    model: BaseEstimator, fitted: np.ndarray, held: np.ndarray, stop: Stop
) -> tuple[np.ndarray, bool]:
    # A fit that sent its own tasks to the pool that runs it could wait for ever.
    with _without_verdicts(), ThreadPoolExecutor(1) as alone, parallel(alone), heeding(stop):
        scores = model.fit(fitted).score_samples(held)
    if hasattr(model, "diagnostics_"):
        return scores, not model.diagnostics_.ok
    return scores, not getattr(model, "converged_", True)


@contextmanager
def _without_verdicts() -> Iterator[None]:
    """Needed in a task for other processes, and around all tasks because threads share filters."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        yield
