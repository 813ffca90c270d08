"""The steps of a simple link that torch does slowly on a CPU: random words, noise and look-ups."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from linksim.simulator.numerics.compiled import fitted, inlined, kernel, polynomial

# Around 1, where the logarithm is small and must keep its digits.
_LOG = fitted(lambda x: np.log1p(x) / x, 8, math.sqrt(0.5) - 1, math.sqrt(2) - 1)
_SINE = fitted(lambda square: np.sin(np.sqrt(square)) / np.sqrt(square), 3, 0, math.pi**2 / 16)
_COSINE = fitted(lambda square: np.cos(np.sqrt(square)), 4, 0, math.pi**2 / 16)
_ROOT_HALF = np.float32(math.sqrt(0.5)).view(np.int32)


@kernel
def split_mix(seed: np.uint64, words: NDArray[np.uint64]) -> None:
    """SplitMix64 (Steele, Lea and Flood). No word depends on the last, so a vector instruction makes several."""
    for place in range(len(words)):
        word = seed + np.uint64(place + 1) * np.uint64(0x9E3779B97F4A7C15)
        word = (word ^ (word >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
        word = (word ^ (word >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
        words[place] = word ^ (word >> np.uint64(31))


@kernel
def take(table: NDArray[Any], indices: NDArray[np.int32], taken: NDArray[Any]) -> bool:
    """Returns whether all indices were within the table."""
    last, highest = np.uint32(len(table) - 1), np.uint32(0)
    for place in range(len(indices)):
        highest = max(highest, np.uint32(indices[place]))
    if highest <= last:
        for place in range(len(indices)):
            taken[place] = table[np.uint32(indices[place])]
    return bool(highest <= last)


@inlined
def _log(number: np.float32) -> np.float32:
    bits = np.float32(number).view(np.int32)
    exponent = np.int32(bits - _ROOT_HALF) >> 23
    rest = np.int32(bits - (exponent << 23)).view(np.float32) - np.float32(1)
    return np.float32(np.float32(exponent) * np.float32(math.log(2)) + rest * polynomial(_LOG, rest))


@kernel
def box_muller(halves: NDArray[np.uint32], variance: np.float32, noise: NDArray[np.float32]) -> None:
    """Two random halves of a word give a sample's two parts. The radius takes 39 of the bits, and the angle 24."""
    for sample in range(len(noise) // 2):
        low, high = halves[2 * sample], halves[2 * sample + 1]
        uniform = np.float32(np.int32(high >> 1)) + (np.float32(np.int32(low >> 24)) + np.float32(0.5)) * np.float32(
            2**-8
        )
        radius = np.sqrt(-variance * _log(uniform * np.float32(2**-31)))
        # An angle within one quadrant, which two more bits turn into any of the four.
        angle = (np.float32(np.int32(low & 0x3FFFFF)) + np.float32(0.5 - 2**21)) * np.float32(math.pi / 2**23)
        radius = -radius if low & 0x400000 else radius
        along, across = radius * polynomial(_COSINE, angle * angle), radius * angle * polynomial(_SINE, angle * angle)
        swapped = low & 0x800000
        noise[2 * sample], noise[2 * sample + 1] = across if swapped else along, along if swapped else across
