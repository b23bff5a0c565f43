"""Putting the page together, and saving it."""

import os
from pathlib import Path

from bokeh.document import Document
from bokeh.embed import components
from bokeh.models import LayoutDOM
from bokeh.resources import Resources
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from wmm import display
from wmm.estimators.base import Estimator
from wmm.estimators.training import MOST_SHOWN_ROWS
from wmm.estimators.warped_mixture import WarpedMixture
from wmm.io.atomic import atomic_file
from wmm.plot.style import shorten
from wmm.report import checks, levels
from wmm.report.explorer import explorer
from wmm.report.inputs import Known, from_model
from wmm.report.maps import maps_of
from wmm.report.parts import SavedAt, template
from wmm.report.profiles import profiles_of
from wmm.report.sample import LONGEST_NAME, choose
from wmm.summary import Words, gather, in_words
from wmm.wording import size_of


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
        Where the model is saved. The page then gives cuts and splits as commands, not as Python.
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
    maps, slider = maps_of(model, sample) if rows else [], None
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
        roots |= explorer(model, sample, maps, found, slider, saved_at, document)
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
        importance=sample.importance.meaning,
        bars=[(one.name, sample.importance.shares[at]) for at, one in sample.fitted.items()],
        numbers=words.details | checks.numbers(model),
        places=places,
        library=library.render_js(),
        script=script,
    )
    # A file's name may hold bytes that are no text.
    return page.encode(errors="replace")
