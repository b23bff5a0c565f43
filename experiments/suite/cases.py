"""The scoreboard's tables, as a user would hold them."""

import runpy
from collections.abc import Callable
from itertools import count, islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from experiments import data

CLASSIC = ("oil", "segment", "satimage", "umist", "vowels_joystick", "letter", "digits")
STAND_INS = {"shapes": data.CURVED, "real": ("iris", "wine", "digits")}
MAX_ROWS = {"real": 5000, "shapes": 3000}
TUNING, UNTUNED = HALVES = "tuning", "untuned"
ALSO_TUNED = {"diabetes"}
# The samples of fresh tables, which overlap.
SEVERAL, ONE, GENERATED = "several clusters", "one population", "as generated"


class Case(NamedTuple):
    """A table with its true classes."""

    name: str
    suite: str  # "real", "shapes" or "fresh"
    kind: str
    groups: tuple[str, ...]  # its half of the suite, or the samples of fresh tables that hold it
    frame: pd.DataFrame
    labels: np.ndarray  # (rows,), −1 for noise, which is fitted but not scored

    def sample(self, rows: int) -> "Case":
        """At most this many of the rows, chosen at random and left in their order."""
        kept = np.sort(np.random.default_rng(0).permutation(len(self.frame))[:rows])
        return self._replace(frame=self.frame.iloc[kept], labels=self.labels[kept])


def halves(names: list[str]) -> dict[str, str]:
    """The half of its suite to which each table belongs. Constants are chosen on one alone."""
    tuned = {*sorted(names)[::2], *ALSO_TUNED}
    return {name: TUNING if name in tuned else UNTUNED for name in names}


def of_suite(suite: str, folder: Path | None) -> list[Case]:
    """The tables of the "real" or "shapes" suite, or their stand-ins if there is no folder."""
    if folder is None:
        kinds = dict.fromkeys(STAND_INS[suite], "stand-in")
    elif suite == "shapes":
        kinds = {file.stem: file.stem.split("_")[0] for file in sorted(folder.glob("shapes/*.csv"))}
    else:
        field = pd.read_csv(folder / "field-sources.csv", index_col="name").kind.sort_index()
        kinds = field.to_dict() | dict.fromkeys(CLASSIC, "classic")
    half = halves(list(kinds))
    return [
        Case(name, suite, kind, (half[name],), *_read(name, suite, folder)).sample(MAX_ROWS[suite])
        for name, kind in kinds.items()
    ]


def fresh(generator: Path, first_seed: int, counts: dict[str, int]) -> list[Case]:
    """Each sample's number of tables, from the function ``table(seed, clusters)`` of a script."""
    table: Callable[..., tuple[np.ndarray, np.ndarray]] = runpy.run_path(str(generator))["table"]

    def case(name: str, groups: tuple[str, ...], rows: np.ndarray, labels: np.ndarray) -> Case:
        frame = pd.DataFrame(rows).add_prefix("x")
        return Case(name, "fresh", f"{rows.shape[1]:2} columns", groups, frame, labels)

    seeds = islice(count(first_seed), counts[ONE])
    found = [case(f"one_{seed}", (ONE,), *table(seed, 1)) for seed in seeds]
    left, seed = {group: counts[group] for group in (SEVERAL, GENERATED)}, first_seed
    while any(left.values()):
        rows, labels = table(seed)
        groups = tuple(g for g in left if left[g] and (g == GENERATED or labels.any()))
        left = {group: number - (group in groups) for group, number in left.items()}
        if groups:
            found.append(case(f"fresh_{seed}", groups, rows, labels))
        seed += 1
    return found


def _read(name: str, suite: str, folder: Path | None) -> tuple[pd.DataFrame, np.ndarray]:
    if folder is None or name == "digits":
        dataset = data.load(name, None)
        return pd.DataFrame(dataset.table).add_prefix("x"), dataset.labels
    place = "shapes" if suite == "shapes" else "" if name in CLASSIC else "field"
    first_rows = MAX_ROWS[suite] if suite == "real" else None
    frame = pd.read_csv(folder / place / f"{name}.csv", nrows=first_rows)
    classes = frame.pop("label")
    is_noise = (classes == 0) & (suite == "shapes")
    return frame, np.where(is_noise, -1, classes.factorize()[0])
