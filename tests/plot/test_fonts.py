import io
import warnings

import numpy as np
import pandas as pd
import pytest
from fontTools.fontBuilder import FontBuilder
from fontTools.pens.ttGlyphPen import TTGlyphPen
from matplotlib import font_manager
from matplotlib.figure import Figure

import wmm
from wmm.plot import fonts, style


def font_of(letters, family, path):
    """A font in which each of the letters is a triangle."""
    pen, builder = TTGlyphPen(None), FontBuilder(1000)
    pen.moveTo((0, 0))
    pen.lineTo((400, 800))
    pen.lineTo((800, 0))
    pen.closePath()
    builder.setupGlyphOrder([".notdef", "shape"])
    builder.setupCharacterMap(dict.fromkeys(map(ord, letters), "shape"))
    builder.setupGlyf({".notdef": TTGlyphPen(None).glyph(), "shape": pen.glyph()})
    builder.setupHorizontalMetrics(dict.fromkeys([".notdef", "shape"], (900, 0)))
    builder.setupHorizontalHeader(ascent=800, descent=-200)
    builder.setupNameTable({"familyName": family, "styleName": "Regular"})
    builder.setupOS2()
    builder.setupPost()
    builder.save(path)
    return path


@pytest.fixture(autouse=True)
def installed(tmp_path, monkeypatch):
    """Matplotlib's own fonts, one for Chinese, one for kana, and one that has been removed."""
    manager = font_manager.fontManager
    own = [entry for entry in manager.ttflist if "mpl-data" in entry.fname]
    monkeypatch.setattr(manager, "ttflist", own)
    for family, letters in {"Han": "身長体重", "Kana": "のこ", "Gone": "身長体重のこ"}.items():
        manager.addfont(font_of(letters, family, tmp_path / f"{family}.ttf"))
    (tmp_path / "Gone.ttf").unlink()
    fonts._families_with.cache_clear()
    yield
    fonts._families_with.cache_clear()


def boxes_in(ax):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        ax.figure.savefig(io.BytesIO())
    return {str(one.message) for one in caught if "missing from" in str(one.message)}


def test_axes_and_legends_take_each_letter_from_a_font_that_has_it():
    ax = Figure().subplots()
    style.describe(ax, "title", ["身長 cm", "この体重"])
    style.legend(ax, [style.key("class 体", "o", "red")])
    assert boxes_in(ax) == set()
    assert ax.xaxis.label.get_fontfamily() == ["sans-serif", "Han"]
    style.describe(ax, "title", ["plain", "한"])
    assert len(boxes_in(ax)) == 1 and ax.yaxis.label.get_fontfamily()[0] == "sans-serif"


def test_the_names_of_salient_columns_are_legible():
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 2)), columns=["身長", "体重"])
    model = wmm.GTM(4, saliency=True, max_iter=2, tol=0).fit(table)
    assert boxes_in(wmm.plot.saliency(model, Figure().subplots())) == set()
