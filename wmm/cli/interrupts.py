"""Ctrl-C during a fit: the answer so far is kept, but never in place of a finished one."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from os.path import lexists
from pathlib import Path

from wmm.inference.runtime.workers import Stop, heeding, interruptible
from wmm.io.atomic import holds_files, is_fixed


@contextmanager
def stopping_early() -> Iterator[Stop]:
    """Let a first Ctrl-C cut short all the fits in the block, and only a second one raise."""
    stop = Stop()
    with interruptible(stop), heeding(stop):
        yield stop


def spare_folder(out: Path) -> Path:
    """Where a cut-short answer goes: `out` if that holds nothing, or else a new folder by it."""
    if not holds_files(out):
        return out
    is_inside = is_fixed(out) or out.name in ("", "..")
    stem = out / "wmm-interrupted" if is_inside else f"{out}-interrupted"
    folders = (Path(f"{stem}-{number}" if number > 1 else stem) for number in count(1))
    return next(folder for folder in folders if not lexists(folder))
