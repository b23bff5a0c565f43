"""The table of what each cluster is like."""

from typing import NamedTuple

import numpy as np
from matplotlib import colormaps

from wmm.estimators import profiles
from wmm.estimators.base import Estimator
from wmm.estimators.gtm.hierarchical import HierarchicalGTM
from wmm.estimators.warped_mixture import WarpedMixture
from wmm.report.colours import ramp
from wmm.report.parts import hexes, spell
from wmm.report.sample import Sample, is_category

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
    places = [at for at in sorted(sample.fitted) if not is_category(model, at)]
    if isinstance(model, WarpedMixture):
        moments = profiles.Moments(*(part[:, places] for part in model.fitted_.moments))
    elif isinstance(model, HierarchicalGTM) and places:
        source = model.fitted_.source
        members = np.where(source.places >= 0, model.labels_, -1)
        moments = profiles.measure(source.original[:, places], members, model.n_clusters_)
    else:
        return None
    hidden = moments.cells < (0 if rows else MIN_CELLS)
    means, variances, contrasts = (
        np.where(hidden, np.nan, part)
        for part in (moments.mean, moments.variance, profiles.contrasts(moments))
    )
    strengths = np.nan_to_num(contrasts / STRONGEST).clip(-1, 1)
    tints = np.rint((strengths + 1) / 2 * (len(TINTS) - 1)).astype(int)
    sizes = np.bincount(model.labels_)
    clusters = [
        (
            f"{size:,}",
            [
                (spell(mean, sd), spell(sd, sd), TINTS[tint])
                for mean, sd, tint in zip(*cells, strict=True)
            ],
        )
        for size, *cells in zip(
            sizes[:MOST_CLUSTERS], means, np.sqrt(variances), tints, strict=False
        )
    ]
    caption = "pooled standard deviations from the mean of the other rows"
    legend = ramp(TINTS, [f"−{STRONGEST:g}", "0", f"+{STRONGEST:g}"], caption)
    names = [sample.fitted[at].name for at in places]
    return Profiles(names, clusters, len(sizes) - len(clusters), legend)
