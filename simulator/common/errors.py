"""The error that users see, and helpers that word it."""

import difflib
import importlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from types import ModuleType


class LinkError(ValueError):
    """A mistake that the user can mend. The message gives the place, the cause and the remedy."""


def suggest(word: object, options: Iterable[str]) -> str:
    """A sentence that names the option closest to a misspelt word, or else all of them."""
    names = list(options)
    if close := difflib.get_close_matches(str(word).lower(), names, n=1):
        return f"Did you mean {close[0]}?"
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
        self.messages: list[str] = []

    def add(self, message: str) -> None:
        if message not in self.messages:  # Copies of a block repeat its mistakes.
            self.messages.append(message)

    @contextmanager
    def noting(self) -> Iterator[None]:
        try:
            yield
        except LinkError as error:
            self.add(str(error))

    def raise_if_any(self) -> None:
        if self.messages:
            raise LinkError("\n".join(self.messages))
