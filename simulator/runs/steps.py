"""Runs that wait for workers are generators, so that one thread can see to them all.

asyncio would do, but a notebook's own event loop keeps it from starting.
"""

from collections.abc import Callable, Generator, Iterable
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import ExitStack, closing
from typing import Any, TypeVar

_PAUSE_SECONDS = 0.1

Result = TypeVar("Result")
Steps = Generator[list[Future[Any]], None, Result]  # Yields futures, and goes on when one of them is done.


def together(tasks: Iterable[Steps[Result]], width: Callable[[], int]) -> Steps[list[Result]]:
    """Keep up to `width()` tasks going, and return their results in order."""
    queue = enumerate(tasks)
    results: dict[int, Result] = {}
    waiting: dict[int, tuple[Steps[Result], list[Future[Any]]]] = {}

    def resume(number: int, task: Steps[Result]) -> None:
        try:
            waiting[number] = task, next(task)
        except StopIteration as end:
            results[number] = end.value
            waiting.pop(number, None)

    with ExitStack() as started:
        while True:
            for number, (task, futures) in list(waiting.items()):
                if any(future.done() for future in futures):
                    resume(number, task)
            while len(waiting) < width() and (entry := next(queue, None)):
                resume(entry[0], started.enter_context(closing(entry[1])))
            if not waiting:
                return [results[number] for number in sorted(results)]
            yield [future for _, futures in waiting.values() for future in futures]


def finish(task: Steps[Result], while_waiting: Callable[[], None]) -> Result:
    """`while_waiting` may raise, which ends the task."""
    with closing(task):
        try:
            while True:
                futures = next(task)
                while not wait(futures, _PAUSE_SECONDS, FIRST_COMPLETED).done:
                    while_waiting()
        except StopIteration as end:
            result: Result = end.value
            return result
