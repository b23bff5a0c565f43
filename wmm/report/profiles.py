"""The table of what each cluster is like."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from matplotlib import colormaps

from wmm.estimators import profiles
from wmm.estimators.base import Estimator
from wmm.estimators.gtm.hierarchical import HierarchicalGTM
from wmm.estimators.preparation import wild_rows
from wmm.estimators.warped_mixture import WarpedMixture
from wmm.plot.style import shorten
from wmm.report.colours import ramp
from wmm.report.importance import is_category
from wmm.report.parts import hexes, spell
from wmm.report.sample import LONGEST_NAME, Sample

MOST_CLUSTERS = 100
MIN_CELLS = 5  # behind a mean on a page without rows, since the moments of fewer give them away
STRONGEST = 3.0  # the contrast that gets the deepest colour
# Blue to red, and pale enough throughout for black text.
TINTS = hexes(colormaps["RdBu_r"](np.linspace(0.2, 0.8, 33)))


class Profiles(NamedTuple):
    """What the template lays out."""

    names: list[str]
    clusters: list[tuple[str, list[tuple[str, str, str]]]]  # rows; each mean, deviation and tint
    more: int  # clusters that are left out
    legend: str


def profiles_of(model: Estimator, sample: Sample, rows: bool = True) -> Profiles | None:
    """The moments of all the rows in the page's columns, if the model has clusters."""
    if (found := _moments(model, sample)) is None:
        return None
    names, table = found
    counts, *parts = (
        table[part].to_numpy().reshape(-1, len(names))
        for part in ("count", "mean", "sd", "contrast")
    )
    hidden = counts < (0 if rows else MIN_CELLS)
    means, deviations, contrasts = (np.where(hidden, np.nan, part) for part in parts)
    is_share = [is_level for _, is_level in names]
    strengths = np.nan_to_num(contrasts / STRONGEST).clip(-1, 1)
    tints = np.rint((strengths + 1) / 2 * (len(TINTS) - 1)).astype(int)
    sizes = np.bincount(model.labels_, minlength=len(means))
    clusters = [
        (
            f"{size:,}",
            [
                (*_spelt(mean, sd, is_level), TINTS[tint])
                for mean, sd, tint, is_level in zip(*cells, is_share, strict=True)
            ],
        )
        for size, *cells in zip(sizes[:MOST_CLUSTERS], means, deviations, tints, strict=False)
    ]
    caption = "pooled standard deviations from the mean of the other rows"
    legend = ramp(TINTS, [f"−{STRONGEST:g}", "0", f"+{STRONGEST:g}"], caption)
    return Profiles([name for name, _ in names], clusters, len(sizes) - len(clusters), legend)


def _moments(
    model: Estimator, sample: Sample
) -> tuple[list[tuple[str, bool]], pd.DataFrame] | None:
    """Each heading and whether it is a category's level; and their lines of a profile, in order."""
    own, places = model.column_names(), sorted(sample.fitted)
    measured = [at for at in places if not is_category(model, at)]
    names = {own[at]: (sample.fitted[at].name, False) for at in measured}
    if isinstance(model, WarpedMixture):
        names |= {
            f"{own[at]}={level}": (shorten(f"{sample.fitted[at].name}={level}", LONGEST_NAME), True)
            for at in places
            for level in model.categories_.get(own[at], ())
        }
        lines = pd.MultiIndex.from_product([range(model.n_clusters_), list(names)])
        table = model.profiles().columns
        return list(names.values()), table[~table.index.duplicated()].reindex(lines)
    if isinstance(model, HierarchicalGTM) and measured:
        cells = model.training_rows()
        members = np.where(wild_rows(cells), -1, model.labels_)
        moments = profiles.measure(cells[:, measured], members, model.n_clusters_)
        return list(names.values()), profiles.by_column(moments, list(names))
    return None


def _spelt(mean: float, sd: float, is_share: bool) -> tuple[str, str]:
    if is_share:
        return f"{mean:.0%}" if np.isfinite(mean) else "", ""
    return spell(mean, sd), spell(sd, sd)
