"""The infinite warped mixture model, as a scikit-learn estimator."""

from dataclasses import asdict
from typing import Any, Literal, NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import ClusterMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import check_is_fitted

from wmm import diagnostics
from wmm.estimators import known_labels as labelling
from wmm.estimators import profiles, settings
from wmm.estimators.base import Seed
from wmm.estimators.clustering import Clustering
from wmm.estimators.geometry import GeometryMixin
from wmm.estimators.known_labels import Known
from wmm.estimators.missing_values import MissingValues
from wmm.estimators.preparation import Prepared
from wmm.estimators.profiles import Moments, Profiles
from wmm.estimators.training import Training, answer_rows, training_with_density
from wmm.inference.answers import Answer
from wmm.inference.compaction import compact
from wmm.inference.ensemble import Ensemble
from wmm.inference.partitions import coclustering
from wmm.inference.pipeline import Method, Posterior, infer
from wmm.inference.starts import Problem
from wmm.inference.workers import Workers
from wmm.models import LogNormal, Priors

MOST_COCLUSTERING_ROWS = 10_000
STRAY = 0.5  # the probability of being in no cluster above which a row is marked


class Fitted(NamedTuple):
    """What a fit of the mixture learns."""

    posterior: Posterior
    drawn_rows: np.ndarray  # the training rows that the posterior's draws cover
    probabilities: np.ndarray
    stray: np.ndarray
    moments: Moments
    known: Known | None


class WarpedMixture(ClusterMixin, GeometryMixin, Clustering):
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
        Whether to standardise the columns, and widen any spike of tied values at a column's end.
        Densities are in the table's units either way.
    missing_values
        The numbers that stand for a missing cell, beside NaN, here and in new rows. "auto" takes a
        customary code, such as −999, that lies far outside its column. ``()`` takes none.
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
    strays_ : (rows,)
        Whether each row is more likely an outlier, or scattered background, than in any cluster.
    probabilities_ : (rows, clusters)
        `predict_proba` of the training rows.
    log_density_ : (rows,)
        `score_samples` of the training rows, each of which helps to explain itself.
    held_out_log_density_ : (rows,)
        The same, were each row left out of the fit.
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
    classes_, new_class_
        After a fit with known labels: their classes, and the name for rows of none of them.
    cluster_classes_, transduction_
        Then also the class of each cluster, and of each training row.
    diagnostics_
        A `Diagnostics`, whose ``ok`` and ``verdict`` say how far to trust the fit.
    missing_values_
        By column name, the numbers that are taken as missing.
    notes_
        Sentences on columns and rows that were not fitted, or perhaps should not be.
    fitted_, training_
        The records that all of these come from.
    """

    def __init__(
        self,
        latent_dim: int | Literal["auto"] = "auto",
        *,
        warp: Literal["auto", "gp", "none"] = "auto",
        max_clusters: int | None = None,
        priors: Priors | None = None,
        scale: bool = True,
        missing_values: MissingValues = "auto",
        method: Method = "auto",
        join: bool = True,
        search: bool = True,
        n_chains: int = 2,
        n_warmup: int = 200,
        n_draws: int | None = None,
        max_time: float | None = None,
        random_state: Seed = None,
        verbose: bool = False,
    ) -> None:
        self.latent_dim = latent_dim
        self.warp = warp
        self.max_clusters = max_clusters
        self.priors = priors
        self.scale = scale
        self.missing_values = missing_values
        self.method = method
        self.join = join
        self.search = search
        self.n_chains = n_chains
        self.n_warmup = n_warmup
        self.n_draws = n_draws
        self.max_time = max_time
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, X: ArrayLike, y: object = None, *, known_labels: ArrayLike | None = None) -> Self:
        """Fit the (rows, columns) table `X`, in which NaN is a missing cell; `y` is ignored.

        `known_labels` gives each row's class, or None, NaN or "" where it is unknown. If it has
        none of those, −1 is unknown.

        A `ConvergenceWarning` gives the verdict if it is not good. Ctrl-C keeps the best answer so
        far, and a second Ctrl-C gives up.
        """
        return self._fit(X, known=None if known_labels is None else labelling.read(known_labels))

    def _warning(self) -> str | None:
        return None if self.diagnostics_.ok else self.diagnostics_.verdict

    def _check_arguments(self) -> None:
        settings.check_arguments(self.get_params())

    def _learn(
        self,
        prepared: Prepared,
        workers: Workers,
        rng: np.random.Generator,
        known: Known | None = None,
    ) -> tuple[Fitted, Training]:
        options, plan = settings.resolve(self.get_params(), prepared.table)
        priors, classes = self.priors or Priors(), None
        # Without a scale of its own, a blurred column would blur all the others.
        if self.scale and priors.column_log_sd > 0:
            prepared = prepared.with_spikes_widened(self.column_names())
        if known is not None:
            prepared, classes = labelling.attach(known, prepared)
        problem = Problem(prepared.table, prepared.rounding, priors, self.max_clusters, classes)
        posterior, held_out = infer(problem, options, plan, workers, rng)
        posterior = posterior._replace(ensemble=compact(posterior.ensemble))

        workers.report("Labelling rows", 0.95)
        asked = prepared.scaling, prepared.original, workers
        answer = answer_rows(posterior.ensemble, *asked)
        sizes = np.bincount(answer.probabilities.argmax(1), minlength=answer.probabilities.shape[1])
        by_size = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]
        posterior = posterior._replace(ensemble=posterior.ensemble.renumbered(by_size))
        answer = answer._replace(probabilities=answer.probabilities[:, by_size])
        if len(by_size) < len(sizes):
            answer = answer_rows(posterior.ensemble, *asked)
        drawn_rows = prepared.order[: posterior.clusters.shape[2]]
        stray, is_fitted = np.asarray(answer.stray), prepared.places >= 0
        members = np.where(is_fitted & (stray <= STRAY), answer.probabilities.argmax(1), -1)
        moments = profiles.measure(prepared.original, members, len(by_size))
        if known is not None:
            known = known.with_clusters(answer.probabilities * is_fitted[:, None])
        fitted = Fitted(posterior, drawn_rows, answer.probabilities, stray, moments, known)
        return fitted, training_with_density(prepared, answer, held_out)

    @property
    def _model(self) -> Ensemble:
        return self.fitted_.posterior.ensemble

    def _adopt(self, fitted: Fitted, training: Training) -> None:
        super()._adopt(fitted, training)
        posterior, account = fitted.posterior, fitted.posterior.account
        self.strays_ = fitted.stray > STRAY
        counts = pd.Series(posterior.trace.n_clusters.ravel()).value_counts(normalize=True)
        self.n_clusters_distribution_: dict[int, float] = counts.sort_index().to_dict()
        self.cluster_dims_ = posterior.ensemble.dimensions()
        self.warp_ = "gp" if account.latent_dim else "none"
        self.method_ = account.method
        self.basis_size_ = account.basis_size
        self.diagnostics_ = diagnostics.diagnose(posterior.trace, account)

    def describe(self) -> dict[str, Any]:
        """A few plain values that sum up the fit."""
        check_is_fitted(self)
        chosen = {"method": self.method_, "warp": self.warp_, "latent_dim": self.latent_dim_}
        return {"n_clusters": self.n_clusters_} | chosen

    def score_draws(self, X: ArrayLike) -> np.ndarray:
        """Each row's log density under each of the draws that predict: (rows, draws)."""
        return self._answer(X).log_densities

    def annotate(self, X: ArrayLike | None = None) -> pd.DataFrame:
        """All that the model says of the rows of `X`, or else of the training rows, in one pass.

        The columns are ``cluster``, ``probability``, ``log_density``, ``map_1``, ``map_2`` and
        ``stray``; after a fit with known labels, ``predicted_class`` and ``class_probability`` too.
        """
        table = super().annotate(X)
        if X is None and (known := self.fitted_.known) is not None:
            table["predicted_class"] = self.transduction_
            table.loc[known.codes >= 0, "class_probability"] = 1.0
        return table

    def _training_answer(self) -> Answer:
        return super()._training_answer()._replace(stray=self.fitted_.stray)

    def _annotations(self, answer: Answer) -> pd.DataFrame:
        table = super()._annotations(answer).assign(stray=np.asarray(answer.stray) > STRAY)
        if self.fitted_.known is None:
            return table
        codes, certainty = self._known().classify(answer.probabilities)
        return table.assign(predicted_class=self._known().named(codes), class_probability=certainty)

    def profiles(self) -> Profiles:
        """Each cluster's size, centre, spread, telling columns, and typical and doubtful rows."""
        check_is_fitted(self)
        log_density = np.where(self.training_.gaps > 0, np.nan, self.log_density_)
        rows = self.probabilities_, log_density, self.cluster_dims_
        return profiles.describe(self.fitted_.moments, self.column_names(), *rows)

    def predict_class(self, X: ArrayLike) -> np.ndarray:
        """Each row's likeliest class, after a fit with known labels: (rows,)."""
        return self._known().named(self._known().classify(self.predict_proba(X))[0])

    @property
    def classes_(self) -> np.ndarray:
        return self._known().named(np.arange(len(self._known().names)))

    @property
    def new_class_(self) -> Any:
        return self._known().new_name()

    @property
    def cluster_classes_(self) -> np.ndarray:
        return self._known().named(self._known().of_clusters)

    @property
    def transduction_(self) -> np.ndarray:
        known, found = self._known(), self._known().classify(self.probabilities_)[0]
        return known.named(np.where(known.codes >= 0, known.codes, found))

    def _known(self) -> Known:
        if not hasattr(self, "fitted_") or self.fitted_.known is None:
            raise NotFittedError("Classes need a fit with known_labels.")
        return self.fitted_.known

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

    def _saved_arguments(self) -> dict[str, Any]:
        return super()._saved_arguments() | {"priors": self.priors and asdict(self.priors)}

    @classmethod
    def _from_saved(cls, arguments: dict[str, Any]) -> Self:
        fields: dict[str, Any] = {
            name: LogNormal(*value) if isinstance(value, list) else value
            for name, value in (arguments["priors"] or {}).items()
        }
        return super()._from_saved(arguments | {"priors": Priors(**fields) if fields else None})
