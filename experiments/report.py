"""The page's size and cost on generated tables: ``python -m experiments.report``.

The pages are kept. With Chromium on the path, each is opened and pictured too.
"""

import shutil
import time
import warnings
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.exceptions import ConvergenceWarning

import wmm
from experiments import runner
from wmm.estimators.base import Estimator
from wmm.report import inputs, page
from wmm.summary import gather, in_words

IS_DRAWN = "() => window.Bokeh?.documents[0]?.get_model_by_name('listed').indices.length"
# Each case's model, and its table's rows, columns and groups.
CASES: dict[str, tuple[Estimator, int, int, int]] = {
    "mixture": (wmm.WarpedMixture(warp="none", n_draws=200), 600, 6, 5),
    "long": (wmm.PPCA(), 1_000_000, 10, 20),
    "wide": (wmm.PPCA(), 10_000, 500, 20),
    "tree": (wmm.HierarchicalGTM(grid_size=10, max_iter=30), 10_000, 10, 20),
}


def blobs(rows: int, columns: int, groups: int) -> pd.DataFrame:
    """Round groups, in columns of three decimals, and a name for each row."""
    rng = np.random.default_rng(0)
    centres = 3 * rng.normal(size=(groups, columns))
    values = centres[rng.integers(groups, size=rows)] + 0.7 * rng.normal(size=(rows, columns))
    table = pd.DataFrame(values.round(3)).add_prefix("sensor ")
    return table.assign(id=[f"S{at:07}" for at in range(rows)])


def picture(path: Path, chromium: str) -> None:
    """Save the top of a page, at a laptop's width."""
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=["--disable-gpu"])
        tab = browser.new_page(viewport={"width": 1280, "height": 1430})
        tab.goto(path.resolve().as_uri())
        tab.wait_for_function(IS_DRAWN, polling=500)
        tab.screenshot(path=path.with_suffix(".png"))


def main(arguments: Sequence[str] | None = None) -> None:
    """Print a line for each case. The time is what the page adds to ``wmm fit``, after imports."""
    options = runner.parser(__doc__).parse_args(arguments)
    warnings.simplefilter("ignore", ConvergenceWarning)
    for name in runner.cases(list(CASES), options):
        model, *shape = CASES[name]
        table = blobs(*shape)
        model.set_params(random_state=0).fit(table.drop(columns="id"))
        known, words = inputs.from_model(model, table), in_words(gather(model))
        start = time.process_time()
        contents = page.render(model, known, words, "sensors.csv", None)
        cost = f"{len(contents) / 1e6:.1f} MB, {time.process_time() - start:.1f} CPU s"
        print(f"{name}: {len(table):,} × {model.n_features_in_}, {cost}", flush=True)
        (path := runner.path(f"report-{name}", ".html", options)).write_bytes(contents)
        if chromium := shutil.which("chromium"):
            picture(path, chromium)


if __name__ == "__main__":
    main()
