"""What the three grid estimators share: arguments, the first map, and questions about any map."""

import math
from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from numbers import Integral, Real
from operator import itemgetter
from typing import Any, ClassVar, Literal, NamedTuple

import jax
import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.stats import mode
from sklearn.utils.validation import check_is_fitted, validate_data

from wmm.estimators import checks
from wmm.estimators.base import Seed
from wmm.estimators.density import COMPLETIONS, Density, Imputation, completed_together
from wmm.estimators.gtm import design, kinds
from wmm.estimators.preparation import Prepared, prepare
from wmm.estimators.training import MOST_SHOWN_ROWS, Training, training_with_density
from wmm.inference.answers import Answer
from wmm.inference.gtm import atlas, em, start, surface
from wmm.inference.gtm.grouping import find_groups
from wmm.inference.gtm.held_out import going_on, held_out_densities
from wmm.inference.gtm.timeline import Timeline
from wmm.inference.workers import Workers
from wmm.models.gtm.discrete import is_flag
from wmm.models.gtm.latent import Independent, Prior, Rows
from wmm.models.gtm.maps import Map
from wmm.models.gtm.sheet import Sheet

MOST_BASIS_SIZE = 30
MOST_OUTPUTS = 20_000_000  # grid points × columns, where a category counts as a column


class Sizes(NamedTuple):
    """How an estimator chooses its sizes, each of which is a number along one side."""

    rows_a_bump: int
    basis: int  # the most that is chosen
    fineness: int  # grid points for each bump
    grid: int  # the most that is allowed


class Core(NamedTuple):
    """What every grid estimator learns."""

    sheet: Sheet
    maps: Map  # each array has a first axis over the maps, so that the record can be saved
    blank: Map  # with the same noise, from which any new map starts
    coding: kinds.Coding
    history: em.History


class GridDensity(Density):
    """A density made of maps from a grid. `wmm.GTM` describes the arguments."""

    _sizes: ClassVar[Sizes]

    def __init__(
        self,
        grid_size: int | Literal["auto"] = "auto",
        *,
        basis_size: int | Literal["auto"] = "auto",
        basis_width: float = 0.6,
        alpha: float = 0.5,
        noise: kinds.Noise = "auto",
        covariance: design.Covariance = "auto",
        saliency: bool = False,
        max_iter: int = 500,
        tol: float = 3e-4,
        scale: bool = True,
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
        kinds.check_noise(self.noise)
        design.check_covariance(self.covariance, self.saliency)

    def _validated(self, X: ArrayLike, reset: bool = False) -> np.ndarray:
        if reset:
            typed = kinds.read_types(X, self.noise)
            table = super()._validated(kinds.as_numbers(X, typed), reset)
            self._coding = kinds.settle(table, self.column_names(), self.noise, typed)
        else:
            check_is_fitted(self)
            # Columns in another order are to be refused as such, and not for their cells.
            names = list(getattr(self, "feature_names_in_", []))
            if names and list(getattr(X, "columns", names)) != names:
                validate_data(self, X, reset=False, skip_check_array=True)
            table = super()._validated(kinds.as_numbers(X, self._coding))
        kinds.check_cells(table, self.column_names(), self._coding)
        return table

    def _prepare(self, table: np.ndarray, rng: np.random.Generator) -> Prepared:
        standard = prepare(table, self.column_names(), True, rng)
        return design.in_own_units(standard, self._coding, self.scale)

    def _warning(self) -> str | None:
        if self.converged_ or not self.tol:
            return None
        return "EM stopped before the objective settled: raise max_iter, tol or max_time."

    def _effort(self) -> em.Effort:
        return em.Effort(self.max_iter, self.tol)

    def _first_prior(self, sheet: Sheet) -> Prior:
        return Independent(np.ones(1))

    def _first_fit(
        self, prepared: Prepared, rows: Rows, workers: Workers
    ) -> tuple[em.Model, em.History, Map]:
        """One map of all the rows, and the blank map with the same noise."""
        names = self.column_names()
        plan = design.design_of(prepared, self._coding, names, self.covariance, self.saliency)
        sheet = self._new_sheet(
            len(rows.table), prepared.table.shape[1] + sum(map(len, plan.levels))
        )

        if self.covariance == "blocks":
            sample = em.sample_of(rows)
            full = self._fit_map(start.blank_map(plan, sheet), sheet, sample, workers)[0].maps[0]
            assert full.blocks is not None
            plan = plan._replace(groups=find_groups(full.blocks.covariance, len(sample.table)))
        blank = start.blank_map(plan, sheet)
        return *self._fit_map(blank, sheet, rows, workers), blank

    def _fit_map(
        self, blank: Map, sheet: Sheet, rows: Rows, workers: Workers
    ) -> tuple[em.Model, em.History]:
        first = start.first_map(blank, sheet, rows)
        model = em.Model(sheet, (first,), self._first_prior(sheet))
        return em.fit(model, rows, self._effort(), workers)

    def _training(
        self, prepared: Prepared, answer: Answer, model: em.Model, rows: Rows, workers: Workers
    ) -> Training:
        """A table that is kept whole gets its held-out densities only once they are asked for."""
        if len(rows.table) <= MOST_SHOWN_ROWS:
            return training_with_density(prepared, answer, np.zeros(0))._replace(held_out=None)
        held_out = held_out_densities(rows, partial(going_on, model, workers), workers)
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
            with self._working() as workers:
                found = held_out_densities(kept, partial(self._refit, workers), workers)
            found += training.scaling.log_jacobian(kept.table)
            scores[rows] = np.where(np.isnan(kept.table).all(1), scores[rows], found)
            # Repeats that were fitted once take the score of that one.
            twins = pd.Series(scores[rows]).groupby(training.hashes[rows]).first()
            others = np.setdiff1d(np.flatnonzero(np.isin(training.hashes, twins.index)), rows)
            scores[others] = twins[training.hashes[others]]
            self.training_ = training._replace(held_out=scores)
        return super().held_out_log_density_

    def _refit(self, workers: Workers, rows: Rows) -> em.Model:
        """A fit from a new start, since a sheet keeps the folds that its rows helped it to find."""
        model, blank = self._model.model, self.fitted_.core.blank
        if workers.spent() >= em.FITTING_TIME:
            return going_on(model, workers, rows)
        if len(model.maps) == 1:
            again = self._fit_map(blank, model.sheet, rows, workers)[0]
        else:
            labels = atlas.Atlas(model).answer(rows.table).probabilities.argmax(1)
            first = start.first_mixture(blank, model.sheet, rows, labels)
            again = em.fit(first, rows, self._effort(), workers)[0]
        # A refit that ran out of time is far worse than the model that it stands for.
        return again if workers.spent() < em.FITTING_TIME else going_on(model, workers, rows)

    def _new_sheet(self, rows: int, outputs: int) -> Sheet:
        sizes, grid, basis = self._sizes, self.grid_size, self.basis_size
        if basis == "auto":
            basis = int(np.clip(round(np.sqrt(rows / sizes.rows_a_bump)), 2, sizes.basis))
            basis = basis if grid == "auto" else min(basis, max(2, grid // 2))
        if grid == "auto":
            # Saliency costs an exponential for every column where the others need one in all.
            grid = int(np.clip(basis * (2 if self.saliency else sizes.fineness), 10, sizes.grid))
        if basis > grid:
            raise ValueError(f"basis_size={basis} cannot be more than grid_size={grid}.")
        if grid**2 * outputs > MOST_OUTPUTS:
            most = int(np.sqrt(MOST_OUTPUTS / outputs))
            raise ValueError(
                f"With this many columns, grid_size can be at most {most}, not {grid}."
            )
        return start.new_sheet(grid, basis, self.basis_width, self.alpha)

    def _core(self, sheet: Sheet, maps: Sequence[Map], blank: Map, history: em.History) -> Core:
        return Core(
            sheet, jax.tree.map(lambda *each: np.stack(each), *maps), blank, self._coding, history
        )

    def _adopt(self, fitted: Any, training: Training) -> None:
        super()._adopt(fitted, training)
        self._sheet, stacked, _, self._coding, history = fitted.core
        count = len(stacked.parts[0].columns)
        self._maps = tuple(jax.tree.map(itemgetter(at), stacked) for at in range(count))
        self.grid_ = self._sheet.nodes
        self.grid_size_ = math.isqrt(len(self.grid_))
        self.basis_size_ = math.isqrt(len(self._sheet.basis.centres))
        self.objective_, self.pruned_, self.n_iter_, self.converged_ = history
        names, units, top = self.column_names(), training.scaling, self._maps[0]
        self.noise_ = dict(zip(names, self._coding.kinds, strict=True))
        labelled = zip(names, self._coding.labels, strict=True)
        self.categories_ = {name: labels for name, labels in labelled if labels}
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
            facts["saliency"] = dict(zip(self.noise_, self.saliency_.tolist(), strict=True))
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
                yield at, self._summed_up(units.undo(drawn), coverage)

    def _summed_up(self, drawn: np.ndarray, coverage: float) -> Imputation:
        """`Imputation.of`, but with the mode and no interval for a category."""
        found = Imputation.of(drawn, coverage)
        nominal = [levels is not None and not is_flag(levels) for levels in self._coding.levels]
        if any(nominal):
            found.values[:, nominal] = mode(drawn[:, :, nominal], axis=1).mode
            found.lower[:, nominal] = found.upper[:, nominal] = np.nan
        return found

    def decode(self, rows: ArrayLike) -> pd.DataFrame:
        """Rows from `sample`, `impute` or `inverse_transform`, with words for their codes."""
        check_is_fitted(self)
        frame = pd.DataFrame(np.asarray(rows, float), columns=self.column_names())
        for name, labels in self.categories_.items():
            frame[name] = pd.Categorical.from_codes(
                frame[name].round().fillna(-1).astype(int), labels
            )
        return frame

    def _partial_row(self, given: Mapping[str | int, Any]) -> np.ndarray:
        names, coded = self.column_names(), dict(given)
        for column, value in given.items():
            if isinstance(value, str):
                labels = self._coding.labels[checks.position("given", column, names)] or []
                if value not in labels:
                    raise ValueError(f"given has {value!r}, which is no category of {column!r}.")
                coded[column] = labels.index(value)
        row = super()._partial_row(coded)
        kinds.check_cells(row, names, self._coding)
        return row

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
        if rows > (most := checks.MOST_CELLS // len(self.grid_)):
            raise ValueError(f"This grid can take at most {most:,} rows at once, not {rows:,}.")

    def _saved_arguments(self) -> dict[str, Any]:
        arguments, names = super()._saved_arguments(), self.column_names()
        if isinstance(self.noise, Mapping):
            # JSON's keys are text, so a position would come back as a name.
            arguments["noise"] = {
                names[checks.position("noise", column, names)]: kind
                for column, kind in self.noise.items()
            }
        return arguments
