"""The manual's examples run, and its links lead somewhere."""

import re
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

import wmm
from tests.fits import LEAST_EFFORT

pytestmark = [
    pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning"),
    pytest.mark.xdist_group("plain"),
]

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


@pytest.mark.parametrize("page", ["README", "docs/tutorial", "docs/library", "docs/real-tables"])
def test_the_examples_run_with_least_effort(page, tmp_path, monkeypatch):
    mixture, names = wmm.WarpedMixture, {}
    fit = mixture.fit

    def quick_fit(model, *given, **named):
        return fit(model.set_params(warp="none", **LEAST_EFFORT), *given, **named)

    monkeypatch.setattr(mixture, "fit", quick_fit)
    monkeypatch.chdir(tmp_path)
    for block in re.findall(r"```python\n(.*?)```", (ROOT / f"{page}.md").read_text("utf-8"), re.S):
        exec(block, names)
    plt.close("all")
    assert len(names["model"].labels_) == len(names["table"])


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_to_files_and_headings(page):
    for name, anchor in re.findall(r"\]\(([\w./-]*)#?([\w-]*)\)", page.read_text("utf-8")):
        target = page.parent / name if name else page
        assert target.exists(), name
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
