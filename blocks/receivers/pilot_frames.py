"""Where a frame's pilots are, and what is learned from them."""

import functools
import math
from typing import NamedTuple

import torch
from torch import Tensor

from linksim.simulator.common.errors import LinkError


class Frame(NamedTuple):
    pilots: Tensor  # Their places.
    data: Tensor
    symbols: Tensor  # Those of the pilots.


class Estimate(NamedTuple):
    """For each data symbol: the estimate, and the true gain's mean and variance given that estimate."""

    gains: Tensor
    mean: Tensor
    variance: Tensor


def data_places(uses: int, every: int) -> Tensor:
    places = torch.arange(uses, device="cpu")
    return places[places % every > 0]


@functools.lru_cache(64)
@torch.inference_mode(False)
def frame_of(uses: int, every: int, device: torch.device) -> Frame:
    pilots = torch.arange(0, uses, every, device=device)
    # Scrambled, since equal pilots would add up to a peak in an OFDM waveform.
    quarters = torch.randint(4, pilots.shape, generator=torch.Generator().manual_seed(0), device="cpu")
    symbols = torch.polar(torch.ones((), device="cpu"), (quarters + 0.5) * (math.pi / 2))
    return Frame(pilots, data_places(uses, every).to(device), symbols.to(device))


def lacks_a_pilot(stretch: int) -> LinkError:
    return LinkError(
        f"the gain is new every {stretch} symbols, and not each such stretch has a pilot. "
        f"Set every to a divisor of {stretch}."
    )
