"""What the three grid estimators share: arguments, the first map, and questions about any map."""

import math
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from functools import partial
from numbers import Integral, Real
from operator import itemgetter
from typing import Any, ClassVar, Literal, NamedTuple

import jax
import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from wmm.estimators import checks
from wmm.estimators.base import Seed
from wmm.estimators.density import COMPLETIONS, Imputation, completed_together
from wmm.estimators.gtm import design
from wmm.estimators.gtm.coding import Coding, Noise, check_noise
from wmm.estimators.gtm.mixed import MixedDensity
from wmm.estimators.missing_values import MissingValues
from wmm.estimators.preparation import Prepared, prepare
from wmm.estimators.training import MOST_SHOWN_ROWS, Training, training_with_density
from wmm.inference.gtm import atlas, em, fitting, start, surface
from wmm.inference.gtm.held_out import held_out_densities
from wmm.inference.gtm.timeline import Timeline
from wmm.inference.protocols import Answer
from wmm.inference.runtime.workers import Workers, interruptible, working
from wmm.memory import MAX_CELLS
from wmm.models.gtm.latent import Rows
from wmm.models.gtm.maps import Map
from wmm.models.gtm.sheet import Sheet

MOST_BASIS_SIZE = 30


class Core(NamedTuple):
    """What every grid estimator learns."""

    sheet: Sheet
    maps: Map  # each array has a first axis over the maps, so that the record can be saved
    blank: Map  # with the same noise, from which any new map starts
    coding: Coding
    history: em.History


class GridDensity(MixedDensity):
    """A density made of maps from a grid. `wmm.GTM` describes the arguments."""

    _sizes: ClassVar[design.Sizes]

    def __init__(
        self,
        grid_size: int | Literal["auto"] = "auto",
        *,
        basis_size: int | Literal["auto"] = "auto",
        basis_width: float = 0.6,
        alpha: float = 0.5,
        noise: Noise = "auto",
        covariance: design.Covariance = "auto",
        saliency: bool = False,
        max_iter: int = 500,
        tol: float = 3e-4,
        scale: bool = True,
        missing_values: MissingValues = "auto",
        max_time: float | None = None,
        random_state: Seed = None,
        verbose: bool = False,
    ) -> None:
        self.grid_size = grid_size
        self.basis_size = basis_size
        self.basis_width = basis_width
        self.alpha = alpha
        self.noise = noise
        self.covariance = covariance
        self.saliency = saliency
        self.max_iter = max_iter
        self.tol = tol
        self.scale = scale
        self.missing_values = missing_values
        self.max_time = max_time
        self.random_state = random_state
        self.verbose = verbose

    @property
    @abstractmethod
    def _model(self) -> atlas.Atlas | Timeline: ...

    def _check_arguments(self) -> None:
        for name, most in ("grid_size", self._sizes.grid), ("basis_size", MOST_BASIS_SIZE):
            checks.check_count(name, getattr(self, name), "auto", least=2, most=most)
        for name in "basis_width", "alpha":
            if not (isinstance(value := getattr(self, name), Real) and 1e-6 <= float(value) <= 1e6):
                raise ValueError(f"{name} must be a number from 1e-6 to 1e6, not {value!r}.")
        checks.check_count("max_iter", self.max_iter)
        checks.check_positive("tol", self.tol, 0)
        check_noise(self.noise)
        design.check_covariance(self.covariance, self.saliency)

    def _prepare(self, table: np.ndarray, rng: np.random.Generator) -> Prepared:
        standard = prepare(table, self.column_names(), True, rng)
        return design.in_own_units(standard, self._coding, self.scale)

    def _warning(self) -> str | None:
        if self.converged_ or not self.tol:
            return None
        return "EM stopped before the objective settled: raise max_iter, tol or max_time."

    def _effort(self) -> em.Effort:
        return em.Effort(self.max_iter, self.tol)

    def _first_fit(
        self, prepared: Prepared, rows: Rows, workers: Workers, sizes: tuple[int, int] | None = None
    ) -> tuple[em.Model, em.History, Map]:
        """One map of all the rows, and the blank map with the same noise."""
        names = self.column_names()
        plan = design.design_of(prepared, self._coding, names, self.covariance, self.saliency)
        outputs = prepared.table.shape[1] + sum(map(len, plan.levels))
        grid, basis = sizes or self._sizes.choose(
            self.grid_size, self.basis_size, len(rows.table), outputs, self.saliency
        )
        sheet, effort = start.new_sheet(grid, basis, self.basis_width, self.alpha), self._effort()
        if self.covariance == "blocks":
            plan = fitting.with_found_blocks(plan, sheet, rows, effort, workers)
        blank = start.blank_map(plan, sheet)
        return *fitting.fit_map(blank, sheet, rows, effort, workers), blank

    def _training(
        self, prepared: Prepared, answer: Answer, model: em.Model, rows: Rows, workers: Workers
    ) -> Training:
        """A table that is kept whole gets its held-out densities only once they are asked for."""
        if len(rows.table) <= MOST_SHOWN_ROWS:
            return training_with_density(prepared, answer, np.zeros(0))._replace(held_out=None)
        held_out = held_out_densities(rows, partial(fitting.one_more_step, model, workers), workers)
        return training_with_density(prepared, answer, held_out)

    def _kept_rows(self) -> Rows:
        """The rows that were fitted, if there were few enough to keep."""
        return atlas.unordered(self.training_.scaling.apply(self.training_.shown_table))

    @property
    def held_out_log_density_(self) -> np.ndarray:
        check_is_fitted(self)
        training, rows = self.training_, self.training_.shown_rows
        if training.held_out is None:
            kept, scores = self._kept_rows(), self.log_density_.copy()
            with working(self.max_time) as workers, interruptible(workers.stop):
                given = self._model.model, self.fitted_.core.blank, self._effort(), workers
                found = held_out_densities(kept, partial(fitting.refit, *given), workers)
            found += training.scaling.log_jacobian(kept.table)
            scores[rows] = np.where(np.isnan(kept.table).all(1), scores[rows], found)
            # Repeats that were fitted once take the score of that one.
            twins = pd.Series(scores[rows]).groupby(training.hashes[rows]).first()
            others = np.setdiff1d(np.flatnonzero(np.isin(training.hashes, twins.index)), rows)
            scores[others] = twins[training.hashes[others]]
            self.training_ = training._replace(held_out=scores)
        return super().held_out_log_density_

    def _core(self, sheet: Sheet, maps: Sequence[Map], blank: Map, history: em.History) -> Core:
        return Core(
            sheet, jax.tree.map(lambda *each: np.stack(each), *maps), blank, self._coding, history
        )

    def _adopt(self, fitted: Any, training: Training) -> None:
        super()._adopt(fitted, training)
        self._sheet, stacked, history = fitted.core.sheet, fitted.core.maps, fitted.core.history
        count = len(stacked.parts[0].columns)
        self._maps = tuple(jax.tree.map(itemgetter(at), stacked) for at in range(count))
        self.grid_ = self._sheet.nodes
        self.grid_size_ = math.isqrt(len(self.grid_))
        self.basis_size_ = math.isqrt(len(self._sheet.basis.centres))
        self.objective_, self.pruned_, self.n_iter_, self.converged_ = history
        names, units, top = self.column_names(), training.scaling, self._maps[0]
        self.saliency_ = top.salient and top.salient.saliency[units.source] * (units.scale != 0)
        self.blocks_ = top.blocks and [
            [names[at] for at in units.kept[top.blocks.columns[top.blocks.groups == group]]]
            for group in pd.unique(top.blocks.groups)
        ]

    def describe(self) -> dict[str, Any]:
        """A few plain values that sum up the fit."""
        check_is_fitted(self)
        facts: dict[str, Any] = {
            "grid_size": self.grid_size_,
            "basis_size": self.basis_size_,
            "iterations": int(self.n_iter_),
            "converged": bool(self.converged_),
            "objective": float(self.objective_[-1]),
        }
        if discrete := {name: kind for name, kind in self.noise_.items() if kind != "gaussian"}:
            facts["noise"] = discrete
        if self.blocks_ is not None:
            facts["blocks"] = [block for block in self.blocks_ if len(block) > 1]
        if self.saliency_ is not None:
            saliency = pd.Series(self.saliency_, list(self.noise_))
            facts["saliency"] = saliency.sort_values(ascending=False, kind="stable").to_dict()
        return facts

    def responsibilities(self, X: ArrayLike, *, node: int = 0) -> np.ndarray:
        """The probability that each row came from each point of `grid_`: (rows, grid points).

        Here and below, `node` picks a map of a hierarchy. Other models have only map 0.
        """
        rows = self._standard(X)
        return self._gathered(self._placer(node).posteriors(rows), len(rows))

    def modes(self, X: ArrayLike, *, node: int = 0) -> np.ndarray:
        """Each row's likeliest grid point: (rows, 2).

        Where it is far from the row's mean, which `transform` gives, the sheet is folded.
        """
        rows = self._standard(X)
        points = np.empty((len(rows), 2))
        for at, shares in self._placer(node).posteriors(rows):
            points[at] = self.grid_[shares.argmax(1)]
        return points

    def inverse_transform(self, Z: ArrayLike, *, node: int = 0) -> np.ndarray:
        """The expected row at each of the (n, 2) points: (n, columns)."""
        points = self._latent_points(Z)
        return self.training_.scaling.undo(self._placer(node).unlocate(points))

    def magnification(self, Z: ArrayLike | None = None, *, node: int = 0) -> np.ndarray:
        """√det JᵀJ at (n, 2) points, or else at `grid_`: how much the warp enlarges an area.

        Lengths are in standardised units, and by Fisher's metric for discrete columns.
        """
        return surface.magnification(self._map(node), self._sheet.basis, self._points(Z))

    def curvature(
        self, Z: ArrayLike | None = None, *, direction: ArrayLike | None = None, node: int = 0
    ) -> surface.Curvature:
        """The directional curvature at (n, 2) points, or else at `grid_`.

        Parameters
        ----------
        direction
            A latent vector. If not given, each point takes the one in which the sheet bends most.
        """
        along = None if direction is None else np.asarray(direction, float)
        if along is not None and not (along.shape == (2,) and 0 < np.linalg.norm(along) < np.inf):
            raise ValueError(f"direction must be two finite numbers, not both zero: {direction!r}.")
        return surface.curvature(self._map(node), self._sheet.basis, self._points(Z), along)

    def _imputations(
        self, table: np.ndarray, coverage: float
    ) -> Iterator[tuple[np.ndarray, Imputation]]:
        """In a sequence the other rows bear on a gap, so all pass through the model first."""
        units, model, most = self.training_.scaling, self._model, completed_together(table)
        rows = units.apply(table)
        for stretch, shares in model.posteriors(rows):
            wanting = np.flatnonzero(np.isnan(table[stretch]).any(1))
            for some in (wanting[at : at + most] for at in range(0, len(wanting), most)):
                at, known = stretch.start + some, iter([(slice(None), shares[some])])
                rng = np.random.default_rng(0)
                drawn = atlas.completions(model.model, rows[at], known, COMPLETIONS, rng)
                yield at, self._summary(coverage)(units.undo(drawn))

    def _standard(self, X: ArrayLike) -> np.ndarray:
        table = self._validated(X)
        return self.training_.scaling.apply(table)

    def _points(self, Z: ArrayLike | None) -> np.ndarray:
        return self.grid_ if Z is None else self._latent_points(Z)

    def _map(self, node: int) -> Map:
        check_is_fitted(self)
        if not (isinstance(node, Integral) and 0 <= node < len(self._maps)):
            raise ValueError(f"node must be from 0 to {len(self._maps) - 1}, not {node!r}.")
        return self._maps[node]

    def _placer(self, node: int) -> atlas.Atlas | Timeline:
        """The model that says where rows lie on one map."""
        one = self._map(node)
        return atlas.Atlas(atlas.alone(self._sheet, one))

    def _gathered(self, posteriors: atlas.Posteriors, rows: int) -> np.ndarray:
        self._check_room(rows)
        whole = np.empty((rows, len(self.grid_)))
        for at, shares in posteriors:
            whole[at] = shares
        return whole

    def _check_room(self, rows: int) -> None:
        """Refuse to hold a number for every grid point and each of too many rows."""
        if rows > (most := MAX_CELLS // len(self.grid_)):
            raise ValueError(f"This grid can take at most {most:,} rows at once, not {rows:,}.")
