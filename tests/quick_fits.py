"""Quick fits that the tests of commands, plots and pages share."""

import functools

import numpy as np
import pandas as pd

import wmm


def specimens(rows=240):
    """Three groups, in a skewed column, two plain ones and a category, with missing cells."""
    rng, groups = np.random.default_rng(0), np.arange(rows) % 3
    table = pd.DataFrame(
        {
            "mass": np.exp(rng.normal(2.5 * groups, 0.4)),
            "length": rng.normal(7 * (groups == 1)),
            "width": rng.normal(7 * (groups == 2)),
        }
    ).round(3)
    table["site"] = np.array(["north", "south", "east"])[groups]
    table.loc[5::17, "length"], table.loc[7::23, "site"] = np.nan, None
    return table


@functools.cache
def quick(*columns):
    """A fit to these columns of the specimens, or to all."""
    table = specimens()[list(columns)] if columns else specimens()
    return wmm.WarpedMixture(method="quick", random_state=0).fit(table)
