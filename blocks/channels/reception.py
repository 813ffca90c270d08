"""Turns a radio's recording into the sent symbols plus noise, and says what that took."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

import numpy as np

from linksim.blocks.channels.alignment import Aligner, Run
from linksim.blocks.channels.gain_tracking import SIGNIFICANT, Array, Track, dc_offset, noise_levels
from linksim.blocks.channels.sigmf_files import Recording, Samples
from linksim.simulator.common.errors import LinkError

_SHORTEST_TRACK = 32
_BURST, _BURST_LEVEL = 16, 5  # White noise never has so many times its variance over so many symbols.
_MOST_NAMED = 4
_MOST_ROUNDS = 8


class Reception:
    """`samples` has one for each symbol, at unit gain, and 0 for one that is `lost`."""

    def __init__(self, recording: Recording, sent: Samples, name: str) -> None:
        aligner = Aligner(recording.samples, sent)
        if not (passes := aligner.passes()):
            raise LinkError(
                f"what was sent cannot be found in {name}. It needs one sample per symbol, with timing recovered."
            )
        _require_both_ends([run for runs in passes for run in runs], len(sent), name)
        heard = recording.samples.conj() if aligner.mirrored else recording.samples
        runs = [part for runs in passes for run in runs for part in _parts(run, recording.retuned)]
        offset, tracks = _tracked(heard, sent, runs)

        self.samples, gains = np.full(len(sent), np.nan, np.complex64), np.zeros(len(sent), np.complex64)
        for run, track in reversed(list(zip(runs, tracks, strict=True))):  # The first pass has the last word.
            usable = track.present & ((found := track.gains()) != 0)
            self.samples[run.sent][usable], gains[run.sent][usable] = track.heard[usable] / found[usable], found[usable]
        self.lost = np.isnan(self.samples)
        errors = np.abs(self.samples - sent)[~self.lost].astype(float) ** 2
        self.samples[self.lost] = 0
        self.variance, self.variances = float(errors.mean()), None
        if isinstance(levels := noise_levels(errors), np.ndarray):
            self.variances = np.full(len(sent), self.variance, np.float32)
            self.variances[~self.lost] = levels

        self.start, self.gain = runs[0].heard.start, complex(gains[~self.lost][0])
        self.corrections = [
            *(["a mirrored spectrum"] if aligner.mirrored else []),
            *([f"a DC offset of {offset.conjugate() if aligner.mirrored else offset:.3g}"] if offset else []),
            *_drifts(tracks),
            *_few(list(_jumps(passes[0]))),
            *([f"symbols from {len(passes)} passes of a loop"] if len(passes) > 1 else []),
        ]
        self.flaws = []
        if self.lost.any():
            self.flaws.append(f"{self.lost.sum():,} symbols were lost, and count as erased: {_spans(self.lost)}")
        if (bursts := _bursts(errors, self.lost)).any():
            self.flaws.append(f"these symbols are far noisier than the rest, or out of place: {_spans(bursts)}")


def _require_both_ends(runs: list[Run], count: int, name: str) -> None:
    lacking = {"start": min(run.start for run in runs), "end": count - max(run.stop for run in runs)}
    for end, samples in lacking.items():
        if samples:
            raise LinkError(f"{name} lacks {samples:,} samples at its {end}. Record for longer.")


def _parts(run: Run, retuned: list[int]) -> list[Run]:
    cuts = [run.start]
    for place in retuned:
        if cuts[-1] + _SHORTEST_TRACK <= place - run.delay <= run.stop - _SHORTEST_TRACK:
            cuts.append(place - run.delay)
    return [replace(run, start=start, stop=stop) for start, stop in pairwise([*cuts, run.stop])]


def _tracked(heard: Samples, sent: Samples, runs: list[Run]) -> tuple[complex, list[Track]]:
    """The DC offset, or 0 if there is no sign of one, and the gains without it."""

    def without(offset: complex) -> list[Track]:
        return [Track(heard[run.heard] - offset, sent[run.sent]) for run in runs]

    offset = complex(np.nanmean(heard))  # It holds the symbols' own mean too.
    for _ in range(_MOST_ROUNDS):  # A wrong offset bends the frequencies a little.
        rest, variance = dc_offset(without(offset))
        offset += rest
        if abs(rest) ** 2 < SIGNIFICANT * variance:
            break
    offset = offset if abs(offset) ** 2 > SIGNIFICANT * variance else 0j
    return offset, without(offset)


def _drifts(tracks: list[Track]) -> Iterator[str]:
    longest = max(tracks, key=lambda track: len(track.sent))
    if longest.has_frequency_offset():
        yield f"a frequency offset of {longest.frequency:.3g} turns per symbol"
    if reaches := [track.reach for track in tracks if track.drifts]:
        yield f"a drifting gain, followed over {2 * min(reaches):,} symbols"


def _jumps(runs: list[Run]) -> Iterator[str]:
    for before, after in pairwise(runs):
        step = after.delay - before.delay
        yield f"{abs(step):,} samples {'inserted' if step > 0 else 'lost'} at sample {before.heard.stop:,}"


def _bursts(errors: Array, lost: Array) -> Array:
    edges = np.arange(0, len(errors), _BURST)
    levels = np.add.reduceat(errors, edges) / _BURST
    bursts = np.zeros(len(lost), bool)
    bursts[~lost] = (levels > _BURST_LEVEL * np.median(levels) + 1e-3).repeat(_BURST)[: len(errors)]
    return bursts


def _spans(marked: Array) -> str:
    bounds = np.flatnonzero(np.diff(marked, prepend=False, append=False)).reshape(-1, 2)
    return ", ".join(_few([f"{start:,} to {stop - 1:,}" for start, stop in bounds]))


def _few(texts: list[str]) -> list[str]:
    return texts if len(texts) <= _MOST_NAMED else [*texts[:_MOST_NAMED], f"{len(texts) - _MOST_NAMED:,} more"]
