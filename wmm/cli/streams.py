"""Where a command's words and rows go."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from wmm.io.atomic import atomic_file


def say(*lines: str) -> None:
    """Print plain text at once, escaping what the terminal would obey or cannot show."""
    encoding = sys.stdout.encoding
    for line in lines:
        plain = "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in line)
        print(plain.encode(encoding, "backslashreplace").decode(encoding), flush=True)


def open_text(path: Path) -> TextIO:
    """Open a file of results, which is UTF-8 whatever the locale."""
    return path.open("w", encoding="utf-8", newline="")


@contextmanager
def file_or_stdout(path: Path | None, overwrite: bool) -> Iterator[TextIO]:
    """Yield a file that appears at `path` only once it is whole, or else standard output."""
    if path is None:
        yield sys.stdout
        return
    with atomic_file(path, overwrite) as draft, open_text(draft) as handle:
        yield handle
