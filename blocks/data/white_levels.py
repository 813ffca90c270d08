"""Finds the value of white in a user's images. A wrong guess would shift every PSNR."""

from typing import NamedTuple

import numpy as np

from linksim.blocks.data.contents import Array
from linksim.simulator.common.errors import LinkError

_SLACK = 1.001
_RANGE = np.dtype([(name, float) for name in ("low", "top", "high", "ceiling")])


class Whites(NamedTuple):
    by_image: Array
    cautions: list[str]

    def __str__(self) -> str:
        return "white is " + " or ".join(f"{white:g}" for white in np.unique(self.by_image))


def ranges_of(images: Array) -> Array:
    """For each image: its extremes, its `top` without a few hot pixels, and the `ceiling` of its type."""
    pixels = images.max(1).reshape(len(images), -1)
    count = pixels.shape[1]
    place = count - 1 - min(max(2, count // 100), count // 8)
    ranges = np.empty(len(images), _RANGE)
    ranges["low"], ranges["high"] = images.min((1, 2, 3)), pixels.max(1)
    ranges["top"] = np.partition(pixels, place)[:, place]
    ranges["ceiling"] = np.iinfo(images.dtype).max if images.dtype.kind in "ui" else np.inf
    return ranges


def find_whites(ranges: Array, splits: Array, peak: float | None, in_files: bool) -> Whites:
    """Beside deeper images, to which the peak then applies, those of 8 bits end at 255."""
    are_bytes = ranges["ceiling"] == 255
    if are_bytes.all() and peak and peak > 255:
        peak = None
    ruled = ranges if are_bytes.all() else ranges[~are_bytes]
    low, level, high = ruled["low"].min(), _level(ruled["top"]), ruled["high"].max()
    found = f"its pixels run from {low:g} to {high:g}"
    if low < -0.001:
        raise LinkError(f"{found}. Shift them so that black is 0.")
    usual = {_usual_white(value, bool(are_bytes.all()), in_files) for value in (level, high)}
    white = peak or (usual.pop() if len(usual) == 1 else None)
    by_image = np.full(len(ranges), white or level or 1, float)
    if not are_bytes.all() and are_bytes.any() and not ranges["high"][are_bytes].max() <= by_image[0] <= 255:
        by_image[are_bytes] = 255
    uneven = _unevenness(ranges["top"] / by_image, splits, 8 if are_bytes.all() else 3)
    if uneven and not peak:
        raise LinkError(f"{uneven} Scale them alike. If it is only darker, state white as peak.")
    if not white:
        but = f", and all but a few end at {level:g}" if level < high / 2 else ""
        raise LinkError(f"{found}{but}, which leaves open what white is. {_advice(ruled, in_files)}")
    return Whites(by_image, [*filter(None, [uneven]), *(_doubts(ruled, peak, found) if peak else [])])


def _level(tops: Array) -> float:
    """How bright the images get, whatever a few of them do."""
    return float(np.quantile(tops, 0.95, method="lower" if len(tops) > 2 else "higher"))


def _usual_white(value: float, are_bytes: bool, in_files: bool) -> int | None:
    """Only where the pixels come near it: 16 bits often hold 10, 12 or 14."""
    if 2**15 <= value < 2**16:
        return 2**16 - 1
    if (are_bytes or not in_files) and (32 if are_bytes else 128) <= value <= 255:
        return 255
    return 1 if not in_files and 1 / 8 <= value <= _SLACK else None


def _unevenness(tops: Array, splits: Array, ratio: int) -> str | None:
    levels = {split: _level(tops[splits == split]) for split in np.unique(splits)}
    dark, bright = (pick(levels, key=levels.__getitem__) for pick in (min, max))
    if levels[dark] * ratio >= levels[bright]:
        return None
    share = levels[dark] / levels[bright]
    return f"its {dark} split is only {share:.2g} times as bright as its {bright} split, as if it had fewer bits."


def _advice(ranges: Array, in_files: bool) -> str:
    top = int(max(np.ceil(_level(ranges["top"])), 1))
    if in_files and top <= 255 and 255 < ranges["ceiling"].min() < np.inf:
        return "The files have more than 8 bits. State it as peak: -s source.peak=65535 for 16 bits, or 4095 for 12."
    likely = top if top.bit_count() == 1 else 2 ** top.bit_length() - 1
    return f"State it as peak, as in -s source.peak={likely}."


def _doubts(ranges: Array, peak: float, found: str) -> list[str]:
    """About a stated peak, which may be left over from the data of a stored training."""
    high = ranges["high"].max()
    if ranges["top"].max() > peak * _SLACK:
        raise LinkError(f"{found}, above the peak of {peak:g}.")
    if peak > ranges["ceiling"].max() or (high <= _SLACK and peak > 8):
        raise LinkError(f"{found}, on a scale that does not reach the peak of {peak:g}. State their own peak.")
    if clipped := (ranges["high"] > peak * _SLACK).sum():
        return [f"{clipped:,} of the images have a few pixels above the peak of {peak:g}, which are clipped."]
    return [f"{found}, far below the peak of {peak:g}. Check that it is theirs."] if high < peak / 3 else []
