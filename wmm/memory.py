"""How much memory this process can still take."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil

OWN_CGROUPS = Path("/proc/self/cgroup")
CGROUP_ROOT = Path("/sys/fs/cgroup")
# The files of the limit and the use, and the statistic for cached files that can be dropped.
# Version 2 of Linux's control groups has no name for its controller, and version 1 has "memory".
CGROUP_NAMES = {
    "": ("memory.max", "memory.current", "inactive_file"),
    "memory": ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file"),
}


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
