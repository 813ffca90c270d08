"""Keeps glibc from handing each batch's memory back to the system."""

import ctypes
import functools
import platform

_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3  # From malloc.h.


@functools.cache
def keep_freed_memory() -> None:
    """Otherwise every batch faults its pages in anew, which takes a tenth to a quarter of a link's time."""
    if platform.libc_ver()[0] == "glibc":
        library = ctypes.CDLL(None)
        library.mallopt(_MMAP_THRESHOLD, 2**25)
        library.mallopt(_TRIM_THRESHOLD, 2**30)
