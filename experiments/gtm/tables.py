"""Generated tables, each with the structure that one extension is for."""

import numpy as np
import pandas as pd
from scipy.special import expit, softmax


def surface(points: np.ndarray, columns: int, rng: np.random.Generator) -> np.ndarray:
    """A random smooth image of (rows, 2) points, whose columns have a deviation near one."""
    waves = points @ rng.normal(0, 1.5, (2, columns)) + rng.uniform(0, 2 * np.pi, columns)
    return np.sqrt(2) * np.sin(waves)


def sheet(rows: int, rng: np.random.Generator, columns: int = 12) -> np.ndarray:
    """One bent sheet, with round noise."""
    return surface(rng.uniform(-1, 1, (rows, 2)), columns, rng) + rng.normal(
        0, 0.15, (rows, columns)
    )


def sheets(rows: int, rng: np.random.Generator, count: int = 4) -> tuple[np.ndarray, np.ndarray]:
    """Sheets of different sizes that lie apart in six columns, and each row's sheet."""
    labels = rng.integers(count, size=rows)
    table = np.empty((rows, 6))
    for label in range(count):
        own = sheet(int((labels == label).sum()), rng, 6)
        table[labels == label] = own * rng.uniform(0.3, 1) + rng.normal(0, 3, 6)
    return table, labels


def correlated(rows: int, rng: np.random.Generator) -> np.ndarray:
    """A sheet in twelve columns, of which each four in turn share a disturbance."""
    return sheet(rows, rng) + np.repeat(rng.normal(0, 0.4, (rows, 3)), 4, axis=1)


def orbit(rows: int, rng: np.random.Generator) -> np.ndarray:
    """Six noisy readings of a point that circles at an uneven pace and distance."""
    angle = np.cumsum(rng.normal(0.25, 0.08, rows))
    radius = 0.75 + 0.2 * np.sin(np.cumsum(rng.normal(0, 0.1, rows)))
    points = radius[:, None] * np.column_stack([np.cos(angle), np.sin(angle)])
    return surface(points, 6, rng) + rng.normal(0, 0.25, (rows, 6))


def mixed(rows: int, rng: np.random.Generator) -> pd.DataFrame:
    """Three measurements, three counts, six flags and two categories of one latent point."""
    hidden = surface(rng.uniform(-1, 1, (rows, 2)), 20, rng)
    columns = {f"size_{at}": hidden[:, at] + rng.normal(0, 0.3, rows) for at in range(3)}
    for at in range(3):
        columns[f"count_{at}"] = rng.poisson(np.exp(1 + hidden[:, 3 + at])).astype(np.uint16)
    for at in range(6):
        columns[f"flag_{at}"] = rng.random(rows) < expit(2 * hidden[:, 6 + at])
    for at in range(2):
        chances = softmax(2 * hidden[:, 12 + 4 * at : 16 + 4 * at], axis=1)
        codes = rng.multinomial(1, chances).argmax(1)
        columns[f"kind_{at}"] = pd.Categorical.from_codes(codes, list("abcd"))
    return pd.DataFrame(columns)
