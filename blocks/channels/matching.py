"""Finds the place in a recording that is most like a piece, whatever the gain and the frequency offset."""

from typing import NamedTuple

import numpy as np

from linksim.blocks.channels.sigmf_files import Samples


class Match(NamedTuple):
    strength: float  # The squared correlation in units of what noise gives, which reaches about 20.
    delay: int
    mirrored: bool


def best_match(heard: Samples, piece: Samples, mirrored: bool) -> Match:
    piece = piece.conj() if mirrored else piece
    # The steps from sample to sample are blind to a frequency offset, but suffer more from noise.
    steps = [samples[1:] * samples[:-1].conj() for samples in (heard, piece)]
    return Match(*max(_peak(heard, piece), _peak(steps[0], steps[1])), mirrored)


def _peak(heard: Samples, piece: Samples) -> tuple[float, int]:
    from scipy import signal

    heard, piece = heard / (np.abs(heard).max() or 1), piece - piece.mean()
    sums = np.pad(np.cumsum(np.abs(heard) ** 2, dtype=float), (len(piece), len(piece) - 1), "edge")
    sums[: len(piece)] = 0
    energies = sums[len(piece) :] - sums[: -len(piece)] + 1e-9 * sums[-1]  # Rounding errors fill any silence.
    power = float(np.mean(np.abs(piece) ** 2))
    squares = np.abs(signal.oaconvolve(heard, piece[::-1].conj())) ** 2
    strengths = squares / (energies * power + 1e-300)
    # Where frames are alike, the strongest match may just be one that pushes a misfit off the recording's end.
    overlaps = np.minimum(np.arange(1, len(squares) + 1), np.arange(len(squares), 0, -1))
    overlaps = overlaps.clip(max=min(len(heard), len(piece)))
    place = int((strengths * overlaps * (strengths >= 0.4 * strengths.max())).argmax())
    return float(strengths[place]), place - (len(piece) - 1)
