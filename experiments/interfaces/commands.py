"""The cost of each command, from the start of Python to its exit."""

import os
import resource
import shlex
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import psutil

import wmm
from experiments.interfaces.costs import Cost, cold_and_warm, watching
from experiments.interfaces.inputs import Size, fit, tables_of
from experiments.runner import Row

# Only the demo fits a warp, to keep the run short. The estimators' own fits are timed apart.
COMMANDS = {
    "help": "--help",
    "demo": "demo {out}",
    "fit": "fit {table} {out} --warp none --warmup 20 --draws 20",
    "compare": "compare {table} --model ppca",
    "predict": "predict {WarpedMixture} {table} {out}",
    "impute": "impute {WarpedMixture} {gappy} {out}",
    "sample": "sample {WarpedMixture} -n {rows} {out}",
    "cut": "cut {WarpedMixture} --clusters 2 {out}",
    "split": "split {HierarchicalGTM} --node {leaf} --at -0.5,0 --at 0.5,0 {out}",
    "prior": "prior -n {new_rows} --n-columns {columns} {out}",
}
WITHOUT_INPUT = "help", "demo"


def measure(command: str, size: Size) -> Row:
    """With an empty compilation cache, and then with what that run left in it."""
    with tempfile.TemporaryDirectory() as folder:
        words = _words(COMMANDS[command], size, Path(folder))
        return cold_and_warm(command, partial(_run, words, folder))


def _words(line: str, size: Size, folder: Path) -> list[str]:
    tables, fields = tables_of(size), size._asdict()
    for name, table in ("table", tables.training), ("gappy", tables.gappy):
        fields[name] = folder / f"{name}.csv"
        table.to_csv(fields[name], index=False)
    for estimator in "WarpedMixture", "HierarchicalGTM":
        fields[estimator] = path = size.saved(estimator)
        if estimator in line and not path.exists():
            fit(estimator, size, tables).save(path)
    if "{leaf}" in line:
        fields["leaf"] = wmm.load(size.saved("HierarchicalGTM")).leaves_[0]
    words = line.replace("{out}", "--overwrite --out {out}").split()
    return [word.format(out=folder / "out", **fields) for word in words]


def _run(words: list[str], cache: str) -> Cost:
    with (
        psutil.Popen(
            [sys.executable, "-m", "wmm", *words],
            env=os.environ | {"XDG_CACHE_HOME": cache},
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            text=True,
        ) as process,
        watching(process, resource.RUSAGE_CHILDREN) as cost,
    ):
        complaint = process.communicate()[1]
    if process.returncode:
        raise RuntimeError(f"wmm {shlex.join(words)}: {complaint}")
    return cost
