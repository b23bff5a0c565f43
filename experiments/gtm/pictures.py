"""The pictures of the manual's page on GTM, from generated tables."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from experiments import runner
from experiments.gtm import tables
from wmm import GTM, HierarchicalGTM, TemporalGTM, plot


def main(arguments: Sequence[str] | None = None) -> None:
    """Write ``gtm-maps.png`` and ``gtm-tree.png``."""
    options, rng = runner.parser(__doc__).parse_args(arguments), np.random.default_rng(0)
    rows = runner.QUICK_ROWS if options.quick else 600
    table, truth = tables.sheets(2 * rows, rng)
    noisy = pd.DataFrame(tables.sheet(rows, rng, 6)).add_prefix("real ")
    noisy = noisy.join(pd.DataFrame(rng.normal(size=(rows, 4))).add_prefix("noise "))

    maps = Figure((10, 9), layout="constrained")
    axes, model = maps.subplots(2, 2).ravel(), GTM(20, basis_size=6, random_state=0).fit(table)
    plot.topography(model, axes[0], truth)
    plot.topography(model, axes[1], background="curvature")
    plot.saliency(GTM(saliency=True, random_state=0).fit(noisy), axes[2])
    plot.trajectory(TemporalGTM(random_state=0).fit(tables.orbit(rows, rng)), axes[3])
    maps.savefig(runner.path("gtm-maps", ".png", options), dpi=70)

    tree = Figure((9, 4.4), layout="constrained")
    plot.tree(HierarchicalGTM(random_state=0).fit(table), tree.subplots(), truth)
    tree.savefig(runner.path("gtm-tree", ".png", options), dpi=70)


if __name__ == "__main__":
    main()
