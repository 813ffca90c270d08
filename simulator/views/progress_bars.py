"""A run's events as progress bars and notes, on the terminal's error stream."""

import time

import rich.progress
from rich.console import Console

from linksim.simulator.common.events import Advanced, Caution, Ended, Event, Note


class ProgressBars:
    def __init__(self) -> None:
        self.console = Console(stderr=True, markup=False, highlight=False, soft_wrap=True)
        self._bars = rich.progress.Progress(
            rich.progress.TextColumn("{task.description}", markup=False),
            rich.progress.BarColumn(20),
            rich.progress.TaskProgressColumn(),
            rich.progress.TimeRemainingColumn(elapsed_when_finished=True),
            rich.progress.TextColumn("{task.fields[status]}", markup=False),
            console=self.console,
            refresh_per_second=4,
        )
        self._shown: dict[int, rich.progress.TaskID] = {}
        self._logged = time.monotonic()

    def __call__(self, event: Event) -> None:
        if isinstance(event, Note):
            self.console.print(f"Caution: {event.text}" if isinstance(event, Caution) else event.text)
        elif isinstance(event, Advanced):
            self._advance(event)
        elif isinstance(event, Ended):
            if len(self._shown) == 1:
                self._bars.stop()
            self._bars.remove_task(self._shown.pop(event.task))

    def _advance(self, event: Advanced) -> None:
        if event.task not in self._shown:
            self._shown[event.task] = self._bars.add_task(event.title, total=1, status="")
            self._bars.start()
        status = {"status": event.status} if event.status else {}
        self._bars.update(self._shown[event.task], completed=event.done, **status)  # type: ignore[arg-type]
        if not self.console.is_terminal and time.monotonic() > self._logged + 60:  # A log file shows no live bar.
            self._logged = time.monotonic()
            self.console.print(f"{event.title} {event.done:.0%} {event.status}")
