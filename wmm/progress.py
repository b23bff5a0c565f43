"""The progress bar, on standard error."""

from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn, TimeRemainingColumn

from wmm.inference.runtime import workers


@contextmanager
def progress_bar(shown: bool = True) -> Iterator[workers.Progress | None]:
    """Yield a function that takes a stage and the share done. Into a file, stages are lines."""
    if not shown:
        yield None
        return
    console, stages = Console(stderr=True), set()
    columns = (
        TextColumn("{task.description:<24}"),
        BarColumn(),
        TimeElapsedColumn(),
        "left",
        TimeRemainingColumn(),
    )
    with Progress(
        *columns, console=console, transient=True, disable=not console.is_terminal
    ) as bar:
        task = bar.add_task("Starting", total=1.0)

        def update(stage: str, done: float) -> None:
            if stage not in stages and not console.is_terminal:
                console.print(f"{stage}...")
            stages.add(stage)
            bar.update(task, description=stage, completed=done)

        yield update
