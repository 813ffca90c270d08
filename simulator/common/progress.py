"""Progress bars, on the terminal's error stream."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import rich.progress
from rich.console import Console


class Progress:
    def __init__(self, shown: bool = False) -> None:
        self.console = Console(stderr=True, quiet=not shown, markup=False, highlight=False, soft_wrap=True)
        self._bars = rich.progress.Progress(
            rich.progress.TextColumn("{task.description}", markup=False),
            rich.progress.BarColumn(20),
            rich.progress.TaskProgressColumn(),
            rich.progress.TimeRemainingColumn(elapsed_when_finished=True),
            rich.progress.TextColumn("{task.fields[status]}", markup=False),
            console=self.console,
            refresh_per_second=4,
            disable=self.console.quiet,
        )

    def note(self, text: str) -> None:
        self.console.print(text)

    @contextmanager
    def bar(self, title: str) -> Iterator[Callable[[float, str], None]]:
        """Yields a function that takes the fraction done and a short status. Bars may overlap in time."""
        task = self._bars.add_task(title, total=1, status="")
        logged = time.monotonic()

        def update(done: float, status: str) -> None:
            nonlocal logged
            if self.console.quiet:
                return
            self._bars.update(task, completed=done, **({"status": status} if status else {}))  # type: ignore[arg-type]
            if not self.console.is_terminal and time.monotonic() > logged + 60:  # A log file shows no live bar.
                logged = time.monotonic()
                self.note(f"{title} {done:.0%} {status}")

        self._bars.start()
        try:
            yield update
        finally:
            if len(self._bars.tasks) == 1:
                self._bars.stop()
            self._bars.remove_task(task)
