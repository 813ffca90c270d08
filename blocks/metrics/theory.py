"""Exact error rates of uncoded QAM and PSK, with a known flat Rician gain and any use of the points.

Craig's form of the Gaussian tail turns the mean over fading into one integral of the gain's moment generating
function.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from linksim.blocks.modulation.constellations import PSKRing, QAMGrid

Array = NDArray[np.float64]

_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(256)


class ErrorRates(NamedTuple):
    ser: float
    ber: float


def error_rates(
    constellation: QAMGrid | PSKRing, snr: float, k_factor: float = math.inf, usage: Array | None = None
) -> ErrorRates:
    """`snr` is linear, at mean power 1 under `usage`. A K-factor of 0 is Rayleigh, and infinity is AWGN."""
    usage = np.full(constellation.order, 1 / constellation.order) if usage is None else usage
    labels = constellation.labels.cpu().numpy()
    snr /= float(usage @ constellation.points.abs().square().cpu().numpy())
    if isinstance(constellation, QAMGrid):
        ser, bit_errors = _qam(labels, usage[labels], snr * constellation.spacing**2, k_factor)
    else:
        ser, bit_errors = _psk(labels, usage[labels], snr, k_factor)
    return ErrorRates(ser, bit_errors / math.log2(constellation.order))


def _craig(snr: Array, limit: Array | float, k_factor: float) -> Array:
    """1/pi times the integral from 0 to `limit` of E[exp(-snr |h|^2 / sin^2)]."""
    half = np.asarray(limit)[..., None] / 2
    s = snr[..., None] / np.sin(half * (_NODES + 1)) ** 2
    k = k_factor
    moments = np.exp(-s) if math.isinf(k) else (1 + k) / (1 + k + s) * np.exp(-k * s / (1 + k + s))
    return np.asarray((moments * _WEIGHTS * half).sum(-1) / math.pi)


def _distances(first: NDArray[np.int64], second: NDArray[np.int64]) -> Array:
    return np.asarray(np.bitwise_count(first ^ second), dtype=np.float64)


def _qam(labels: NDArray[np.int64], usage: Array, snr_per_step: float, k_factor: float) -> tuple[float, float]:
    # The chance that noise carries one axis past the first, second, ... boundary on one side.
    tails = _craig((np.arange(len(labels)) + 0.5) ** 2 * snr_per_step, math.pi / 2, k_factor)
    both_axes = _craig(np.asarray(snr_per_step / 4), math.pi / 4, k_factor)
    neighbours, bit_errors = [], 0.0
    for axis, shares in ((labels[:, 0], usage.sum(1)), (labels[0], usage.sum(0))):
        sent, boundary = np.arange(len(axis))[:, None], np.arange(len(axis) - 1)
        above = boundary >= sent
        gained = np.diff(_distances(axis[:, None], axis)) * np.where(above, 1, -1)  # Bit errors, by crossing it.
        bit_errors += float(shares @ (gained * tails[np.where(above, boundary - sent, sent - 1 - boundary)]).sum(1))
        neighbours.append((sent > 0) * 1 + (sent < len(axis) - 1))
    across, down = neighbours[0], neighbours[1].T
    return float((usage * ((across + down) * tails[0] - across * down * both_axes)).sum()), float(bit_errors)


def _psk(labels: NDArray[np.int64], usage: Array, snr: float, k_factor: float) -> tuple[float, float]:
    order = len(labels)
    boundaries = (2 * np.arange(order // 2) + 1) * math.pi / order
    tails = _craig(snr * np.sin(boundaries) ** 2, math.pi - boundaries, k_factor) / 2
    bit_errors = 0.0
    for side in (1, -1):
        decided = labels[(np.arange(order)[:, None] + side * np.arange(order // 2 + 1)) % order]
        bit_errors += float(usage @ np.diff(_distances(labels[:, None], decided)) @ tails)
    return float(2 * tails[0]), float(bit_errors)
