"""Probabilistic PCA, as a scikit-learn estimator."""

from typing import Any, Literal

import numpy as np

from wmm.estimators.base import Seed
from wmm.estimators.maps import ProbabilisticMap, noise_floor, training_for
from wmm.estimators.missing_values import MissingValues
from wmm.estimators.preparation import Prepared
from wmm.estimators.training import Training
from wmm.inference.optimise.ppca import LinearFit, fit_linear
from wmm.inference.predictive.held_out import FOLDS
from wmm.inference.runtime.workers import Workers

MOST_LATENT_DIM = 100
ROWS_A_PARAMETER = 100  # above which a row flatters itself by under a hundredth of a nat


class PPCA(ProbabilisticMap):
    """Probabilistic PCA: a Gaussian near a plane. In closed form, or by EM if cells are missing.

    Parameters
    ----------
    latent_dim
        The dimension of the plane. "auto" is two, or one for a single column.
    scale
        Whether to standardise the columns. Densities are in the table's units either way.
    max_iter
        The most steps of EM.
    missing_values, max_time, random_state, verbose
        As for `WarpedMixture`.

    Attributes
    ----------
    embedding_ : (rows, latent)
        The rows' expected latent points, whose prior is N(0, I).
    components_ : (latent, columns)
        How far a unit step along each latent axis moves a row, in the table's units.
    relevances_ : (latent,)
        The variance along each component, above the noise, among the fitted columns.
    noise_variance_
        Among the fitted columns.
    log_density_, held_out_log_density_ : (rows,)
        `score_samples` of the training rows, and the same under fits without each eighth of them.
    n_iter_, converged_
        The closed form counts as one step.
    """

    def __init__(
        self,
        latent_dim: int | Literal["auto"] = "auto",
        *,
        scale: bool = True,
        missing_values: MissingValues = "auto",
        max_iter: int = 1000,
        max_time: float | None = None,
        random_state: Seed = None,
        verbose: bool = False,
    ) -> None:
        self.latent_dim = latent_dim
        self.scale = scale
        self.missing_values = missing_values
        self.max_iter = max_iter
        self.max_time = max_time
        self.random_state = random_state
        self.verbose = verbose

    def _learn(
        self, prepared: Prepared, workers: Workers, rng: np.random.Generator
    ) -> tuple[LinearFit, Training]:
        table, latent_dim = prepared.table, self._latent_dim_for(prepared, MOST_LATENT_DIM)
        settings = latent_dim, noise_floor(prepared), self.max_iter
        workers.report("Fitting", 0.0)
        fit = fit_linear(table, *settings, is_late=lambda: workers.spent() > 0.6)
        is_large = len(table) > ROWS_A_PARAMETER * table.shape[1] * (latent_dim + 1)
        held_out = np.zeros(0 if is_large else len(table))
        for fold in range(min(FOLDS, len(held_out))):
            workers.report("Holding out rows", 0.3 + 0.6 * fold / FOLDS)
            others = np.delete(table, np.s_[fold::FOLDS], axis=0)
            refit = fit_linear(
                others, *settings, start=fit.factors, is_late=lambda: workers.spent() > 0.9
            )
            held_out[fold::FOLDS] = refit.answer(table[fold::FOLDS]).log_density()
        training = training_for(fit, prepared, held_out, workers)
        objective = np.asarray(training.log_density)[prepared.order].sum()
        return fit._replace(objective=float(objective)), training

    @property
    def _model(self) -> LinearFit:
        return self.fitted_

    def _adopt(self, fitted: LinearFit, training: Training) -> None:
        super()._adopt(fitted, training)
        units, factors = training.scaling, fitted.factors
        self.components_ = factors.loadings[:, units.source] * units.scale
        self.relevances_ = (factors.loadings**2).sum(1)
        self.noise_variance_ = float(factors.noise)
        self.n_iter_, self.converged_ = max(fitted.iterations, 1), bool(fitted.converged)

    def describe(self) -> dict[str, Any]:
        """A few plain values that say how the fit went."""
        facts = super().describe()
        # Formats 1 and 2 do not say which rows were fitted.
        return {"objective": self.fitted_.objective or float(self.log_density_.sum())} | facts
