"""The error that users see, and helpers that word it."""

import difflib
import importlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from types import ModuleType
from typing import Any, NamedTuple, Self

_MOST_LISTED = 40


class Mistake(NamedTuple):
    """One thing to mend. `file` is the override itself for a value that came from one, and then has no line."""

    text: str
    file: str | None = None
    line: int | None = None
    block: str | None = None

    def __str__(self) -> str:
        return f"{Place(self.file, self.line)}: {self.text}" if self.file else self.text


@dataclass(frozen=True)
class Place:
    """Where a value was written. `subject` is what a message calls it."""

    file: str | None
    line: int | None = None
    block: str | None = None
    subject: str = ""

    def __str__(self) -> str:
        at = self.file if self.line is None else f"{self.file}:{self.line}"
        return ": ".join(filter(None, (at, self.subject)))

    def about(self, subject: str, block: str | None = None) -> Self:
        return replace(self, subject=subject, block=block or self.block)

    def within(self, block: str | None) -> Self:
        return replace(self, block=block)

    def that(self, predicate: str) -> Mistake:
        """A sentence that starts with the subject."""
        return Mistake(f"{self.subject} {predicate}".lstrip(), self.file, self.line, self.block)

    def cause(self, sentence: str) -> Mistake:
        """A sentence of its own, after the subject."""
        return Mistake(": ".join(filter(None, (self.subject, sentence))), self.file, self.line, self.block)


class LinkError(ValueError):
    """Mistakes that the user can mend. Each gives the place, the cause and the remedy."""

    def __init__(self, *mistakes: Mistake | str) -> None:
        self.mistakes = [each if isinstance(each, Mistake) else Mistake(each) for each in mistakes]
        super().__init__("\n".join(map(str, self.mistakes)))

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), tuple(self.mistakes)


def suggest(word: object, options: Iterable[str]) -> str:
    """A sentence that names the option closest to a misspelt word, or else all of them if they are few."""
    names = list(options)
    if close := difflib.get_close_matches(str(word).lower(), names, n=1):
        return f"Did you mean {close[0]}?"
    if len(names) > _MOST_LISTED:
        nearest = difflib.get_close_matches(str(word).lower(), names, n=5, cutoff=0)
        return f"The nearest of {len(names)} are: {', '.join(nearest)}."
    return f"Choose from: {', '.join(names)}." if names else "There are none."


def extra(module: str, name: str) -> ModuleType:
    """Import a library that only one of linksim's extras installs."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise LinkError(
            f"this needs the {name} extra ({error}): pip install '.[{name}]' in linksim's folder."
        ) from None


class Problems:
    """Gathers the mistakes of one pass, so that the user sees them all at once."""

    def __init__(self) -> None:
        self.mistakes: dict[Mistake, None] = {}  # Copies of a block repeat its mistakes.

    def add(self, *mistakes: Mistake) -> None:
        self.mistakes |= dict.fromkeys(mistakes)

    @contextmanager
    def noting(self) -> Iterator[None]:
        try:
            yield
        except LinkError as error:
            self.add(*error.mistakes)

    def raise_if_any(self) -> None:
        if self.mistakes:
            raise LinkError(*self.mistakes)
