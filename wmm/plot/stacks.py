"""Fanning out the rows that a grid model puts at one place, so that each can be seen."""

import numpy as np
import pandas as pd

GOLDEN_ANGLE = np.pi * (3 - np.sqrt(5))
STRIDE = 0.02  # the nth row of a stack moves √n of these, which leaves room for a marker
FURTHEST = 0.075  # that a row moves, on a map that runs from −1 to 1


def fanned(points: np.ndarray, grid_size: int) -> np.ndarray:
    """The (rows, 2) map points, with each stack opened into a spiral. A lone row stays put.

    No row moves as much as half the grid's spacing. A row of NaN stays so.
    """
    spacing = 2 / (grid_size - 1)
    # Whole bins fit between grid points, so that no edge cuts through a stack.
    width = spacing / max(1, round(spacing / (2 * STRIDE)))
    bins = pd.DataFrame(np.rint((points + 1) / width)).groupby([0, 1], dropna=False)
    ranks, sizes = bins.cumcount().to_numpy(), bins.transform("size").to_numpy()
    strides = np.minimum(STRIDE, min(FURTHEST, 0.45 * spacing) / np.sqrt(sizes))
    offsets = strides * np.sqrt(ranks) * np.exp(1j * GOLDEN_ANGLE * ranks)
    return points + np.column_stack([offsets.real, offsets.imag])
