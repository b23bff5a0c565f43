"""The density of the user's rows: probabilities for counts and levels, and densities for the rest.

Only the unwarped mixtures can integrate over an interval. So a warped posterior gives the density
of the fine columns, and they give the probability of the coarse ones given those, as they do for
categories. For a fine count they give only the small step from a density to a probability.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp

from wmm.estimators.scaling import Scaling
from wmm.inference.protocols import Answer
from wmm.inference.summaries.clusters import WarpedLevel
from wmm.inference.tree.answers import Level, Placed
from wmm.inference.tree.intervals import Intervals
from wmm.inference.tree.survey import MAX_ROWS


class Typed(NamedTuple):
    """A model of hidden values, and the scaling that makes cells of them."""

    model: Level | WarpedLevel
    units: Scaling

    def place(self, rows: np.ndarray) -> Placed:
        """For the user's (rows, columns)."""
        placed = self.model.place(standard := self.units.apply(rows))
        log_densities, cells = placed.log_densities, self._intervals(rows)
        if cells is not None:
            standard, log_densities = (
                cells.exact(),
                self._log_probabilities(cells, log_densities, standard),
            )
        gain = self.units.log_jacobian(standard) + self.units.log_weight(rows)
        return placed._replace(log_densities=log_densities + gain[:, None])

    def answer(self, rows: np.ndarray) -> Answer:
        """The same, at the model's level."""
        level = self.model if isinstance(self.model, Level) else self.model.level
        return level.answer_from(self.place(rows))

    def held_out(self, rows: np.ndarray, fitted: np.ndarray, of_numbers: np.ndarray) -> np.ndarray:
        """The log densities that the first of the user's fitted `rows` would have if left out.

        `fitted` is the table as the model saw it, and `of_numbers` any posterior's for its rows.
        """
        rows = rows[: MAX_ROWS if isinstance(self.model, Level) else len(of_numbers)]
        standard, cells = self.units.apply(rows), self._intervals(rows)
        if isinstance(self.model, Level):
            found = self.model.quick.held_out_densities(standard, cells)
        elif cells is None:
            found = self.model.held_out_densities(of_numbers, standard)
        else:
            found = self._held_out_warped(self.model, cells, fitted[: len(rows)], of_numbers)
        standard = standard if cells is None else cells.exact()
        return found + self.units.log_jacobian(standard) + self.units.log_weight(rows)

    def _intervals(self, rows: np.ndarray) -> Intervals | None:
        supports, standardise = self.units.supports, self.units.standardise
        if not supports.discrete and supports.limits is None:
            return None
        cells = self.units.fitted_cells(rows)
        lower, upper = (
            np.where(np.isinf(end), end, standardise(end)) for end in supports.intervals(cells)
        )
        is_coarse = np.isin(
            np.arange(cells.shape[1]), () if supports.coarse is None else supports.coarse
        )
        return Intervals(
            standardise(supports.hide(supports.nearest(cells))), lower, upper, is_coarse
        )

    def _log_probabilities(self, cells: Intervals, known: np.ndarray, at: np.ndarray) -> np.ndarray:
        """(rows, draws). The model's own log densities are `known` for the points `at`."""
        if isinstance(self.model, Level):
            return self.model.quick.density.log_probabilities(cells)
        density, columns = self.model.level.quick.density, self.model.columns
        fine = self._fine(self.model, cells)
        if not np.array_equal(fine, at, equal_nan=True):
            known = self._of_posterior(self.model, columns.numbers(fine))
        whole, part = density.log_probabilities(cells), density.score(fine)[0]
        return known + (logsumexp(whole, axis=1) - logsumexp(part, axis=1))[:, None]

    def _held_out_warped(
        self, model: WarpedLevel, cells: Intervals, fitted: np.ndarray, of_numbers: np.ndarray
    ) -> np.ndarray:
        """The posterior's optimism is known for whole rows, and shared evenly by their columns."""
        quick, numbers, fine = model.level.quick, model.columns.numbers, self._fine(model, cells)
        found = of_numbers.copy()
        if cells.is_coarse.any():
            whole, part = (
                _mean(self._of_posterior(model, numbers(each))) for each in (fitted, fine)
            )
            found = part - (whole - of_numbers) * (1 - numbers(cells.is_coarse[None]).mean())
        rest = _mean(quick.density.log_probabilities(cells)) - _mean(quick.density.score(fine)[0])
        unseen = quick.held_out_densities(cells.points, cells) - quick.held_out_densities(fine)
        rest[: len(unseen)] = unseen
        return found + rest

    @staticmethod
    def _fine(model: WarpedLevel, cells: Intervals) -> np.ndarray:
        return np.where(cells.is_coarse | (model.columns.n_levels > 0), np.nan, cells.points)

    @staticmethod
    def _of_posterior(model: WarpedLevel, numbers: np.ndarray) -> np.ndarray:
        if np.isnan(numbers).all():
            return np.zeros((len(numbers), len(model.ensemble.translations)))
        return model.ensemble.answer(numbers).log_densities


def _mean(log_densities: np.ndarray) -> np.ndarray:
    return logsumexp(log_densities, axis=1) - np.log(log_densities.shape[1])
