"""Sum-product decoding of a quasi-cyclic code on the CPU.

A row of an array holds one circulant's worth of bits, each for several codewords side by side. A shift then leaves
two unbroken runs of memory, and every step is a long loop of vector instructions.
"""

import numpy as np
import torch
from torch import Tensor

from linksim.blocks.coding.ldpc_graph import TannerGraph
from linksim.blocks.coding.ratios import CERTAIN
from linksim.simulator.numerics.compiled import Integers, Reals, inlined, kernel, on_all_threads

LANES = 16
_LIMIT = np.float32(CERTAIN)


def decode(graph: TannerGraph, ratios: Tensor, iterations: int, flooding: bool) -> Tensor:
    """The payload's beliefs, as they are when a codeword's checks first hold."""
    given, decoded = ratios.contiguous().numpy(), np.empty((len(ratios), graph.k), np.float32)
    layout = graph.starts, graph.edges, graph.priors.reshape(-1, graph.lifting), graph.sent
    on_all_threads(lambda part: _decode(given[part], decoded[part], *layout, iterations, flooding), len(given), 32)
    return torch.from_numpy(decoded)


@inlined
def _correction(distance: np.float32) -> np.float32:
    """log(1 + exp(-distance)) within 0.02, with the right value and slope at 0."""
    rest = max(np.float32(0.91244) - np.float32(0.16455) * distance, np.float32(0))
    return (rest * rest) * (rest * rest)


@inlined
def _box_plus(first: Reals, second: Reals, result: Reals) -> None:
    """The log P(0) / P(1) of the sum of two bits. The weaker keeps its digits, however sure the other is."""
    for place in range(len(result)):
        one, other = first[place], second[place]
        weaker = max(min(one, other), -max(one, other))
        result[place] = weaker + _correction(abs(one + other)) - _correction(abs(one - other))


@inlined
def _take_out(belief: Reals, message: Reals, kept: Reals, result: Reals) -> None:
    for place in range(len(result)):
        result[place] = belief[place] - kept[place] * message[place]


@inlined
def _put_in(incoming: Reals, outgoing: Reals, message: Reals, belief: Reals) -> None:
    for place in range(len(belief)):
        message[place] = new = min(max(outgoing[place], -_LIMIT), _LIMIT)
        belief[place] = incoming[place] + new


@inlined
def _flip_by(signs: Integers, odd: Integers) -> None:
    for place in range(len(odd)):
        odd[place] ^= signs[place]


@inlined
def _gather(beliefs: Reals, messages: Reals, edges: Integers, kept: Reals, result: Reals) -> None:
    """Each edge's belief without its own last message, in the order of the checks."""
    length = beliefs.shape[1]
    for edge in range(len(edges)):
        belief, shift = beliefs[edges[edge, 0]], edges[edge, 1] * LANES
        _take_out(belief[shift:], messages[edge], kept, result[edge, : length - shift])
        _take_out(belief, messages[edge, length - shift :], kept, result[edge, length - shift :])


@inlined
def _update_layer(beliefs: Reals, messages: Reals, edges: Integers, incoming: Reals, work: Reals) -> None:
    """Each edge's message sums up all the other edges: those ahead of it, and those behind."""
    degree, length = len(edges), beliefs.shape[1]
    others, ahead, behind, outgoing = work[0], work[1], work[2], work[2, 2]
    for edge in range(1, degree - 1):
        _box_plus(ahead[edge - 1] if edge > 1 else incoming[0], incoming[edge], ahead[edge])
    after = incoming[degree - 1]
    for edge in range(degree - 1, -1, -1):
        result = after if edge == 0 else ahead[edge - 1] if edge > 1 else incoming[0]
        if 0 < edge < degree - 1:
            _box_plus(result, after, outgoing)
            _box_plus(after, incoming[edge], behind[edge % 2])
            result, after = outgoing, behind[edge % 2]
        belief, cut = beliefs[edges[edge, 0]], length - edges[edge, 1] * LANES
        _put_in(others[edge], result, messages[edge], belief[length - cut :])
        _put_in(others[edge, cut:], result[cut:], messages[edge, cut:], belief[: length - cut])


@inlined
def _find_failures(beliefs: Reals, starts: Integers, edges: Integers, odd: Integers, failed: Integers) -> None:
    """Leaves a negative number wherever some check fails."""
    signs = beliefs.view(np.int32)
    failed[:] = 0
    for layer in range(len(starts) - 1):
        odd[:] = 0
        for edge in range(starts[layer], starts[layer + 1]):
            column, shift = edges[edge, 0], edges[edge, 1] * LANES
            _flip_by(signs[column, shift:], odd[: len(odd) - shift])
            _flip_by(signs[column], odd[len(odd) - shift :])
        for place in range(len(odd)):
            failed[place] |= odd[place]


@kernel
def _decode(
    ratios: Reals,
    decoded: Reals,
    starts: Integers,
    edges: Integers,
    priors: Reals,
    sent: Integers,
    limit: int,
    flooding: bool,
) -> None:
    """`edges` holds a column and a shift each, and `starts` the first edge of each layer.

    `priors` [columns, lifting] are the beliefs before anything is received, and `sent` the place among them of each
    received bit. A lane takes the next codeword as soon as its own is done, so slow codewords hold up no others.
    """
    length = priors.shape[1] * LANES
    beliefs, messages = np.zeros((len(priors), length), np.float32), np.zeros((len(edges), length), np.float32)
    by_bit, kept = beliefs.reshape(-1, LANES), np.zeros((priors.shape[1], LANES), np.float32)
    work = np.zeros((4, np.diff(starts).max(), length), np.float32)
    odd, failed = np.zeros(length, np.int32), np.zeros((priors.shape[1], LANES), np.int32)
    frames, ages, waiting = np.full(LANES, -1), np.zeros(LANES, np.int32), 0
    unsent = np.ones(priors.size, np.bool_)
    unsent[sent] = False
    others, flat_priors = np.flatnonzero(unsent), priors.ravel()
    while True:
        for lane in range(LANES):
            if frames[lane] >= 0 and (ages[lane] == limit or failed[:, lane].min() >= 0):
                result = decoded[frames[lane]]
                for bit in range(len(result)):
                    result[bit] = -by_bit[bit, lane]
                frames[lane] = -1
            kept[:, lane] = frames[lane] >= 0  # A new codeword ignores the messages of the last one.
            if frames[lane] < 0 and waiting < len(ratios):
                for place in others:
                    by_bit[np.uint32(place), lane] = flat_priors[np.uint32(place)]
                for bit in range(len(sent)):
                    by_bit[np.uint32(sent[bit]), lane] = -min(max(ratios[waiting, bit], -_LIMIT), _LIMIT)
                frames[lane], ages[lane] = waiting, 0
                waiting += 1
        if frames.max() < 0:
            return
        before = beliefs.copy() if flooding else beliefs
        for layer in range(len(starts) - 1):
            own = slice(starts[layer], starts[layer + 1])
            _gather(beliefs, messages[own], edges[own], kept.ravel(), work[0])
            if flooding:
                _gather(before, messages[own], edges[own], kept.ravel(), work[3])
            _update_layer(beliefs, messages[own], edges[own], work[3 if flooding else 0], work)
        _find_failures(beliefs, starts, edges, odd, failed.ravel())
        ages += 1
