"""Turns a radio's recording into the sent symbols plus noise, and says what that took."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

import numpy as np

from linksim.blocks.channels.alignment import Aligner, Run
from linksim.blocks.channels.gain_tracking import (
    SIGNIFICANT,
    Array,
    FrameTrack,
    Track,
    best_track,
    dc_offset,
    noise_levels,
)
from linksim.blocks.channels.misfits import are_alike, misplaced, regular_gap, tracking_loss
from linksim.blocks.channels.sigmf_files import Recording, Samples
from linksim.simulator.common.errors import LinkError

_SHORTEST_TRACK = 32
_BURST, _BURST_LEVEL = 16, 5  # White noise never has so many times its variance over so many symbols.
_MOST_NAMED = 4
_MOST_ROUNDS = 8
_NOTABLE_LOSS, _MOST_LOSS = 1.15, 1.5
_TOO_ALIKE = "cannot be aligned: it does not match in one piece, and the frames are too alike to tell why."
_FOLLOWED = "Gaps and slips can be followed if they are over about 100 symbols apart, and frames differ clearly."


class Reception:
    """`samples` has one for each symbol, at unit gain, and 0 for one that is `lost`."""

    def __init__(self, recording: Recording, sent: Samples, name: str, frame: int | None = None) -> None:
        aligner = Aligner(recording.samples, sent)
        if not (passes := aligner.passes()):
            raise LinkError(
                f"what was sent cannot be found in {name}. It needs one sample per symbol, with timing recovered. "
                + _FOLLOWED
            )
        heard = recording.samples.conj() if aligner.mirrored else recording.samples
        runs = [part for runs in passes for run in runs for part in _parts(run, recording.retuned)]
        alike = are_alike(sent, frame)
        if alike and (len(passes[0]) > 1 or sum(run.stop - run.start for run in runs) < len(sent)):
            raise LinkError(f"{name} {_TOO_ALIKE}")
        _require_aligned(heard, sent, runs, frame, name)
        _require_both_ends(runs, len(sent), len(heard), name)
        offset, tracks = _tracked(heard, sent, runs, frame)
        loss = tracking_loss(tracks)
        too_fast = f"the gain changes too fast to be followed, which makes the noise {loss:.2f} times what was recorded"
        if loss > _MOST_LOSS:
            raise LinkError(f"in {name} {too_fast}. It must be steady over a frame, or over about 100 symbols.")

        self.samples, gains = np.full(len(sent), np.nan, np.complex64), np.zeros(len(sent), np.complex64)
        for run, track in zip(runs, tracks, strict=True):
            usable = track.present & ((found := track.gains()) != 0)
            self.samples[run.sent][usable], gains[run.sent][usable] = track.heard[usable] / found[usable], found[usable]
        self.lost = np.isnan(self.samples)
        errors = np.abs(self.samples - sent)[~self.lost].astype(float) ** 2
        self.samples[self.lost] = 0
        self.variance, self.variances = float(errors.mean()), None
        levels = noise_levels(errors)
        if any(isinstance(track, FrameTrack) for track in tracks):  # The level jumps with the gain.
            powers = np.abs(gains[~self.lost]).astype(float) ** 2
            levels = noise_levels(errors * powers) / powers
        if isinstance(levels, np.ndarray):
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
        self.flaws = [too_fast] if loss > _NOTABLE_LOSS else []
        if self.lost.any():
            self.flaws.append(f"{self.lost.sum():,} symbols were lost, and count as erased: {_spans(self.lost)}")
        if (bursts := _bursts(errors, self.lost)).any():
            if alike:
                raise LinkError(f"{name} {_TOO_ALIKE}")
            self.flaws.append(
                f"these symbols are far weaker or noisier than the rest, or out of place: {_spans(bursts)}"
            )


def _require_aligned(heard: Samples, sent: Samples, runs: list[Run], frame: int | None, name: str) -> None:
    # Frames that were each found have a run of their own.
    if frame and len(runs) < len(sent) / frame and (gap := regular_gap(heard, sent, frame)):
        raise LinkError(f"{name} has {gap} idle samples after each frame of {frame}. Remove them. {_FOLLOWED}")
    if len(places := misplaced(heard, sent, runs)) > 1:  # One may lie across a slip.
        raise LinkError(f"{name} cannot be aligned: symbols stay out of place at sample {places[0]:,}. {_FOLLOWED}")


def _require_both_ends(runs: list[Run], symbols: int, samples: int, name: str) -> None:
    """Symbols that are missing in the midst of a recording were lost, and count."""
    first, last = min(runs, key=lambda run: run.start), max(runs, key=lambda run: run.stop)
    if first.start and not first.heard.start:
        raise LinkError(f"{name} lacks {first.start:,} samples at its start. Record for longer.")
    if last.stop < symbols and max(run.heard.stop for run in runs) == samples:
        raise LinkError(f"{name} lacks {symbols - last.stop:,} samples at its end. Record for longer.")


def _parts(run: Run, retuned: list[int]) -> list[Run]:
    cuts = [run.start]
    for place in retuned:
        if cuts[-1] + _SHORTEST_TRACK <= place - run.delay <= run.stop - _SHORTEST_TRACK:
            cuts.append(place - run.delay)
    return [replace(run, start=start, stop=stop) for start, stop in pairwise([*cuts, run.stop])]


def _tracked(heard: Samples, sent: Samples, runs: list[Run], frame: int | None) -> tuple[complex, list[Track]]:
    """The DC offset, or 0 if there is no sign of one, and the gains without it."""

    def without(offset: complex) -> list[Track]:
        return [best_track(heard[run.heard] - offset, sent[run.sent], frame, run.start) for run in runs]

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
    if any(isinstance(track, FrameTrack) for track in tracks):
        yield "a gain that is new in every frame"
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
