"""LMMSE estimation of the gains over frequency and time, tile by tile."""

import functools
import math
from collections.abc import Iterator
from typing import NamedTuple

import torch
from torch import Tensor

from linksim.blocks.base.gain_statistics import RowStatistics
from linksim.blocks.receivers.pilot_frames import Estimate, data_places, lacks_a_pilot

_MOST_PILOTS = 256  # Of a window.
_LEAST_ACROSS = 64  # Of them, those in one OFDM symbol, if it has so many.
_MOST_WEIGHTS = 2**22  # Of a filter.
_LEAST_EIGENVALUE = 1e-10


class _Filter(NamedTuple):
    """For tiles that are alike. In the eigenvectors of the pilots' covariance, any SNR costs only a division."""

    windows: Tensor  # [tiles, pilots], as numbers of pilots
    analysis: Tensor  # [pilots, rank]
    eigenvalues: Tensor  # [rank]
    synthesis: Tensor  # [rank, data]: each gain's covariance with each component, at variance 1
    explained: Tensor  # Its squares.
    floor: Tensor  # [data]: the error without noise


class _Plan(NamedTuple):
    filters: list[_Filter]
    order: Tensor  # Where each data symbol is among the filters' outputs.
    pilot_means: Tensor
    data_means: Tensor


def lmmse(heard: Tensor, noise: Tensor, statistics: RowStatistics, every: int, stretch: int | None) -> Estimate:
    """`heard` [frames, pilots] holds the gains plus noise of the variance `noise` [frames or 1, 1]."""
    plan = _plan(statistics, every, stretch, heard.device)
    centred, gains, errors = heard - plan.pilot_means, [], []
    for part in plan.filters:
        precision = 1 / (part.eigenvalues + noise[..., None])
        components = centred[:, part.windows] @ part.analysis * (part.eigenvalues.sqrt() * precision)
        gains.append((components @ part.synthesis).flatten(1))
        error = part.floor + (noise[..., None] * precision) @ part.explained
        errors.append(error.expand(-1, len(part.windows), -1).flatten(1))
    mean = torch.cat(gains, 1)[:, plan.order] + plan.data_means
    return Estimate(mean, mean, torch.cat(errors, 1)[:, plan.order])


@functools.lru_cache(64)
@torch.inference_mode(False)
def _plan(statistics: RowStatistics, every: int, stretch: int | None, device: torch.device) -> _Plan:
    places = torch.arange(0, statistics.uses, every, device="cpu"), data_places(statistics.uses, every)
    # A mean that drifts would need a filter for each tile, and so many pilots tell as much as it does.
    if len(places[0]) > 2 * _MOST_PILOTS and statistics.mean(places[0]).diff().any():
        statistics = statistics.without_mean()
    kinds: dict[bytes, list[tuple[Tensor, Tensor]]] = {}
    for pilots, data in _tiles(statistics.uses, every, min(stretch or statistics.uses, statistics.uses)):
        kinds.setdefault(_likeness(statistics, pilots, data), []).append((pilots, data))
    filters = [_filter(statistics, tiles, every, stretch) for tiles in kinds.values()]
    order = torch.cat([data for tiles in kinds.values() for _, data in tiles]).argsort()
    return _Plan(
        [_Filter(*(tensor.to(device) for tensor in part)) for part in filters],
        order.to(device),
        *(statistics.mean(part).to(device, torch.complex64) for part in places),
    )


def _tiles(uses: int, every: int, width: int) -> Iterator[tuple[Tensor, Tensor]]:
    """The places of a window's pilots and of the data in its middle, on a grid with a stretch in each row."""
    height, pilots = math.ceil(uses / width), max(8, min(_MOST_PILOTS, math.isqrt(_MOST_WEIGHTS // every)))
    across = min(width, every * max(min(_LEAST_ACROSS, pilots), pilots // height))
    for rows, window_rows in _spans(height, math.ceil(pilots * every / across)):
        for columns, window_columns in _spans(width, across):
            tile, window = (
                (down[:, None] * width + along).flatten()
                for down, along in ((rows, columns), (window_rows, window_columns))
            )
            if len(data := tile[(tile % every > 0) & (tile < uses)]):
                yield window[(window % every == 0) & (window < uses)], data


def _spans(length: int, window: int) -> Iterator[tuple[Tensor, Tensor]]:
    places = torch.arange(length, device="cpu")
    step = length if window >= length else max(1, window // 2)
    for start in range(0, length, step):
        first = max(0, min(start - (window - step) // 2, length - window))
        yield places[start : start + step], places[first : first + window]


def _likeness(statistics: RowStatistics, pilots: Tensor, data: Tensor) -> bytes:
    """Equal for tiles with the same pattern and covariances, as most of a long frame's are."""
    places = torch.cat([pilots, data])
    covariances = statistics.covariance(places, data[[0, len(data) // 2, -1], None])
    rounded = (torch.view_as_real(covariances) * 1e11).round().long()
    return torch.cat([places - data[0], rounded.flatten()]).numpy().tobytes()


def _filter(statistics: RowStatistics, tiles: list[tuple[Tensor, Tensor]], every: int, stretch: int | None) -> _Filter:
    pilots, data = tiles[0]
    cross, variances = statistics.covariance(data[:, None], pilots), statistics.covariance(data, data).real
    if stretch and ((cross.abs() < 1e-14).all(1) & (variances > 1e-6)).any():
        raise lacks_a_pilot(stretch)
    eigenvalues, vectors = torch.linalg.eigh(statistics.covariance(pilots[:, None], pilots))
    kept = eigenvalues > _LEAST_EIGENVALUE * variances.max().clamp_min(1e-2)
    eigenvalues, vectors = eigenvalues[kept], vectors[:, kept]
    synthesis = (cross @ vectors / eigenvalues.sqrt()).T
    explained = synthesis.abs().square()
    return _Filter(
        torch.stack([window // every for window, _ in tiles]),
        vectors.conj().to(torch.complex64),
        eigenvalues.float(),
        synthesis.to(torch.complex64).contiguous(),
        explained.float(),
        (variances - explained.sum(0)).clamp_min(0).float(),
    )
