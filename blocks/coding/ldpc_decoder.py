"""Layered sum-product decoding of a quasi-cyclic code on the CPU.

A row of an array holds one circulant's worth of bits, each for several codewords side by side. A shift then leaves
two unbroken runs of memory, and every step is a long loop of vector instructions.
"""

import numpy as np

from linksim.blocks.coding.box_plus import box_plus
from linksim.simulator.numerics.compiled import Integers, Reals, inlined, kernel

LANES = 16
_LIMIT = np.float32(20)  # Of a message, as in Sionna.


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
def _update_layer(beliefs: Reals, messages: Reals, edges: Integers, kept: Reals, work: Reals) -> None:
    """Each edge's message sums up all the other edges: those ahead of it, and those behind."""
    degree, length = len(edges), beliefs.shape[1]
    incoming, ahead, behind, outgoing = work[0], work[1], work[2], work[3, 0]
    for edge in range(degree):
        belief, shift = beliefs[edges[edge, 0]], edges[edge, 1] * LANES
        _take_out(belief[shift:], messages[edge], kept, incoming[edge, : length - shift])
        _take_out(belief, messages[edge, length - shift :], kept, incoming[edge, length - shift :])
    for edge in range(1, degree - 1):
        box_plus(ahead[edge - 1] if edge > 1 else incoming[0], incoming[edge], ahead[edge])
    after = incoming[degree - 1]
    for edge in range(degree - 1, -1, -1):
        result = after if edge == 0 else ahead[edge - 1] if edge > 1 else incoming[0]
        if 0 < edge < degree - 1:
            box_plus(result, after, outgoing)
            box_plus(after, incoming[edge], behind[edge % 2])
            result, after = outgoing, behind[edge % 2]
        belief, cut = beliefs[edges[edge, 0]], length - edges[edge, 1] * LANES
        _put_in(incoming[edge], result, messages[edge], belief[length - cut :])
        _put_in(incoming[edge, cut:], result[cut:], messages[edge, cut:], belief[: length - cut])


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
def decode(
    ratios: Reals, decoded: Reals, starts: Integers, edges: Integers, priors: Reals, sent: Integers, limit: int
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
        for layer in range(len(starts) - 1):
            first, last = starts[layer], starts[layer + 1]
            _update_layer(beliefs, messages[first:last], edges[first:last], kept.ravel(), work)
        _find_failures(beliefs, starts, edges, odd, failed.ravel())
        ages += 1
