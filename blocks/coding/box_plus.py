"""The sum of two uncertain bits, for the decoders' kernels."""

import numpy as np

from linksim.simulator.numerics.compiled import Reals, inlined


@inlined
def correction(distance: np.float32) -> np.float32:
    """log(1 + exp(-distance)) within 0.02, with the right value and slope at 0."""
    rest = max(np.float32(0.91244) - np.float32(0.16455) * distance, np.float32(0))
    return (rest * rest) * (rest * rest)


@inlined
def box_plus(first: Reals, second: Reals, result: Reals) -> None:
    """The log P(0) / P(1) of the sum of two bits."""
    for place in range(len(result)):
        plus, minus = abs(first[place] + second[place]), abs(first[place] - second[place])
        result[place] = np.float32(0.5) * (plus - minus) + correction(plus) - correction(minus)
