import pytest
from matplotlib.figure import Figure

from wmm.cli import figures, runtime


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def sketches(monkeypatch):
    """For tests of which files are written: pictures take no time, and no cache is kept."""
    monkeypatch.setattr(runtime, "_keep_compilations", lambda: None)
    monkeypatch.setattr(
        figures, "save", lambda _, __, path, *___: Figure((0.1, 0.1)).savefig(path, dpi=130)
    )
