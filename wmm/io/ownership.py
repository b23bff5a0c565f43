"""Which files a command may replace: those that an earlier run wrote, unchanged, and no input.

Each folder that a command writes in has a hidden record, with a line for the name and the checksum
of each file written there. Lines are only ever added, and before the file appears, so a killed run
leaves no file of ours unrecorded.
"""

import hashlib
import json
import os
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from wmm.io.atomic import HIDDEN, atomic_directory, atomic_file, check_directory
from wmm.io.unrecorded import unrecorded_results
from wmm.wording import listed

RECORD = f"{HIDDEN}written"

Inputs = Collection[os.stat_result]  # which know a file under any of its names


@contextmanager
def own_file(path: Path, overwrite: bool, inputs: Inputs = ()) -> Iterator[Path]:
    """`atomic_file`, which refuses to replace an input or a file that is not ours."""
    target = path.resolve() if path.is_symlink() else path
    if path.exists() and not path.is_file():
        # A pipe or a device has no contents to lose, and `atomic_file` refuses a folder.
        with atomic_file(path, overwrite) as draft:
            yield draft
        return
    _refuse_others(target.parent, [target.name], inputs)
    with atomic_file(path, overwrite) as draft:
        yield draft
        _refuse_others(target.parent, [target.name], inputs)
        # In a shared folder the record may be another user's. The file is then never replaced.
        with suppress(PermissionError), (target.parent / RECORD).open("ab") as record:
            record.write(_line(draft, target.name))


def check_folder(path: Path, overwrite: bool, names: Collection[str], inputs: Inputs = ()) -> None:
    """Refuse, before any work, a folder in which `own_folder` could not write these `names`."""
    _refuse_others(path, names, inputs)
    check_directory(path, overwrite)


@contextmanager
def own_folder(
    path: Path, overwrite: bool, inputs: Inputs = (), outdated: Collection[str] = ()
) -> Iterator[Path]:
    """`atomic_directory`, which refuses to replace an input or a file that is not ours.

    Files of ours whose names are among the `outdated` are removed unless they are inputs.
    """

    def stale() -> list[str]:
        return [name for name in _ours(path, outdated) if not _is_input(path / name, inputs)]

    with atomic_directory(path, overwrite, stale=stale) as draft:
        yield draft
        names = sorted(file.name for file in draft.iterdir())
        _refuse_others(path, names, inputs)
        lines = [*_recorded(path), *(_line(draft / name, name) for name in names)]
        (draft / RECORD).write_bytes(b"".join(dict.fromkeys(lines)))


def _refuse_others(folder: Path, names: Collection[str], inputs: Inputs) -> None:
    present = [name for name in names if os.path.lexists(folder / name)]
    for name in present:
        if _is_input(folder / name, inputs):
            raise FileExistsError(
                f"{folder / name} is an input of this command, and a result would replace it; "
                "choose another --out"
            )
    ours = _ours(folder, present)
    others = [name for name in present if name not in ours and not _is_blank(folder / name)]
    if others:
        raise FileExistsError(
            f"will not replace {listed(str(folder / name) for name in others)}: --overwrite is "
            "only for what wmm is known to have written, unchanged since; move away what is "
            "named here, or choose another --out"
        )


def _ours(folder: Path, names: Iterable[str]) -> list[str]:
    """Those of the `names` whose files are as a command wrote them."""
    files = [name for name in names if _is_plain_file(folder / name)]
    if not files:
        return []
    lines = set(_recorded(folder))
    unrecorded = [] if _has_line(lines, "report.html") else unrecorded_results(folder)
    return [name for name in files if name in unrecorded or _line(folder / name, name) in lines]


def _recorded(folder: Path) -> list[bytes]:
    with suppress(FileNotFoundError, PermissionError):
        return [line + b"\n" for line in (folder / RECORD).read_bytes().splitlines()]
    return []


def _line(file: Path, name: str) -> bytes:
    with file.open("rb") as handle:
        return f"{hashlib.file_digest(handle, 'sha256').hexdigest()} {json.dumps(name)}\n".encode()


def _has_line(lines: Iterable[bytes], name: str) -> bool:
    return any(line.endswith(f" {json.dumps(name)}\n".encode()) for line in lines)


def _is_input(file: Path, inputs: Inputs) -> bool:
    return file.exists() and any(os.path.samestat(file.stat(), one) for one in inputs)


def _is_plain_file(path: Path) -> bool:
    return path.is_file() and not path.is_symlink()


def _is_blank(path: Path) -> bool:
    """Whether it is an empty file, such as ``mktemp`` makes for a program to write to."""
    return _is_plain_file(path) and not path.stat().st_size
