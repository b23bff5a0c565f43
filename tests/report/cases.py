"""Small fits that the page's tests share."""

import functools
import warnings

import numpy as np
import pandas as pd
from sklearn.exceptions import ConvergenceWarning

import wmm
from tests.fits import LEAST_EFFORT

# Each would do something if a page, Bokeh or a spreadsheet took it for more than text.
SCRIPT = "</script><script>window.broken=1</script>"
IMAGE = "<img src=x onerror=window.broken=1>"
NAMES = [IMAGE, "$$x^2$$", "@{column_0} $x \\ ' &amp;"]
NOTES = [SCRIPT, IMAGE, "=1+1", '@{column_1} $$y$$ "two"\nlines']


def blobs(rows=90, columns=3, groups=2):
    rng = np.random.default_rng(0)
    centres = 6 * rng.normal(size=(groups, columns))
    return centres[np.arange(rows) % groups] + rng.normal(size=(rows, columns))


def fitted(model, table, **extras):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        return model.fit(table, **extras)


@functools.cache
def mixture():
    """Two clusters with known classes, and a table in which all the text is awkward."""
    values = pd.DataFrame(
        8 * (np.arange(90) % 2)[:, None] + blobs(groups=1).round(3), columns=NAMES
    )
    known = [IMAGE, SCRIPT] * 3 + [None] * 84
    model = fitted(wmm.WarpedMixture(warp="none", **LEAST_EFFORT), values, known_labels=known)
    others = {"id": [f"{at:03}" for at in range(90)], SCRIPT[:30]: np.resize(NOTES, 90)}
    return model, values.assign(**others)
