"""The scales on which the mixture sees its columns: categories' codes, a shared unit, or logs."""

from itertools import product

import numpy as np

from wmm.estimators.columns.censored import Limits, draw_depths, is_tied
from wmm.estimators.columns.relevance import find_idle
from wmm.estimators.preparation import Prepared
from wmm.estimators.scaling import SURVEY_ROWS, rounding_variance
from wmm.estimators.skews import find_skews
from wmm.inference.tree.encoding import MIN_SHARED, Columns
from wmm.wording import listed

MIN_SHARING_COLUMNS = 20  # among fewer, spreads are often alike by chance
ALIKE = 4.0  # the ratio within which the spreads of columns in one unit mostly lie
MAX_LEAD = 50.0  # the most by which a column of signal is wider than the noise in the same unit
MAX_IDLE_VARIANCE = 0.25  # of all the idle columns together, where each of the others has one
MIN_STEP = 1e-3  # standard deviations: the width of a tie in a column that is not rounded


def with_categories(prepared: Prepared, n_levels: np.ndarray) -> tuple[Prepared, Columns]:
    """Give back their codes to the user's columns that have `n_levels` above zero."""
    units, kept = prepared.scaling, prepared.scaling.kept.copy()
    varying = np.flatnonzero((n_levels > 0) & (units.scale != 0))
    # Among copies, the category with the fewest levels is fitted, since the others have them all.
    for column in varying[np.argsort(n_levels[varying], kind="stable")][::-1]:
        kept[units.source[column]] = column
    if len(varying):
        is_category = n_levels[kept] > 0
        gain, offset = np.where(is_category, units.scale[kept], 1), is_category * units.shift[kept]
        prepared = _rescaled(prepared._replace(scaling=units._replace(kept=kept)), gain, offset)
    return prepared, Columns(n_levels[kept])


def with_learnt_scales(
    prepared: Prepared, columns: Columns, names: list[str], is_shared: bool = False
) -> Prepared:
    """Put numbers that share a unit on one scale. Failing that, take logs of the skewed ones.

    With `is_shared`, the user has said that they do.
    """
    units, numeric = prepared.scaling, columns.n_levels == 0
    shift, spread = units.shift[units.kept], units.scale[units.kept]
    sample = prepared.table[:SURVEY_ROWS]
    if is_shared and numeric.any():
        gain = np.where(numeric, spread / spread[numeric].max(), 1)
        return _rescaled(prepared, gain, 0 * gain)
    common = _common_spread(sample[:, numeric], shift[numeric], spread[numeric])
    if common is not None:
        gain = np.where(numeric, np.minimum(spread / common, 1), 1)
        note = "The columns seem to share a unit, so they kept their relative spreads."
        return _rescaled(prepared, gain, 0 * gain)._replace(notes=[*prepared.notes, note])
    # An origin above every cell marks a column as no amount.
    skews = find_skews(sample, np.where(numeric, -shift / spread, np.inf), prepared.rounding)
    if skews is None:
        return prepared
    table, rounding = skews.forward(prepared.table), prepared.rounding.copy()
    rounding[skews.columns] *= np.nanmean(np.exp(2 * skews.log_slopes(table[:SURVEY_ROWS])), 0)
    skewed = listed([names[at] for at in units.kept[skews.columns]])
    notes = [*prepared.notes, f"Skewed column(s) {skewed} were fitted on a log scale."]
    units = units._replace(skews=skews)
    return prepared._replace(table=table, rounding=rounding, scaling=units, notes=notes)


def with_ties_censored(
    prepared: Prepared, is_measured: np.ndarray, names: list[str], rng: np.random.Generator
) -> Prepared:
    """The same table, in which no common floor or ceiling of a column can cut a cluster.

    `is_measured` says which of the fitted columns may have one.
    """
    units, found = prepared.scaling, []
    table, cells = prepared.table.copy(), units.fitted_cells(prepared.original[prepared.order])
    for at, sign in product(np.flatnonzero(is_measured), (1, -1)):
        own, standard = sign * cells[:, at], sign * prepared.table[:, at]
        limit, is_seen = np.nanmin(own), ~np.isnan(own)
        sample = np.flatnonzero(is_seen)[:SURVEY_ROWS]
        if limit not in own[sample] or not is_tied(own[sample] - limit):
            continue
        ties, grid = own == limit, np.sqrt(12 * rounding_variance(own[sample, None])[0])
        distances = standard[sample] - standard[ties][0]
        depths = draw_depths(distances, ties.sum(), rng)
        step = min(own[own > limit].min() - limit, max(grid, MIN_STEP * own[sample].std()))
        is_apart = depths.max() < distances[distances > 0].min()
        # A tie that is hardly deeper than the column's rounding is blurred enough by that.
        if is_apart or depths.mean() > np.sqrt(12 * prepared.rounding[at]):
            table[ties, at] -= sign * depths
            point = units.unstandardise(np.full(table.shape[1], table[ties, at].mean()))[at]
            found.append((at, sign * limit, sign * step, point))
    if not found:
        return prepared
    limits = Limits(*map(np.array, zip(*found, strict=True)))
    tied = listed([names[at] for at in units.kept[np.unique(limits.columns)]])
    note = f"Many rows tie at one end of column(s) {tied}; such cells were taken as censored."
    units = units._replace(supports=units.supports.with_limits(limits))
    gain, offset = np.ones(table.shape[1]), np.zeros(table.shape[1])
    own, before = table[:, limits.columns], prepared.table[:, limits.columns]
    gain[limits.columns] = np.nanstd(before, 0) / np.nanstd(own, 0)
    offset[limits.columns] = np.nanmean(before, 0) - gain[limits.columns] * np.nanmean(own, 0)
    prepared = prepared._replace(table=table, scaling=units, notes=[*prepared.notes, note])
    return _rescaled(prepared, gain, offset)


def with_idle_columns_shrunk(prepared: Prepared, columns: Columns, names: list[str]) -> Prepared:
    """The same table, in which columns that cannot tell clusters apart add little to distances.

    Columns that share a unit are left alone, since their spreads already say how much each tells.
    """
    sample, numeric = prepared.table[:SURVEY_ROWS], np.flatnonzero(columns.n_levels == 0)
    if not len(numeric) or not _are_standardised(np.nanstd(prepared.table[:, numeric], 0)):
        return prepared
    flags = np.where(np.isnan(sample[:, columns.owners()]), np.nan, columns.flags(sample))
    idle = numeric[find_idle(sample[:, numeric], flags, prepared.rounding[numeric])]
    if not len(idle):
        return prepared
    gain = np.ones(sample.shape[1])
    gain[idle] = np.sqrt(min(MIN_SHARED, MAX_IDLE_VARIANCE / len(idle)))
    note = (
        f"Column(s) {listed([names[at] for at in prepared.scaling.kept[idle]])} have one mode and "
        "seem unrelated to all others, so they were given little say in the clusters."
    )
    return _rescaled(prepared, gain, 0 * gain)._replace(notes=[*prepared.notes, note])


def _are_standardised(spreads: np.ndarray) -> bool:
    return bool(spreads.min() > 0.99 * spreads.max())


def _common_spread(standard: np.ndarray, shift: np.ndarray, spread: np.ndarray) -> float | None:
    """The largest spread among columns that share a unit, if they do.

    Pixels, spectra and principal components do: their spreads are alike and their ranges overlap.
    Standardising them would blow up the columns that hold only noise. A column that is far wider
    than the next is taken to have a unit of its own. If it is centred among the others, as a
    leading principal component is, it must be wider still.
    """
    if len(spread) < MIN_SHARING_COLUMNS:
        return None
    low, high = (shift + spread * end.reduce(standard) for end in (np.fmin, np.fmax))
    middle, (first, third) = np.median(shift), np.quantile(spread, [0.25, 0.75])
    if third > ALIKE * first or np.mean((low <= middle) & (middle <= high)) < 0.5:
        return None
    upper = np.argsort(spread)[len(spread) // 2 :]
    leads = np.where(np.abs(shift - middle) < spread, MAX_LEAD, ALIKE)
    is_own = spread[upper[1:]] > leads[upper[1:]] * spread[upper[:-1]]
    return float(spread[upper[np.argmax(np.append(is_own, True))]])


def _rescaled(prepared: Prepared, gain: np.ndarray, offset: np.ndarray) -> Prepared:
    """The table with gain × y + offset for each fitted column y."""
    units, table = prepared.scaling, gain * prepared.table + offset
    rounding = gain**2 * prepared.rounding
    if (skews := units.skews) is not None:
        # A log scale comes last, and so takes its columns' share of the change.
        spread = skews.spread / gain[skews.columns]
        skews = skews._replace(spread=spread, centre=skews.centre - spread * offset[skews.columns])
        is_plain = ~np.isin(np.arange(len(gain)), skews.columns)
        units, gain, offset = units._replace(skews=skews), gain**is_plain, offset * is_plain
    scale = units.scale / gain[units.source]
    units = units._replace(scale=scale, shift=units.shift - scale * offset[units.source])
    return prepared._replace(table=table, rounding=rounding, scaling=units)
