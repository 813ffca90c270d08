"""Compares a fit to a recording with what short stretches of the recording show to be possible."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from linksim.blocks.channels.alignment import Run
from linksim.blocks.channels.gain_tracking import Array, Track, strongest_tone, turning
from linksim.blocks.channels.matching import best_match
from linksim.blocks.channels.sigmf_files import Samples

_PROBES, _PROBE_LENGTHS = 12, (32, 96, 384)
_CLEARLY_BETTER = 30.0  # In log likelihood. The best of all wrong places gains about 20 by chance.
_STEADY = 4  # Over so few symbols any gain is steady.
_LEAST_DISTINCT = 0.2  # Of the symbols' variance.
_SHORT_FRAME, _GAP_SYMBOLS, _GAP_SAMPLES = 64, 1024, 2**15
_HARMLESS = 1e-3  # Of the signal's power.


def misplaced(heard: Samples, sent: Samples, runs: Sequence[Run]) -> list[int]:
    """The samples, of some that are probed, from which on clearly other symbols were heard than the runs say."""

    def is_misplaced(run: Run, start: int, length: int) -> bool:
        probe = replace(run, start=start, stop=start + length)
        if probe.stop > run.stop or np.isnan(piece := heard[probe.heard]).any():
            return False
        place = int(np.clip(best_match(sent, piece, False).delay, 0, len(sent) - length))
        ratio = _unexplained(piece, sent[probe.sent]) / _unexplained(piece, sent[place : place + length])
        return bool(length * np.log(ratio) > _CLEARLY_BETTER)

    runs = [run for run in runs if run.stop > run.start]
    short = _PROBE_LENGTHS[0]
    blocks = [(run, start) for run in runs for start in range(run.start, run.stop - short + 1, short)]
    shares = np.concatenate([_shares(heard[run.heard], sent[run.sent], short) for run in runs])
    # The worst blocks may all be noise, so others are probed too. Steps of the golden ratio suit any frame length.
    spread = (np.arange(_PROBES) * 0.618034 % 1 * len(blocks)).astype(int)
    probed = (blocks[number] for number in np.union1d(shares.argsort()[:_PROBES], spread) if blocks)
    return [start + run.delay for run, start in probed if any(is_misplaced(run, start, n) for n in _PROBE_LENGTHS)]


def _shares(heard: Samples, sent: Samples, block: int) -> Array:
    """How much of each whole block's energy its symbols explain."""
    heard = np.nan_to_num(heard - np.mean(np.nan_to_num(heard)))
    heard = heard * turning(-strongest_tone(heard * sent.conj()), len(sent))
    heard, sent = (samples[: len(sent) // block * block].reshape(-1, block) for samples in (heard, sent))
    energies = np.sum(np.abs(heard) ** 2, 1) * np.sum(np.abs(sent) ** 2, 1)
    return np.asarray(np.abs(np.sum(heard * sent.conj(), 1)) ** 2 / (energies + 1e-300))


def _unexplained(piece: Samples, symbols: Samples) -> float:
    """The share of the energy that is left by the best gain, frequency and DC offset."""
    centred = piece - piece.mean()
    turned = symbols * turning(strongest_tone(centred * symbols.conj()), len(piece))
    turned -= turned.mean()
    energies = float(np.vdot(centred, centred).real) * float(np.vdot(turned, turned).real)
    return 1 + _HARMLESS - float(abs(np.vdot(turned, centred))) ** 2 / (energies + 1e-300)


def are_alike(sent: Samples, frame: int | None) -> bool:
    """Whether the frames differ so little that a delay matches about as well as one that is whole frames off."""
    if not frame or len(sent) % frame or len(sent) < 2 * frame:
        return False
    return bool(sent.reshape(-1, frame).var(0, ddof=1).mean() < _LEAST_DISTINCT * sent.var())


def regular_gap(heard: Samples, sent: Samples, frame: int) -> int:
    """The idle samples after each frame, or 0, where frames are too short to be found one by one."""
    if frame > _SHORT_FRAME or len(sent) < 2 * frame:
        return 0
    heard = np.nan_to_num(heard - np.nanmean(heard))[:_GAP_SAMPLES]
    frames = (sent - sent.mean())[: min(len(sent), _GAP_SYMBOLS) // frame * frame].reshape(-1, frame)
    spaced = (np.pad(frames, [(0, 0), (0, gap)]).ravel() for gap in range(_SHORT_FRAME + 1))
    strengths = np.array([best_match(heard, piece, False).strength for piece in spaced])
    return int(strengths.argmax()) if strengths.max() > 2 * max(strengths[0], _CLEARLY_BETTER) else 0


def tracking_loss(tracks: Sequence[Track]) -> float:
    """The noise that the tracked gains leave, over that left by a gain of its own for every few symbols."""
    left = possible = 0.0
    for track in tracks:
        rest, edges = track.unexplained(track.heard, track.reach), np.arange(0, len(track.sent), _STEADY)
        energies, counts = np.add.reduceat(np.abs(rest) ** 2, edges), np.add.reduceat(track.present, edges, dtype=int)
        along = np.abs(np.add.reduceat(rest * track.sent.conj(), edges)) ** 2
        across = energies - along / (np.add.reduceat(track.power, edges) + 1e-12)
        left += float(energies[counts > 1].sum())
        possible += float((across * counts / (counts - 1).clip(1))[counts > 1].sum())
        possible += _HARMLESS * float(np.sum(np.abs(track.heard) ** 2))
    return left / (possible + 1e-300)
