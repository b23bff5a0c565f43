"""What the estimators that optimise a map share: its size, its units and its end."""

from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from wmm.estimators import checks
from wmm.estimators.base import Estimator
from wmm.estimators.density import Density
from wmm.estimators.preparation import Prepared
from wmm.estimators.training import Training, answer_rows, in_chunks, training_with_density
from wmm.inference.protocols import Generative
from wmm.inference.runtime.workers import Workers, working

NOISE_FLOOR = 1e-6  # as a share of the columns' mean variance
MOST_JOINT_ROWS = 5000  # starts and stresses hold the distances between all of them


class Map(Estimator):
    """An estimator that an optimiser fits to the centred table."""

    latent_dim: int | Literal["auto"]
    max_iter: int
    converged_: bool
    n_iter_: int

    def _warning(self) -> str | None:
        if self.converged_:
            return None
        return (
            f"The fit was still improving when it stopped, after {self.n_iter_} iteration(s). "
            "Raise max_iter or max_time."
        )

    def _check_arguments(self) -> None:
        checks.check_count("latent_dim", self.latent_dim, "auto")
        checks.check_count("max_iter", self.max_iter)

    def _prepare(self, table: np.ndarray, rng: np.random.Generator) -> Prepared:
        """Shuffle the rows alike in any units, and centre the columns even if not scaling them."""
        prepared = super()._prepare(table, rng)
        # An optimiser's result hangs on the order, which so far hangs on the cells' exact bits.
        heights = np.nan_to_num(prepared.table) @ rng.standard_normal(prepared.table.shape[1])
        prepared = prepared.led_by(rng.permutation(np.argsort(heights, kind="stable")))
        if self.scale:
            return prepared
        units, centre = prepared.scaling, np.nanmean(prepared.table, 0)
        units = units._replace(shift=units.undo(centre))
        return prepared._replace(table=prepared.table - centre, scaling=units)

    def _latent_dim_for(self, prepared: Prepared, most: int = checks.MOST_LATENT_DIM) -> int:
        columns = prepared.table.shape[1]
        if self.latent_dim == "auto":
            return min(2, columns)
        checks.check_latent_dim(self.latent_dim, columns, most)
        return int(self.latent_dim)

    def describe(self) -> dict[str, Any]:
        """A few plain values that say how the fit went."""
        check_is_fitted(self)
        fit = {"iterations": self.n_iter_, "converged": self.converged_}
        return {"latent_dim": self.latent_dim_} | fit


class ProbabilisticMap(Map, Density):
    """A map that generates rows, and whose latent axes are in order of relevance."""

    relevances_: np.ndarray
    noise_variance_: float

    def transform(self, X: ArrayLike, return_std: bool = False) -> Any:
        """Each row's latent point: (rows, latent).

        With `return_std`, also the standard deviations of p(x | row), in the same shape.
        """
        table = self._validated(X)
        with working() as workers:
            rows = self.training_.scaling, table, workers
            points = in_chunks(self._model.locate, *rows)
            return (points, in_chunks(self.fitted_.doubt, *rows)) if return_std else points

    def describe(self) -> dict[str, Any]:
        """A few plain values that say how the fit went."""
        return super().describe() | {
            "noise_variance": self.noise_variance_,
            "relevances": self.relevances_.tolist(),
        }


def noise_floor(prepared: Prepared) -> float:
    """The least noise variance, or ties would buy any density. One coarse column cannot set it."""
    rounding = np.quantile(prepared.rounding, 0.5, method="lower")
    return max(rounding, NOISE_FLOOR * np.nanmean(prepared.table**2))


def training_for(
    model: Generative, prepared: Prepared, held_out: np.ndarray, workers: Workers
) -> Training:
    """The training rows under `model`, mapped on its two most relevant axes."""
    workers.report("Placing rows", 0.95)
    answer = answer_rows(model, prepared.scaling, prepared.original, workers)
    training = training_with_density(prepared, answer, held_out)
    return training._replace(plane=np.eye(answer.latent.shape[1], 2))


def check_joint_rows(value: int) -> None:
    """Refuse a `max_joint_rows` that is too small to fit or too large to hold."""
    checks.check_count("max_joint_rows", value, least=checks.FEWEST_ROWS, most=MOST_JOINT_ROWS)
