"""Putting the page together, and saving it."""

import os
from collections.abc import Sequence
from pathlib import Path

import pandas as pd
from bokeh.document import Document
from bokeh.embed import components
from bokeh.models import LayoutDOM
from bokeh.resources import Resources
from numpy.typing import ArrayLike
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from wmm import display
from wmm.estimators.base import Estimator
from wmm.estimators.clustering import Clustering
from wmm.estimators.training import MOST_SHOWN_ROWS
from wmm.estimators.warped_mixture import WarpedMixture
from wmm.io.atomic import atomic_file
from wmm.pipelines import named_model
from wmm.plot.style import shorten
from wmm.report import checks, levels
from wmm.report.curves import curves_of
from wmm.report.explorer import explorer
from wmm.report.inputs import Known, from_library, whole_table
from wmm.report.maps import maps_of
from wmm.report.paper_methods import describe_methods
from wmm.report.paper_table import by_cluster, for_page
from wmm.report.parts import SavedAt, template
from wmm.report.profiles import MIN_CELLS, profiles_of
from wmm.report.sample import LONGEST_NAME, choose
from wmm.summary import Words, gather, in_words
from wmm.wording import size_of


def save(
    model: Estimator | Pipeline,
    path: str | os.PathLike[str],
    table: ArrayLike | None = None,
    *,
    outcomes: Sequence[str] = (),
    model_path: str | os.PathLike[str] | None = None,
    rows: bool = True,
    overwrite: bool = False,
) -> None:
    """Write a page on which to explore a fitted model. It holds training rows, unless told not to.

    Parameters
    ----------
    model
        One of wmm's, or a `Pipeline` that ends in one, whose input is then the `table`.
    table
        The training table, in the same order, with any other columns to show. A DataFrame's index
        names the rows. If the model or the table has no column names, the fitted columns come
        first. Without it, the page has the rows that the model keeps for plots.
    outcomes
        Columns of `table` that were not fitted, to be compared between the clusters.
    model_path
        Where the model is saved. The page then gives cuts and splits as commands, not as Python.
    rows
        False leaves out the rows, and with them the map and the profiles of tiny clusters.
    overwrite
        Whether to replace a file at `path`.
    """
    last = _fitted(model)
    if len(outcomes) and not rows:
        raise ValueError("outcomes are shown with the rows, so they cannot go with rows=False.")
    with atomic_file(path, overwrite) as draft:
        known, words = from_library(model, last, table), in_words(gather(last))
        compared = None
        if isinstance(last, Clustering) or len(outcomes):
            compared = _characteristics(model, table, outcomes, 0 if rows else MIN_CELLS)
        saved_at = None if model_path is None else SavedAt(Path(model_path))
        draft.write_bytes(render(last, known, words, "Report on a fit", saved_at, rows, compared))


def characteristics(
    model: Estimator | Pipeline, table: ArrayLike | None = None, *, outcomes: Sequence[str] = ()
) -> pd.DataFrame:
    """A table for a paper: each column's median and quartiles, or n (%), and gaps, by cluster.

    The arguments are as for `save`. Only the `outcomes` get a p-value.
    """
    return _characteristics(model, table, outcomes, 0)


def methods(model: Estimator | Pipeline) -> str:
    """A paragraph for a paper: the model, priors, version, seed and verdict, then the citation."""
    last = _fitted(model)
    found = describe_methods(last, in_words(gather(last)).verdict)
    return f"{found['text']}\n\n{found['citation']}"


def _characteristics(
    model: Estimator | Pipeline, table: ArrayLike | None, outcomes: Sequence[str], min_cells: int
) -> pd.DataFrame:
    if not isinstance(last := _fitted(model), Clustering):
        raise ValueError(f"A {type(last).__name__} has no clusters to compare columns between.")
    fitted, others, positions = whole_table(model, last, table)
    names = [outcomes] if isinstance(outcomes, str) else list(outcomes)
    if lacking := [name for name in names if name not in [*fitted, *others]]:
        raise ValueError(f"outcomes names {lacking[0]!r}, which is no column of table.")
    others = others[[name for name in dict.fromkeys(names) if name not in fitted]]
    return by_cluster(last, fitted, others, positions, min_cells)


def _fitted(model: Estimator | Pipeline) -> Estimator:
    if not isinstance(last := named_model(model), Estimator):
        raise TypeError(f"model must be one of wmm's models, not {type(last).__name__}.")
    check_is_fitted(last)
    return last


def render(
    model: Estimator,
    known: Known,
    words: Words,
    title: str,
    saved_at: SavedAt | None,
    rows: bool = True,
    compared: pd.DataFrame | None = None,
) -> bytes:
    """The contents of the file. `compared` is the table of characteristics, if there is one."""
    sample, document = choose(model, known), Document()
    paths = curves_of(model) if rows else {}
    maps, slider = maps_of(model, sample, paths) if rows else [], None
    roots: dict[str, LayoutDOM] = {}
    found = levels.levels_of(model, sample, maps)
    profiles = {count: level.profiles for count, level in found.items() if rows}
    own = getattr(model, "n_clusters_", 1)
    profiles = profiles or {own: profiles_of(model, sample, rows)}
    terms = list(sample.answers) if rows else []
    if isinstance(model, WarpedMixture):
        if found:
            slider = levels.slider_for(model, found)
            roots |= levels.views(model, found, slider, saved_at, document)
        roots["coclustering"] = checks.coclustering(model)
        terms += ["dimension", "probability", "stray"]
    if rows:
        roots |= explorer(model, sample, maps, paths, found, slider, saved_at, document)
    roots |= {f"diagnostic {at}": plot for at, plot in enumerate(checks.charts(model))}
    fitted = [shorten(known.fitted[at], LONGEST_NAME) for at in model.training_.scaling.kept]
    with document.models.freeze():
        for root in roots.values():
            document.add_root(root)
    script, places = components(roots) if roots else ("", {})
    library = Resources("inline", components=["bokeh", "bokeh-widgets", "bokeh-tables"])
    page = template("page.html").render(
        title=title,
        answer=display.of_words(type(model).__name__, words._replace(details={})),
        notices=sample.notices,
        size=size_of(len(model.map_), len(fitted)),
        fitted=fitted,
        terms=terms,
        is_sampled=len(model.map_) > MOST_SHOWN_ROWS,
        own_profiles=profiles[own],
        all_profiles=profiles,
        compared=None if compared is None else for_page(compared, known, sample),
        methods=describe_methods(model, words.verdict),
        importance=sample.importance.meaning,
        bars=[(one.name, sample.importance.shares[at]) for at, one in sample.fitted.items()],
        numbers=words.details | checks.numbers(model),
        places=places,
        library=library.render_js(),
        script=script,
    )
    # A file's name may hold bytes that are no text.
    return page.encode(errors="replace")
