"""Small tables and models that the tests of the grid models share."""

import numpy as np

from wmm.inference.gtm import start

# One basis size, so that there is one compilation.
QUICK = {"grid_size": 6, "basis_size": 3, "max_iter": 30, "tol": 0, "random_state": 0}
NOISES = ["spherical", "diagonal", "blocks", "salient", "discrete", "mixed", "mixed blocks"]


def small_sheet(side=4):
    return start.new_sheet(side, 3, 0.6, 0.5)


def table_and_blank(noise, sheet, rng, rows=150, gaps=0.0):
    """Rows near a curve, in four columns of the kinds that `noise` names, and their blank map."""
    hidden = np.sin(rng.uniform(-2, 2, (rows, 1)) * [1, 2, 1.5, 0.7] + [0, 1, 2, 3])
    table = hidden + rng.normal(0, 0.2, (rows, 4)) + rng.normal(0, 0.2, (rows, 1))
    gaussian = np.arange({"discrete": 0, "mixed": 2, "mixed blocks": 2}.get(noise, 4))
    poisson, levels = np.zeros(0, int), {}
    if noise == "salient":
        table[:, 3] = rng.normal(size=rows)
    if len(gaussian) < 4:
        poisson, levels = np.array([2]), {3: np.array([-1.0, 2, 5])}
        table[:, 2] = rng.poisson(np.exp(1 + 3 * hidden[:, 2]))
        table[:, 3] = levels[3][np.digitize(table[:, 3], [-0.3, 0.3])]
    if not len(gaussian):
        table[:, :2] = table[:, :2] > 0
        levels = dict.fromkeys((0, 1), np.array([0.0, 1])) | levels
    table[rng.random(table.shape) < gaps] = np.nan
    design = start.Design(
        gaussian=gaussian,
        floor=np.full(len(gaussian), 0.02),
        is_tied=noise != "diagonal",
        groups=np.array([0, 0, 1, 0])[gaussian] if "blocks" in noise else None,
        has_saliency=noise == "salient",
        poisson=poisson,
        categorical=np.array(list(levels), int),
        levels=list(levels.values()),
    )
    return table, start.blank_map(design, sheet)
