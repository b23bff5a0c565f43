"""Recognising a fit's results in a folder that has no record of them, as wmm 0.1 left it."""

import re
from itertools import pairwise
from pathlib import Path

_PICTURES = (
    "clusters density latent coclustering traces map magnification relevances curvature saliency "
    "trajectory truth tree"
)
# Matplotlib's signature, and then the 130 dots an inch that the commands ask of it.
_PICTURE = rb"\A\x89PNG.{,99}Matplotlib.{,99}pHYs\0\0\x13\xfe"
# What each file holds, in the order in which a fit writes them.
_MARKS = {
    "example.csv": rb"\Ax,y,curve\n",
    "clusters.csv": rb"[,;]map_1[,;]map_2\b",
    "profiles.csv": rb"\Acluster.column.mean.sd.contrast\n",
    "summary.json": rb'\n  "set_aside": ',
    "model.nc": rb"\A\x89HDF",
    **{f"{name}.png": _PICTURE for name in _PICTURES.split()},
    "report.html": rb'<div class="wmm-answer ',
}
_ALWAYS_WRITTEN = {"clusters.csv", "summary.json", "model.nc", "report.html"}
_MAX_BYTES = 1_000_000  # of a file that are searched for its mark
_MAX_PAGE_SECONDS = 120  # from the file before it; a later page has been edited


def unrecorded_results(folder: Path) -> list[str]:
    """The names of the results, or none if there is any doubt of the set.

    Each must hold what ours do, and their times must be in the order in which a fit writes them,
    which an edit upsets. A copied folder, whose files are all of one age, proves nothing.
    """
    names = [name for name, mark in _MARKS.items() if _holds(folder / name, mark)]
    if not set(names) >= _ALWAYS_WRITTEN:
        return []
    times = [(folder / name).stat().st_mtime for name in names]
    in_order = all(first <= second for first, second in pairwise(times))
    return names if in_order and 0 < times[-1] - times[-2] < _MAX_PAGE_SECONDS else []


def _holds(file: Path, mark: bytes) -> bool:
    if not file.is_file():
        return False
    with file.open("rb") as handle:
        return re.search(mark, handle.read(_MAX_BYTES), re.DOTALL) is not None
