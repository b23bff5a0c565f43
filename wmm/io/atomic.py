"""Replace a file or a folder of results in one step."""

import ctypes
import os
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

HIDDEN = ".wmm-"  # starts the name of whatever we keep in a folder that is not a result
_PREFIX = f"{HIDDEN}partial-"


@contextmanager
def atomic_file(path: str | os.PathLike[str], overwrite: bool = False) -> Iterator[Path]:
    """Yield a path to write to, which becomes `path` if the block ends without an error.

    Raises
    ------
    FileExistsError
        On entry, if the file exists and `overwrite` is false.
    """
    path = Path(path)
    if path.is_dir():
        raise IsADirectoryError(f"{path} is a folder; give the name of a file")
    if path.exists() and not path.is_file():
        yield path  # a pipe or a device such as /dev/null must not be replaced
        return
    target = path.resolve()
    _refuse(path, target.exists() and not overwrite)
    with _staging(target.parent) as staging:
        draft = staging / path.name
        yield draft
        _flush(draft)
        _refuse(path, target.exists() and not overwrite)  # another run may have finished first
        draft.replace(target)


@contextmanager
def atomic_directory(
    path: str | os.PathLike[str],
    overwrite: bool = False,
    *,
    stale: Callable[[], Iterable[str]] = tuple,
) -> Iterator[Path]:
    """Yield an empty folder, whose files appear in `path` if the block ends without an error.

    They appear all at once, unless the folder cannot be swapped: then each file is replaced
    whole, one by one. That is so for the working directory, a mount point, and an existing
    folder on Windows or on some network drives.

    Parameters
    ----------
    path
        The folder of results.
    overwrite
        Whether the folder may hold files already. Those not written again are kept.
    stale
        Gives the names of files to remove if they are not written again. It is asked at the end.

    Raises
    ------
    FileExistsError
        On entry, if the folder holds files and `overwrite` is false.
    """
    target = Path(path).resolve()
    check_directory(path, overwrite)
    fixed = is_fixed(target)
    with _staging(target if fixed else target.parent) as staging:
        draft = staging / "results"
        draft.mkdir()
        yield draft
        written = sorted(file.relative_to(draft) for file in draft.rglob("*") if file.is_file())
        for name in written:
            _flush(draft / name)
            if (target / name).is_dir():
                raise IsADirectoryError(f"{Path(path, name)} is a folder; move it away")
        _refuse(path, holds_files(target) and not overwrite)
        if not target.exists():
            draft.rename(target)
            return
        removed = [name for name in stale() if not (draft / name).exists()]
        if fixed or not (_link_others(target, draft, removed) and _exchange(draft, target)):
            for name in written:
                (target / name).parent.mkdir(parents=True, exist_ok=True)
                (draft / name).replace(target / name)
            for stale_name in removed:
                (target / stale_name).unlink()


def check_directory(path: str | os.PathLike[str], overwrite: bool) -> None:
    """Refuse a folder that `atomic_directory` may not or cannot write."""
    target = Path(path).resolve()
    if target.exists() and not target.is_dir():
        raise NotADirectoryError(f"{path} is a file; give the name of a folder")
    _refuse(path, holds_files(target) and not overwrite)
    with _staging(target if is_fixed(target) else target.parent):
        pass


def holds_files(folder: Path) -> bool:
    """Whether a folder has anything in it but our record, and drafts of this or a killed run."""
    return folder.exists() and any(not one.name.startswith(HIDDEN) for one in folder.iterdir())


def is_fixed(folder: Path) -> bool:
    """Whether an existing folder must stay where it is, with all that we write inside it."""
    target = folder.resolve()
    # Swapping the working directory would leave the user's shell in a deleted folder.
    return target.exists() and (
        Path.cwd().is_relative_to(target)
        or os.path.ismount(target)
        or not os.access(target.parent, os.W_OK)
    )


def _refuse(path: str | os.PathLike[str], in_the_way: bool) -> None:
    if in_the_way:
        raise FileExistsError(
            f"{path} already exists; choose another name, or pass --overwrite "
            "(overwrite=True in Python)"
        )


@contextmanager
def _staging(parent: Path) -> Iterator[Path]:
    """Make a private folder on the target's file system; what is made in it follows the umask."""
    try:
        parent.mkdir(parents=True, exist_ok=True)
        staging = tempfile.TemporaryDirectory(prefix=_PREFIX, dir=parent)
    except OSError as error:
        message = f"cannot write in {parent} ({error.strerror}); choose another --out"
        raise type(error)(message) from None
    with staging as name:
        yield Path(name)


def _flush(file: Path) -> None:
    """Get the contents to disk before the name, or a power cut could leave an empty file."""
    with file.open("r+b") as handle:
        os.fsync(handle.fileno())


def _link_others(old: Path, new: Path, skip: Iterable[str] = ()) -> bool:
    """Give `new` hard links to what only `old` holds; False if that cannot be done."""
    try:
        for entry in old.iterdir():
            twin = new / entry.name
            if entry.is_dir():
                if entry.is_symlink() and not twin.exists():
                    twin.symlink_to(entry.readlink())
                    continue
                twin.mkdir(exist_ok=True)
                if entry.is_symlink() or not _link_others(entry, twin):
                    return False
            elif not twin.exists() and entry.name not in skip:
                os.link(entry, twin, follow_symlinks=False)
        shutil.copymode(old, new)
    except (OSError, NotImplementedError):
        return False
    return True


def _exchange(first: Path, second: Path) -> bool:
    """Swap two folders in one system call, which Python does not wrap; False if there is none."""
    if sys.platform == "win32":
        return False
    library = ctypes.CDLL(None)
    one, other = os.fsencode(first), os.fsencode(second)
    swap, from_working_directory = 2, -100  # RENAME_EXCHANGE or RENAME_SWAP, and AT_FDCWD
    if hasattr(library, "renameat2"):
        status = library.renameat2(from_working_directory, one, from_working_directory, other, swap)
        return bool(status == 0)
    return hasattr(library, "renamex_np") and library.renamex_np(one, other, swap) == 0
