"""How much memory this process can still take, and whether a table fits in it."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil

MAX_CELLS = 200_000_000
# What `wmm fit` takes at its peak, with the text that it read and the results that it writes.
BYTES_A_CELL, BYTES_A_ROW = 100, 400

OWN_CGROUPS = Path("/proc/self/cgroup")
CGROUP_ROOT = Path("/sys/fs/cgroup")
# The files of the limit and the use, and the statistic for cached files that can be dropped.
# Version 2 of Linux's control groups has no name for its controller, and version 1 has "memory".
CGROUP_NAMES = {
    "": ("memory.max", "memory.current", "inactive_file"),
    "memory": ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file"),
}


def check_room(rows: int, columns: int) -> None:
    """Refuse a table of at least this size if it is over the limit, or too large for the memory."""
    remedy = "fit a random sample, then predict the rest."
    if rows * columns > MAX_CELLS:
        raise ValueError(
            f"The table has at least {rows * columns:,} cells and the limit is {MAX_CELLS:,}: "
            f"{remedy}"
        )
    needed, free = rows * (columns * BYTES_A_CELL + BYTES_A_ROW), available_bytes()
    if needed > free:
        raise ValueError(
            f"A fit of {rows:,} rows needs about {needed / 2**30:.1f} GiB of memory and "
            f"{free / 2**30:.1f} GiB is free: {remedy}"
        )


def available_bytes() -> int:
    """The machine's free memory, or what is left of a container's or a batch job's limit."""
    return min([psutil.virtual_memory().available, *_left_in_cgroups()])


def _left_in_cgroups() -> Iterator[int]:
    lines = OWN_CGROUPS.read_text().splitlines() if OWN_CGROUPS.exists() else []
    for _, controller, path in (line.split(":", 2) for line in lines):
        if controller in CGROUP_NAMES:
            limit, used, cached = CGROUP_NAMES[controller]
            # Any ancestor's limit binds too, and a container sees its own group as the root.
            for group in (own := Path(path.lstrip("/"))), *own.parents:
                folder = CGROUP_ROOT / controller / group
                # A group without a limit has no such files, or has the word "max" in them.
                with suppress(OSError, ValueError):
                    left = int((folder / limit).read_text()) - int((folder / used).read_text())
                    yield max(0, left + _statistics(folder).get(cached, 0))


def _statistics(folder: Path) -> dict[str, int]:
    with suppress(OSError):
        lines = (folder / "memory.stat").read_text().splitlines()
        return {name: int(value) for name, value in map(str.split, lines)}
    return {}
