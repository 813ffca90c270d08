"""Successive cancellation list decoding on the CPU.

Level s of the tree has 2^s rows, from row 2^s on, and a column per path. A path that forks copies no rows: each level
only notes in which column the path's values are. A belief is log P(0) / P(1), and a cost is -log P(path).
"""

import numpy as np

from linksim.blocks.coding.polar_construction import Indices, Segment
from linksim.blocks.coding.polar_soft_output import Bytes, trace_all
from linksim.simulator.numerics.compiled import Integers, Reals, fitted, inlined, kernel, on_all_threads, polynomial

_FROZEN, _FREE, _PARITY, _CRC = range(4)  # What an input of the transform is to the decoder.
_OVERRULED = 1 << 30  # In a path's syndrome: a bit of its CRC went against the belief.

# Each is far above the sums of the one before, and no sum overflows.
_LARGEST, _KNOWN, _UNUSED = np.float32(1e20), np.float32(1e27), np.float32(1e36)
_FAINTEST = np.float32(1e-20)  # A belief that rounds to 0 would lose its sign.
_FAR = np.float32(10)
_FOURTH_ROOT = fitted(lambda distance: np.log1p(np.exp(-distance)) ** 0.25, 6, 0, float(_FAR))


def list_decoded(segment: Segment, ratios: Reals, paths: int, soft: bool) -> Reals:
    """From log P(1) / P(0) of [frames, n] to [frames, payload]: ±0.5, or if `soft` the same kind of ratio."""
    roles = np.full(segment.length, _FROZEN, np.uint8)
    roles[segment.payload], roles[segment.parity] = _FREE, _PARITY
    roles[segment.crc] = _CRC if soft else _FREE  # Only codewords have a probability.
    masks, flags = np.zeros(segment.length, np.int32), 1 << np.arange(len(segment.checks))
    masks[segment.payload], masks[segment.checks] = segment.sums @ flags, flags
    known = np.zeros(segment.length, np.float32)
    known[segment.shortened] = _KNOWN
    constraints = (roles != _FREE) & (known == 0)  # Every branch meets those of shortening.
    unmet = (constraints.sum() - constraints.cumsum())[roles == _FREE]
    ahead = (np.log(2) * unmet).astype(np.float32) if soft else None
    scores = np.empty((len(ratios), len(segment.payload)), np.float32)
    on_all_threads(
        lambda part: _decode(ratios[part], segment.sent, known, roles, masks, ahead, paths, scores[part]),
        len(ratios),
        8,
    )
    return scores


@inlined
def _correction(distance: np.float32) -> np.float32:
    """log(1 + exp(-distance)) within 0.0002. A path's cost adds up a thousand of these."""
    root = polynomial(_FOURTH_ROOT, min(distance, _FAR))
    return (root * root) * (root * root)


@inlined
def _cost_of_zero(belief: np.float32) -> np.float32:
    return max(-belief, np.float32(0)) + _correction(abs(belief))


@inlined
def _box_plus(first: Reals, second: Reals, result: Reals) -> None:
    """The belief in the sum of two bits. Its sign is exact, however faint or unequal they are."""
    for place in range(len(result)):
        one, other = abs(first[place]), abs(second[place])
        weaker = min(one, other)
        size = max(weaker + _correction(one + other) - _correction(abs(one - other)), min(weaker, _FAINTEST))
        result[place] = -size if (first[place] < 0) != (second[place] < 0) else size


@inlined
def _descend(beliefs: Reals, sums: Bytes, columns: Integers, top: int, low: int) -> None:
    """The beliefs of the right child at level `top`, or of the root, and of its left children down to `low`."""
    paths, size, flat = beliefs.shape[1], 1 << top, beliefs.ravel()
    for path in range(paths if top + 1 < len(columns) else 0):
        column = np.uint32(columns[top + 1, path])
        for row in range(size, 2 * size):
            first, second = beliefs[np.uint32(row + size), column], beliefs[np.uint32(row + 2 * size), column]
            beliefs[np.uint32(row), path] = second + first * np.float32(1 - 2 * np.int32(sums[np.uint32(row), path]))
    for level in range(top, low - 1, -1):
        for path in range(paths):
            columns[level, path] = path
        if level < top:
            at = paths << level
            _box_plus(flat[2 * at : 3 * at], flat[3 * at : 4 * at], flat[at : 2 * at])


@inlined
def _ascend(sums: Bytes, columns: Integers, low: int, top: int) -> None:
    """Encode the decided node of level `low`, in the last rows of level `top`, with its left siblings."""
    end = 2 << top
    for level in range(low, top):
        size = 1 << level
        for path in range(sums.shape[1]):
            column = np.uint32(columns[level, path])
            for row in range(size):
                left, right = sums[np.uint32(size + row), column], sums[np.uint32(end - size + row), path]
                sums[np.uint32(end - 2 * size + row), path] = left ^ right


@inlined
def _fork(leaf: Reals, costs: Reals, others: Reals, parents: Integers, decided: Bytes) -> None:
    """Each path takes its likelier bit. Then the best of the other choices replace the worst paths."""
    for path in range(len(costs)):
        costs[path] += _correction(abs(leaf[path]))
        others[path], parents[path], decided[path] = costs[path] + abs(leaf[path]), path, leaf[path] < 0
    while True:
        worst, best, highest, lowest = 0, 0, costs[0], others[0]
        for path in range(len(costs)):
            worst, highest = (path, costs[path]) if costs[path] >= highest else (worst, highest)
            best, lowest = (path, others[path]) if others[path] < lowest else (best, lowest)
        if not lowest < highest:
            return
        costs[worst], parents[worst], decided[worst], others[best] = lowest, best, leaf[best] >= 0, np.inf


@inlined
def _inherit(columns: Integers, syndromes: Integers, parents: Integers) -> None:
    """In place, as a path that forks is never replaced: its likelier choice costs less than the other."""
    for path in range(len(parents)):
        parent = np.uint32(parents[path])
        if parent != path:
            syndromes[path] = syndromes[parent]
            for level in range(len(columns)):
                columns[level, path] = columns[level, parent]


@inlined
def _trace_best(costs: Reals, syndromes: Integers, parents: Integers, decided: Bytes, scores: Reals) -> None:
    path = 0
    for rival in range(len(costs)):
        if (syndromes[rival] != 0, costs[rival]) < (syndromes[path] != 0, costs[path]):
            path = rival
    for step in range(len(parents) - 1, -1, -1):
        if step < len(scores):
            scores[step] = decided[step, path] - 0.5
        path = parents[step, path]


@kernel
def _decode(
    ratios: Reals,
    sent: Indices,
    known: Reals,
    roles: Bytes,
    masks: Integers,
    ahead: Reals | None,
    paths: int,
    scores: Reals,
) -> None:
    """`masks` flags the checks that a bit is in. Soft outputs need `ahead`, the cost of constraints after a bit."""
    length, steps, depth = len(roles), int((roles == _FREE).sum()), int(np.log2(len(roles)))
    lows = np.zeros(length, np.int32)  # A subtree of frozen bits is decided in one step, at this level.
    for bit in range(length):
        while not bit >> lows[bit] & 1 and not roles[bit : bit + (2 << lows[bit])].any():
            lows[bit] += 1
    beliefs, sums = np.zeros((2 * length, paths), np.float32), np.zeros((2 * length, paths), np.uint8)
    columns, leaf, heard = np.zeros((depth + 1, paths), np.int32), beliefs[1], known.copy()
    costs, others = np.zeros(paths, np.float32), np.zeros(paths, np.float32)
    syndromes = np.zeros(paths, np.int32)
    parents, decided = np.zeros((steps, paths), np.int32), np.zeros((steps, paths), np.uint8)
    branches = np.zeros((steps, paths, 2), np.float32)
    for frame in range(len(ratios)):
        heard[:], syndromes[:], costs[0], costs[1:] = known, 0, 0, _UNUSED
        for place in range(len(sent)):
            heard[sent[place]] -= min(max(ratios[frame, place], -_LARGEST), _LARGEST)
        for row in range(length):
            for path in range(paths):
                beliefs[length + row, path] = heard[row]
        bit, step, top = 0, 0, depth
        while bit < length:
            low = lows[bit]
            _descend(beliefs, sums, columns, top, low)
            top, size = low, 1 << low
            while bit >> top & 1:
                top += 1
            end = 2 << top
            if roles[bit] == _FROZEN:
                for row in range(size):
                    for path in range(paths):
                        costs[path] += _cost_of_zero(beliefs[size + row, path])
                        sums[end - size + row, path] = 0
            elif roles[bit] != _FREE:
                for path in range(paths):
                    sums[end - 1, path] = syndromes[path] & masks[bit] != 0
                    support = -leaf[path] if sums[end - 1, path] else leaf[path]
                    costs[path] += _cost_of_zero(support)
                    syndromes[path] |= _OVERRULED if roles[bit] == _CRC and support <= _FAINTEST else 0
            else:
                for path in range(0 if ahead is None else paths):
                    branches[step, path, 0] = costs[path] + _cost_of_zero(leaf[path])
                    branches[step, path, 1] = costs[path] + _cost_of_zero(-leaf[path])
                _fork(leaf, costs, others, parents[step], decided[step])
                _inherit(columns, syndromes, parents[step])
                for path in range(paths):
                    sums[end - 1, path] = decided[step, path]
                step += 1
            for path in range(paths):
                syndromes[path] ^= masks[bit] * sums[end - 1, path]
            bit += size
            _ascend(sums, columns, low, top if bit < length else low)
        if ahead is not None:
            confirmed = syndromes[costs.argmin()] == 0
            trace_all(costs, branches, ahead, parents, decided, confirmed, scores[frame])
        else:
            _trace_best(costs, syndromes, parents, decided, scores[frame])
