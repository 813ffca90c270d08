"""Viterbi decoding on the CPU, for many codewords side by side."""

import numpy as np
from numpy.typing import NDArray

from linksim.simulator.numerics.compiled import Integers, Reals, kernel

_LANES = 128
_STEPS_PER_RESET = 16


@kernel
def decode(ratios: Reals, outputs: Integers, decoded: NDArray[np.uint8]) -> None:
    """`ratios` is [codewords, steps, coded bits], from state 0 to state 0.

    `outputs` has the coded bits, as one number, for each content of the register, whose top bit is the newest.
    """
    steps, width, states = ratios.shape[1], ratios.shape[2], len(outputs) // 2
    for start in range(0, len(ratios), _LANES):
        lanes = min(_LANES, len(ratios) - start)
        scores, following = np.full((states, lanes), -np.inf, np.float32), np.empty((states, lanes), np.float32)
        gains, choices = np.zeros((1 << width, lanes), np.float32), np.empty((steps, states, lanes), np.uint8)
        scores[0], heard = 0, np.empty(lanes, np.float32)
        for step in range(steps):
            gains[0] = 0
            if step % _STEPS_PER_RESET == 0:  # Keeps the best sums small, and so their digits.
                gains[0] = np.inf
                for state in range(states):
                    for lane in range(lanes):
                        gains[0, lane] = min(gains[0, lane], -scores[state, lane])
            # A path pays only for the bits that contradict it, so a certain bit costs the others no digits.
            for bit in range(width):
                for lane in range(lanes):
                    heard[lane] = ratios[start + lane, step, bit]
                for pattern in range(1 << bit):
                    zero, one = gains[pattern], gains[pattern + (1 << bit)]
                    for lane in range(lanes):
                        one[lane] = zero[lane] + min(heard[lane], np.float32(0))
                        zero[lane] -= max(heard[lane], np.float32(0))
            for state in range(states):
                before, even, odd = 2 * state % states, np.uint32(outputs[2 * state]), np.uint32(outputs[2 * state + 1])
                for lane in range(lanes):
                    first, second = (
                        scores[before, lane] + gains[even, lane],
                        scores[before + 1, lane] + gains[odd, lane],
                    )
                    following[state, lane], choices[step, state, lane] = max(first, second), second > first
            scores, following = following, scores
        reached = np.zeros(lanes, np.int64)
        for step in range(steps - 1, -1, -1):
            for lane in range(lanes):
                if step < decoded.shape[1]:
                    decoded[start + lane, step] = reached[lane] >= states // 2
                reached[lane] = (2 * reached[lane] & states - 1) + choices[step, reached[lane], lane]
