"""Sionna's LDPC base graphs, its convolutional codes and its CRCs."""

from importlib import resources
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from linksim.blocks.base.sionna_adapter.library import building, kept, on, phy


@kept
def ldpc_base_graph(number: int, lifting_set: int) -> NDArray[np.int32]:
    """The shifts of TS 38.212, Tables 5.3.2-2 and 5.3.2-3, and -1 where there is no edge."""
    # Sionna's encoder shows them only lifted, and only for the codes that it supports.
    text = (resources.files("sionna") / f"phy/fec/ldpc/codes/5G_bg{number}.csv").read_text("utf-8")
    table = np.genfromtxt(text.splitlines()[2:], np.int32, delimiter=";", filling_values=0)
    rows, columns = np.maximum.accumulate(table[:, 0]), table[:, 1]  # Only a row's first line names it.
    shifts = np.full((rows.max() + 1, columns.max() + 1), -1, np.int32)
    shifts[rows, columns] = table[:, 2 + lifting_set]
    return shifts


def convolutional_polynomials(outputs: int, constraint_length: int) -> tuple[str, ...]:
    """In binary, from the newest bit on."""
    return tuple(phy().fec.conv.utils.polynomial_selector(1 / outputs, constraint_length))


@kept
def viterbi_decoder(outputs: int, constraint_length: int, k: int, device: torch.device) -> Any:
    """It keeps the first length that it sees, so `k` is part of the key."""
    options = on(device) | {"precision": "double"}  # It lets its sums grow.
    polynomials = convolutional_polynomials(outputs, constraint_length)
    with building():
        return phy().fec.conv.ViterbiDecoder(gen_poly=polynomials, terminate=True, **options)


@kept
def crc_encoder(polynomial: str, k: int, device: torch.device) -> Any:
    with building():
        return phy().fec.crc.CRCEncoder(polynomial, k=k, **on(device))
