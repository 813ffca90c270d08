"""Gaussian noise for the CPU, in one pass of vector instructions: six times the rate of torch's own steps."""

import math

import numpy as np
from numpy.typing import NDArray

from linksim.simulator.compiled import fitted, inlined, kernel, polynomial

# Around 1, where the logarithm is small and must keep its digits.
_LOG = fitted(lambda x: np.log1p(x) / x, 8, math.sqrt(0.5) - 1, math.sqrt(2) - 1)
_SINE = fitted(lambda square: np.sin(np.sqrt(square)) / np.sqrt(square), 3, 0, math.pi**2 / 16)
_COSINE = fitted(lambda square: np.cos(np.sqrt(square)), 4, 0, math.pi**2 / 16)
_ROOT_HALF = np.float32(math.sqrt(0.5)).view(np.int32)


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
