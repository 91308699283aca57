"""An operation's progress in a terminal."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TaskID, TextColumn, TimeElapsedColumn

from probeaudit.report.terminal import plain
from probeaudit.v1.orchestrator_pb2 import Operation


@contextmanager
def progress_bars() -> Iterator[Callable[[Operation], None]]:
    """Gives a function that shows an operation's stages on stderr: bars or, in a log, lines."""
    console = Console(stderr=True, highlight=False)
    columns = (TextColumn("{task.description:<9}"), BarColumn(), MofNCompleteColumn(), TimeElapsedColumn())
    bars: dict[str, TaskID] = {}
    quarters: dict[str, int] = {}
    progress = Progress(*columns, console=console)

    def show(operation: Operation) -> None:
        for stage in operation.stages:
            if console.is_terminal:
                progress.start()
                if stage.name not in bars:
                    bars[stage.name] = progress.add_task(stage.name)
                progress.update(bars[stage.name], completed=stage.done, total=stage.total)
            elif quarters.get(stage.name) != (quarter := 4 * stage.done // max(stage.total, 1)):
                quarters[stage.name] = quarter
                console.print(plain(f"{stage.name} {stage.done}/{stage.total}"))

    try:
        yield show
    finally:
        if bars:
            progress.stop()
