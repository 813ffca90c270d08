"""Notes the files that users' code reads, however it opens them, so that stored work can tell when one changes."""

import functools
import math
import os
import sys
import weakref
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from types import FrameType
from typing import Any

from linksim.simulator.common.user_files import file_state

Reads = dict[Path, tuple[int, ...]]  # Each file's state when it was last opened.

by_block: weakref.WeakKeyDictionary[object, Reads] = weakref.WeakKeyDictionary()  # And by each block's class.
by_module: dict[str, Reads] = {}  # While it was imported.
unwatched: dict[str, float] = {}  # The modules that began before the watch did, and the line that each had reached.

_WRITING = os.O_WRONLY | os.O_TRUNC | os.O_APPEND | os.O_EXCL
_READERS_OF_CODE = ("importlib.", "_frozen_importlib", "zipimport", "linecache", "linksim.simulator.protocol.registry")
_AROUND_USERS_CODE = "linksim.simulator.protocol."


@functools.cache
def watch() -> None:
    unwatched.update(dict.fromkeys(list(sys.modules), math.inf))
    for frame in _outwards(sys._getframe()):
        if frame.f_code.co_name == "<module>":
            unwatched[frame.f_globals.get("__name__", "")] = frame.f_lineno
    sys.addaudithook(_hook)


def _hook(event: str, arguments: tuple[Any, ...]) -> None:
    if event == "open":
        with suppress(Exception):  # An error here would fail the `open` itself.
            name, _, flags = arguments
            if not (isinstance(name, int) or flags & _WRITING):
                for reads in _readers(sys._getframe(1)):
                    path = Path(os.path.abspath(os.fsdecode(name)))  # noqa: PTH100
                    reads[path] = file_state(path)


def _readers(innermost: FrameType) -> Iterator[Reads]:
    """Those of the user's blocks and module on whose behalf this frame runs. What linksim reads is nobody's."""
    for frame in _outwards(innermost):
        module, code = frame.f_globals.get("__name__", ""), frame.f_code
        if module.startswith(_READERS_OF_CODE) and not module.startswith("importlib.resources"):
            return
        if module.startswith("linksim.") and not module.startswith(_AROUND_USERS_CODE):
            return
        if code.co_name == "<module>":
            yield by_module.setdefault(module, {})
            return
        if code.co_varnames[:1] == ("self",) and _is_users_block(block := frame.f_locals.get("self")):
            yield by_block.setdefault(block, {})
            yield by_block.setdefault(type(block), {})


def _outwards(frame: FrameType | None) -> Iterator[FrameType]:
    while frame:
        yield frame
        frame = frame.f_back


def _is_users_block(value: object) -> bool:
    own = [cls for cls in type(value).__mro__ if cls.__module__.startswith("linksim.")]
    return type(value) not in own and any(cls.__name__ == "Block" for cls in own)
