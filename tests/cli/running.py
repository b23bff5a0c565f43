"""Running a command as a user would, and looking at what it did."""

import io
import subprocess
import sys
from contextlib import redirect_stderr, redirect_stdout
from typing import NamedTuple

from wmm.cli.main import run


class Outcome(NamedTuple):
    status: int
    out: str
    err: str


def command(*words, encoding="utf-8"):
    """`encoding` is that of the locale. What is printed must be UTF-8 all the same, or ASCII."""
    out, err = (io.TextIOWrapper(io.BytesIO(), encoding, write_through=True) for _ in range(2))
    with redirect_stdout(out), redirect_stderr(err):
        status = run([str(word) for word in words])
    return Outcome(status, out.buffer.getvalue().decode(), err.buffer.getvalue().decode())


def in_a_process(*words, stdout=subprocess.DEVNULL):
    """For faults that show only as Python exits."""
    words = [sys.executable, "-m", "wmm", *words]
    done = subprocess.run(words, stdout=stdout, stderr=subprocess.PIPE, text=True)
    return Outcome(done.returncode, "", done.stderr)


def assert_refused(outcome, cause):
    assert outcome.status != 0
    assert outcome.err.startswith("wmm: ") and outcome.err.count("\n") == 1
    assert cause in outcome.err


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}
