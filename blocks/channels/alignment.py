"""Finds where known symbols lie in a recording, though a radio lost samples, inserted some, or sent in a loop."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import groupby, pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from linksim.blocks.channels.gain_tracking import strongest_tone, turning
from linksim.blocks.channels.matching import best_match
from linksim.blocks.channels.sigmf_files import Samples

_LEAST_MATCH, _CLEAR_MATCH = 40.0, 55.0  # Strengths of a match.
_SHORTEST = 48
_END_PIECES = (256, 64)
_FITTED_BLOCKS = 8


@dataclass(frozen=True)
class Run:
    """The symbols from `start` to `stop` were heard `delay` samples later."""

    start: int
    stop: int
    delay: int
    block: int = 0  # How many symbols it takes to tell that they match.

    @property
    def margin(self) -> int:
        """How far from an end it may have ceased to hold."""
        return min(2 * self.block, (self.stop - self.start) // 2)

    @property
    def sent(self) -> slice:
        return slice(self.start, self.stop)

    @property
    def heard(self) -> slice:
        return slice(self.start + self.delay, self.stop + self.delay)


class Aligner:
    """`heard` is NaN where samples are known to be lost."""

    def __init__(self, heard: Samples, sent: Samples) -> None:
        # A DC offset, or the mean of unevenly used points, would match at every delay.
        self.heard, self.sent = np.nan_to_num(heard - np.nanmean(heard)), sent - sent.mean()
        self.mirrored: bool | None = None  # Known after the first match.

    def passes(self) -> list[list[Run]]:
        """The runs of the first pass that starts in the recording, however poor it is.

        If the recording ends first, the rest of the symbols follow from the pass before.
        """
        if not (anchors := self._early_anchors()):
            return []
        groups = _split(anchors)
        starts = [0, *(group[-1].heard.stop for group in groups[:-1])]
        stops = [*(group[0].heard.start for group in groups[1:]), len(self.heard)]
        first, *later = (self._pass(groups[at], range(starts[at], stops[at])) for at in range(min(2, len(groups))))
        if not first[0].start or not later:
            return [first]
        reached = later[0][-1]
        rest = [replace(run, start=max(run.start, reached.stop)) for run in first if run.stop > reached.stop]
        return [later[0], rest] if rest and reached.heard.stop == len(self.heard) else later

    def _early_anchors(self) -> list[Run]:
        """All those of the first two passes, in the order heard. One search takes the best from several passes."""
        anchors, windows, count = list[Run](), [range(len(self.heard))], len(self.sent)
        while windows:
            window = windows.pop()
            earlier = [anchor for anchor in anchors if anchor.heard.stop <= window.start]
            if len(_split(earlier)) > 2 or not (found := self._anchors(window)):
                continue
            anchors = sorted(anchors + found, key=lambda run: run.heard.start)
            spare = [range(a.heard.stop, b.heard.start) for a, b in pairwise(found) if b.delay - a.delay > count // 8]
            if found[0].delay > window.start:
                spare.insert(0, range(window.start, found[0].heard.start))
            if found[-1].delay + count < window.stop:
                spare.append(range(found[-1].heard.stop, window.stop))
            windows += reversed(spare)
        return anchors

    def _pass(self, anchors: list[Run], window: range) -> list[Run]:
        """A stretch that matches nowhere keeps its neighbour's delay, so a fade or a burst of noise still counts."""
        runs: list[Run] = []
        for delay, group in groupby(anchors, lambda anchor: anchor.delay):
            alike = list(group)
            run = Run(alike[0].start, alike[-1].stop, delay, max(anchor.block for anchor in alike))
            runs += self._met(runs.pop(), run) if runs else [run]
            if len(runs) > 2 and runs[-3].delay == delay and runs[-2].stop - runs[-2].start < _SHORTEST:
                runs[-3:] = [replace(runs[-3], stop=runs[-1].stop)]  # So short a detour is a chance likeness.
        runs[0] = replace(runs[0], start=max(0, window.start - runs[0].delay))
        runs[-1] = replace(runs[-1], stop=min(len(self.sent), window.stop - runs[-1].delay))
        return runs

    def _anchors(self, window: range) -> list[Run]:
        """Where a delay surely holds. What lies between is searched for among the samples that lie between."""
        anchors, searches = list[Run](), [(range(len(self.sent)), window)]
        while searches:
            symbols, samples = searches.pop()
            if matched := self._matched(symbols, samples):
                for run in self._holding(_overlap(symbols, samples, matched.delay), matched):
                    anchors.append(run)
                    searches.append((range(symbols.start, run.start), range(samples.start, run.heard.start)))
                    symbols, samples = range(run.stop, symbols.stop), range(run.heard.stop, samples.stop)
                searches.append((symbols, samples))
        return sorted(anchors, key=lambda run: run.start)

    def _matched(self, symbols: range, samples: range) -> Run | None:
        """The first piece of the symbols that is found among the samples."""
        for piece in _pieces(symbols) if len(samples) >= _SHORTEST else ():
            heard, sent = self.heard[samples.start : samples.stop], self.sent[piece.start : piece.stop]
            best = best_match(heard, sent, False)
            # Symbols on one line match their mirror image just as well.
            if self.mirrored is None:
                mirrored = best_match(heard, sent, True)
                best = mirrored if mirrored.strength > 1.05 * best.strength else best
            if best.strength > _LEAST_MATCH:
                self.heard = self.heard.conj() if best.mirrored else self.heard
                self.mirrored = self.mirrored or best.mirrored
                rough = _overlap(piece, samples, samples.start + best.delay - piece.start)
                # Frames that are alike can only be told apart without the frequency offset.
                turned = sent * turning(self._frequency(rough), len(sent))
                exact = best_match(self.heard[samples.start : samples.stop], turned, False)
                return _overlap(piece, samples, samples.start + max(best, exact).delay - piece.start)
        return None

    def _frequency(self, run: Run) -> float:
        return strongest_tone(self.heard[run.heard] * self.sent[run.sent].conj())

    def _holding(self, run: Run, matched: Run) -> list[Run]:
        """The parts of a run that match about as well as its best one."""
        heard, sent = self.heard[run.heard], self.sent[run.sent]
        # The delay may hold for too little of the run to show the frequency in all of it.
        frequency = self._frequency(matched)
        still = heard * turning(-frequency, len(sent))
        still -= still.mean()  # The symbols' own mean, which turned with them.
        products, powers, block = still * sent.conj(), (np.abs(still) ** 2, np.abs(sent) ** 2), 64
        while True:
            edges = np.arange(max(1, len(sent) // block)) * block
            energies = [np.add.reduceat(power, edges, dtype=float) for power in powers]
            shares = np.abs(np.add.reduceat(products, edges)) ** 2 / (energies[0] * energies[1] + 1e-300)
            if block * shares.max() > _CLEAR_MATCH or len(edges) == 1:
                break
            block *= 2
        # Frames of a learned link resemble each other, so a wrong delay can match in part.
        holds = shares >= max(0.5 * shares.max(), min(2 * shares.max() - 1.05, shares.max()))
        bounds = run.start + np.append(edges, len(sent))[np.flatnonzero(np.diff(holds, prepend=False, append=False))]
        return [Run(start, stop, run.delay, block) for start, stop in bounds.reshape(-1, 2).tolist()]

    def _met(self, before: Run, after: Run) -> list[Run]:
        """Both runs, drawn up to the most likely place of the jump between them."""
        lost = max(0, before.delay - after.delay)
        first, last = before.stop - before.margin, after.start + after.margin - lost
        early = replace(before, start=max(before.start, first - _FITTED_BLOCKS * before.block), stop=first)
        late = replace(after, start=last + lost, stop=min(after.stop, last + lost + _FITTED_BLOCKS * after.block))
        gained = self._fits(early, range(first, last)) - self._fits(late, range(first + lost, last + lost))
        jump = first + int(np.append(0, gained.cumsum()).argmax())
        return [replace(before, stop=jump), replace(after, start=jump + lost)]

    def _fits(self, sure: Run, beside: range) -> NDArray[Any]:
        """How much of each sample's energy its symbol explains, if a run goes on for the symbols beside it."""
        both = replace(sure, start=min(sure.start, beside.start), stop=max(sure.stop, beside.stop))
        frequency = self._frequency(sure)
        heard, sent = self.heard[both.heard] * turning(-frequency, both.stop - both.start), self.sent[both.sent]
        known, asked = (slice(part.start - both.start, part.stop - both.start) for part in (sure, beside))
        terms = np.stack([sent, np.ones(len(sent))], 1)
        expected = terms[asked] @ np.linalg.lstsq(terms[known], heard[known])[0]
        return np.asarray(np.abs(heard[asked]) ** 2 - np.abs(heard[asked] - expected) ** 2)


def _pieces(symbols: range) -> Iterator[range]:
    """All of them first, for a weak signal; then fewer, over which the phase drifts less and no gap falls."""
    length = len(symbols)
    while length >= _SHORTEST:
        yield symbols[(len(symbols) - length) // 2 :][:length]
        length //= 4
    for length in _END_PIECES:
        if length < len(symbols):
            yield from (symbols[:length], symbols[-length:])


def _overlap(symbols: range, samples: range, delay: int) -> Run:
    return Run(max(symbols.start, samples.start - delay), min(symbols.stop, samples.stop - delay), delay)


def _split(anchors: list[Run]) -> list[list[Run]]:
    """A new pass begins where the symbols go back."""
    cuts = [number for number, (before, after) in enumerate(pairwise(anchors), 1) if after.start < before.stop]
    return [anchors[start:stop] for start, stop in pairwise([0, *cuts, len(anchors)])]
