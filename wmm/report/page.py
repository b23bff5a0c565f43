"""Putting the page together, and saving it."""

import os
from pathlib import Path

from bokeh.document import Document
from bokeh.embed import components
from bokeh.resources import Resources
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from wmm import display
from wmm.estimators.base import Estimator
from wmm.estimators.warped_mixture import WarpedMixture
from wmm.io.atomic import atomic_file
from wmm.report import checks
from wmm.report.explorer import explorer
from wmm.report.hierarchy import SavedAt
from wmm.report.inputs import Known, from_model
from wmm.report.parts import template
from wmm.report.profiles import profiles_of
from wmm.report.sample import choose
from wmm.summary import Words, gather, in_words


def save(
    model: Estimator,
    path: str | os.PathLike[str],
    table: ArrayLike | None = None,
    *,
    model_path: str | os.PathLike[str] | None = None,
    rows: bool = True,
    overwrite: bool = False,
) -> None:
    """Write a page on which to explore a fitted model. It holds training rows, unless told not to.

    Parameters
    ----------
    table
        The training table, in the same order, with any other columns to show. A DataFrame's index
        names the rows. If the model or the table has no column names, the fitted columns come
        first. Without it, the page has the rows that the model keeps for plots.
    model_path
        Where a hierarchy is saved. The page then gives splits as commands, and otherwise as Python.
    rows
        False leaves out the rows, and with them the map and the profiles of tiny clusters.
    overwrite
        Whether to replace a file at `path`.
    """
    if not isinstance(model, Estimator):
        raise TypeError(f"model must be one of wmm's models, not {type(model).__name__}.")
    check_is_fitted(model)
    with atomic_file(path, overwrite) as draft:
        known, words = from_model(model, table), in_words(gather(model))
        saved_at = None if model_path is None else SavedAt(Path(model_path))
        draft.write_bytes(render(model, known, words, "Report on a fit", saved_at, rows))


def render(
    model: Estimator,
    known: Known,
    words: Words,
    title: str,
    saved_at: SavedAt | None,
    rows: bool = True,
) -> bytes:
    """The contents of the file."""
    sample, document = choose(model, known), Document()
    views = {
        "explorer": explorer(model, sample, saved_at, document) if rows else None,
        "coclustering": checks.coclustering(model) if isinstance(model, WarpedMixture) else None,
        "diagnostics": checks.charts(model),
    }
    roots = {name: view for name, view in views.items() if view is not None}
    with document.models.freeze():
        for root in roots.values():
            document.add_root(root)
    script, places = components(roots) if roots else ("", {})
    library = Resources("inline", components=["bokeh", "bokeh-widgets", "bokeh-tables"])
    page = template("page.html").render(
        title=title,
        answer=display.of_words(type(model).__name__, words._replace(details={})),
        notices=sample.notices,
        profiles=profiles_of(model, sample, rows),
        numbers=words.details | checks.numbers(model),
        places=places,
        library=library.render_js(),
        script=script,
    )
    # A file's name may hold bytes that are no text.
    return page.encode(errors="replace")
