"""Successive cancellation list decoding on the CPU.

Level s of the tree has 2^s rows, from row 2^s on, and a column per path. A path that forks copies no rows: each level
only notes in which column the path's values are.
"""

import numpy as np
from numpy.typing import NDArray

from linksim.blocks.coding.box_plus import box_plus, correction
from linksim.simulator.numerics.compiled import Integers, Reals, inlined, kernel

Bytes = NDArray[np.uint8]


@inlined
def _fork(ratios: Reals, costs: Reals, others: Reals, parents: Integers, decided: Bytes) -> bool:
    """Each path takes its likelier bit. Then the best of the other choices replace the worst paths."""
    for path in range(len(costs)):
        costs[path] += correction(abs(ratios[path]))
        others[path], parents[path], decided[path] = costs[path] + abs(ratios[path]), path, ratios[path] < 0
    forked = False
    while True:
        worst = best = 0
        for path in range(len(costs)):
            worst = path if costs[path] > costs[worst] else worst
            best = path if others[path] < others[best] else best
        if others[best] >= costs[worst]:
            return forked
        costs[worst], parents[worst], decided[worst] = others[best], best, ratios[best] >= 0
        others[best], forked = np.inf, True


@kernel
def decode(ratios: Reals, frozen: NDArray[np.bool_], candidates: Bytes) -> None:
    """From log P(1) / P(0) of [frames, n] to [frames, paths, unfrozen bits], the likeliest path first."""
    length, paths = len(frozen), candidates.shape[1]
    depth, unfrozen = int(np.log2(length)), np.flatnonzero(~frozen)
    beliefs, sums = np.zeros((2 * length, paths), np.float32), np.zeros((2 * length, paths), np.uint8)
    flat, columns = beliefs.ravel(), np.zeros((depth + 1, paths), np.int32)
    costs, others = np.zeros(paths, np.float32), np.zeros(paths, np.float32)
    parents, moved, leaf = np.zeros(paths, np.int32), np.zeros(paths, np.int32), beliefs[1]
    for frame in range(len(ratios)):
        costs[0], costs[1:] = 0, 1e30
        for row in range(length):
            beliefs[length + row] = -ratios[frame, row]
        top = depth
        for bit in range(length):
            size = 1 << top
            for row in range(size if bit else 0):
                for path in range(paths):
                    column = np.uint32(columns[top + 1, path])
                    first = beliefs[2 * size + row, column]
                    first = -first if sums[size + row, path] else first
                    beliefs[size + row, path] = beliefs[3 * size + row, column] + first
            for level in range(top, -1, -1):
                for path in range(paths):
                    columns[level, path] = path
                if level < top:
                    at = paths << level
                    box_plus(flat[2 * at : 3 * at], flat[3 * at : 4 * at], flat[at : 2 * at])
            top = 0
            while bit >> top & 1:
                top += 1
            end = 2 << top
            if frozen[bit]:
                for path in range(paths):
                    costs[path] += max(-leaf[path], np.float32(0)) + correction(abs(leaf[path]))
                    sums[end - 1, path] = 0
            elif _fork(leaf, costs, others, parents, sums[end - 1]):
                for level in range(depth + 1):
                    for path in range(paths):
                        moved[path] = columns[level, parents[path]]
                    for path in range(paths):
                        columns[level, path] = moved[path]
            for level in range(top):
                size = 1 << level
                for row in range(size):
                    for path in range(paths):
                        left = sums[size + row, np.uint32(columns[level, path])]
                        sums[end - 2 * size + row, path] = left ^ sums[end - size + row, path]
        words = sums[length:]  # The polar transform is its own inverse.
        for level in range(depth):
            for row in range(length):
                if row >> level & 1:
                    for path in range(paths):
                        words[row - (1 << level), path] ^= words[row, path]
        for rank, path in enumerate(np.argsort(costs)):
            for place in range(len(unfrozen)):
                candidates[frame, rank, place] = words[unfrozen[place], path]
