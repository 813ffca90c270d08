"""Finds where known symbols lie in a recording, though a radio lost samples, inserted some, or sent in a loop."""

from dataclasses import dataclass, replace
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from linksim.blocks.channels.gain_tracking import strongest_tone, turning
from linksim.blocks.channels.sigmf_files import Samples

# A match's strength is its squared correlation in units of what noise gives, which reaches about 20.
_LEAST_MATCH, _CLEAR_MATCH = 40.0, 55.0
_SHORTEST = 48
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


class _Match(NamedTuple):
    strength: float
    delay: int
    mirrored: bool


class Aligner:
    """`heard` is NaN where samples are known to be lost."""

    def __init__(self, heard: Samples, sent: Samples) -> None:
        # A DC offset, or the mean of unevenly used points, would match at every delay.
        self.heard, self.sent = np.nan_to_num(heard - np.nanmean(heard)), sent - sent.mean()
        self.present = ~np.isnan(heard)
        self.mirrored: bool | None = None  # Known after the first match.

    def passes(self) -> list[list[Run]]:
        """The runs of one pass through the symbols, and of further ones as long as symbols are missing."""
        passes, unused = list[list[Run]](), [range(len(self.heard))]
        found = np.zeros(len(self.sent), bool)
        while unused and not found.all():
            if runs := self._pass(window := unused.pop()):
                passes.append(runs)
                unused += [range(window.start, runs[0].heard.start), range(runs[-1].heard.stop, window.stop)]
                for run in runs:
                    found[run.sent] |= self.present[run.heard]
        return passes

    def _pass(self, window: range) -> list[Run]:
        """A stretch that matches nowhere keeps its neighbour's delay, so a fade or a burst of noise still counts."""
        if not (anchors := self._anchors(window)):
            return []
        runs: list[Run] = []
        for delay, group in groupby(anchors, lambda anchor: anchor.delay):
            alike = list(group)
            run = Run(alike[0].start, alike[-1].stop, delay, max(anchor.block for anchor in alike))
            runs += self._met(runs.pop(), run) if runs else [run]
        runs[0] = replace(runs[0], start=max(0, window.start - runs[0].delay))
        runs[-1] = replace(runs[-1], stop=min(len(self.sent), window.stop - runs[-1].delay))
        return runs

    def _anchors(self, window: range) -> list[Run]:
        """Where a delay surely holds. What lies between is searched for among the samples that lie between."""
        anchors, searches = list[Run](), [(range(len(self.sent)), window)]
        while searches:
            symbols, samples = searches.pop()
            if (delay := self._delay(symbols, samples)) is not None:
                first, last = max(symbols.start, samples.start - delay), min(symbols.stop, samples.stop - delay)
                for run in self._holding(Run(first, last, delay)):
                    anchors.append(run)
                    searches.append((range(symbols.start, run.start), range(samples.start, run.heard.start)))
                    symbols, samples = range(run.stop, symbols.stop), range(run.heard.stop, samples.stop)
                searches.append((symbols, samples))
        return sorted(anchors, key=lambda run: run.start)

    def _delay(self, symbols: range, samples: range) -> int | None:
        """All of the symbols are tried first, for a weak signal; then fewer, over which the phase drifts less."""
        heard, length = self.heard[samples.start : samples.stop], len(symbols)
        while min(length, len(heard)) >= _SHORTEST:
            start = symbols.start + (len(symbols) - length) // 2
            piece = self.sent[start : start + length]
            best = _best_match(heard, piece, len(self.sent), False)
            # Symbols on one line match their mirror image just as well.
            if self.mirrored is None:
                mirrored = _best_match(heard, piece, len(self.sent), True)
                best = mirrored if mirrored.strength > 1.05 * best.strength else best
            if best.strength > _LEAST_MATCH:
                self.heard = self.heard.conj() if best.mirrored else self.heard
                self.mirrored = self.mirrored or best.mirrored
                return samples.start + best.delay - start
            length //= 4
        return None

    def _holding(self, run: Run) -> list[Run]:
        """The parts of a run that match about as well as its best one."""
        heard, sent = self.heard[run.heard], self.sent[run.sent]
        frequency = strongest_tone(heard * sent.conj())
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
        frequency = strongest_tone(self.heard[sure.heard] * self.sent[sure.sent].conj())
        heard, sent = self.heard[both.heard] * turning(-frequency, both.stop - both.start), self.sent[both.sent]
        known, asked = (slice(part.start - both.start, part.stop - both.start) for part in (sure, beside))
        terms = np.stack([sent, np.ones(len(sent))], 1)
        expected = terms[asked] @ np.linalg.lstsq(terms[known], heard[known])[0]
        return np.asarray(np.abs(heard[asked]) ** 2 - np.abs(heard[asked] - expected) ** 2)


def _best_match(heard: Samples, piece: Samples, period: int, mirrored: bool) -> _Match:
    piece = piece.conj() if mirrored else piece
    # The steps from sample to sample are blind to a frequency offset, but suffer more from noise.
    steps = [samples[1:] * samples[:-1].conj() for samples in (heard, piece)]
    plain, stepwise = _peak(heard, piece, period), _peak(steps[0], steps[1], period)
    return _Match(*max(plain, stepwise), mirrored)


def _peak(heard: Samples, piece: Samples, period: int) -> tuple[float, int]:
    from scipy import signal

    heard, piece = heard / (np.abs(heard).max() or 1), piece - piece.mean()
    sums = np.pad(np.cumsum(np.abs(heard) ** 2, dtype=float), (len(piece), len(piece) - 1), "edge")
    sums[: len(piece)] = 0
    energies = sums[len(piece) :] - sums[: -len(piece)] + 1e-9 * sums[-1]  # Rounding errors fill any silence.
    power = float(np.mean(np.abs(piece) ** 2))
    strengths = np.abs(signal.oaconvolve(heard, piece[::-1].conj())) ** 2 / (energies * power + 1e-300)
    # Of a loop, the first pass: the best one would be the one with the least noise.
    first = int((strengths >= 0.8 * strengths.max()).argmax())
    place = first + int(strengths[first : first + period // 2].argmax())
    return float(strengths[place]), place - (len(piece) - 1)
