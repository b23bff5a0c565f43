"""Where a command's words and rows go."""

import codecs
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TextIO, cast

from wmm.io.ownership import Inputs, own_file


def say(*lines: str) -> None:
    """Print plain text at once, escaping what the terminal would obey or cannot show."""
    encoding = sys.stdout.encoding
    for line in lines:
        plain = "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in line)
        print(plain.encode(encoding, "backslashreplace").decode(encoding), flush=True)


def open_text(path: Path) -> TextIO:
    """Open a file of results, which is UTF-8 whatever the locale."""
    return path.open("w", encoding="utf-8", newline="")


def identify(*sources: str | Path) -> Inputs:
    """The files that a command reads, among which ``-`` is whatever is on standard input."""
    found = []
    for source in sources:
        # The reader says what is wrong with an input, and standard input need not be a file.
        with suppress(OSError):
            found.append(os.stat(sys.stdin.fileno() if source == "-" else source))
    return found


@contextmanager
def file_or_stdout(path: Path | None, overwrite: bool, inputs: Inputs) -> Iterator[TextIO]:
    """Yield a file that appears at `path` only once it is whole, or else standard output.

    Either gets the same bytes, whatever the locale and the platform's line ends.
    """
    if path is None:
        sys.stdout.flush()
        yield cast(TextIO, codecs.getwriter("utf-8")(sys.stdout.buffer))
        return
    with own_file(path, overwrite, inputs) as draft, open_text(draft) as handle:
        yield handle
