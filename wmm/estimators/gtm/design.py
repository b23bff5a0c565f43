"""From the arguments and a prepared table to the sizes, noise and units of a grid model."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from wmm.estimators import checks
from wmm.estimators.gtm.coding import Coding
from wmm.estimators.preparation import Prepared
from wmm.inference.gtm.start import Design

MOST_BLOCK_COLUMNS = 200
MOST_OUTPUTS = 20_000_000  # grid points × columns, where a category counts as a column
COVARIANCES = ("auto", "spherical", "diagonal", "blocks")

Covariance = str | Sequence[Sequence[str | int]]
Size = int | Literal["auto"]


class Sizes(NamedTuple):
    """How an estimator chooses its sizes, each of which is a number along one side."""

    rows_a_bump: int
    basis: int  # the most that is chosen
    fineness: int  # grid points for each bump
    grid: int  # the most that is allowed

    def choose(
        self, grid: Size, basis: Size, rows: int, outputs: int, saliency: bool
    ) -> tuple[int, int]:
        """The sizes of the grid and the basis, with "auto" settled for a table."""
        if basis == "auto":
            basis = int(np.clip(round(np.sqrt(rows / self.rows_a_bump)), 2, self.basis))
            basis = basis if grid == "auto" else min(basis, max(2, grid // 2))
        if grid == "auto":
            # Saliency costs an exponential for every column where the others need one in all.
            grid = int(np.clip(basis * (2 if saliency else self.fineness), 10, self.grid))
        if basis > grid:
            raise ValueError(f"basis_size={basis} cannot be more than grid_size={grid}.")
        if grid**2 * outputs > MOST_OUTPUTS:
            most = int(np.sqrt(MOST_OUTPUTS / outputs))
            raise ValueError(
                f"With this many columns, grid_size can be at most {most}, not {grid}."
            )
        return grid, basis


def check_covariance(covariance: object, saliency: object) -> None:
    """Refuse arguments that make no sense for any table."""
    checks.check_choice("saliency", saliency, (True, False))
    if not isinstance(covariance, list | tuple):
        checks.check_choice("covariance", covariance, COVARIANCES)
    elif not all(isinstance(group, list | tuple) for group in covariance):
        raise ValueError(
            f"covariance must list groups of columns, such as [['a', 'b']], not {covariance!r}."
        )
    if saliency and covariance not in ("auto", "diagonal"):
        raise ValueError(f"saliency needs a diagonal covariance, not {covariance!r}.")


def in_own_units(prepared: Prepared, coding: Coding, standardise: bool) -> Prepared:
    """A standardised table with its discrete columns as they were given.

    Unless `standardise`, its Gaussian columns get one scale between them. That leaves their shape
    as it was, and their size as the priors expect it.
    """
    units = prepared.scaling
    is_gaussian = np.array(coding.kinds)[units.kept] == "gaussian"
    if standardise and is_gaussian.all():
        return prepared
    shift, scale = units.shift[units.kept], units.scale[units.kept]
    common = np.sqrt(np.mean(scale[is_gaussian] ** 2)) if is_gaussian.any() else 1.0
    stretch = np.where(is_gaussian, scale if standardise else common, 1) / scale
    move = np.where(is_gaussian, 0, -shift / scale)
    shifts, scales = (
        units.shift + units.scale * move[units.source],
        units.scale * stretch[units.source],
    )
    # Counts and levels must come through exactly, and unclipped.
    discrete = units.kept[~is_gaussian]
    shifts[discrete], scales[discrete] = 0, 1
    bound = float(np.nanmax(np.abs(prepared.original[:, discrete]), initial=1.0)) * units.bound
    units = units._replace(shift=shifts, scale=scales, bound=bound)
    table = units.apply(prepared.original[prepared.order])
    table[np.isnan(prepared.table)] = np.nan
    return prepared._replace(table=table, rounding=prepared.rounding / stretch**2, scaling=units)


def design_of(
    prepared: Prepared, coding: Coding, names: list[str], covariance: Covariance, saliency: bool
) -> Design:
    """The noise of the fitted columns. Blocks that are yet to be found start as one."""
    kept = prepared.scaling.kept
    kinds = np.array(coding.kinds)[kept]
    gaussian, poisson = np.flatnonzero(kinds == "gaussian"), np.flatnonzero(kinds == "poisson")
    levels = {at: coding.levels[column] for at, column in enumerate(kept) if coding.levels[column]}
    if saliency and len(gaussian) < len(kept):
        other = names[np.delete(kept, gaussian)[0]]
        raise ValueError(f"saliency is only for Gaussian columns, and column {other} is not one.")
    if covariance != "auto" and not len(gaussian):
        raise ValueError(f"covariance={covariance!r} is for Gaussian columns, and there are none.")
    groups = None
    if covariance == "blocks":
        groups = np.zeros(len(gaussian), int)
    elif not isinstance(covariance, str):
        groups = _named_groups(covariance, coding, names)[kept[gaussian]]
    if groups is not None and len(groups) > MOST_BLOCK_COLUMNS:
        raise ValueError(
            f"A covariance with blocks takes at most {MOST_BLOCK_COLUMNS} Gaussian columns, not "
            f"{len(groups):,}: reduce them first."
        )
    return Design(
        gaussian=gaussian,
        floor=prepared.rounding[gaussian],
        is_tied=covariance != "diagonal",
        groups=groups,
        has_saliency=saliency,
        poisson=poisson,
        categorical=np.array(list(levels), int),
        levels=[np.array(values) for values in levels.values()],
    )


def _named_groups(
    named: Sequence[Sequence[str | int]], coding: Coding, names: list[str]
) -> np.ndarray:
    """The block of each of the user's columns. One that is not named is a block of its own."""
    groups = np.arange(len(names)) + len(named)
    for number, group in enumerate(named):
        for at in (checks.position("covariance", column, names) for column in group):
            if groups[at] < len(named):
                raise ValueError(f"covariance names column {names[at]} twice.")
            if coding.kinds[at] != "gaussian":
                raise ValueError(f"covariance names column {names[at]}, which is not Gaussian.")
            groups[at] = number
    return groups
