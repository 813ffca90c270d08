"""What a run tells those who watch it, and how they stop it."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass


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


Observer = Callable[[Event], object]


class Events:
    """Hands each event to the observers."""

    def __init__(self, observers: Iterable[Observer] = ()) -> None:
        self.observers = list(observers)
        self._tasks = 0

    def emit(self, event: Event) -> None:
        for observer in self.observers:
            observer(event)

    def note(self, text: str) -> None:
        self.emit(Note(text))

    @contextmanager
    def task(self, title: str) -> Iterator[Callable[[float, str], None]]:
        """Yields a function that takes the fraction done and a short status. Tasks may overlap in time."""
        self._tasks = number = self._tasks + 1
        self.emit(Advanced(number, title, 0))
        try:
            yield lambda done, status: self.emit(Advanced(number, title, done, status))
        finally:
            self.emit(Ended(number))
