"""The infinite warped mixture model, as a scikit-learn estimator."""

import os
import warnings
from dataclasses import asdict
from typing import Any, Literal, NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import logsumexp
from sklearn.base import (
    BaseEstimator,
    ClassNamePrefixFeaturesOutMixin,
    ClusterMixin,
    TransformerMixin,
)
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_array, check_is_fitted, check_random_state, validate_data

from wmm import diagnostics
from wmm.estimators import scaling, settings
from wmm.estimators.plane import best_plane
from wmm.estimators.scaling import Scaling
from wmm.inference.ensemble import Answer, Ensemble
from wmm.inference.partitions import coclustering
from wmm.inference.pipeline import Method, Posterior, infer
from wmm.inference.starts import Problem
from wmm.inference.workers import Workers, interruptible, working
from wmm.io import saved
from wmm.models import LogNormal, Priors
from wmm.progress import progress_bar

CHUNK = 4096  # the most rows in one task of prediction
MOST_COCLUSTERING_ROWS = 10_000
MOST_SHOWN_ROWS = 10_000


class Fitted(NamedTuple):
    """Everything that a fit learns, and a saved model holds."""

    scaling: Scaling
    posterior: Posterior
    drawn_rows: np.ndarray  # the training rows that the posterior's draws cover
    shown_rows: np.ndarray  # the training rows that are kept for plots
    shown_table: np.ndarray
    probabilities: np.ndarray
    log_density: np.ndarray
    embedding: np.ndarray
    plane: np.ndarray  # (latent, 2)
    notes: list[str]


class WarpedMixture(ClassNamePrefixFeaturesOutMixin, TransformerMixin, ClusterMixin, BaseEstimator):
    """Clusters of any shape: a Dirichlet-process mixture, warped by a Gaussian process.

    Parameters
    ----------
    latent_dim
        The dimension of the latent space, or "auto" to choose it by evidence.
    warp
        "gp", "none" for the infinite Gaussian mixture, or "auto" to choose by evidence.
    max_clusters
        A limit k on the components, whose weights are then Dirichlet(η/k, …, η/k).
    priors
        A `Priors`; `Priors.paper()` gives the paper's.
    scale
        Whether to standardise the columns. Densities are in the table's units either way.
    method
        "exact" (MCMC with the exact GP), "basis" (MCMC with inducing points), "variational"
        (minibatches), or "auto" to choose by size.
    join
        Whether components with no valley between them count as one cluster.
    search
        Whether to race many starts. Without it, one guess is sampled, which is only for trials.
    n_chains, n_warmup, n_draws
        How many chains, warm-up sweeps and draws a chain. With ``n_draws=None``, sampling goes on
        until the verdict is good or a fixed amount of work is done.
    max_time
        Seconds after which to settle for the best answer so far.
    random_state
        A seed. With one, and no `max_time`, a fit is repeatable.
    verbose
        Whether to show progress on standard error.

    Attributes
    ----------
    labels_ : (rows,)
        Each row's likeliest cluster, numbered from zero by size.
    probabilities_ : (rows, clusters)
        `predict_proba` of the training rows.
    log_density_ : (rows,)
        `score_samples` of the training rows, each of which helps to explain itself.
    n_clusters_
        The number of clusters in the summary partition.
    n_clusters_distribution_
        The posterior probability of each number of clusters, as a dictionary.
    cluster_dims_ : (clusters,)
        Each cluster's own dimension: 1 for a curve, 2 for a sheet.
    embedding_ : (rows, latent)
        The rows' latent points. Without a warp, these are the standardised rows.
    map_ : (rows, 2)
        The embedding in the plane that best shows the clusters.
    latent_dim_, warp_, method_, basis_size_
        What was chosen. The basis size is zero unless there are inducing points.
    diagnostics_
        A `Diagnostics`, whose ``ok`` and ``verdict`` say how far to trust the fit.
    notes_
        Sentences on columns and rows that were not fitted.
    fitted_
        The record that all of these come from.
    """

    def __init__(
        self,
        latent_dim: int | Literal["auto"] = "auto",
        *,
        warp: Literal["auto", "gp", "none"] = "auto",
        max_clusters: int | None = None,
        priors: Priors | None = None,
        scale: bool = True,
        method: Method = "auto",
        join: bool = True,
        search: bool = True,
        n_chains: int = 2,
        n_warmup: int = 200,
        n_draws: int | None = None,
        max_time: float | None = None,
        random_state: int | np.random.RandomState | None = None,
        verbose: bool = False,
    ) -> None:
        self.latent_dim = latent_dim
        self.warp = warp
        self.max_clusters = max_clusters
        self.priors = priors
        self.scale = scale
        self.method = method
        self.join = join
        self.search = search
        self.n_chains = n_chains
        self.n_warmup = n_warmup
        self.n_draws = n_draws
        self.max_time = max_time
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        """Fit the (rows, columns) table `X`; `y` is ignored.

        A `ConvergenceWarning` gives the verdict if it is not good. Ctrl-C keeps the best answer so
        far, and a second Ctrl-C gives up.
        """
        settings.check_arguments(self.get_params())
        table = self._validated(X, reset=True)
        settings.check_size(*table.shape)
        with (
            progress_bar(self.verbose) as progress,
            working(self.max_time, progress) as workers,
            interruptible(workers),
        ):
            self._adopt(self._learn(table, workers))
        if not self.diagnostics_.ok:
            warnings.warn(self.diagnostics_.verdict, ConvergenceWarning, stacklevel=2)
        return self

    def _learn(self, table: np.ndarray, workers: Workers) -> Fitted:
        rng = _generator(self.random_state)
        order, repeats = scaling.canonical_order(table, rng)
        wild = scaling.wild_rows(table)[order]
        order, repeats = order[~wild], repeats[~wild]
        units, notes = scaling.fit_scaling(table[order], self._column_names(), self.scale)
        if wild.any():
            notes.append(f"{wild.sum()} row(s) lie very far from all others and were not fitted.")
        standard = units.apply(table[order])
        rounding = scaling.rounding_variance(standard)
        if scaling.are_copies(standard, repeats, rounding):
            notes.append(f"{repeats.sum()} row(s) repeat others exactly and were fitted once.")
            order, standard = order[~repeats], standard[~repeats]
        front = scaling.missed_groups_first(standard)
        order, standard = order[front], standard[front]
        options, plan = settings.resolve(self.get_params(), *standard.shape)
        problem = Problem(standard, rounding, self.priors or Priors(), self.max_clusters)
        posterior = infer(problem, options, plan, workers, rng)
        del standard, problem

        workers.report("Labelling rows", 0.95)
        ensemble = posterior.ensemble
        answer = _answer(ensemble, units, table, workers)
        sizes = np.bincount(answer.probabilities.argmax(1), minlength=answer.probabilities.shape[1])
        by_size = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]
        ensemble, answer = (
            ensemble.renumbered(by_size),
            answer._replace(probabilities=answer.probabilities[:, by_size]),
        )
        if len(by_size) < len(sizes):
            answer = _answer(ensemble, units, table, workers)
        shown = order[:MOST_SHOWN_ROWS]
        return Fitted(
            units,
            posterior._replace(ensemble=ensemble),
            order[: posterior.clusters.shape[2]],
            shown,
            table[shown],
            answer.probabilities,
            _mean_density(answer) + units.log_jacobian(),
            answer.latent,
            best_plane(answer.latent[shown], answer.probabilities[shown].argmax(1)),
            notes,
        )

    def _adopt(self, fitted: Fitted) -> None:
        posterior, account = fitted.posterior, fitted.posterior.account
        self.fitted_ = fitted
        self.probabilities_ = fitted.probabilities
        self.log_density_ = fitted.log_density
        self.labels_ = fitted.probabilities.argmax(1)
        self.n_clusters_ = fitted.probabilities.shape[1]
        counts = pd.Series(posterior.trace.n_clusters.ravel()).value_counts(normalize=True)
        self.n_clusters_distribution_: dict[int, float] = counts.sort_index().to_dict()
        self.cluster_dims_ = posterior.ensemble.dimensions()
        self.embedding_ = fitted.embedding
        self.map_ = fitted.embedding @ fitted.plane
        self.latent_dim_ = self._n_features_out = fitted.embedding.shape[1]
        self.warp_ = "gp" if account.latent_dim else "none"
        self.method_ = account.method
        self.basis_size_ = account.basis_size
        self.diagnostics_ = diagnostics.diagnose(posterior.trace, account)
        self.notes_ = fitted.notes

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Each row's likeliest cluster: (rows,)."""
        return self.predict_proba(X).argmax(1)

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """The probability of each cluster, given that the row is in one: (rows, clusters)."""
        return self._answer(X).probabilities

    def score_samples(self, X: ArrayLike) -> np.ndarray:
        """The normalised log density of each row, in the table's units: (rows,)."""
        return _mean_density(self._answer(X)) + self.fitted_.scaling.log_jacobian()

    def score(self, X: ArrayLike, y: object = None) -> float:
        """The mean of `score_samples`."""
        return float(self.score_samples(X).mean())

    def score_draws(self, X: ArrayLike) -> np.ndarray:
        """Each row's log density under each of the draws that predict: (rows, draws)."""
        return self._answer(X).log_densities + self.fitted_.scaling.log_jacobian()

    def annotate(self, X: ArrayLike | None = None) -> pd.DataFrame:
        """``cluster``, ``probability``, ``log_density``, ``map_1`` and ``map_2`` in one pass.

        They are those of the rows of `X`, or else of the training rows.
        """
        check_is_fitted(self)
        probabilities, log_density, points = self.probabilities_, self.log_density_, self.map_
        if X is not None:
            answer = self._answer(X)
            probabilities, points = answer.probabilities, answer.latent @ self.fitted_.plane
            log_density = _mean_density(answer) + self.fitted_.scaling.log_jacobian()
        columns = probabilities.argmax(1), probabilities.max(1), log_density, *points.T
        names = "cluster", "probability", "log_density", "map_1", "map_2"
        return pd.DataFrame(dict(zip(names, columns, strict=True)))

    def transform(self, X: ArrayLike) -> np.ndarray:
        """Each row's likeliest latent point: (rows, latent)."""
        check_is_fitted(self)
        ensemble = self.fitted_.posterior.ensemble.reference_alone()
        with working() as workers:
            return _answer(ensemble, self.fitted_.scaling, self._validated(X), workers).latent

    def inverse_transform(self, Z: ArrayLike) -> np.ndarray:
        """The expected row at each of the (n, latent) points: (n, columns)."""
        check_is_fitted(self)
        points = check_array(Z, dtype=np.float64)
        if points.shape[1] != self.latent_dim_:
            raise ValueError(
                f"Z has {points.shape[1]} columns, but the latent space has {self.latent_dim_}."
            )
        return self.fitted_.scaling.undo(self.fitted_.posterior.ensemble.unlocate(points))

    def sample(
        self, n_samples: int = 1, *, random_state: int | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """New (n_samples, columns) rows and their clusters, −1 for a row that opens a new one.

        `random_state` defaults to the estimator's own.
        """
        check_is_fitted(self)
        if not 1 <= n_samples <= (most := settings.MOST_CELLS // self.n_features_in_):
            raise ValueError(
                f"The number of rows to sample must be from 1 to {most:,}, not {n_samples}."
            )
        rng = _generator(self.random_state if random_state is None else random_state)
        rows, labels = self.fitted_.posterior.ensemble.sample(n_samples, rng)
        return self.fitted_.scaling.undo(rows), labels

    def coclustering(self, rows: ArrayLike | None = None) -> np.ndarray:
        """P(two training rows share a cluster), among all of them or the indices `rows`.

        Rows that the chains did not cover are taken to choose their clusters independently.
        """
        check_is_fitted(self)
        chosen = np.arange(len(self.labels_))[slice(None) if rows is None else np.asarray(rows)]
        if len(chosen) > MOST_COCLUSTERING_ROWS:
            raise ValueError(
                f"Choose at most {MOST_COCLUSTERING_ROWS:,} rows, not {len(chosen):,}."
            )
        together = self.probabilities_[chosen] @ self.probabilities_[chosen].T
        places = pd.Index(self.fitted_.drawn_rows).get_indexer(chosen)
        covered, clusters = places >= 0, self.fitted_.posterior.clusters
        draws = clusters.reshape(-1, clusters.shape[2])[:, places[covered]]
        together[np.ix_(covered, covered)] = coclustering(draws)
        return np.where(chosen[:, None] == chosen, 1.0, together)

    def summary(self) -> pd.DataFrame:
        """ArviZ's table for the quantities that relabelling and rotation leave alone."""
        check_is_fitted(self)
        return diagnostics.summary(self.fitted_.posterior.trace)

    def to_arviz(self) -> Any:
        """Those quantities and the sampler's statistics, as the installed ArviZ takes them."""
        check_is_fitted(self)
        return diagnostics.to_arviz(self.fitted_.posterior.trace)

    def save(self, path: str | os.PathLike[str], *, overwrite: bool = True) -> None:
        """Write the model to a netCDF file, which holds training rows, for `wmm.load`."""
        check_is_fitted(self)
        arguments = {
            k: v.item() if isinstance(v, np.generic) else v for k, v in self.get_params().items()
        }
        arguments["priors"] = self.priors and asdict(self.priors)
        if isinstance(self.random_state, np.random.RandomState):
            arguments["random_state"] = None
        names = list(getattr(self, "feature_names_in_", []))
        header = {"estimator": "WarpedMixture", "arguments": arguments, "columns": names}
        saved.write(path, header, self.fitted_, overwrite)

    def _column_names(self) -> list[str]:
        return [
            str(name) for name in getattr(self, "feature_names_in_", range(self.n_features_in_))
        ]

    def _validated(self, X: ArrayLike, reset: bool = False) -> np.ndarray:
        table = validate_data(self, X, reset=reset, dtype=np.float64, ensure_all_finite=False)
        if not np.isfinite(table).all():
            row, column = np.argwhere(~np.isfinite(table))[0]
            what = (
                "NaN, and missing cells cannot be fitted" if np.isnan(table[row, column]) else "inf"
            )
            raise ValueError(f"Row {row} of column {self._column_names()[column]} is {what}.")
        return table

    def _answer(self, X: ArrayLike) -> Answer:
        check_is_fitted(self)
        with working() as workers:
            return _answer(
                self.fitted_.posterior.ensemble, self.fitted_.scaling, self._validated(X), workers
            )


def load(path: str | os.PathLike[str]) -> WarpedMixture:
    """The model that `WarpedMixture.save` wrote. No code in the file is run."""
    header, fitted = saved.read(path, Fitted)
    arguments = header["arguments"]
    if arguments["priors"]:
        fields: dict[str, Any] = {
            k: LogNormal(*v) if isinstance(v, list) else v for k, v in arguments["priors"].items()
        }
        arguments["priors"] = Priors(**fields)
    model = WarpedMixture(**arguments)
    model.n_features_in_ = len(fitted.scaling.shift)
    if header["columns"]:
        model.feature_names_in_ = np.array(header["columns"], dtype=object)
    model._adopt(fitted)
    return model


def _generator(random_state: int | np.random.RandomState | None) -> np.random.Generator:
    """A generator that, without a seed, leaves NumPy's global state alone."""
    if random_state is None:
        return np.random.default_rng()
    return np.random.default_rng(check_random_state(random_state).randint(2**31, size=4))


def _answer(ensemble: Ensemble, units: Scaling, table: np.ndarray, workers: Workers) -> Answer:
    size = min(CHUNK, max(64, -(-len(table) // 2)))
    chunks = (units.apply(table[at : at + size]) for at in range(0, len(table), size))
    return Answer(*map(np.concatenate, zip(*workers.map(ensemble.answer, chunks), strict=True)))


def _mean_density(answer: Answer) -> np.ndarray:
    return logsumexp(answer.log_densities, axis=1) - np.log(answer.log_densities.shape[1])
