"""Sionna's polar codes."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from linksim.blocks.base.sionna_adapter.library import building, kept, on, phy


@kept
def polar_encoder(k: int, n: int, device: torch.device) -> Any:
    with building():
        return phy().fec.polar.Polar5GEncoder(k, n, **on(device))


@kept
def polar_decoder(k: int, n: int, list_size: int, device: torch.device, core: Callable[..., Tensor] | None) -> Any:
    """With a `core`, Sionna only undoes the rate matching."""
    encoder, kind = polar_encoder(k, n, device), "SCL" if list_size > 1 else "SC"
    with building():
        decoder = phy().fec.polar.Polar5GDecoder(encoder, kind, list_size, **on(device))
    if core:
        frozen = np.isin(np.arange(encoder.n_polar), encoder.frozen_pos)
        vars(decoder)["_polar_dec"] = functools.partial(core, frozen, list_size, encoder.enc_crc, k)
    return decoder
