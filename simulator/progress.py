"""Progress bars, on the terminal's error stream."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import rich.progress
from rich.console import Console


class Progress:
    def __init__(self, shown: bool = False) -> None:
        self.console = Console(stderr=True, quiet=not shown, markup=False, highlight=False, soft_wrap=True)

    def note(self, text: str) -> None:
        self.console.print(text)

    @contextmanager
    def bar(self, title: str) -> Iterator[Callable[[float, str], None]]:
        """Yields a function that takes the fraction done and a short status."""
        bars = rich.progress.Progress(
            rich.progress.TextColumn("{task.description}", markup=False),
            rich.progress.BarColumn(20),
            rich.progress.TaskProgressColumn(),
            rich.progress.TimeRemainingColumn(elapsed_when_finished=True),
            rich.progress.TextColumn("{task.fields[status]}", markup=False),
            console=self.console,
            refresh_per_second=4,
            disable=self.console.quiet,
        )
        task = bars.add_task(title, total=1, status="")
        logged = 0.0

        def update(done: float, status: str) -> None:
            nonlocal logged
            bars.update(task, completed=done, status=status)
            elapsed = bars.tasks[0].elapsed or 0
            if not self.console.is_terminal and elapsed > logged + 60:  # A log file shows no live bar.
                logged = elapsed
                self.note(f"{title} {done:.0%} {status}")

        with bars:
            yield update
