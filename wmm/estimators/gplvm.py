"""The Gaussian process latent variable model and its Bayesian form, as scikit-learn estimators."""

from abc import abstractmethod
from typing import Any, Literal, get_args

import numpy as np

from wmm.estimators import checks, maps
from wmm.estimators.base import Seed
from wmm.estimators.geometry import GeometryMixin
from wmm.estimators.missing_values import MissingValues
from wmm.estimators.preparation import Prepared
from wmm.estimators.training import Training
from wmm.inference.modes.embeddings import MAX_TSNE_DIM
from wmm.inference.optimise.back_constraints import Kind
from wmm.inference.optimise.gplvm_fit import KERNELS, STARTS, Options
from wmm.inference.predictive.gplvm_predictor import LatentFit, infer
from wmm.inference.predictive.predictors import Predictor
from wmm.inference.runtime.workers import Workers

Init = Literal["auto", "pca", "isomap", "tsne"]

MOST_AUTO_EXACT_ROWS, AUTO_BASIS = 256, 96
MOST_BASIS, MOST_BAYESIAN_BASIS = 1000, 200
MOST_GRAM_CELLS = 50_000_000  # with gaps, each column has a matrix of its own


class _Family(GeometryMixin, maps.ProbabilisticMap):
    """What the two GP-LVMs share."""

    init: Init
    max_joint_rows: int

    @abstractmethod
    def _options(self, rows: int, latent_dim: int) -> Options:
        """The model for a table with this many fitted rows."""

    def _check_arguments(self) -> None:
        super()._check_arguments()
        checks.check_choice("init", self.init, get_args(Init))
        maps.check_joint_rows(self.max_joint_rows)

    def _starts(self, latent_dim: int) -> tuple[str, ...]:
        possible = tuple(name for name in STARTS if name != "tsne" or latent_dim <= MAX_TSNE_DIM)
        if self.init not in ("auto", *possible):
            raise ValueError(f"init='tsne' needs a latent_dim of at most {MAX_TSNE_DIM}.")
        return possible if self.init == "auto" else (self.init,)

    def _learn(
        self, prepared: Prepared, workers: Workers, rng: np.random.Generator
    ) -> tuple[LatentFit, Training]:
        table = prepared.table
        options = self._options(len(table), self._latent_dim_for(prepared))
        most = MOST_GRAM_CELLS // (options.basis_size or len(table)) ** 2
        if table.shape[1] > most and np.isnan(table).any():
            raise ValueError(
                f"With missing cells this model takes at most {most:,} columns, not "
                f"{table.shape[1]:,}: lower n_inducing, or fill the cells with PPCA.impute."
            )
        fit, held_out = infer(table, maps.noise_floor(prepared), options, workers, rng)
        jacobian = prepared.scaling.log_jacobian(table[: options.joint_rows]).sum()
        account = fit.account._replace(objective=float(fit.account.objective + jacobian))
        if account.failures:
            prepared.notes.append(f"{account.failures} start(s) failed and were left out.")
        return fit._replace(account=account), maps.training_for(fit, prepared, held_out, workers)

    @property
    def _model(self) -> LatentFit:
        return self.fitted_

    def _reference_draw(self) -> Predictor:
        return self._model.ensemble.draw(0)

    def _adopt(self, fitted: LatentFit, training: Training) -> None:
        super()._adopt(fitted, training)
        account, warped = fitted.account, self._reference_draw().warped
        assert warped is not None
        self.relevances_, self.inducing_points_ = fitted.relevances, fitted.inducing
        self.noise_variance_ = float(warped.warp.noise * warped.column_scale[0] ** 2)
        self.objective_, self.init_ = account.objective, account.start
        self.n_iter_, self.converged_ = int(account.iterations), bool(account.converged)

    def describe(self) -> dict[str, Any]:
        """A few plain values that say how the fit went."""
        facts = super().describe()
        size = 0 if self.inducing_points_ is None else len(self.inducing_points_)
        chosen = {"init": self.init_, "n_inducing": size}
        return {"objective": self.objective_} | facts | chosen


class GPLVM(_Family):
    """A map whose points, with a Gaussian process warp, are those of greatest likelihood.

    Parameters
    ----------
    latent_dim
        The dimension of the latent space. "auto" is two, or one for a single column.
    kernel
        "rbf", "matern32", "matern52", or "linear" for dual probabilistic PCA.
    back_constraint
        Makes each point a smooth function of its row: "mlp" is a perceptron, "rbf" has a bump at
        each of up to 400 rows, and "kernel" one at every row.
    stiffness
        How dearly a back-constrained map pays for pulling neighbouring rows apart. At zero only
        the function's smoothness holds them together.
    init
        The starting layout: "pca", "isomap", "tsne", or "auto" to race them by likelihood.
    n_inducing
        The number of inducing points, or None for the exact GP. "auto" is exact up to 256 rows,
        and 96 points above that.
    max_joint_rows
        How many rows are optimised together. A larger table's other rows join in minibatches,
        which refine the warp and the noise.
    scale
        Whether to standardise the columns. Densities are in the table's units either way.
    max_iter
        The most iterations of L-BFGS.
    missing_values, max_time, random_state, verbose
        As for `WarpedMixture`.

    Attributes
    ----------
    embedding_ : (rows, latent)
        `transform` of the training rows, in length scales, so that distances weigh relevance.
    relevances_ : (latent,)
        Each axis's inverse squared length scale, were the points of unit variance. Largest first.
    inducing_points_ : (n_inducing, latent) or None
        In the space of ``embedding_``.
    noise_variance_
        Among the fitted columns.
    objective_
        The log likelihood of the jointly optimised rows given their points, in the table's units.
        With inducing points it is a lower bound.
    log_density_, held_out_log_density_ : (rows,)
        `score_samples` of the training rows, and the same under a warp that has not seen them.
    init_, n_iter_, converged_
        The start that won, and how its optimisation ended.
    """

    def __init__(
        self,
        latent_dim: int | Literal["auto"] = "auto",
        *,
        kernel: Literal["rbf", "matern32", "matern52", "linear"] = "rbf",
        back_constraint: Kind | None = None,
        stiffness: float = 1.0,
        init: Init = "auto",
        n_inducing: int | Literal["auto"] | None = "auto",
        max_joint_rows: int = 4096,
        scale: bool = True,
        missing_values: MissingValues = "auto",
        max_iter: int = 3000,
        max_time: float | None = None,
        random_state: Seed = None,
        verbose: bool = False,
    ) -> None:
        self.latent_dim = latent_dim
        self.kernel = kernel
        self.back_constraint = back_constraint
        self.stiffness = stiffness
        self.init = init
        self.n_inducing = n_inducing
        self.max_joint_rows = max_joint_rows
        self.scale = scale
        self.missing_values = missing_values
        self.max_iter = max_iter
        self.max_time = max_time
        self.random_state = random_state
        self.verbose = verbose

    def _check_arguments(self) -> None:
        super()._check_arguments()
        checks.check_choice("kernel", self.kernel, tuple(KERNELS))
        checks.check_choice("back_constraint", self.back_constraint, (None, *get_args(Kind)))
        checks.check_positive("stiffness", self.stiffness, 0)
        checks.check_count("n_inducing", self.n_inducing, "auto", None, most=MOST_BASIS)
        if self.stiffness == np.inf:
            raise ValueError("stiffness must be finite.")
        if self.stiffness != 1 and self.back_constraint is None:
            raise ValueError("stiffness belongs to a back_constraint, and there is none.")
        if self.kernel == "linear" and self.n_inducing not in ("auto", None):
            raise ValueError("kernel='linear' is exact at any size, so it takes no n_inducing.")

    def _options(self, rows: int, latent_dim: int) -> Options:
        size, starts = self.n_inducing, self._starts(latent_dim)
        if self.kernel == "linear":
            # The finite basis holds the linear term exactly, and PCA starts at its optimum.
            size, starts = 1, ("pca",) if self.init == "auto" else starts
        elif size == "auto":
            size = None if rows <= min(MOST_AUTO_EXACT_ROWS, self.max_joint_rows) else AUTO_BASIS
        if size is None and rows > self.max_joint_rows:
            raise ValueError(
                f"n_inducing=None takes at most max_joint_rows={self.max_joint_rows:,} rows, "
                f"not {rows:,}: use n_inducing='auto'."
            )
        return Options(
            latent_dim,
            self.kernel,
            starts,
            size or 0,
            self.max_iter,
            self.max_joint_rows,
            constraint=self.back_constraint,
            stiffness=float(self.stiffness),
        )


class BayesianGPLVM(_Family):
    """A GP-LVM with its points integrated out variationally, which switches off unused axes.

    The kernel is the RBF. Attributes are those of `GPLVM`, but ``objective_`` is a lower bound on
    the log evidence, and an axis that the table does not need has a relevance near zero.

    Parameters
    ----------
    latent_dim
        The most latent dimensions. "auto" is two, or one for a single column.
    n_inducing
        The number of inducing points.
    init, max_joint_rows, scale, missing_values, max_iter, max_time, random_state, verbose
        As for `GPLVM`.
    """

    def __init__(
        self,
        latent_dim: int | Literal["auto"] = "auto",
        *,
        init: Init = "auto",
        n_inducing: int = 50,
        max_joint_rows: int = 2048,
        scale: bool = True,
        missing_values: MissingValues = "auto",
        max_iter: int = 3000,
        max_time: float | None = None,
        random_state: Seed = None,
        verbose: bool = False,
    ) -> None:
        self.latent_dim = latent_dim
        self.init = init
        self.n_inducing = n_inducing
        self.max_joint_rows = max_joint_rows
        self.scale = scale
        self.missing_values = missing_values
        self.max_iter = max_iter
        self.max_time = max_time
        self.random_state = random_state
        self.verbose = verbose

    def _check_arguments(self) -> None:
        super()._check_arguments()
        checks.check_count("n_inducing", self.n_inducing, most=MOST_BAYESIAN_BASIS)

    def _options(self, rows: int, latent_dim: int) -> Options:
        work = self.n_inducing, self.max_iter, self.max_joint_rows
        return Options(latent_dim, "rbf", self._starts(latent_dim), *work, is_bayesian=True)
