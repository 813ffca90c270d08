"""What a run tells those who watch it, and how they stop it."""

import threading
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

Labels = dict[str, Any]  # Which run: its seed, and in a study its case and grid values.


class Cancelled(Exception):
    """The run was stopped on request. What it had done is saved, if it has a folder."""


class CautionWarning(UserWarning):
    """A `Caution` that no progress display shows."""


@dataclass(frozen=True)
class Event:
    """The base of all that a run reports."""


@dataclass(frozen=True)
class Note(Event):
    text: str


@dataclass(frozen=True)
class Caution(Note):
    """Something to know before trusting the numbers."""


@dataclass(frozen=True)
class Advanced(Event):
    """A task, such as training, has got so far: from 0 to 1."""

    task: int
    title: str
    done: float
    status: str = ""


@dataclass(frozen=True)
class Ended(Event):
    task: int


@dataclass(frozen=True)
class RunStarted(Event):
    """Run `number`, from 1, of a study's `runs`. With workers, several go on at once."""

    run: Labels
    number: int
    runs: int


@dataclass(frozen=True)
class RunFinished(Event):
    run: Labels


@dataclass(frozen=True)
class LossRecorded(Event):
    """A row of training.csv. Those of stored work come too."""

    run: Labels
    step: int
    loss: str
    user: int | None
    value: float


@dataclass(frozen=True)
class Measured(Event):
    """A row of results.csv. It comes again as the trials grow, and once as `final`."""

    run: Labels
    point: dict[str, Any]
    metric: str
    user: int | None
    target_user: int | None
    value: float
    low: float
    high: float
    trials: int
    final: bool


Observer = Callable[[Event], object]


def warn_of_cautions(event: Event) -> None:
    if isinstance(event, Caution):
        # `warnings.warn` would keep quiet when a second run gives the same cause.
        warnings.warn_explicit(event.text, CautionWarning, "linksim", 0)


class Events:
    """Hands each event to the observers."""

    def __init__(self, observers: Iterable[Observer] = (), cancel: threading.Event | None = None) -> None:
        self.observers, self._cancel = list(observers), cancel
        self._tasks = 0

    def emit(self, event: Event) -> None:
        for observer in self.observers:
            observer(event)

    def note(self, text: str) -> None:
        self.emit(Note(text))

    def cancelled(self) -> bool:
        return self._cancel is not None and self._cancel.is_set()

    def raise_if_cancelled(self) -> None:
        if self.cancelled():
            raise Cancelled("the run was cancelled.")

    @contextmanager
    def task(self, title: str, saves_work: bool = False) -> Iterator[Callable[[float, str], None]]:
        """Yields a function that takes the fraction done and a short status. Tasks may overlap in time.

        That function raises `Cancelled` when it is time to, unless the task `saves_work` and so stops by itself.
        """
        self._tasks = number = self._tasks + 1

        def update(done: float, status: str) -> None:
            self.emit(Advanced(number, title, done, status))
            if not saves_work:
                self.raise_if_cancelled()

        self.emit(Advanced(number, title, 0))
        try:
            yield update
        finally:
            self.emit(Ended(number))
