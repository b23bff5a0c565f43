"""The infinite warped mixture model, as a scikit-learn estimator."""

import copy
from dataclasses import asdict, replace
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import ClusterMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import check_is_fitted

from wmm import diagnostics
from wmm.estimators import checks, column_scales, mixture_fit, profiles, settings, splits
from wmm.estimators import known_labels as labelling
from wmm.estimators.base import Seed
from wmm.estimators.clustering import Clustering
from wmm.estimators.columns import detection, typed_table
from wmm.estimators.columns.detection import ColumnTypes
from wmm.estimators.columns.likelihood import Typed
from wmm.estimators.columns.relevance import relevance
from wmm.estimators.curves import CurvesMixin
from wmm.estimators.geometry import GeometryMixin
from wmm.estimators.gtm import coding
from wmm.estimators.gtm.mixed import MixedDensity
from wmm.estimators.known_labels import Known
from wmm.estimators.missing_values import MissingValues
from wmm.estimators.mixture_fit import OUTLIER, Fitted
from wmm.estimators.preparation import Prepared, prepare
from wmm.estimators.profiles import Profiles
from wmm.estimators.training import Training, in_pieces
from wmm.inference import pipeline
from wmm.inference.mcmc.driver import Method
from wmm.inference.predictive.ensemble import Ensemble
from wmm.inference.predictive.predictors import Predictor
from wmm.inference.protocols import Answer
from wmm.inference.runtime.workers import Workers, working
from wmm.inference.summaries.clusters import WarpedLevel
from wmm.inference.summaries.partitions import coclustering
from wmm.inference.summaries.posterior import Posterior
from wmm.inference.tree.answers import Level
from wmm.inference.tree.gaussians import indicators, m_step, monomials
from wmm.inference.tree.memberships import Memberships
from wmm.inference.tree.survey import MAX_ROWS
from wmm.models import LogNormal, Priors

MOST_COCLUSTERING_ROWS = 10_000


class NoTreeError(ValueError, AttributeError):
    """A level was asked of a model without a tree. For `hasattr`, its attributes are absent."""


class WarpedMixture(ClusterMixin, CurvesMixin, GeometryMixin, Clustering, MixedDensity):
    """Clusters of any shape: a Dirichlet-process mixture, warped by a Gaussian process.

    Parameters
    ----------
    latent_dim
        The dimension of the latent space, or "auto" to choose it by evidence.
    warp
        "gp", "none" for the infinite Gaussian mixture, or "auto" to choose by evidence.
    n_clusters
        The level of the cluster tree to answer at, or None for the likeliest.
    max_clusters
        A limit k on the components, whose weights are then Dirichlet(η/k, …, η/k).
    priors
        A `Priors`; `Priors.paper()` gives the paper's.
    scale
        Whether to choose the columns' scales: each standardised, skewed ones on a log scale, or
        one scale for columns that share a unit. "shared" says that all do. Densities are in the
        table's units either way.
    column_types
        By column name or position, or for all columns of numbers: "continuous", "positive",
        "share", "count", "ordinal", "binary", "category" or "angle". With "auto", and for a column
        that is not named, the type is found from the dtype and the values.
    missing_values
        The numbers that stand for a missing cell, beside NaN, here and in new rows. "auto" takes a
        customary code, such as −999, that lies far outside its column. ``()`` takes none.
    method
        "exact" (MCMC with the exact GP), "basis" (MCMC with inducing points), "variational"
        (minibatches), or "auto" to choose by size. "quick" takes seconds: it stops at the cluster
        tree over unwarped mixtures, and has no chains.
    join
        Whether the cluster tree joins components into clusters. If not, each is a cluster.
    search
        Whether to weigh several starts. If not, one is sampled, which is only for trials.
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
        The number of clusters at this level.
    n_clusters_distribution_
        The belief in each number of clusters, as a dictionary.
    linkage_, leaf_labels_
        SciPy's linkage matrix over the tree's leaves, and each row's likeliest leaf.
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
        A `Diagnostics`, whose ``clear`` and ``plausible`` say how far to trust the clusters, and
        ``ok`` and ``verdict`` the sampler.
    column_types_
        By column name, its type; or "constant" or "derived" if it was not fitted.
    relevance_
        By column name, the share of the doubt about a row's cluster that its cell alone removes.
    categories_
        For each column of words, those for which the codes 0, 1, … stand.
    missing_values_
        By column name, the numbers that are taken as missing.
    notes_
        Sentences on columns and rows that were not fitted, or perhaps should not be.
    fitted_, training_
        The records that all of these come from.
    """

    _scales = (True, False, "shared")

    def __init__(
        self,
        latent_dim: int | Literal["auto"] = "auto",
        *,
        warp: Literal["auto", "gp", "none"] = "auto",
        n_clusters: int | None = None,
        max_clusters: int | None = None,
        priors: Priors | None = None,
        scale: bool | Literal["shared"] = True,
        column_types: ColumnTypes = "auto",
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
        self.n_clusters = n_clusters
        self.max_clusters = max_clusters
        self.priors = priors
        self.scale = scale  # type: ignore[assignment]  # only here may it be "shared"
        self.column_types = column_types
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

    def fit(
        self,
        X: ArrayLike,
        y: object = None,
        *,
        known_labels: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> Self:
        """Fit the (rows, columns) table `X`, in which NaN is a missing cell; `y` is ignored.

        `known_labels` gives each row's class, or None, NaN or "" where it is unknown. If it has
        none of those, −1 is unknown. `sample_weight` says how many times each row counts.

        A `ConvergenceWarning` gives the verdict if it is not good. Ctrl-C keeps the best answer so
        far, and a second Ctrl-C gives up.
        """
        if sample_weight is not None and not self.join:
            raise ValueError("With join=False every distinct row counts once: drop sample_weight.")
        known = None if known_labels is None else labelling.read(known_labels)
        return self._fit(X, known=known, weights=sample_weight)

    def _warning(self) -> str | None:
        return None if self.diagnostics_.ok else self.diagnostics_.verdict

    def _check_arguments(self) -> None:
        settings.check_arguments(self.get_params())
        detection.check_column_types(self.column_types)
        if not self.join and self.column_types not in ("auto", "continuous"):
            raise ValueError("With join=False every column is continuous: drop column_types.")

    def _training_table(self, X: ArrayLike) -> tuple[np.ndarray, np.ndarray | None, list[str]]:
        table, codes, notes = super()._training_table(X)
        asked = self.column_types if self.join else "continuous"
        self._stated = detection.stated_types(table, X, self.column_names(), self._coding, asked)
        return table, codes, notes

    def _prepare(self, table: np.ndarray, rng: np.random.Generator) -> Prepared:
        names, self._types = self.column_names(), detection.find_types(table, self._stated)
        asked = detection.declared(self.column_types if self.join else "continuous", names)
        coordinates, notes = typed_table.find_coordinates(table, self._types, asked, names)
        prepared = prepare(table, names, bool(self.scale), rng, coordinates)
        return prepared._replace(notes=notes + prepared.notes)

    def _learn(
        self,
        prepared: Prepared,
        workers: Workers,
        rng: np.random.Generator,
        known: Known | None = None,
        weights: np.ndarray | None = None,
    ) -> tuple[Fitted, Training]:
        names, words = self.column_names(), self._typed and self._coding
        n_labels = np.array([len(labels or ()) for labels in self._coding.labels])
        n_levels = np.where(np.array(self._types) == "ordinal", 0, n_labels)
        prepared, columns = column_scales.with_categories(prepared, n_levels)
        prepared = typed_table.with_supports(prepared, self._types, n_labels)
        classes = None
        if self.scale:
            prepared = column_scales.with_learnt_scales(
                prepared, columns, names, self.scale == "shared"
            )
        if self.scale and self.join:
            is_measured = np.isin(self._types, typed_table.MEASURED)[prepared.scaling.kept]
            prepared = column_scales.with_ties_censored(prepared, is_measured, names, rng)
        if self.scale is True and self.join:
            prepared = column_scales.with_idle_columns_shrunk(prepared, columns, names)
        if known is not None:
            prepared, classes = labelling.attach(known, prepared)
            known = known._replace(is_fitted=prepared.places >= 0)
        checks.check_count("n_clusters", self.n_clusters, None, most=len(prepared.table))
        table, request = pipeline.Table(prepared.table, columns, prepared.rounding, classes), None
        # A warp needs numbers, and a table of categories alone is a mixture without one.
        if self.method != "quick" and not (columns.n_levels.all() and self._asks_nothing()):
            request = settings.request(self.get_params(), table)
        min_leaves = self.n_clusters or 1
        level, posterior, held_out = pipeline.fit(table, request, min_leaves, workers, rng)
        workers.report("Labelling rows", 0.95 if posterior else 0.7)
        if level is None:
            assert posterior is not None
            return mixture_fit.of_components(posterior, held_out, prepared, known, workers)
        checks.check_count("n_clusters", self.n_clusters, None, most=len(level.clusters))
        level = level._replace(tree=level.tree.limited(self.max_clusters))
        parts = mixture_fit.Parts(level, posterior, held_out, words, self._types, known, weights)
        parts = mixture_fit.with_counts(parts, prepared, rng)
        return mixture_fit.of_tree(parts, self.n_clusters, prepared, workers)

    def _asks_nothing(self) -> bool:
        return self.method == "auto" and not settings.asked_of_sampler(self.get_params())

    def _read_types(self, X: ArrayLike) -> coding.Coding | None:
        return detection.read_categories(X, self.column_types) if self.join else None

    def _nominal(self) -> list[bool]:
        kinds = zip(self._coding.labels, self.column_types_.values(), strict=True)
        return [bool(labels) and kind != "ordinal" for labels, kind in kinds]

    def _answer_table(self, table: np.ndarray) -> Answer:
        if isinstance(model := self._model, Ensemble):
            return super()._answer_table(table)
        with working() as workers:
            typed = Typed(model, self.training_.scaling)
            return in_pieces(typed.answer, table, workers)

    def _coding_of(self, fitted: Fitted) -> coding.Coding:
        nothing = [None] * self.n_features_in_
        return fitted.coding or coding.Coding(["gaussian"] * len(nothing), [*nothing], [*nothing])

    @property
    def _model(self) -> Level | WarpedLevel | Ensemble:
        level, posterior = self.fitted_.level, self.fitted_.posterior
        if level is None:
            return self._posterior().ensemble
        return level if posterior is None else WarpedLevel(level, posterior.ensemble)

    def _posterior(self) -> Posterior:
        check_is_fitted(self)
        if self.fitted_.posterior is None:
            raise ValueError(
                "A fit with method='quick' has no chains, draws or warp: use method='auto'."
            )
        return self.fitted_.posterior

    def _reference_draw(self) -> Predictor:
        ensemble = self._posterior().ensemble
        return ensemble.draw(ensemble.reference)

    def _tree(self) -> tuple[Level, Memberships]:
        check_is_fitted(self)
        if self.fitted_.level is None:
            cause = "was saved by an earlier wmm" if self.join else "was fitted with join=False"
            raise NoTreeError(f"This model {cause}, so it has no cluster tree: fit it again.")
        return self.fitted_.level, self.fitted_.memberships

    def _adopt(self, fitted: Fitted, training: Training) -> None:
        super()._adopt(fitted, training)
        posterior, level = fitted.posterior, fitted.level
        types = typed_table.final_types(fitted.types, self._coding.labels, training.scaling)
        self.column_types_ = dict(zip(self.column_names(), types, strict=True))
        self.strays_ = fitted.stray > OUTLIER
        self.warp_, self.method_, self.basis_size_ = "none", "quick", 0
        self.diagnostics_ = diagnostics.WITHOUT_CHAINS
        if posterior is not None:
            account = posterior.account
            self.warp_ = "gp" if account.latent_dim else "none"
            self.method_, self.basis_size_ = account.method, account.basis_size
            self.diagnostics_ = diagnostics.diagnose(posterior.trace, account)
        if level is None:
            counts = pd.Series(self._posterior().trace.n_clusters.ravel())
            belief = counts.value_counts(normalize=True).sort_index()
            self.cluster_dims_ = self._posterior().ensemble.dimensions()
        else:
            belief = pd.Series(level.tree.belief(), range(1, len(level.clusters) + 1))
            dimensions = level.tree.dimensions(level.clusters).round()
            self.cluster_dims_ = dimensions.clip(1, len(training.scaling.kept)).astype(int)
            if posterior is not None:
                self.cluster_dims_ = posterior.ensemble.dimensions()[level.overlaps().argmax(1)]
        self.n_clusters_distribution_: dict[int, float] = belief[belief > 1e-12].to_dict()
        clarity = diagnostics.clarity(belief, self.n_clusters_)
        self.diagnostics_ = replace(self.diagnostics_, **clarity)

    @property
    def relevance_(self) -> pd.Series:
        check_is_fitted(self)
        labels, names = self.labels_[self.training_.shown_rows], self.column_names()
        found = relevance(self.training_.shown_table, labels, np.array(self._nominal()))
        return pd.Series(found, names, name="relevance")

    @property
    def linkage_(self) -> np.ndarray:
        return self._tree()[0].tree.linkage()

    @property
    def leaf_labels_(self) -> np.ndarray:
        return self._tree()[1].leaves[:, 0].astype(int)

    def cut(self, n_clusters: int) -> Self:
        """The same fit at another level of its tree, as a new model. Nothing is fitted again."""
        leaves, training = len(self._tree()[0].clusters), self.training_
        checks.check_count("n_clusters", n_clusters)
        if n_clusters > (most := min(leaves, self.max_clusters or leaves)):
            remedy = f"fit with n_clusters={n_clusters}" if most == leaves else "raise max_clusters"
            raise ValueError(f"The tree has levels up to {most}, not {n_clusters}: {remedy}.")
        # Of a large table only a sample is kept, and the profiles then come from that.
        kept = pd.Series(range(len(training.shown_rows)), training.hashes[training.shown_rows])
        places = kept.groupby(level=0).first().reindex(training.hashes, fill_value=-1).to_numpy()
        rows = np.flatnonzero(places >= 0)
        fitted = mixture_fit.at_level(
            self.fitted_, n_clusters, rows, training.shown_table[places[rows]]
        )
        model = copy.copy(self).set_params(n_clusters=n_clusters)
        model._adopt(fitted, training)
        return model

    def levels(self) -> pd.DataFrame:
        """Every level of the tree, from one cluster down.

        Each has its ``n_clusters`` and their ``probability``; the ``support`` of the border that
        makes it from the level above; the ``rows`` and this model's ``clusters`` on either side of
        that border, the smaller side first; and what ``splits`` there, in words.
        """
        level, training, words = self._tree()[0], self.training_, self.fitted_.coding
        names = profiles.flag_names(self.column_names(), words)
        sample = pd.DataFrame(
            profiles.with_flags(training.shown_table, words), training.shown_rows, names
        )
        return splits.describe(level, self.leaf_labels_, sample).head(
            self.max_clusters or len(level.clusters)
        )

    def components(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """Gaussians in the space of ``embedding_``: their weights, means, covariances and clusters.

        They are one draw's components if every cluster has one, and otherwise the tree's leaves.
        """
        check_is_fitted(self)
        level, posterior = self.fitted_.level, self.fitted_.posterior
        if posterior is not None:
            *gaussians, owners = posterior.ensemble.gaussians()
            owners = owners if level is None else level.overlaps().argmax(0)[owners]
            if level is None or len(set(owners)) == self.n_clusters_:
                return gaussians[0], gaussians[1], gaussians[2], owners
        rows = self.training_.shown_rows[:MAX_ROWS]
        leaves, points = self.leaf_labels_[rows], self.embedding_[rows]
        found = m_step(indicators(leaves), monomials(points), self.latent_dim_)
        return *found, self._tree()[0].clusters[np.unique(leaves)]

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
        table = super()._annotations(answer).assign(stray=np.asarray(answer.stray) > OUTLIER)
        if self.fitted_.known is None:
            return table
        codes, certainty = self._known().classify(answer.probabilities)
        return table.assign(predicted_class=self._known().named(codes), class_probability=certainty)

    def profiles(self) -> Profiles:
        """Each cluster's size, centre, spread, telling columns, and typical and doubtful rows."""
        check_is_fitted(self)
        log_density = np.where(self.training_.gaps > 0, np.nan, self.log_density_)
        rows = self.probabilities_, log_density, self.cluster_dims_
        names = profiles.flag_names(self.column_names(), self.fitted_.coding)
        clusters, columns = profiles.describe(self.fitted_.moments, names, *rows)
        if (weights := self.fitted_.weights) is not None:
            clusters["share"] = np.bincount(self.labels_, weights, self.n_clusters_) / weights.sum()
        return Profiles(clusters, columns.drop(list(self.categories_), level="column"))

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

        It is averaged over the tree's levels, and so allows for the doubt about each border.
        """
        check_is_fitted(self)
        chosen = np.arange(len(self.labels_))[slice(None) if rows is None else np.asarray(rows)]
        if len(chosen) > MOST_COCLUSTERING_ROWS:
            raise ValueError(
                f"Choose at most {MOST_COCLUSTERING_ROWS:,} rows, not {len(chosen):,}."
            )
        if self.fitted_.level is not None:
            level, memberships = self._tree()
            together = Memberships(*(part[chosen] for part in memberships)).coclustering(level.tree)
            return np.where(chosen[:, None] == chosen, 1.0, together.clip(0, 1))
        # Rows that the chains did not cover are taken to choose their clusters independently.
        together = self.probabilities_[chosen] @ self.probabilities_[chosen].T
        places = pd.Index(self.fitted_.drawn_rows).get_indexer(chosen)
        covered, clusters = places >= 0, self._posterior().clusters
        draws = clusters.reshape(-1, clusters.shape[2])[:, places[covered]]
        together[np.ix_(covered, covered)] = coclustering(draws)
        return np.where(chosen[:, None] == chosen, 1.0, together)

    def summary(self) -> pd.DataFrame:
        """ArviZ's table for the quantities that relabelling and rotation leave alone."""
        return diagnostics.summary(self._posterior().trace)

    def traces(self) -> dict[str, np.ndarray]:
        """Those quantities and the sampler's statistics, by name: (chains, draws, ...) each."""
        return self._posterior().trace._asdict()

    def to_arviz(self) -> Any:
        """Those quantities and the sampler's statistics, as the installed ArviZ takes them."""
        return diagnostics.to_arviz(self._posterior().trace)

    def _saved_arguments(self) -> dict[str, Any]:
        arguments = super()._saved_arguments() | {"priors": self.priors and asdict(self.priors)}
        if not isinstance(self.column_types, str):
            # JSON's keys are text, so a position would come back as a name.
            names = self.column_names()
            asked = zip(names, detection.declared(self.column_types, names), strict=True)
            arguments["column_types"] = {name: kind for name, kind in asked if kind}
        return arguments

    @classmethod
    def _from_saved(cls, arguments: dict[str, Any]) -> Self:
        fields: dict[str, Any] = {
            name: LogNormal(*value) if isinstance(value, list) else value
            for name, value in (arguments["priors"] or {}).items()
        }
        return super()._from_saved(arguments | {"priors": Priors(**fields) if fields else None})
