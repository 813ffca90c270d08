"""Keeps each batch's memory for the next, and says what to do when there is too little."""

import ctypes
import functools
import platform
import re
from collections.abc import Iterator
from contextlib import contextmanager

from linksim.simulator.common.errors import LinkError, Mistake

_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3  # From malloc.h.
# On a CPU, torch raises a plain RuntimeError, and a worker's error arrives as text.
_EXHAUSTED = re.compile(r"MemoryError|DefaultCPUAllocator|std::bad_alloc|CUDA error: out of memory|_ALLOC_FAILED")
_REMEDY = "Lower train.batch or evaluate.batch, use fewer jobs, or make the link or its data smaller."


@functools.cache
def keep_freed_memory() -> None:
    """Otherwise every batch faults its pages in anew, which takes a tenth to a quarter of a link's time."""
    if platform.libc_ver()[0] == "glibc":
        library = ctypes.CDLL(None)
        library.mallopt(_MMAP_THRESHOLD, 2**25)
        library.mallopt(_TRIM_THRESHOLD, 2**30)


@contextmanager
def explaining_lack_of_memory() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        cause = error.__cause__ if isinstance(error, LinkError) else error
        if not _EXHAUSTED.search(text := f"{type(cause).__name__}: {cause}"):
            raise
        asked = re.search(r"to allocate ([\d.]+ \w+)", text)
        mistake = error.mistakes[0] if isinstance(error, LinkError) else Mistake("")
        sentence = f"{mistake.block or 'the run'} ran out of memory" + (f", asking for {asked[1]}" if asked else "")
        raise LinkError(mistake._replace(text=f"{sentence}. {_REMEDY}")) from cause
