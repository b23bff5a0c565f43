import os
import shutil

import pytest

from tests.report.reader import Reader

# Without these Chromium calls home as it starts. Playwright adds the flags for headless use.
FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@pytest.fixture(scope="module")
def browser():
    """Not for the whole session, since Playwright keeps an event loop running in this thread."""
    lacking = pytest.fail if os.environ.get("WMM_REQUIRE_BROWSER") == "1" else pytest.skip
    path = shutil.which("chromium") or shutil.which("chromium-browser")
    if path is None:
        lacking("there is no chromium on PATH")
    try:
        from playwright.sync_api import sync_playwright
    except ImportError:
        lacking("playwright is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=FLAGS)


@pytest.fixture
def visit(browser):
    """Opens a page. The test fails if that complains, fetches, runs a cell or is too wide."""
    context, readers = browser.new_context(viewport={"width": 1280, "height": 1500}), []

    def open_page(path):
        readers.append(Reader(context.new_page(), path))
        return readers[-1]

    yield open_page
    for reader in readers:
        assert reader.complaints == [] and reader.requests == [reader.page.url]
        assert reader.page.evaluate("window.broken") is None
        assert reader.page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    context.close()
