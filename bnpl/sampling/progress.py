"""Progress bars, on standard error."""

from collections.abc import Iterable
from typing import Any

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

from bnpl.native.units import Unit, load


class Display:
    def __init__(self, chains: int, shown: bool) -> None:
        self.shown = shown
        console = Console(stderr=True)
        columns = (
            TextColumn("{task.description}", markup=False),
            BarColumn(),
            TaskProgressColumn(),
            TimeRemainingColumn(),
        )
        self.bars = Progress(*columns, console=console, transient=True, disable=not (shown and console.is_interactive))
        self.tasks = [self.bars.add_task(f"chain {chain + 1}", total=1, visible=False) for chain in range(chains)]

    def __enter__(self) -> "Display":
        self.bars.start()
        return self

    def __exit__(self, *_: Any) -> None:
        if not self.bars.disable:
            self.bars.stop()

    def compile(self, units: Iterable[Unit]) -> None:
        task = self.bars.add_task("compiling", visible=False)
        quarters: set[int] = set()

        def report(done: int, total: int) -> None:
            self.bars.update(task, completed=done, total=total, visible=True)
            # Where there are no bars, a line for each quarter takes their place.
            if self.shown and 4 * done // total not in quarters and (self.bars.disable or not quarters):
                purpose = "" if quarters else " (once; later runs load it from the cache)"
                self.bars.console.print(f"Compiling the sampler: {done} of {total} parts{purpose}", highlight=False)
                quarters.add(4 * done // total)

        load(units, report)
        self.bars.remove_task(task)

    def chain(self, chain: int, phase: str, fraction: float, log_density: float) -> None:
        text = f"chain {chain + 1}: {phase}, log density {log_density:,.1f}"
        self.bars.update(self.tasks[chain], description=text, completed=fraction, visible=True)
