"""NeuroScale, as a scikit-learn estimator."""

from typing import Any, Literal, get_args

import numpy as np

from wmm.estimators import checks, maps
from wmm.estimators.base import Seed
from wmm.estimators.missing_values import MissingValues
from wmm.estimators.preparation import Prepared
from wmm.estimators.training import Training, in_chunks, training_of
from wmm.inference.optimise.back_constraints import Kind, Mapping
from wmm.inference.optimise.neuroscale import StressFit, train
from wmm.inference.runtime.workers import Workers


class NeuroScale(maps.Map):
    """A smooth function from rows to a map that keeps their distances. It has no density.

    Parameters
    ----------
    latent_dim
        The dimension of the map. "auto" is two, or one for a single column.
    mapping
        "mlp", "rbf" or "kernel", as for `GPLVM`'s back constraint.
    stress
        "sammon" weighs each pair of rows by its closeness, and "mds" weighs all alike.
    max_joint_rows
        The function is trained on the pairs among at most this many rows, chosen at random.
    scale
        Whether to standardise the columns.
    max_iter
        The most iterations of L-BFGS.
    missing_values, max_time, random_state, verbose
        As for `WarpedMixture`.

    Attributes
    ----------
    embedding_ : (rows, latent)
        `transform` of the training rows, in the units of the fitted columns.
    stress_
        Σ w (d − δ)² / Σ w d² over the trained pairs, at distances d in the table and δ on the map.
    n_iter_, converged_
        How the optimisation ended.
    """

    def __init__(
        self,
        latent_dim: int | Literal["auto"] = "auto",
        *,
        mapping: Kind = "rbf",
        stress: Literal["sammon", "mds"] = "sammon",
        max_joint_rows: int = 2048,
        scale: bool = True,
        missing_values: MissingValues = "auto",
        max_iter: int = 3000,
        max_time: float | None = None,
        random_state: Seed = None,
        verbose: bool = False,
    ) -> None:
        self.latent_dim = latent_dim
        self.mapping = mapping
        self.stress = stress
        self.max_joint_rows = max_joint_rows
        self.scale = scale
        self.missing_values = missing_values
        self.max_iter = max_iter
        self.max_time = max_time
        self.random_state = random_state
        self.verbose = verbose

    def _check_arguments(self) -> None:
        super()._check_arguments()
        checks.check_choice("mapping", self.mapping, get_args(Kind))
        checks.check_choice("stress", self.stress, ("sammon", "mds"))
        maps.check_joint_rows(self.max_joint_rows)

    def _learn(
        self, prepared: Prepared, workers: Workers, rng: np.random.Generator
    ) -> tuple[StressFit, Training]:
        head, latent_dim = prepared.table[: self.max_joint_rows], self._latent_dim_for(prepared)
        is_sammon = self.stress == "sammon"
        fit = train(head, latent_dim, self.mapping, is_sammon, self.max_iter, workers, rng)
        if len(head) < len(prepared.table):
            prepared.notes.append(f"The mapping was trained on {len(head):,} of the rows.")
        embedding = in_chunks(fit.mapping.locate, prepared.scaling, prepared.original, workers)
        return fit, training_of(prepared, embedding)

    @property
    def _model(self) -> Mapping:
        return self.fitted_.mapping

    def _adopt(self, fitted: StressFit, training: Training) -> None:
        super()._adopt(fitted, training)
        self.stress_ = fitted.stress
        self.n_iter_, self.converged_ = int(fitted.iterations), bool(fitted.converged)

    def describe(self) -> dict[str, Any]:
        """A few plain values that say how the fit went."""
        facts = super().describe()
        return {"stress": self.stress_} | facts
