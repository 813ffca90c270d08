"""LLRs on the CPU where no gradient is needed, in tiles that stay in the processor's first cache."""

import numpy as np
import torch
from torch import Tensor

from linksim.simulator.numerics.compiled import Reals, fitted, inlined, kernel, on_all_threads, polynomial

_TILE = 256
_FAR = np.float32(16)  # Beyond this distance, the smaller of two terms is lost in single precision.
_EIGHTH_OF_EXP = fitted(lambda distance: np.exp(distance / -8), 8, 0, 16)
_LOG_OF_ONE_PLUS = fitted(lambda x: np.log1p(x) / x, 7, 0, 1)


def ratios_of(matched: Tensor, strength: Tensor, axes: list[Tensor], exact: bool) -> Tensor:
    """[symbols, bits], from a complex and a real number per symbol. The axes take turns to give the bits."""
    pairs, strengths, *tables = (
        each.detach().float().contiguous().numpy() for each in (torch.view_as_real(matched), strength, *axes)
    )
    ratios = np.empty((len(pairs), sum(len(each).bit_length() - 1 for each in axes)), np.float32)

    def work(part: slice) -> None:
        for first, weights in enumerate(tables):
            _fill(pairs[part].ravel(), strengths[part], weights, exact, ratios[part], first, len(axes))

    on_all_threads(work, len(pairs), 2**21 // len(axes[0]))
    return torch.from_numpy(ratios)


@inlined
def _join(first: Reals, second: Reals, joined: Reals, exact: bool) -> None:
    if not exact:
        for place in range(len(joined)):
            joined[place] = max(first[place], second[place])
        return
    for place in range(len(joined)):
        distance = abs(first[place] - second[place])
        share = polynomial(_EIGHTH_OF_EXP, min(distance, _FAR))
        for _ in range(3):
            share *= share
        joined[place] = max(first[place], second[place]) + share * polynomial(_LOG_OF_ONE_PLUS, share)


@kernel
def _fill(pairs: Reals, strengths: Reals, weights: Reals, exact: bool, ratios: Reals, first: int, step: int) -> None:
    """The tree of `SoftDemodulator`. Its levels lie behind each other, since LLVM vectorises no loop in place."""
    labels = len(weights)
    scores, sums = np.empty(2 * labels * _TILE, np.float32), np.empty(2 * labels * _TILE, np.float32)
    terms = np.zeros((3, _TILE), np.float32)
    for start in range(0, len(strengths), _TILE):
        own, tile = pairs[2 * start : 2 * (start + _TILE)], ratios[start : start + _TILE]
        for symbol in range(len(tile)):
            terms[0, symbol], terms[1, symbol] = own[2 * symbol], own[2 * symbol + 1]
        terms[2, : len(tile)] = strengths[start : start + _TILE]
        for label in range(labels):
            (real, imaginary, power, prior), row = weights[label], scores[label * _TILE :][:_TILE]
            for symbol in range(len(row)):
                row[symbol] = real * terms[0, symbol] + imaginary * terms[1, symbol] + power * terms[2, symbol] + prior
        level, size = scores, labels * _TILE // 2
        for bit in range(first, ratios.shape[1], step):
            zeros, ones, free = level[:size], level[size : 2 * size], sums
            while len(zeros) > _TILE:
                half = len(zeros) // 2
                _join(zeros[:half], zeros[half:], free[:half], exact)
                _join(ones[:half], ones[half:], free[half : 2 * half], exact)
                zeros, ones, free = free[:half], free[half : 2 * half], free[2 * half :]
            for symbol in range(len(tile)):
                tile[symbol, bit] = ones[symbol] - zeros[symbol]
            if size > _TILE:
                _join(level[:size], level[size : 2 * size], level[2 * size : 3 * size], exact)
            level, size = level[2 * size :], size // 2
