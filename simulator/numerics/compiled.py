"""Loops that numba compiles for the CPU. Importing this is slow, so only the modules that hold kernels do."""

import functools
import warnings
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba
import numpy as np
import torch
from numba.core import caching
from numpy.typing import NDArray

from linksim.simulator.common.folders import cache_folder

Function = TypeVar("Function", bound=Callable[..., Any])
Integers = NDArray[np.int32]
Reals = NDArray[np.float32]

# These let LLVM use vector instructions, and still keep NaNs.
_FAST_MATH = {"nsz", "arcp", "contract", "reassoc"}


class _InOneFolder(caching.CompileResultCacheImpl):
    # Where the folder is read-only, numba would go on to write beside the installed source.
    _locator_classes = caching.CompileResultCacheImpl._locator_classes[:1]


class _ForgivingCache(caching.FunctionCache):
    """A cache only saves time, so no fault of it may end a run."""

    _impl_class = _InOneFolder

    def load_overload(self, *arguments: Any) -> Any:
        try:
            return super().load_overload(*arguments)  # type: ignore[no-untyped-call]
        except Exception:  # A damaged pickle can raise anything.
            with suppress(OSError):
                self.flush()  # type: ignore[no-untyped-call]
            return None

    def save_overload(self, *arguments: Any) -> None:
        try:
            super().save_overload(*arguments)  # type: ignore[no-untyped-call]
        except Exception as error:
            _warn_of(self.cache_path, getattr(error, "strerror", None) or repr(error))


@functools.cache
def _warn_of(folder: str, cause: str) -> None:
    remedy = "Each process will compile them anew. $NUMBA_CACHE_DIR names another folder."
    warnings.warn(f"compiled kernels cannot be kept in {folder} ({cause}). {remedy}", stacklevel=1)


def kernel(function: Function) -> Function:
    """Compile at the first call, and keep the machine code in $NUMBA_CACHE_DIR or linksim's cache folder."""
    compiled: Any = numba.njit(function, nogil=True, fastmath=_FAST_MATH, error_model="numpy")
    config: Any = numba.config
    earlier, config.CACHE_DIR = config.CACHE_DIR, config.CACHE_DIR or str(cache_folder() / "kernels")
    try:
        compiled._cache = _ForgivingCache(function)  # type: ignore[no-untyped-call]
    except RuntimeError:
        _warn_of(config.CACHE_DIR, "it is not writable")
    finally:
        config.CACHE_DIR = earlier
    return cast(Function, compiled)


def inlined(function: Function) -> Function:
    """A helper for kernels. numba compiles anew only if the kernel's own file changes."""
    return cast(Function, numba.njit(function, forceinline=True, fastmath=_FAST_MATH, error_model="numpy"))


def fitted(function: Callable[[Any], Any], degree: int, low: float, high: float) -> tuple[np.float32, ...]:
    """The coefficients, from the highest, of a polynomial that follows a function. LLVM vectorises no exp or log."""
    series = np.polynomial.Chebyshev.interpolate(function, degree, [low, high])
    return tuple(series.convert(kind=np.polynomial.Polynomial).coef[::-1].astype(np.float32))


@inlined
def polynomial(coefficients: tuple[np.float32, ...], x: np.float32) -> np.float32:
    total = np.float32(0)
    for coefficient in coefficients:
        total = total * x + coefficient
    return total


def on_all_threads(work: Callable[[slice], object], count: int, least: int) -> None:
    """Cut `count` items into a slice per thread of torch's, each of at least `least`."""
    parts = max(1, min(torch.get_num_threads(), count // least))
    slices = [slice(count * part // parts, count * (part + 1) // parts) for part in range(parts)]
    others = [_pool(parts - 1).submit(work, each) for each in slices[1:]]
    work(slices[0])
    for other in others:
        other.result()


_pool = functools.cache(ThreadPoolExecutor)
