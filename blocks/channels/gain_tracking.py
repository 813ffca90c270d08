"""Measures a radio's frequency offset, gain, DC offset and noise against known symbols.

No sample has a say in its own gain or noise level, so tracking cannot take noise away.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

SIGNIFICANT = 12.0  # A gain in log likelihood that noise alone gives about once in 100,000 recordings.
LEAST_NOISE = 1e-10  # Relative to the signal. Below it lie rounding errors.
_LEAST_REACH = 16


def turning(frequency: float, count: int) -> Array:
    """`frequency` is in turns per sample."""
    return np.asarray(np.exp(2j * np.pi * frequency * np.arange(count)))


def strongest_tone(samples: Array) -> float:
    from scipy import fft, optimize

    size = fft.next_fast_len(2 * len(samples))
    coarse = (float(np.abs(fft.fft(samples, size)).argmax()) / size + 0.5) % 1 - 0.5
    edges = np.arange(0, len(samples), math.ceil(len(samples) / 1024))
    sums = np.add.reduceat(samples * turning(-coarse, len(samples)), edges)

    def weakness(bins: float) -> float:
        return -float(abs(np.sum(sums * np.exp(-2j * np.pi * bins * edges / size))))

    return coarse + float(optimize.minimize_scalar(weakness, bounds=(-1, 1), options={"xatol": 1e-7}).x) / size


def strongest_shared_tone(rows: Array) -> float:
    """Each row has a phase of its own."""
    from scipy import fft, optimize

    size = fft.next_fast_len(2 * rows.shape[1])
    coarse = (float(np.sum(np.abs(fft.fft(rows, size)) ** 2, 0).argmax()) / size + 0.5) % 1 - 0.5

    def weakness(bins: float) -> float:
        return -float(np.sum(np.abs(rows @ turning(-coarse - bins / size, rows.shape[1])) ** 2))

    return coarse + float(optimize.minimize_scalar(weakness, bounds=(-1, 1), options={"xatol": 1e-7}).x) / size


class Track:
    """The gain at each symbol of an unbroken stretch. `heard` is NaN where samples were lost."""

    def __init__(self, heard: Array, sent: Array) -> None:
        self.present = ~np.isnan(heard)
        self.heard, sent = np.nan_to_num(heard).astype(complex), sent * self.present
        self.frequency = self._frequency(self.heard * sent.conj())
        self._turns = turning(self.frequency, len(sent))
        self.sent = sent * self._turns
        self.power = np.abs(self.sent) ** 2
        self.least_noise = LEAST_NOISE * float(np.mean(np.abs(self.heard) ** 2)) + 1e-300
        self.reach = self._reach()
        self.drifts = self.reach < len(sent)

    def surprise(self, reach: int) -> float:
        return len(self.sent) * math.log(self._noise(reach))

    def gains(self) -> Array:
        return np.asarray(self._gains(self.heard, self.reach) * self._turns)

    def has_frequency_offset(self) -> bool:
        moment = float(np.mean(np.abs(self.gains()) ** 2)) * self.power.sum() * self._coherent() ** 2 / 12
        return bool((2 * np.pi * self.frequency) ** 2 * moment > SIGNIFICANT * self._noise(self.reach))

    def unexplained(self, samples: Array, reach: int) -> Array:
        return np.asarray(samples - self._gains(samples, reach) * self.sent)

    def _frequency(self, products: Array) -> float:
        return strongest_tone(products)

    def _reach(self) -> int:
        return _best_reach(len(self.sent), self.surprise)

    def _coherent(self) -> int:
        """Over how many symbols the phase shows the frequency."""
        return len(self.sent)

    def _others(self, values: Array, reach: int) -> Array:
        return _around(values, reach)

    def _gains(self, samples: Array, reach: int) -> Array:
        return np.asarray(self._others(samples * self.sent.conj(), reach) / (self._others(self.power, reach) + 1e-12))

    def _noise(self, reach: int) -> float:
        return float(np.mean(np.abs(self.unexplained(self.heard, reach)) ** 2)) + self.least_noise


class FrameTrack(Track):
    """A gain that is new in every frame. The stretch begins `skipped` symbols into one."""

    def __init__(self, heard: Array, sent: Array, frame: int, skipped: int) -> None:
        self._frame, self._skipped = frame, skipped
        super().__init__(heard, sent)

    def _rows(self, values: Array) -> Array:
        return np.pad(values, (self._skipped, -(self._skipped + len(values)) % self._frame)).reshape(-1, self._frame)

    def _frequency(self, products: Array) -> float:
        return strongest_shared_tone(self._rows(products))

    def _reach(self) -> int:
        return len(self.sent)

    def _coherent(self) -> int:
        return self._frame

    def _others(self, values: Array, reach: int) -> Array:
        return np.asarray(self._rows(values).sum(1).repeat(self._frame)[self._skipped :][: len(values)] - values)


def best_track(heard: Array, sent: Array, frame: int | None, start: int) -> Track:
    """`start` is the number of the first symbol."""
    smooth = Track(heard, sent)
    if not frame or frame < _LEAST_REACH or start % frame + len(sent) <= frame:
        return smooth
    framed = FrameTrack(heard, sent, frame, start % frame)
    return framed if framed.surprise(framed.reach) < smooth.surprise(smooth.reach) - SIGNIFICANT else smooth


def dc_offset(tracks: Sequence[Track]) -> tuple[complex, float]:
    """The constant that best explains what the gains do not, and the variance of that estimate."""
    rest = np.concatenate([track.unexplained(track.heard, track.reach) for track in tracks])
    constant = np.concatenate([track.unexplained(track.present.astype(complex), track.reach) for track in tracks])
    weight = float(np.vdot(constant, constant).real)
    offset = complex(np.vdot(constant, rest)) / weight
    return offset, (float(np.mean(np.abs(rest - offset * constant) ** 2)) + tracks[0].least_noise) / weight


def noise_levels(errors: Array) -> Array | float:
    """The variance at each sample, from the squared errors. It is one number unless it surely changes."""

    def levels(reach: int) -> Array:
        return np.asarray(_around(errors, reach).clip(0) / _around(np.ones(len(errors)), reach) + LEAST_NOISE)

    def surprise(reach: int) -> float:
        return float(np.sum(np.log(level := levels(reach)) + errors / level))

    reach = _best_reach(len(errors), surprise)
    return levels(reach) if reach < len(errors) else float(errors.mean())


def _best_reach(count: int, surprise: Callable[[int], float]) -> int:
    """How far to look on each side of a sample: everywhere, unless less predicts the samples clearly better."""
    surprises = {count: surprise(count) - SIGNIFICANT} | {reach: surprise(reach) for reach in _reaches(count)}
    return min(surprises, key=surprises.__getitem__)


def _reaches(count: int) -> Iterator[int]:
    reach = _LEAST_REACH
    while reach < count // 2:
        yield reach
        reach *= 3


def _around(values: Array, reach: int) -> Array:
    """For each value, the sum of its neighbours on both sides, without itself."""
    if reach >= len(values):
        return np.asarray(values.sum() - values)
    sums = np.pad(np.append(0, values.cumsum()), reach, "edge")
    return np.asarray(sums[2 * reach + 1 :] - sums[: len(values)] - values)
